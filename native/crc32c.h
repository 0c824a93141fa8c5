// Arithmetic on CRC32C values, which are polynomials over GF(2) with x^0 in the top bit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shardsmith {

constexpr uint32_t kCrcPolynomial = 0x82f63b78;
constexpr uint32_t kCrcOne = 0x80000000;

uint32_t crcMultiply(uint32_t a, uint32_t b);

// The CRC of A followed by B is crcMultiply(crc(A), crcShift(B's length)) XOR crc(B).
uint32_t crcShift(size_t bytes);

}  // namespace shardsmith

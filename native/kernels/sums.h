// Two ways for a kernel to advance CRC32Cs as it goes. Each has a State for one buffer, start and finish to convert
// it from and to the CRC register, and add, which is given the next bytes both in memory and as vectors.
#pragma once

#include "crc32c.h"
#include "isa.h"

namespace shardsmith {
namespace {  // See kernel.h.

// With the CRC instruction, on the scalar units that the products leave idle. `Isa` provides crcWord.
template <class Isa>
struct WordSums {
  using State = uint64_t;
  static constexpr bool kReadsMemory = true;

  static INLINE State start(uint32_t crc) { return crc; }
  static INLINE uint32_t finish(State state) { return static_cast<uint32_t>(state); }

  template <class Vector, size_t kVectors>
  static INLINE void add(State& state, const uint8_t* from, const Vector (&)[kVectors]) {
    state = sum<kVectors * sizeof(Vector)>(state, from);
  }

  template <size_t kBytes>
  static INLINE State sum(State crc, const uint8_t* from) {
    UNROLLED for (size_t at = 0; at < kBytes; at += sizeof(uint64_t)) {
      uint64_t word;
      memcpy(&word, from + at, sizeof(word));
      crc = Isa::crcWord(crc, word);
    }
    return crc;
  }
};

// x^n modulo the CRC's polynomial. n may be negative.
constexpr uint32_t crcPower(int n) {
  uint32_t power = kCrcOne;
  for (; n > 0; --n) power = (power >> 1) ^ (power & 1 ? kCrcPolynomial : 0);
  for (; n < 0; ++n) power = power & kCrcOne ? (power ^ kCrcPolynomial) << 1 | 1 : power << 1;
  return power;
}

// With carry-less products (Gopal and others, "Fast CRC Computation for Generic Polynomials Using PCLMULQDQ").
// The state is a vector with the same CRC as all the bytes so far. `Isa` provides crcWord, fromWord and
// fold(state, low, high, next): in each 128-bit lane, state.low * low + state.high * high + next.
template <class Isa>
struct FoldedSums {
  using State = typename Isa::Vector;
  static constexpr bool kReadsMemory = false;
  static constexpr int kBits = 8 * sizeof(State);

  // Such a product is also multiplied by x^33, and a lane's low half lies x^64 above its high half.
  static INLINE State advance(State state, State next) {
    constexpr uint32_t kLow = crcPower(kBits + 64 - 33);
    constexpr uint32_t kHigh = crcPower(kBits - 33);
    return Isa::fold(state, kLow, kHigh, next);
  }

  // A vector that starts with the word w has the CRC w * x^kBits, so fold it back by that much.
  static INLINE State start(uint32_t crc) {
    constexpr uint32_t kLow = crcPower(-kBits + 64 - 33);
    return Isa::fold(Isa::fromWord(crc), kLow, 0, Isa::zero());
  }

  static INLINE uint32_t finish(State state) {
    uint8_t bytes[sizeof(State)];
    Isa::store(bytes, state);
    return static_cast<uint32_t>(WordSums<Isa>::template sum<sizeof(State)>(0, bytes));
  }

  template <size_t kVectors>
  static INLINE void add(State& state, const uint8_t*, const State (&vectors)[kVectors]) {
    UNROLLED for (const State& vector : vectors) state = advance(state, vector);
  }
};

}  // namespace
}  // namespace shardsmith

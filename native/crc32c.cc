#include "crc32c.h"

#include <array>

namespace shardsmith {
namespace {

constexpr uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    product ^= b & (0 - (a >> 31));
    b = (b >> 1) ^ (kCrcPolynomial & (0 - (b & 1)));
  }
  return product;
}

// The shifts by 1, 2, 4... bytes.
constexpr auto kShifts = [] {
  std::array<uint32_t, 64> shifts{kCrcOne >> 8};
  for (size_t i = 1; i < shifts.size(); ++i) shifts[i] = multiply(shifts[i - 1], shifts[i - 1]);
  return shifts;
}();

}  // namespace

uint32_t crcMultiply(uint32_t a, uint32_t b) { return multiply(a, b); }

uint32_t crcShift(size_t bytes) {
  uint32_t shift = kCrcOne;
  for (size_t bit = 0; bytes != 0; ++bit, bytes >>= 1) {
    if (bytes & 1) shift = multiply(shift, kShifts[bit]);
  }
  return shift;
}

}  // namespace shardsmith

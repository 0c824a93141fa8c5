#pragma once

#include "x86.h"

namespace shardsmith {
namespace {  // See kernel.h.

struct Ymm : X86, Unmasked<Ymm> {
  using Vector = __m256i;

  static INLINE Vector zero() { return _mm256_setzero_si256(); }
  static INLINE Vector add(Vector a, Vector b) { return _mm256_xor_si256(a, b); }
  static INLINE Vector add(Vector a, Vector b, Vector c) { return add(add(a, b), c); }
  static INLINE Vector load(const uint8_t* from) { return _mm256_loadu_si256(reinterpret_cast<const Vector*>(from)); }
  static INLINE void store(uint8_t* to, Vector vector) { _mm256_storeu_si256(reinterpret_cast<Vector*>(to), vector); }
  static INLINE void stream(uint8_t* to, Vector vector) {
    streamLane(to, _mm256_castsi256_si128(vector));
    streamLane(to + 16, _mm256_extracti128_si256(vector, 1));
  }
};

}  // namespace
}  // namespace shardsmith

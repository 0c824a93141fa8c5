#pragma once

#include "x86.h"

namespace shardsmith {
namespace {  // See kernel.h.

struct Zmm : X86 {
  using Vector = __m512i;

  static INLINE Vector zero() { return _mm512_setzero_si512(); }
  static INLINE Vector add(Vector a, Vector b) { return _mm512_xor_si512(a, b); }
  static INLINE Vector load(const uint8_t* from) { return _mm512_loadu_si512(from); }
  static INLINE void store(uint8_t* to, Vector vector) { _mm512_storeu_si512(to, vector); }
  static INLINE void stream(uint8_t* to, Vector vector) {
    streamLane(to, _mm512_castsi512_si128(vector));
    streamLane(to + 16, _mm512_extracti32x4_epi32(vector, 1));
    streamLane(to + 32, _mm512_extracti32x4_epi32(vector, 2));
    streamLane(to + 48, _mm512_extracti32x4_epi32(vector, 3));
  }

  static INLINE uint64_t first(size_t count) { return ~uint64_t{0} >> (64 - count); }
  static INLINE Vector loadFirst(const uint8_t* from, size_t count) {
    return _mm512_maskz_loadu_epi8(first(count), from);
  }
  static INLINE void storeFirst(uint8_t* to, Vector vector, size_t count) {
    _mm512_mask_storeu_epi8(to, first(count), vector);
  }

  static INLINE Vector add(Vector a, Vector b, Vector c) {
    constexpr int kXorOfThree = 0x96;
    return _mm512_ternarylogic_epi64(a, b, c, kXorOfThree);
  }
};

}  // namespace
}  // namespace shardsmith

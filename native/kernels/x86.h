// What the x86-64 kernels share.
#pragma once

#ifdef SHARDSMITH_INTRINSICS
#include SHARDSMITH_INTRINSICS  // A test's stand-in for instructions that its CPU lacks.
#else
#include <immintrin.h>
#endif

#include "multiply.h"
#include "sums.h"

namespace shardsmith {
namespace {  // See kernel.h.

struct X86 {
  static constexpr bool kStreams = true;
  static constexpr Crc32c crc32c = isalCrc32c;

  static INLINE void prefetch(const uint8_t* at) { _mm_prefetch(reinterpret_cast<const char*>(at), _MM_HINT_T0); }
  static INLINE void endStreams() { _mm_sfence(); }
  static INLINE uint64_t crcWord(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }

  // Keeps a value in a register at this point. Left alone, GCC loads inputs twice and copies sums about, and some
  // versions of Clang encode the wrong address when they fold a factor's load into gf2p8affine.
  template <class Vector>
  static INLINE Vector pin(Vector vector) {
#if defined(__GNUC__) && !defined(SHARDSMITH_INTRINSICS)
    asm("" : "+v"(vector));
#endif
    return vector;
  }

  // Lane by lane, since malloc aligns to no more. The CPU joins them into whole lines.
  static INLINE void streamLane(uint8_t* to, __m128i lane) { _mm_stream_si128(reinterpret_cast<__m128i*>(to), lane); }
  static INLINE __m128i loadLane(const uint8_t* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  }
  static INLINE int64_t loadWord(const uint8_t* from) {
    int64_t word;
    memcpy(&word, from, sizeof(word));
    return word;
  }
};

}  // namespace
}  // namespace shardsmith

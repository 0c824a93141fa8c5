// Stands in for <immintrin.h>, so that the x86 kernels can be checked on any CPU.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
#include <simde/x86/clmul.h>
#include <simde/x86/gfni.h>
#include <simde/x86/sse4.2.h>

#include <cstring>

// SIMDe 0.7 lacks these.
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_epi8

static inline __m512i _mm512_maskz_loadu_epi8(uint64_t mask, const uint8_t* from) {
  uint8_t bytes[64];
  for (int i = 0; i < 64; ++i) bytes[i] = mask >> i & 1 ? from[i] : 0;
  return _mm512_loadu_si512(bytes);
}

static inline void _mm512_mask_storeu_epi8(uint8_t* to, uint64_t mask, __m512i vector) {
  uint8_t bytes[64];
  memcpy(bytes, &vector, sizeof(bytes));
  for (int i = 0; i < 64; ++i) {
    if (mask >> i & 1) to[i] = bytes[i];
  }
}

// What the kernel in multiply.h needs from an instruction set, and helpers to write one. `Isa` provides:
//
//   Vector, zero, add, load, store      whole vectors, at any address; add takes two or three
//   loadFirst, storeFirst               the first `count` bytes of one
//   stream, endStreams, kStreams        stores that bypass the cache, at multiples of kStreamAlignment
//   prefetch                            a hint, which never faults
//   Operand, split                      an input vector, readied for any number of products
//   Factor, loadFactor, kForm           one coefficient
//   multiplyAdd                         sum + factor * operand
//   multiply, pin                       factor * operand, and a hold on a register: only if it takes twins
//   unroll(rows)                        how many vectors of each buffer to hold at a time
//   kMostRows, kLeast...Rows            see Kernels in kernel.h
//   InputSums, OutputSums, crc32c       see sums.h
#pragma once

#include <atomic>
#include <cstring>

#include "kernel.h"

#ifdef __GNUC__
#define UNROLLED _Pragma("GCC unroll 32")
#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __declspec(noinline)
#define UNROLLED
#define INLINE __forceinline
#endif

namespace shardsmith {
namespace {  // See kernel.h.

constexpr size_t kStreamAlignment = 16;

// loadFirst and storeFirst, for instruction sets that have no masks.
template <class Isa>
struct Unmasked {
  static INLINE auto loadFirst(const uint8_t* from, size_t count) {
    if (count == sizeof(typename Isa::Vector)) return Isa::load(from);
    uint8_t bytes[sizeof(typename Isa::Vector)] = {};
    memcpy(bytes, from, count);
    return Isa::load(bytes);
  }

  template <class Vector>
  static INLINE void storeFirst(uint8_t* to, Vector vector, size_t count) {
    if (count == sizeof(Vector)) return Isa::store(to, vector);
    memcpy(to, &vector, count);
  }
};

// Makes the compiler load values again, instead of reusing those that it has in registers.
INLINE void forgetMemory() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace
}  // namespace shardsmith

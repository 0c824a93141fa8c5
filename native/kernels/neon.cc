// NEON with the CRC instructions. Compiled twice: with SHARDSMITH_SHA3, one instruction XORs three vectors.
#include <arm_acle.h>
#include <arm_neon.h>

#include "multiply.h"
#include "sums.h"

namespace shardsmith {
namespace {

struct Neon : Unmasked<Neon> {
  using Vector = uint8x16_t;
  struct Nibbles {
    Vector low;
    Vector high;
  };
  using Operand = Nibbles;
  using Factor = Nibbles;
  using InputSums = WordSums<Neon>;
  using OutputSums = WordSums<Neon>;
  static constexpr FactorForm kForm = FactorForm::kNibbleTables;
  static constexpr size_t kLeastTwinRows = kNever;
  static constexpr size_t kMostRows = 4;
  static constexpr size_t kLeastBlockRows = 2;
  static constexpr bool kStreams = false;
  static constexpr Crc32c crc32c = isalCrc32c;

  static constexpr size_t unroll(size_t) { return 4; }

  static INLINE Vector zero() { return vdupq_n_u8(0); }
  static INLINE Vector add(Vector a, Vector b) { return veorq_u8(a, b); }
#ifdef SHARDSMITH_SHA3
  static INLINE Vector add(Vector a, Vector b, Vector c) { return veor3q_u8(a, b, c); }
#else
  static INLINE Vector add(Vector a, Vector b, Vector c) { return add(add(a, b), c); }
#endif
  static INLINE Vector load(const uint8_t* from) { return vld1q_u8(from); }
  static INLINE void store(uint8_t* to, Vector vector) { vst1q_u8(to, vector); }
  static INLINE void prefetch(const uint8_t* at) { __builtin_prefetch(at); }
  static INLINE uint64_t crcWord(uint64_t crc, uint64_t word) { return __crc32cd(static_cast<uint32_t>(crc), word); }

  static INLINE Operand split(Vector input) { return {vandq_u8(input, vdupq_n_u8(0x0f)), vshrq_n_u8(input, 4)}; }
  static INLINE Factor loadFactor(const uint8_t* from) { return {load(from), load(from + 16)}; }
  static INLINE Vector multiplyAdd(Vector sum, Factor factor, Operand operand) {
    return add(sum, vqtbl1q_u8(factor.low, operand.low), vqtbl1q_u8(factor.high, operand.high));
  }
};

}  // namespace

#ifdef SHARDSMITH_SHA3
extern const Kernels kNeonSha3Kernels = kernelsOf<Neon>();
#else
extern const Kernels kNeonKernels = kernelsOf<Neon>();
#endif

}  // namespace shardsmith

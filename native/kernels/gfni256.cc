// AVX2 with GFNI and VPCLMULQDQ: Intel from Alder Lake, which lacks AVX-512.
#include "ymm.h"

namespace shardsmith {
namespace {

struct FoldingYmm : Ymm {
  static INLINE Vector fromWord(uint32_t word) { return _mm256_set_epi64x(0, 0, 0, word); }
  static INLINE Vector fold(Vector state, int64_t low, int64_t high, Vector next) {
    const Vector factors = _mm256_set_epi64x(high, low, high, low);
    return add(add(_mm256_clmulepi64_epi128(state, factors, 0x00), next),
               _mm256_clmulepi64_epi128(state, factors, 0x11));
  }
};

struct Gfni256 : FoldingYmm {
  using Operand = Vector;
  using Factor = Vector;
  using InputSums = WordSums<FoldingYmm>;
  using OutputSums = FoldedSums<FoldingYmm>;
  static constexpr FactorForm kForm = FactorForm::kBitMatrix;
  static constexpr size_t kLeastTwinRows = kNever;
  static constexpr size_t kMostRows = 6;
  static constexpr size_t kLeastBlockRows = 3;

  static constexpr size_t unroll(size_t rows) { return rows <= 2 ? 4 : 2; }

  static INLINE Operand split(Vector input) { return pin(input); }
  static INLINE Factor loadFactor(const uint8_t* from) { return _mm256_set1_epi64x(loadWord(from)); }
  static INLINE Vector multiplyAdd(Vector sum, Factor factor, Operand operand) {
    return pin(add(sum, _mm256_gf2p8affine_epi64_epi8(operand, factor, 0)));
  }
};

}  // namespace

extern const Kernels kGfni256Kernels = kernelsOf<Gfni256>();

}  // namespace shardsmith

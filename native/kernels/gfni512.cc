// AVX-512 with GFNI and VPCLMULQDQ: Intel from Ice Lake, AMD from Zen 4.
#include "zmm.h"

namespace shardsmith {
namespace {

struct FoldingZmm : Zmm {
  static INLINE Vector fromWord(uint32_t word) { return _mm512_set_epi64(0, 0, 0, 0, 0, 0, 0, word); }
  static INLINE Vector fold(Vector state, int64_t low, int64_t high, Vector next) {
    const Vector factors = _mm512_set_epi64(high, low, high, low, high, low, high, low);
    return add(_mm512_clmulepi64_epi128(state, factors, 0x00), _mm512_clmulepi64_epi128(state, factors, 0x11), next);
  }
};

struct Gfni512 : FoldingZmm {
  using Operand = Vector;
  using Factor = Vector;
  using InputSums = FoldedSums<FoldingZmm>;
  using OutputSums = FoldedSums<FoldingZmm>;
  static constexpr FactorForm kForm = FactorForm::kBitMatrix;
  static constexpr size_t kLeastTwinRows = 2;
  static constexpr size_t kMostRows = 8;
  static constexpr size_t kLeastBlockRows = 4;  // Fewer rows wait for loads, not for products.

  static constexpr size_t unroll(size_t rows) { return rows > 4 ? 2 : 4; }

  static INLINE Operand split(Vector input) { return pin(input); }
  static INLINE Factor loadFactor(const uint8_t* from) { return pin(_mm512_set1_epi64(loadWord(from))); }
  static INLINE Vector multiply(Factor factor, Operand operand) {
    return _mm512_gf2p8affine_epi64_epi8(operand, factor, 0);
  }
  static INLINE Vector multiplyAdd(Vector sum, Factor factor, Operand operand) {
    return pin(add(sum, multiply(factor, operand)));
  }
};

}  // namespace

extern const Kernels kGfni512Kernels = kernelsOf<Gfni512>();

}  // namespace shardsmith

// AVX2: Intel from Haswell, AMD from Zen.
#include "ymm.h"

namespace shardsmith {
namespace {

struct Avx2 : Ymm {
  struct Nibbles {
    Vector low;
    Vector high;
  };
  using Operand = Nibbles;
  using Factor = Nibbles;
  using InputSums = WordSums<Ymm>;
  using OutputSums = WordSums<Ymm>;
  static constexpr FactorForm kForm = FactorForm::kNibbleTables;
  static constexpr size_t kLeastTwinRows = kNever;
  static constexpr size_t kMostRows = 4;
  static constexpr size_t kLeastBlockRows = 2;

  static constexpr size_t unroll(size_t) { return 2; }

  static INLINE Operand split(Vector input) {
    input = pin(input);
    const Vector mask = _mm256_set1_epi8(0x0f);
    return {_mm256_and_si256(input, mask), _mm256_and_si256(_mm256_srli_epi16(input, 4), mask)};
  }
  static INLINE Vector loadTable(const uint8_t* from) { return _mm256_broadcastsi128_si256(loadLane(from)); }
  static INLINE Factor loadFactor(const uint8_t* from) { return {loadTable(from), loadTable(from + 16)}; }
  static INLINE Vector multiplyAdd(Vector sum, Factor factor, Operand operand) {
    return pin(add(sum, _mm256_shuffle_epi8(factor.low, operand.low), _mm256_shuffle_epi8(factor.high, operand.high)));
  }
};

}  // namespace

extern const Kernels kAvx2Kernels = kernelsOf<Avx2>();

}  // namespace shardsmith

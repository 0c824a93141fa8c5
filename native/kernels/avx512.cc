// AVX-512 without GFNI: Intel Skylake and Cascade Lake servers.
#include "zmm.h"

namespace shardsmith {
namespace {

struct Avx512 : Zmm {
  struct Nibbles {
    Vector low;
    Vector high;
  };
  using Operand = Nibbles;
  using Factor = Nibbles;
  using InputSums = WordSums<Zmm>;
  using OutputSums = WordSums<Zmm>;
  static constexpr FactorForm kForm = FactorForm::kNibbleTables;
  static constexpr size_t kLeastTwinRows = kNever;
  static constexpr size_t kMostRows = 4;
  static constexpr size_t kLeastBlockRows = 2;

  static constexpr size_t unroll(size_t) { return 4; }

  static INLINE Operand split(Vector input) {
    input = pin(input);
    const Vector mask = _mm512_set1_epi8(0x0f);
    return {_mm512_and_si512(input, mask), _mm512_and_si512(_mm512_srli_epi16(input, 4), mask)};
  }
  static INLINE Vector loadTable(const uint8_t* from) { return _mm512_broadcast_i32x4(loadLane(from)); }
  static INLINE Factor loadFactor(const uint8_t* from) { return {loadTable(from), loadTable(from + 16)}; }
  static INLINE Vector multiplyAdd(Vector sum, Factor factor, Operand operand) {
    return pin(add(sum, _mm512_shuffle_epi8(factor.low, operand.low), _mm512_shuffle_epi8(factor.high, operand.high)));
  }
};

}  // namespace

extern const Kernels kAvx512Kernels = kernelsOf<Avx512>();

}  // namespace shardsmith

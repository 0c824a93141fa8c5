#include "plan.h"

#include <erasure_code.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace shardsmith {
namespace {

// When several passes read the same inputs, they take turns over this many bytes in all, which stay in the cache.
constexpr size_t kWorkingSetBytes = 256 * 1024;
constexpr size_t kStripUnitBytes = 512;

template <size_t kBytes>
using FactorTable = std::array<std::array<uint8_t, kBytes>, 256>;

FactorTable<32> nibbleTables() {
  FactorTable<32> table;
  for (int factor = 0; factor < 256; ++factor) {
    for (int nibble = 0; nibble < 16; ++nibble) {
      table[factor][nibble] = gf_mul(factor, nibble);
      table[factor][16 + nibble] = gf_mul(factor, nibble << 4);
    }
  }
  return table;
}

// Byte 7 - i selects the input bits whose XOR is bit i of the product.
FactorTable<8> bitMatrices() {
  FactorTable<8> table{};
  for (int factor = 0; factor < 256; ++factor) {
    for (int in = 0; in < 8; ++in) {
      const int product = gf_mul(factor, 1 << in);
      for (int out = 0; out < 8; ++out) table[factor][7 - out] |= (product >> out & 1) << in;
    }
  }
  return table;
}

template <size_t kBytes>
std::vector<uint8_t> lookUp(const FactorTable<kBytes>& table, const std::vector<uint8_t>& coefficients) {
  std::vector<uint8_t> factors(coefficients.size() * kBytes);
  for (size_t i = 0; i < coefficients.size(); ++i) memcpy(&factors[i * kBytes], table[coefficients[i]].data(), kBytes);
  return factors;
}

std::vector<uint8_t> factorsOf(const PassLayout& layout, FactorForm form) {
  if (form == FactorForm::kNibbleTables) {
    static const auto table = nibbleTables();
    return lookUp(table, layout.coefficients);
  }
  if (form == FactorForm::kBitMatrix) {
    static const auto table = bitMatrices();
    return lookUp(table, layout.coefficients);
  }
  const size_t rows = layout.rows.size();
  const size_t columns = layout.columns.size();
  std::vector<uint8_t> byRow(rows * columns);
  for (size_t i = 0; i < byRow.size(); ++i) byRow[i % rows * columns + i / rows] = layout.coefficients[i];
  std::vector<uint8_t> factors(32 * byRow.size());
  ec_init_tables(static_cast<int>(columns), static_cast<int>(rows), byRow.data(), factors.data());
  return factors;
}

}  // namespace

Plan::Plan(const Matrix& matrix, size_t parts, const Kernels& kernels)
    : inputs_(matrix.columns / parts),
      buffers_((matrix.columns + matrix.rows) / parts),
      parts_(parts),
      crc32c_(kernels.crc32c) {
  std::vector<bool> isSummed(matrix.columns + matrix.rows);
  for (PassLayout& layout : layOutPasses(matrix, kernels)) {
    const size_t rows = layout.rows.size();
    Step& step = steps_.emplace_back();
    step.kernel = layout.isSum ? kernels.add : kernels.multiply[rows - 1];
    if (!layout.isSum) step.factors = factorsOf(layout, kernels.form);
    step.inputs = std::move(layout.columns);

    Pass& pass = step.pass;
    pass.inputs = step.inputs.data();
    pass.factors = step.factors.data();
    pass.rows = static_cast<uint16_t>(rows);
    pass.quads = static_cast<uint16_t>(layout.quads);
    pass.pairs = static_cast<uint16_t>(layout.pairs);
    pass.singles = static_cast<uint16_t>(step.inputs.size() - 4 * layout.quads - 2 * layout.pairs);
    const auto first = layout.coefficients.begin();
    pass.isDoubled = step.inputs.size() == 2 && pass.singles == 2 && std::equal(first, first + rows, first + rows);
    pass.sumsInputs = step.inputs.size() <= kMostSummedInputs &&
                      std::none_of(step.inputs.begin(), step.inputs.end(), [&](size_t slot) { return isSummed[slot]; });
    for (size_t slot : step.inputs) isSummed[slot] = isSummed[slot] || pass.sumsInputs;
    for (size_t row = 0; row < rows; ++row) {
      pass.outputs[row] = static_cast<uint16_t>(matrix.columns + layout.rows[row]);
      isSummed[pass.outputs[row]] = true;
    }
    weight_ += step.inputs.size() + rows;
    memoryBytes_ += sizeof(Step) + step.factors.size() + step.inputs.size() * sizeof(uint16_t);
  }
  for (uint16_t slot = 0; slot < isSummed.size(); ++slot) {
    if (isSummed[slot]) continue;
    unsummedSlots_.push_back(slot);
    if (slot >= matrix.columns) zeroSlots_.push_back(slot);
  }
  weight_ = std::max(weight_, isSummed.size());
  stripBytes_ = std::max<size_t>(1, kWorkingSetBytes / matrix.columns / kStripUnitBytes) * kStripUnitBytes;
  // With one input there is little to do but store, and ISA-L's GFNI loop does that a tenth faster.
  if (matrix.columns == 1 && kernels.form == FactorForm::kBitMatrix) {
    isalPlan_ = std::make_unique<Plan>(matrix, parts, kIsalKernels);
    memoryBytes_ += isalPlan_->memoryBytes();
  }
}

void Plan::apply(const Strip& whole) const {
  if (isalPlan_ && !whole.crcs && !whole.accumulate && !whole.isLarge) return isalPlan_->apply(whole);
  if (steps_.size() <= 1) return applyPasses(whole);
  Strip strip = whole;
  for (size_t at = 0; at < whole.bytes; at += stripBytes_) {
    strip.offset = whole.offset + at;
    strip.bytes = std::min(stripBytes_, whole.bytes - at);
    applyPasses(strip);
  }
}

void Plan::applyPasses(const Strip& strip) const {
  for (const Step& step : steps_) step.kernel(step.pass, strip);
  if (!strip.accumulate) {
    for (size_t slot : zeroSlots_) memset(strip.slots[slot] + strip.offset, 0, strip.bytes);
  }
  if (!strip.crcs) return;
  for (size_t slot : unsummedSlots_) {
    strip.crcs[slot] = crc32c_(strip.crcs[slot], strip.slots[slot] + strip.offset, strip.bytes);
  }
}

}  // namespace shardsmith

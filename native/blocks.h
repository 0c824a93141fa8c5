// Dyadic blocks. A Cauchy coefficient 1/(i XOR j) depends only on i XOR j, so blocks such as [[a, b], [b, a]] are
// common. Replace each of a block's inputs and outputs by the XOR of those whose index has all of its bits, and the
// block turns triangular: 2x2 takes 3 products instead of 4, and 4x4 takes 9 instead of 16. The same step applied
// again restores the outputs. Both the planner and the kernels follow the functions here.
#pragma once

#include <cstddef>

namespace shardsmith {
namespace {  // See kernel.h.

// Whether `member` is XORed into `sum` by the change of basis.
constexpr bool isSummedInto(size_t member, size_t sum) { return (member & sum) == sum; }

// The same for the outputs of a pass. The third of three rows, and the rows of a taller pass, stand alone.
constexpr bool isRowSummedInto(size_t rows, size_t member, size_t sum) {
  if (rows == 2 || rows == 4 || (rows == 3 && member < 2 && sum < 2)) return isSummedInto(member, sum);
  return member == sum;
}

// Whether a block's coefficient can be other than zero after the change of basis.
constexpr bool hasProduct(size_t rows, size_t row, size_t column) {
  return (rows == 3 && row == 2) || isSummedInto(row, column);
}

}  // namespace
}  // namespace shardsmith

// Cuts a matrix into the passes that a backend runs best. Pure: it touches no buffers.
#pragma once

#include <vector>

#include "kernel.h"

namespace shardsmith {

struct Matrix {
  size_t rows;
  size_t columns;
  const uint8_t* coefficients;

  uint8_t at(size_t row, size_t column) const { return coefficients[row * columns + column]; }
};

using Indexes = std::vector<uint16_t>;

struct PassLayout {
  Indexes rows;
  Indexes columns;  // Blocks of four, then blocks of two, then the rest. See blocks.h.
  size_t quads = 0;
  size_t pairs = 0;
  bool isSum = false;                 // One row of ones.
  std::vector<uint8_t> coefficients;  // Column by column, without those that blocks make zero.
};

// Every row is in one pass, unless it is all zeros. Passes that multiply come first.
std::vector<PassLayout> layOutPasses(const Matrix& matrix, const Kernels& kernels);

}  // namespace shardsmith

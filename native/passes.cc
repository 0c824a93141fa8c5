#include "passes.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "blocks.h"

namespace shardsmith {
namespace {

using Support = std::bitset<kMostColumns>;

// What it costs to fetch an input for a pass, where one product costs 1.
constexpr size_t kFetchCost = 2;

// Rows that read much the same columns.
struct Cluster {
  Indexes rows;
  Support support;
};

Support supportOf(const Matrix& matrix, size_t row) {
  Support support;
  for (size_t column = 0; column < matrix.columns; ++column) support[column] = matrix.at(row, column) != 0;
  return support;
}

Indexes columnsOf(const Matrix& matrix, const Indexes& rows) {
  Indexes columns;
  for (uint16_t column = 0; column < matrix.columns; ++column) {
    if (std::any_of(rows.begin(), rows.end(), [&](size_t row) { return matrix.at(row, column) != 0; })) {
      columns.push_back(column);
    }
  }
  return columns;
}

// A row joins a cluster if the fetches that it saves outweigh the zeros that get multiplied.
void addToCluster(std::vector<Cluster>& clusters, uint16_t row, const Support& support, size_t mostRows) {
  const size_t costAlone = support.count() * (kFetchCost + 1);
  for (Cluster& cluster : clusters) {
    const size_t rows = std::min(cluster.rows.size(), mostRows - 1);
    const size_t costApart = cluster.support.count() * (kFetchCost + rows) + costAlone;
    if ((cluster.support | support).count() * (kFetchCost + rows + 1) > costApart) continue;
    cluster.rows.push_back(row);
    cluster.support |= support;
    return;
  }
  clusters.push_back({{row}, support});
}

// Appends blocks in the order first, last, second... Buffers are often evenly spaced, and a load that steps evenly from
// one to the next sets the CPU prefetching more of them than there are, which costs up to a third of the speed.
void appendZigzag(const Indexes& blocks, size_t width, Indexes& columns) {
  const size_t count = blocks.size() / width;
  for (size_t i = 0; i < count; ++i) {
    const auto block = blocks.begin() + width * (i % 2 == 0 ? i / 2 : count - 1 - i / 2);
    columns.insert(columns.end(), block, block + width);
  }
  columns.insert(columns.end(), blocks.begin() + count * width, blocks.end());
}

// Moves every block of `width` columns from `rest` to the layout. Returns how many there were.
size_t takeBlocks(const Matrix& matrix, size_t width, Indexes& rest, PassLayout& layout) {
  // Column j of a block is its first column with row r swapped for row r XOR j.
  const auto keyOf = [&](size_t column, size_t swap) {
    uint32_t key = 0;
    for (size_t r = 0; r < (layout.rows.size() & ~size_t{1}); ++r)
      key = key << 8 | matrix.at(layout.rows[r ^ swap], column);
    return key;
  };
  std::map<uint32_t, Indexes> unused;
  for (uint16_t column : rest) unused[keyOf(column, 0)].push_back(column);
  rest.clear();
  Indexes blocks;
  for (auto& [key, candidates] : unused) {
    while (!candidates.empty()) {
      const uint16_t first = candidates.back();
      Indexes block;
      for (size_t j = 0; j < width; ++j) {
        const auto match = unused.find(keyOf(first, j));
        if (match == unused.end() || match->second.empty()) break;
        block.push_back(match->second.back());
        match->second.pop_back();
      }
      Indexes& into = block.size() == width ? blocks : rest;
      into.insert(into.end(), block.begin(), block.end());
    }
  }
  std::sort(rest.begin(), rest.end());
  appendZigzag(blocks, width, layout.columns);
  return blocks.size() / width;
}

void addCoefficients(const Matrix& matrix, const uint16_t* block, size_t width, PassLayout& layout) {
  const size_t rows = layout.rows.size();
  const bool changesBasis = layout.quads + layout.pairs > 0;
  for (size_t column = 0; column < width; ++column) {
    for (size_t row = 0; row < rows; ++row) {
      if (!hasProduct(rows, row, column)) continue;
      uint8_t coefficient = 0;
      for (size_t r = 0; r < rows; ++r) {
        if (changesBasis ? !isRowSummedInto(rows, r, row) : r != row) continue;
        for (size_t c = 0; c < width; ++c) {
          if (isSummedInto(column, c)) coefficient ^= matrix.at(layout.rows[r], block[c]);
        }
      }
      layout.coefficients.push_back(coefficient);
    }
  }
}

bool usesBlocks(const Indexes& rows, const Kernels& kernels) {
  return rows.size() >= kernels.leastBlockRows && rows.size() <= 4;
}

PassLayout layOutInOrder(const Matrix& matrix, const Indexes& rows, const Kernels& kernels) {
  PassLayout layout;
  layout.rows = rows;
  Indexes rest = columnsOf(matrix, rows);
  if (usesBlocks(rows, kernels) && rows.size() == 4) layout.quads = takeBlocks(matrix, 4, rest, layout);
  if (usesBlocks(rows, kernels)) layout.pairs = takeBlocks(matrix, 2, rest, layout);
  appendZigzag(rest, rows.size() >= kernels.leastTwinRows ? 2 : 1, layout.columns);
  for (size_t at = 0, width; at < layout.columns.size(); at += width) {
    width = at < 4 * layout.quads ? 4 : at < 4 * layout.quads + 2 * layout.pairs ? 2 : 1;
    addCoefficients(matrix, &layout.columns[at], width, layout);
  }
  return layout;
}

// Tries each way to pair the rows, and keeps the one with the fewest products.
PassLayout layOut(const Matrix& matrix, Indexes rows, const Kernels& kernels) {
  PassLayout best = layOutInOrder(matrix, rows, kernels);
  for (int turn = 0; usesBlocks(rows, kernels) && rows.size() > 2 && turn < 2; ++turn) {
    std::rotate(rows.begin(), rows.begin() + 1, rows.begin() + 3);
    PassLayout other = layOutInOrder(matrix, rows, kernels);
    if (other.coefficients.size() < best.coefficients.size()) best = std::move(other);
  }
  return best;
}

// A first pass of `firstRows`, then passes of `passRows`.
std::vector<PassLayout> layOutRuns(const Matrix& matrix, const Indexes& rows, size_t firstRows, size_t passRows,
                                   const Kernels& kernels) {
  std::vector<PassLayout> layouts;
  for (size_t at = 0, end = firstRows; at < rows.size(); at = end, end = std::min(end + passRows, rows.size())) {
    layouts.push_back(layOut(matrix, {rows.begin() + at, rows.begin() + end}, kernels));
  }
  return layouts;
}

size_t costOf(const std::vector<PassLayout>& layouts) {
  size_t cost = 0;
  for (const PassLayout& layout : layouts) cost += kFetchCost * layout.columns.size() + layout.coefficients.size();
  return cost;
}

// Either as few passes as can be, or passes of four rows, placed so that they hold blocks of four.
std::vector<PassLayout> layOutCluster(const Matrix& matrix, const Indexes& rows, const Kernels& kernels) {
  // Reading a few inputs twice costs less than writing more than six outputs at once.
  const size_t mostRows = matrix.columns < 10 ? std::min<size_t>(kernels.mostRows, 6) : kernels.mostRows;
  const size_t passes = (rows.size() + mostRows - 1) / mostRows;
  const size_t passRows = (rows.size() + passes - 1) / passes;
  auto fewest = layOutRuns(matrix, rows, passRows, passRows, kernels);
  for (size_t start = 0; rows.size() > 4 && start < 4 && start + 4 <= rows.size(); ++start) {
    if (kernels.leastBlockRows > 4) break;
    if (layOutInOrder(matrix, {rows.begin() + start, rows.begin() + start + 4}, kernels).quads == 0) continue;
    auto aligned = layOutRuns(matrix, rows, start == 0 ? 4 : start, 4, kernels);
    return costOf(aligned) < costOf(fewest) ? std::move(aligned) : std::move(fewest);
  }
  return fewest;
}

bool hasOnlyOnes(const Matrix& matrix, size_t row) {
  const uint8_t* first = matrix.coefficients + row * matrix.columns;
  return *std::max_element(first, first + matrix.columns) == 1;
}

std::vector<PassLayout> layOutSparsely(const Matrix& matrix, const Indexes& rows, const Kernels& kernels) {
  std::vector<Cluster> clusters;
  Indexes sums;
  for (uint16_t row : rows) {
    if (kernels.add && hasOnlyOnes(matrix, row)) {
      sums.push_back(row);
    } else {
      addToCluster(clusters, row, supportOf(matrix, row), kernels.mostRows);
    }
  }
  std::vector<PassLayout> layouts;
  for (const Cluster& cluster : clusters) {
    for (PassLayout& layout : layOutCluster(matrix, cluster.rows, kernels)) layouts.push_back(std::move(layout));
  }
  for (uint16_t row : sums) {
    layouts.push_back(layOutInOrder(matrix, {row}, kernels));
    layouts.back().isSum = true;
  }
  return layouts;
}

// With GFNI a product is one instruction, and a few of them hide behind the fetch of their input.
size_t gfniCostOf(const std::vector<PassLayout>& layouts) {
  constexpr size_t kHiddenProducts = 3;
  size_t cost = 0;
  for (const PassLayout& layout : layouts)
    cost += layout.columns.size() * std::max(kHiddenProducts, layout.rows.size());
  return cost;
}

}  // namespace

std::vector<PassLayout> layOutPasses(const Matrix& matrix, const Kernels& kernels) {
  Indexes rows;
  for (uint16_t row = 0; row < matrix.rows; ++row) {
    if (supportOf(matrix, row).any()) rows.push_back(row);
  }
  auto sparse = layOutSparsely(matrix, rows, kernels);
  if (kernels.form != FactorForm::kBitMatrix || sparse.size() <= 1) return sparse;
  auto dense = layOutCluster(matrix, rows, kernels);
  return gfniCostOf(dense) < gfniCostOf(sparse) ? std::move(dense) : std::move(sparse);
}

}  // namespace shardsmith

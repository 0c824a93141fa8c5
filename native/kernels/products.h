// The arithmetic of the kernel in multiply.h: from a few vectors of each input to as many of each output.
#pragma once

#include "blocks.h"
#include "isa.h"

namespace shardsmith {
namespace {  // See kernel.h.

constexpr size_t kLineBytes = 64;
constexpr size_t kPrefetchBytes = 256;

constexpr size_t factorBytes(FactorForm form) { return form == FactorForm::kBitMatrix ? 8 : 32; }

enum class Mode {
  kPlain,
  kFew,      // Each input has instructions of its own, which lets the CPU see its stride and prefetch it.
  kVeryFew,  // The same, in shorter steps: one row of up to four inputs is little more than a copy.
  kDoubled,  // For Pass::isDoubled.
  kSummed,   // With checksums.
  kEdge,     // One vector or less.
};

constexpr bool isFew(Mode mode) { return mode == Mode::kFew || mode == Mode::kVeryFew; }

// With twins, twice as many count as few for one or two rows, or for blocks of four.
constexpr size_t kFewInputs = 6;

// Copies that stay in registers: the compiler must assume that a store of bytes changes any member.
struct Loop {
  const uint8_t* factors;
  size_t quadsEnd;
  size_t pairsEnd;
  size_t end;
  bool sumsInputs;
  bool accumulates;
  bool streams;
};

// How many vectors of each buffer a step takes.
template <class Isa, size_t kRows, Mode kMode>
constexpr size_t unrollOf() {
  if (kMode == Mode::kEdge) return 1;
  if (kMode == Mode::kVeryFew) return 2;
  return Isa::unroll(kRows);
}

template <class Isa, size_t kRows, bool kOnes>
class Products {
 protected:
  using Vector = typename Isa::Vector;
  using InputSums = typename Isa::InputSums;
  static constexpr size_t kBytes = sizeof(Vector);
  static constexpr bool kHasPairs = kRows >= Isa::kLeastBlockRows && kRows <= 4;
  static constexpr bool kHasTwins = kRows >= Isa::kLeastTwinRows;
  static constexpr bool kHasQuads = kHasPairs && kRows == 4;
  static constexpr size_t kMostFewInputs = Isa::kLeastTwinRows == kNever || kRows == 3 ? kFewInputs : 2 * kFewInputs;
  static constexpr bool kHasFewMode = (kHasTwins || !kHasPairs) && kRows <= 4;

  template <Mode kMode>
  static constexpr size_t kVectors = unrollOf<Isa, kRows, kMode>();
  template <Mode kMode>
  using Totals = Vector[kRows][kVectors<kMode>];

  template <Mode kMode>
  INLINE void compute(const Loop& loop, size_t at, size_t count, Totals<kMode>& totals) {
    UNROLLED for (auto& row : totals) { UNROLLED for (Vector& total : row) total = Isa::zero(); }
    if constexpr (kMode == Mode::kDoubled) {
      addDoubled<kMode>(loop.factors, at, totals);
    } else {
      addInputs<kMode>(loop, at, count, totals);
    }
  }

  template <Mode kMode>
  static INLINE Vector load(const uint8_t* from, size_t count) {
    if constexpr (kMode == Mode::kEdge) return Isa::loadFirst(from, count);
    return Isa::load(from);
  }

  const uint8_t* inputs_[kMostColumns];
  typename InputSums::State inputSums_[kMostSummedInputs];

 private:
  // Adds the two inputs first, which halves the products.
  template <Mode kMode>
  INLINE void addDoubled(const uint8_t* factors, size_t at, Totals<kMode>& totals) {
    typename Isa::Operand operands[kVectors<kMode>];
    UNROLLED for (auto& operand : operands) {
      operand = Isa::split(Isa::add(Isa::load(inputs_[0] + at), Isa::load(inputs_[1] + at)));
      at += kBytes;
    }
    UNROLLED for (auto& row : totals) {
      const auto factor = nextFactor(factors);
      UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) row[v] = Isa::multiplyAdd(row[v], factor, operands[v]);
    }
  }

  // The first input, and its first factor, that a step has not used yet.
  struct Next {
    size_t input;
    const uint8_t* factors;
  };

  template <Mode kMode>
  INLINE void addInputs(const Loop& loop, size_t at, size_t count, Totals<kMode>& totals) {
    Next next = {0, loop.factors};
    if constexpr (kHasQuads) addGroups<kMode, 4, true>(loop, next, loop.quadsEnd, at, count, totals);
    if constexpr (kHasPairs) addGroups<kMode, 2, true>(loop, next, loop.pairsEnd, at, count, totals);
    if constexpr (kHasTwins && kMode != Mode::kEdge) {
      addGroups<kMode, 2, false>(loop, next, loop.end, at, count, totals);
      if (next.input < loop.end) addInTurn<kMode, 1>(loop, next, at, count, totals);
    } else {
      addGroups<kMode, 1, true>(loop, next, loop.end, at, count, totals);
    }
    if constexpr (kHasPairs) {
      if (loop.pairsEnd > 0) restoreBasis<kMode>(totals);
    }
  }

  // Adds the inputs before `end`, in groups that are blocks or else unrelated.
  template <Mode kMode, size_t kWidth, bool kIsBlock>
  INLINE void addGroups(const Loop& loop, Next& next, size_t end, size_t at, size_t count, Totals<kMode>& totals) {
    if constexpr (isFew(kMode)) {
      UNROLLED for (size_t group = 0; group < kMostFewInputs / kWidth; ++group) {
        if (next.input + kWidth > end) return;
        addGroup<kMode, kWidth, kIsBlock>(loop, next, at, count, totals);
      }
    } else {
      while (next.input + kWidth <= end) addGroup<kMode, kWidth, kIsBlock>(loop, next, at, count, totals);
    }
  }

  template <Mode kMode, size_t kWidth, bool kIsBlock>
  INLINE void addGroup(const Loop& loop, Next& next, size_t at, size_t count, Totals<kMode>& totals) {
    if constexpr (kHasTwins && kMode != Mode::kEdge) {
      addTogether<kMode, kWidth, kIsBlock>(loop, next, at, totals);
    } else {
      addInTurn<kMode, kWidth>(loop, next, at, count, totals);
    }
  }

  template <Mode kMode>
  INLINE void fetch(const Loop& loop, size_t input, size_t at, size_t count, Vector (&vectors)[kVectors<kMode>]) {
    constexpr bool kPrefetches = kMode == Mode::kPlain || kMode == Mode::kSummed;
    const uint8_t* const from = inputs_[input] + at;
    UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) {
      if (kPrefetches && v * kBytes % kLineBytes == 0) Isa::prefetch(from + v * kBytes + kPrefetchBytes);
      vectors[v] = load<kMode>(from + v * kBytes, count);
    }
    if constexpr (kMode == Mode::kSummed) {
      if (loop.sumsInputs) InputSums::add(inputSums_[input], from, vectors);
    }
  }

  static INLINE auto nextFactor(const uint8_t*& factors) {
    factors += factorBytes(Isa::kForm);
    return Isa::loadFactor(factors - factorBytes(Isa::kForm));
  }

  // Adds a group's products to the totals, with all its factors in registers. One XOR takes two products.
  template <Mode kMode, size_t kWidth, bool kIsBlock>
  INLINE void addTogether(const Loop& loop, Next& next, size_t at, Totals<kMode>& totals) {
    const uint8_t* from[kWidth];
    typename Isa::Factor factors[kWidth][kRows];
    typename InputSums::State sums[kWidth];
    UNROLLED for (size_t i = 0; i < kWidth; ++i) {
      from[i] = inputs_[next.input + i] + at;
      if (kMode == Mode::kSummed && loop.sumsInputs) sums[i] = inputSums_[next.input + i];
      UNROLLED for (size_t row = 0; row < kRows; ++row) {
        if (!kIsBlock || hasProduct(kRows, row, i)) factors[i][row] = nextFactor(next.factors);
      }
    }
    UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) {
      Vector inputs[kWidth];
      UNROLLED for (size_t i = 0; i < kWidth; ++i) {
        if (!isFew(kMode)) Isa::prefetch(from[i] + v * kBytes + kPrefetchBytes);
        const Vector input[] = {inputs[i] = Isa::split(Isa::load(from[i] + v * kBytes))};
        if (kMode == Mode::kSummed && loop.sumsInputs) InputSums::add(sums[i], from[i] + v * kBytes, input);
      }
      if constexpr (kIsBlock) changeBasis(inputs);
      UNROLLED for (size_t row = 0; row < kRows; ++row) {
        Vector& total = totals[row][v];
        Vector products[kWidth];
        size_t count = 0;
        UNROLLED for (size_t i = 0; i < kWidth; ++i) {
          if (kIsBlock && !hasProduct(kRows, row, i)) continue;
          products[count++] = Isa::multiply(factors[i][row], inputs[i]);
          if (count % 2 == 0) total = Isa::pin(Isa::add(total, products[count - 2], products[count - 1]));
        }
        if (count % 2 == 1) total = Isa::pin(Isa::add(total, products[count - 1]));
      }
    }
    UNROLLED for (size_t i = 0; i < kWidth; ++i) {
      if (kMode == Mode::kSummed && loop.sumsInputs) inputSums_[next.input + i] = sums[i];
    }
    next.input += kWidth;
  }

  // Adds a block's products to the totals, column by column, which takes few registers.
  template <Mode kMode, size_t kWidth>
  INLINE void addInTurn(const Loop& loop, Next& next, size_t at, size_t count, Totals<kMode>& totals) {
    const size_t first = next.input;
    next.input += kWidth;
    UNROLLED for (size_t column = 0; column < kWidth; ++column) {
      Vector inputs[kVectors<kMode>];
      fetch<kMode>(loop, first + column, at, count, inputs);
      typename Isa::Operand operands[kVectors<kMode>];
      UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) {
        UNROLLED for (size_t j = column + 1; j < kWidth; ++j) {
          if (isSummedInto(j, column))
            inputs[v] = Isa::add(inputs[v], load<kMode>(inputs_[first + j] + at + v * kBytes, count));
        }
        if constexpr (kOnes) totals[0][v] = Isa::add(totals[0][v], inputs[v]);
        if constexpr (!kOnes) operands[v] = Isa::split(inputs[v]);
      }
      UNROLLED for (size_t row = 0; row < kRows; ++row) {
        if (kOnes || !hasProduct(kRows, row, column)) continue;
        const auto factor = nextFactor(next.factors);
        UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) totals[row][v] =
            Isa::multiplyAdd(totals[row][v], factor, operands[v]);
      }
      // Keeping a block's inputs from one column to the next would take more registers than there are.
      if constexpr (kWidth > 1) forgetMemory();
    }
  }

  // The step of blocks.h, for 2 to 4 inputs or rows.
  template <size_t kCount>
  static INLINE void changeBasis(Vector (&x)[kCount]) {
    if constexpr (kCount == 4) {
      x[1] = Isa::add(x[1], x[3]);
      x[0] = Isa::add(x[0], x[1], x[2]);
      x[2] = Isa::add(x[2], x[3]);
    } else {
      x[0] = Isa::add(x[0], x[1]);
    }
  }

  template <Mode kMode>
  static INLINE void restoreBasis(Totals<kMode>& totals) {
    UNROLLED for (size_t v = 0; v < kVectors<kMode>; ++v) {
      Vector column[kRows];
      UNROLLED for (size_t row = 0; row < kRows; ++row) column[row] = totals[row][v];
      changeBasis(column);
      UNROLLED for (size_t row = 0; row < kRows; ++row) totals[row][v] = column[row];
    }
  }
};

}  // namespace
}  // namespace shardsmith

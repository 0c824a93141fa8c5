// The one kernel, as a template over an instruction set. isa.h says what that provides.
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
  kDoubled,  // For Pass::isDoubled.
  kSummed,   // With checksums.
  kEdge,     // One vector or less.
};
// Twice as many count as few where each takes under three GFNI products.
constexpr size_t kFewInputs = 6;

// Runs one pass over one strip. With `kOnes` every coefficient is 1.
template <class Isa, size_t kRows, bool kOnes>
class Sweep {
  using Vector = typename Isa::Vector;
  using InputSums = typename Isa::InputSums;
  using OutputSums = typename Isa::OutputSums;
  static constexpr size_t kBytes = sizeof(Vector);
  static constexpr bool kHasPairs = kRows >= Isa::kLeastBlockRows && kRows <= 4;
  static constexpr bool kHasTwins = kRows >= Isa::kLeastTwinRows;
  static constexpr bool kHasQuads = kHasPairs && kRows == 4;
  static constexpr size_t kMostFewInputs = Isa::kLeastTwinRows == kNever || kRows == 3 ? kFewInputs : 2 * kFewInputs;

  template <Mode kMode>
  static constexpr size_t kUnroll = kMode == Mode::kEdge ? 1 : Isa::unroll(kRows);

 public:
  static void run(const Pass& pass, const Strip& strip) {
    Sweep sweep(pass, strip);
    const size_t start = sweep.chooseStart();
    sweep.edge(0, start);
    sweep.edge(sweep.runBody(start), strip.bytes);
  }

 private:
  INLINE Sweep(const Pass& pass, const Strip& strip)
      : pass_(pass), strip_(strip), inputCount_(4 * pass.quads + 2 * pass.pairs + pass.singles) {
    for (size_t i = 0; i < inputCount_; ++i) inputs_[i] = strip.slots[pass.inputs[i]] + strip.offset;
    for (size_t row = 0; row < kRows; ++row) outputs_[row] = strip.slots[pass.outputs[row]] + strip.offset;
  }

  static size_t gapOf(const uint8_t* pointer) { return (0 - reinterpret_cast<uintptr_t>(pointer)) % kLineBytes; }

  // Large buffers from one allocator are all off by the same few bytes, so a short first step aligns them all.
  INLINE size_t chooseStart() {
    const size_t gap = gapOf(outputs_[0]);
    if (strip_.bytes < 32 * kLineBytes) return 0;
    streams_ = Isa::kStreams && strip_.isLarge && !strip_.accumulate && !(strip_.crcs && OutputSums::kReadsMemory);
    for (const uint8_t* output : outputs_)
      streams_ = streams_ && gapOf(output) % kStreamAlignment == gap % kStreamAlignment;
    if (gapOf(inputs_[0]) == gap && gapOf(inputs_[inputCount_ - 1]) == gap) return gap;
    return streams_ ? gap % kStreamAlignment : 0;
  }

  // The few bytes before and after the body.
  NOINLINE void edge(size_t from, size_t to) {
    if (from == to) return;
    const Loop loop = startLoop();
    for (size_t at = from; at < to; at += kBytes)
      step<Mode::kEdge>(loop, at, to - at < kBytes ? to - at : kBytes, nullptr);
    if (!strip_.crcs) return;
    const auto sum = [&](size_t slot, const uint8_t* bytes) {
      strip_.crcs[slot] = Isa::crc32c(strip_.crcs[slot], bytes + from, to - from);
    };
    for (size_t i = 0; pass_.sumsInputs && i < inputCount_; ++i) sum(pass_.inputs[i], inputs_[i]);
    for (size_t row = 0; row < kRows; ++row) sum(pass_.outputs[row], outputs_[row]);
  }

  // Returns where it stopped.
  INLINE size_t runBody(size_t start) {
    if (strip_.crcs) return body<Mode::kSummed>(start);
    if constexpr (!kOnes) {
      if (pass_.isDoubled) return body<Mode::kDoubled>(start);
    }
    if constexpr ((kHasTwins || !kHasPairs) && kRows <= 4) {
      if (inputCount_ <= (kRows <= 2 || pass_.quads > 0 ? kMostFewInputs : kFewInputs)) return body<Mode::kFew>(start);
    }
    return body<Mode::kPlain>(start);
  }

  template <Mode kMode>
  NOINLINE size_t body(size_t at) {
    constexpr size_t kStep = kUnroll<kMode> * kBytes;
    const size_t end = strip_.bytes;
    if (end - at < kStep) return at;
    const Loop loop = startLoop();
    uint32_t* const crcs = strip_.crcs;
    typename OutputSums::State outputSums[kRows];
    if constexpr (kMode == Mode::kSummed) {
      for (size_t i = 0; loop.sumsInputs && i < inputCount_; ++i)
        inputSums_[i] = InputSums::start(crcs[pass_.inputs[i]]);
      UNROLLED for (size_t row = 0; row < kRows; ++row) outputSums[row] = OutputSums::start(crcs[pass_.outputs[row]]);
    }
    for (; end - at >= kStep; at += kStep) step<kMode>(loop, at, kBytes, outputSums);
    if constexpr (Isa::kStreams) {
      if (loop.streams) Isa::endStreams();
    }
    if constexpr (kMode == Mode::kSummed) {
      for (size_t i = 0; loop.sumsInputs && i < inputCount_; ++i)
        crcs[pass_.inputs[i]] = InputSums::finish(inputSums_[i]);
      UNROLLED for (size_t row = 0; row < kRows; ++row) crcs[pass_.outputs[row]] = OutputSums::finish(outputSums[row]);
    }
    return at;
  }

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

  INLINE Loop startLoop() const {
    const size_t quadsEnd = 4 * pass_.quads;
    return {pass_.factors,     quadsEnd, quadsEnd + 2 * pass_.pairs, inputCount_, pass_.sumsInputs,
            strip_.accumulate, streams_};
  }

  template <Mode kMode>
  using Totals = Vector[kRows][kUnroll<kMode>];

  // Computes and stores a few vectors of every output. At an edge, that is `count` bytes.
  template <Mode kMode>
  INLINE void step(const Loop& loop, size_t at, size_t count, typename OutputSums::State* outputSums) {
    Totals<kMode> totals;
    UNROLLED for (auto& row : totals) { UNROLLED for (Vector& total : row) total = Isa::zero(); }
    if constexpr (kMode == Mode::kDoubled) {
      addDoubled<kMode>(loop.factors, at, totals);
    } else {
      addInputs<kMode>(loop, at, count, totals);
    }

    uint8_t* to[kRows];
    UNROLLED for (size_t row = 0; row < kRows; ++row) to[row] = outputs_[row] + at;
    UNROLLED for (size_t row = 0; row < kRows; ++row) store<kMode>(loop, to[row], count, totals[row]);
    if constexpr (kMode == Mode::kSummed) {
      // Picking words out of the totals instead would keep the vector units busy.
      if constexpr (OutputSums::kReadsMemory) forgetMemory();
      UNROLLED for (size_t row = 0; row < kRows; ++row) OutputSums::add(outputSums[row], to[row], totals[row]);
    }
  }

  // Adds the two inputs first, which halves the products.
  template <Mode kMode>
  INLINE void addDoubled(const uint8_t* factors, size_t at, Totals<kMode>& totals) {
    typename Isa::Operand operands[kUnroll<kMode>];
    UNROLLED for (auto& operand : operands) {
      operand = Isa::split(Isa::add(Isa::load(inputs_[0] + at), Isa::load(inputs_[1] + at)));
      at += kBytes;
    }
    UNROLLED for (auto& row : totals) {
      const auto factor = nextFactor(factors);
      UNROLLED for (size_t v = 0; v < kUnroll<kMode>; ++v) row[v] = Isa::multiplyAdd(row[v], factor, operands[v]);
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
    if constexpr (kMode == Mode::kFew) {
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
  static INLINE Vector load(const uint8_t* from, size_t count) {
    if constexpr (kMode == Mode::kEdge) return Isa::loadFirst(from, count);
    return Isa::load(from);
  }

  template <Mode kMode, size_t kVectors>
  INLINE void fetch(const Loop& loop, size_t input, size_t at, size_t count, Vector (&vectors)[kVectors]) {
    constexpr bool kPrefetches = kMode == Mode::kPlain || kMode == Mode::kSummed;
    const uint8_t* const from = inputs_[input] + at;
    UNROLLED for (size_t v = 0; v < kVectors; ++v) {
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
    UNROLLED for (size_t v = 0; v < kUnroll<kMode>; ++v) {
      Vector inputs[kWidth];
      UNROLLED for (size_t i = 0; i < kWidth; ++i) {
        if (kMode != Mode::kFew) Isa::prefetch(from[i] + v * kBytes + kPrefetchBytes);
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
    constexpr size_t kVectors = kUnroll<kMode>;
    UNROLLED for (size_t column = 0; column < kWidth; ++column) {
      Vector inputs[kVectors];
      fetch<kMode>(loop, first + column, at, count, inputs);
      typename Isa::Operand operands[kVectors];
      UNROLLED for (size_t v = 0; v < kVectors; ++v) {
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
        UNROLLED for (size_t v = 0; v < kVectors; ++v) totals[row][v] =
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
    UNROLLED for (size_t v = 0; v < kUnroll<kMode>; ++v) {
      Vector column[kRows];
      UNROLLED for (size_t row = 0; row < kRows; ++row) column[row] = totals[row][v];
      changeBasis(column);
      UNROLLED for (size_t row = 0; row < kRows; ++row) totals[row][v] = column[row];
    }
  }

  template <Mode kMode, size_t kVectors>
  static INLINE void store(const Loop& loop, uint8_t* to, size_t count, Vector (&vectors)[kVectors]) {
    if (loop.accumulates) {
      UNROLLED for (size_t v = 0; v < kVectors; ++v) vectors[v] =
          Isa::add(vectors[v], load<kMode>(to + v * kBytes, count));
    }
    if constexpr (kMode == Mode::kEdge) {
      Isa::storeFirst(to, vectors[0], count);
    } else if (Isa::kStreams && loop.streams) {
      if constexpr (Isa::kStreams) {
        UNROLLED for (size_t v = 0; v < kVectors; ++v) Isa::stream(to + v * kBytes, vectors[v]);
      }
    } else {
      UNROLLED for (size_t v = 0; v < kVectors; ++v) Isa::store(to + v * kBytes, vectors[v]);
    }
  }

  const Pass& pass_;
  const Strip& strip_;
  const size_t inputCount_;
  bool streams_ = false;
  uint8_t* outputs_[kRows];
  const uint8_t* inputs_[kMostColumns];
  typename InputSums::State inputSums_[kMostSummedInputs];
};

template <class Isa, size_t kRows>
constexpr Kernel multiplyKernel() {
  if constexpr (kRows <= Isa::kMostRows) return Sweep<Isa, kRows, false>::run;
  return nullptr;
}

template <class Isa>
constexpr Kernels kernelsOf() {
  return {Isa::kForm,
          Isa::kMostRows,
          Isa::kLeastBlockRows,
          Isa::kLeastTwinRows,
          {multiplyKernel<Isa, 1>(), multiplyKernel<Isa, 2>(), multiplyKernel<Isa, 3>(), multiplyKernel<Isa, 4>(),
           multiplyKernel<Isa, 5>(), multiplyKernel<Isa, 6>(), multiplyKernel<Isa, 7>(), multiplyKernel<Isa, 8>()},
          Sweep<Isa, 1, true>::run,
          Isa::crc32c};
}

}  // namespace
}  // namespace shardsmith

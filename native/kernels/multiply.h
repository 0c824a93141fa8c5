// The one kernel, as a template over an instruction set. isa.h says what that provides.
#pragma once

#include "products.h"

namespace shardsmith {
namespace {  // See kernel.h.

// Runs one pass over one strip. With `kOnes` every coefficient is 1.
template <class Isa, size_t kRows, bool kOnes>
class Sweep : Products<Isa, kRows, kOnes> {
  using Base = Products<Isa, kRows, kOnes>;
  using Base::inputs_;
  using Base::inputSums_;
  using Vector = typename Isa::Vector;
  using InputSums = typename Isa::InputSums;
  using OutputSums = typename Isa::OutputSums;
  static constexpr size_t kBytes = sizeof(Vector);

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
    if constexpr (kRows == 1 && kBytes == kLineBytes) {
      if (inputCount_ <= 4) return body<Mode::kVeryFew>(start);
    }
    if constexpr (Base::kHasFewMode) {
      if (inputCount_ <= (kRows <= 2 || pass_.quads > 0 ? Base::kMostFewInputs : kFewInputs))
        return body<Mode::kFew>(start);
    }
    return body<Mode::kPlain>(start);
  }

  template <Mode kMode>
  NOINLINE size_t body(size_t at) {
    constexpr size_t kStep = unrollOf<Isa, kRows, kMode>() * kBytes;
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

  INLINE Loop startLoop() const {
    const size_t quadsEnd = 4 * pass_.quads;
    return {pass_.factors,     quadsEnd, quadsEnd + 2 * pass_.pairs, inputCount_, pass_.sumsInputs,
            strip_.accumulate, streams_};
  }

  // Computes and stores a few vectors of every output. At an edge, that is `count` bytes.
  template <Mode kMode>
  INLINE void step(const Loop& loop, size_t at, size_t count, typename OutputSums::State* outputSums) {
    Vector totals[kRows][unrollOf<Isa, kRows, kMode>()];
    Base::template compute<kMode>(loop, at, count, totals);

    uint8_t* to[kRows];
    UNROLLED for (size_t row = 0; row < kRows; ++row) to[row] = outputs_[row] + at;
    UNROLLED for (size_t row = 0; row < kRows; ++row) store<kMode>(loop, to[row], count, totals[row]);
    if constexpr (kMode == Mode::kSummed) {
      // Picking words out of the totals instead would keep the vector units busy.
      if constexpr (OutputSums::kReadsMemory) forgetMemory();
      UNROLLED for (size_t row = 0; row < kRows; ++row) OutputSums::add(outputSums[row], to[row], totals[row]);
    }
  }

  template <Mode kMode, size_t kVectors>
  static INLINE void store(const Loop& loop, uint8_t* to, size_t count, Vector (&vectors)[kVectors]) {
    if (loop.accumulates) {
      UNROLLED for (size_t v = 0; v < kVectors; ++v) vectors[v] =
          Isa::add(vectors[v], Base::template load<kMode>(to + v * kBytes, count));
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

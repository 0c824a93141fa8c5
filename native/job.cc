#include "job.h"

#include <algorithm>
#include <cstring>

#include "crc32c.h"

namespace shardsmith {
namespace {

// Amounts of work, in the unit of Plan::weight.
constexpr size_t kWorkPerThread = 1 << 20;  // Less does not repay waking a thread.
constexpr size_t kLeastClaim = 256 << 10;
constexpr size_t kMostClaim = 2 << 20;  // Bounds how far a deadline is overrun.

constexpr size_t kClaimUnitBytes = 256;
constexpr size_t kScratchBytes = 16 << 10;  // For a comparison's products, which stay in the L1 cache.
constexpr size_t kCacheBytes = 20 << 20;    // A call that touches more writes past the cache.

size_t divideUp(size_t dividend, size_t divisor) { return (dividend + divisor - 1) / divisor; }

}  // namespace

size_t Work::checksumCount() const {
  if (action == Action::kCompare) return 2;
  if (spanBytes == 0) return plan->buffers();
  if (bufferBytes == 0) return 0;
  return plan->buffers() * (bufferBytes / chunkBytes) * plan->parts() * divideUp(chunkBytes / plan->parts(), spanBytes);
}

Job::Job(const Work& work, size_t from)
    : work_(work), end_(work.positions()), partBytes_(work.chunkBytes / work.plan->parts()), next_(from) {
  threads_ = std::clamp<size_t>((end_ - from) * work.plan->weight() / kWorkPerThread, 1, work.threads);
}

void Job::run(Clock::time_point deadline) {
  const size_t weight = work_.plan->weight();
  size_t from = next_;
  while (from < end_) {
    size_t to = end_;
    if (threads_ > 1 || (deadline != kNoDeadline && (end_ - from) * weight > kMostClaim)) {
      // Claims shrink towards the end, so that the threads finish together.
      const size_t claim = std::clamp((end_ - from) * weight / (2 * threads_), kLeastClaim, kMostClaim);
      to = std::min(end_, from + divideUp(claim / weight + 1, kClaimUnitBytes) * kClaimUnitBytes);
    }
    if (!next_.compare_exchange_strong(from, to)) continue;
    work_.action == Action::kCompare ? compare(from, to) : code(from, to);
    if (to == end_ || (deadline != kNoDeadline && Clock::now() >= deadline)) return;
    from = next_;
  }
}

void Job::code(size_t from, size_t to) {
  const Plan& plan = *work_.plan;
  uint32_t crcs[kMostSlots];
  Strip strip = {work_.slots,
                 0,
                 0,
                 work_.checksums ? crcs : nullptr,
                 work_.action == Action::kAccumulate,
                 work_.bufferBytes * plan.buffers() > kCacheBytes};
  for (size_t position = from; position < to; position += strip.bytes) {
    const size_t chunk = position / partBytes_;
    const size_t inPart = position % partBytes_;
    strip.offset = chunk * work_.chunkBytes + inPart;
    strip.bytes = std::min(to - position, partBytes_ - inPart);
    if (strip.crcs) {
      if (work_.spanBytes) strip.bytes = std::min(strip.bytes, work_.spanBytes - inPart % work_.spanBytes);
      std::fill_n(crcs, plan.buffers() * plan.parts(), ~0u);
    }
    plan.apply(strip);
    if (strip.crcs) record(crcs, chunk, inPart, inPart + strip.bytes);
  }
}

// The plan has one part, and at least one output.
void Job::compare(size_t from, size_t to) {
  const Plan& plan = *work_.plan;
  const size_t inputs = plan.inputs();
  const size_t buffers = plan.buffers();
  const size_t share = kScratchBytes / (buffers - inputs);
  const size_t stripBytes = share < kClaimUnitBytes ? share : share / kClaimUnitBytes * kClaimUnitBytes;
  alignas(64) uint8_t scratch[kScratchBytes];
  uint8_t* slots[kMostSlots];
  for (size_t i = inputs; i < buffers; ++i) slots[i] = scratch + (i - inputs) * stripBytes;
  for (size_t at = from; at < to; at += stripBytes) {
    const size_t bytes = std::min(stripBytes, to - at);
    for (size_t i = 0; i < inputs; ++i) slots[i] = work_.slots[i] + at;
    plan.apply({slots, 0, bytes, nullptr, false, false});
    size_t equalBytes = bytes;
    for (size_t i = inputs; i < buffers; ++i) {
      const uint8_t* const stored = work_.slots[i] + at;
      if (memcmp(slots[i], stored, equalBytes) == 0) continue;
      equalBytes = std::mismatch(slots[i], slots[i] + equalBytes, stored).first - slots[i];
    }
    if (equalBytes < bytes) return recordMismatch(at + equalBytes);
  }
}

// All earlier positions are claimed already, so the rest need no look.
void Job::recordMismatch(size_t position) {
  cancel();
  const std::lock_guard lock(checksumsMutex_);
  const uint64_t known = work_.checksums[0] | uint64_t{work_.checksums[1]} << 32;
  const uint64_t remaining = std::max<uint64_t>(known, end_ - position);
  work_.checksums[0] = static_cast<uint32_t>(remaining);
  work_.checksums[1] = static_cast<uint32_t>(remaining >> 32);
}

// A CRC is linear, so each piece's share of it can be XORed in by any thread, in any order.
void Job::record(const uint32_t* crcs, size_t chunk, size_t from, size_t to) {
  const size_t parts = work_.plan->parts();
  const size_t buffers = work_.plan->buffers();
  const size_t spanBytes = work_.spanBytes;
  const size_t perBuffer = work_.checksumCount() / buffers;
  const std::lock_guard lock(checksumsMutex_);
  for (size_t part = 0; part < parts; ++part) {
    const size_t partIndex = chunk * parts + part;
    size_t index = 0;
    size_t bytesAfter = work_.bufferBytes - partIndex * partBytes_ - to;
    if (spanBytes) {
      const size_t span = from / spanBytes;
      index = partIndex * divideUp(partBytes_, spanBytes) + span;
      bytesAfter = std::min(partBytes_, (span + 1) * spanBytes) - to;
    }
    const uint32_t shift = crcShift(bytesAfter);
    for (size_t buffer = 0; buffer < buffers; ++buffer) {
      const uint32_t crc = ~crcs[buffer * parts + part];
      work_.checksums[buffer * perBuffer + index] ^= bytesAfter ? crcMultiply(shift, crc) : crc;
    }
  }
}

}  // namespace shardsmith

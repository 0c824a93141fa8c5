#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "plan.h"

namespace shardsmith {

using Clock = std::chrono::steady_clock;
constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// What happens to the products. The order is that of lib/native/addon.ts.
enum class Action { kOverwrite, kAccumulate, kCompare };

// Checked arguments. A position counts bytes along one part, chunk after chunk.
struct Work {
  const Plan* plan;
  uint8_t* const* slots;  // Where each part of each buffer starts in the first chunk.
  size_t bufferBytes;
  size_t chunkBytes;
  size_t spanBytes;  // 0 for one checksum a buffer.
  // Null, or zeros before the first position is coded. A comparison has two words here instead: a 64-bit count of the
  // positions from its first mismatch to the end.
  uint32_t* checksums;
  size_t threads;
  Action action;

  size_t positions() const { return plan->parts() == 1 ? bufferBytes : bufferBytes / plan->parts(); }
  size_t checksumCount() const;
};

// Work that threads share out among themselves, from a starting position onwards.
class Job {
 public:
  Job(const Work& work, size_t from);

  // How many threads are worth waking.
  size_t threads() const { return threads_; }

  // Claims and codes ranges, at least one, until none is left or the deadline has passed.
  void run(Clock::time_point deadline);

  // The first position that no thread has claimed.
  size_t position() const { return next_; }
  bool isClaimed() const { return next_ >= end_; }
  void cancel() { next_ = end_; }

 private:
  void code(size_t from, size_t to);
  void compare(size_t from, size_t to);
  void recordMismatch(size_t position);
  void record(const uint32_t* crcs, size_t chunk, size_t from, size_t to);

  const Work work_;
  const size_t end_;
  const size_t partBytes_;
  size_t threads_;
  std::atomic<size_t> next_;
  std::mutex checksumsMutex_;
};

}  // namespace shardsmith

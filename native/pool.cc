#include "pool.h"

#include <algorithm>
#include <system_error>

namespace shardsmith {
namespace {

using namespace std::chrono_literals;

// Waking a sleeping thread takes as long as coding a few megabytes, so threads poll for a while first.
constexpr auto kPollTime = 100us;
// Background jobs take turns, so that a small one does not wait for a huge one.
constexpr auto kTurnTime = 1ms;

template <class Condition>
void pollUntil(Condition isMet) {
  const auto deadline = Clock::now() + kPollTime;
  while (!isMet() && Clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

std::shared_ptr<Pool> Pool::share() {
  static std::mutex mutex;
  static std::weak_ptr<Pool> current;
  const std::lock_guard lock(mutex);
  auto pool = current.lock();
  if (!pool) current = pool = std::make_shared<Pool>();
  return pool;
}

Pool::~Pool() {
  {
    const std::lock_guard lock(mutex_);
    isStopping_ = true;
  }
  wake(threads_.size());
  for (std::thread& thread : threads_) thread.join();
}

void Pool::run(Job& job, Clock::time_point deadline) {
  const size_t helpers = job.threads() - 1;
  if (helpers == 0) return job.run(deadline);
  std::unique_lock lock(mutex_);
  grow(helpers);
  const auto entry = entries_.emplace(entries_.begin(), &job, deadline, helpers, nullptr);
  lock.unlock();
  wake(helpers);

  job.run(deadline);

  lock.lock();
  entry->isOpen = false;
  lock.unlock();
  const auto isAlone = [&] { return entry->helpers == 0; };
  pollUntil(isAlone);
  lock.lock();
  helperLeft_.wait(lock, isAlone);
  entries_.erase(entry);
}

void Pool::start(Job& job, std::function<void()> done) {
  const size_t helpers = job.threads();
  {
    const std::lock_guard lock(mutex_);
    static const size_t cores = std::thread::hardware_concurrency();
    grow(std::max(helpers, std::min(entries_.size() + 1, cores)));
    if (threads_.empty()) throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    entries_.emplace_back(&job, kNoDeadline, helpers, std::move(done));
  }
  wake(helpers);
}

void Pool::grow(size_t threads) {
  try {
    while (threads_.size() < threads) threads_.emplace_back(&Pool::serve, this);
  } catch (const std::system_error&) {
    // The process may have no more threads. Those that exist do the work.
  }
}

void Pool::wake(size_t threads) {
  ++arrivals_;
  while (threads-- > 0) hasWork_.notify_one();
}

void Pool::serve() {
  std::unique_lock lock(mutex_);
  bool hasPolled = false;
  while (!isStopping_) {
    const auto entry = std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
      return entry.isOpen && entry.helpers < entry.mostHelpers;
    });
    if (entry != entries_.end()) {
      help(entry, lock);
      hasPolled = false;
    } else if (hasPolled) {
      hasWork_.wait(lock);
    } else {
      const size_t seen = arrivals_;
      lock.unlock();
      pollUntil([&] { return arrivals_ != seen; });
      lock.lock();
      hasPolled = true;
    }
  }
}

void Pool::help(Entries::iterator entry, std::unique_lock<std::mutex>& lock) {
  const bool isBackground = entry->done != nullptr;
  ++entry->helpers;
  lock.unlock();
  entry->job->run(isBackground ? Clock::now() + kTurnTime : entry->deadline);
  lock.lock();
  --entry->helpers;
  entry->isOpen = isBackground && !entry->job->isClaimed();
  if (!isBackground) {
    helperLeft_.notify_all();
  } else if (entry->isOpen) {
    entries_.splice(entries_.end(), entries_, entry);
  } else if (entry->helpers == 0) {
    const auto done = std::move(entry->done);
    entries_.erase(entry);
    lock.unlock();
    done();
    lock.lock();
  }
}

}  // namespace shardsmith

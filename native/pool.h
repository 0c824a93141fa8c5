#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "job.h"

namespace shardsmith {

// Threads for coding, apart from libuv's. They start on demand, and there are never more than the cores.
class Pool {
 public:
  // The process's one pool. Its threads end with its last owner, before Node can unload their code.
  static std::shared_ptr<Pool> share();
  ~Pool();

  // Runs a job on this thread, with help. Returns once every claimed range is coded.
  void run(Job& job, Clock::time_point deadline);

  // Runs a job in the background. `done` is called on a thread of the pool, once no thread touches the job.
  void start(Job& job, std::function<void()> done);

 private:
  struct Entry {
    Job* job;
    Clock::time_point deadline;
    size_t mostHelpers;
    std::function<void()> done;  // Empty if a caller waits in run().
    std::atomic<size_t> helpers{0};
    bool isOpen = true;

    Entry(Job* job, Clock::time_point deadline, size_t mostHelpers, std::function<void()> done)
        : job(job), deadline(deadline), mostHelpers(mostHelpers), done(std::move(done)) {}
  };
  using Entries = std::list<Entry>;

  void grow(size_t threads);
  void wake(size_t threads);
  void serve();
  void help(Entries::iterator entry, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable hasWork_;
  std::condition_variable helperLeft_;
  std::atomic<size_t> arrivals_{0};
  Entries entries_;
  std::vector<std::thread> threads_;
  bool isStopping_ = false;
};

}  // namespace shardsmith

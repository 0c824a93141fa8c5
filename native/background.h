#pragma once

#include <napi.h>

#include <unordered_map>

#include "call.h"
#include "pool.h"

namespace shardsmith {

// One JavaScript thread's calls on shared memory, which run on the pool while that thread does other things.
class Background {
 public:
  Background(Napi::Env env, Pool& pool);
  // Cancels every call, and waits until no thread touches its buffers.
  ~Background();

  // Returns the call's id. `callback` gets the checksums, if any, once no thread touches the buffers.
  int64_t start(const Call& call, Napi::Function callback);
  void cancel(int64_t id);

 private:
  struct Task;

  static void deliver(Napi::Env env, Napi::Function, Background* self, int64_t* id);
  using Doorbell = Napi::TypedThreadSafeFunction<Background, int64_t, deliver>;

  Napi::Env env_;
  Pool& pool_;
  Doorbell doorbell_;
  std::unordered_map<int64_t, std::unique_ptr<Task>> tasks_;
  int64_t lastId_ = 0;

  std::mutex mutex_;
  std::condition_variable taskEnded_;
  size_t running_ = 0;
};

}  // namespace shardsmith

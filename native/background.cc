#include "background.h"

#include <algorithm>

namespace shardsmith {

// A copy of a call that owns all it points to. The caller's checksum array may be an ordinary one, so no thread sees
// it.
struct Background::Task {
  int64_t id;
  std::shared_ptr<const Plan> plan;
  std::vector<uint8_t*> slots;
  std::vector<uint32_t> checksums;
  Job job;
  Napi::FunctionReference callback;
  std::vector<Napi::Reference<Napi::Value>> buffers;

  Task(int64_t id, const Call& call, Napi::Function function)
      : id(id),
        plan(*call.plan),
        slots(call.work.slots, call.work.slots + plan->buffers() * plan->parts()),
        checksums(call.work.checksums ? call.work.checksumCount() : 0),
        job(repoint(call.work), 0),
        callback(Napi::Persistent(function)) {
    buffers.reserve(plan->buffers());
    for (size_t i = 0; i < plan->buffers(); ++i) buffers.push_back(Napi::Persistent(call.argument(kFirstBuffer + i)));
  }

  Work repoint(Work work) {
    work.slots = slots.data();
    if (work.checksums) work.checksums = checksums.data();
    return work;
  }
};

Background::Background(Napi::Env env, Pool& pool)
    : env_(env), pool_(pool), doorbell_(Doorbell::New(env, "shardsmith", 0, 1, this)) {
  doorbell_.Unref(env);
}

Background::~Background() {
  for (auto& [id, task] : tasks_) task->job.cancel();
  std::unique_lock lock(mutex_);
  taskEnded_.wait(lock, [&] { return running_ == 0; });
  doorbell_.Abort();
}

int64_t Background::start(const Call& call, Napi::Function callback) {
  const int64_t id = ++lastId_;
  Task& task = *tasks_.emplace(id, std::make_unique<Task>(id, call, callback)).first->second;
  const std::lock_guard lock(mutex_);
  try {
    pool_.start(task.job, [this, &task] {
      const std::lock_guard lock(mutex_);
      doorbell_.NonBlockingCall(&task.id);
      --running_;
      taskEnded_.notify_one();
    });
  } catch (...) {
    tasks_.erase(id);
    throw;
  }
  ++running_;
  doorbell_.Ref(env_);
  return id;
}

void Background::cancel(int64_t id) {
  const auto found = tasks_.find(id);
  if (found != tasks_.end()) found->second->job.cancel();
}

void Background::deliver(Napi::Env env, Napi::Function, Background* self, int64_t* id) {
  if (env == nullptr) return;  // The thread is ending, and the tasks are gone.
  const auto task = std::move(self->tasks_.extract(*id).mapped());
  if (self->tasks_.empty()) self->doorbell_.Unref(env);
  try {
    auto checksums = Napi::Uint32Array::New(env, task->checksums.size());
    std::copy(task->checksums.begin(), task->checksums.end(), checksums.Data());
    task->callback.Call({checksums});
  } catch (const Napi::Error& error) {
    error.ThrowAsJavaScriptException();
  }
}

}  // namespace shardsmith

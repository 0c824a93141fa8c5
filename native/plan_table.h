#pragma once

#include <deque>
#include <memory>

#include "plan.h"

namespace shardsmith {

// The newest plans, by handle. JavaScript prepares a plan again if it has been dropped. Finalizers could not bound
// this memory, because they do not run during a synchronous loop.
class PlanTable {
 public:
  int64_t add(std::shared_ptr<const Plan> plan) {
    plans_.push_back(std::move(plan));
    bytes_ += plans_.back()->memoryBytes();
    while (plans_.size() > kMostPlans || (plans_.size() > kLeastPlans && bytes_ > kMostBytes)) {
      bytes_ -= plans_.front()->memoryBytes();
      plans_.pop_front();
      ++first_;
    }
    return first_ + static_cast<int64_t>(plans_.size()) - 1;
  }

  const std::shared_ptr<const Plan>* find(int64_t handle) const {
    if (handle < first_ || static_cast<size_t>(handle - first_) >= plans_.size()) return nullptr;
    return &plans_[static_cast<size_t>(handle - first_)];
  }

 private:
  static constexpr size_t kLeastPlans = 4;
  static constexpr size_t kMostPlans = 4096;
  static constexpr size_t kMostBytes = 16 << 20;

  std::deque<std::shared_ptr<const Plan>> plans_;
  int64_t first_ = 0;
  size_t bytes_ = 0;
};

}  // namespace shardsmith

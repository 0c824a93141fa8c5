#pragma once

#include <memory>
#include <vector>

#include "kernel.h"
#include "passes.h"

namespace shardsmith {

// A matrix prepared for one backend. It never changes, so any number of threads may apply it.
class Plan {
 public:
  Plan(const Matrix& matrix, size_t parts, const Kernels& kernels);

  void apply(const Strip& strip) const;

  size_t inputs() const { return inputs_; }  // Buffers, not parts.
  size_t buffers() const { return buffers_; }
  size_t parts() const { return parts_; }
  // The work for each byte of a strip, in bytes copied.
  size_t weight() const { return weight_; }
  size_t memoryBytes() const { return memoryBytes_; }

 private:
  struct Step {
    Kernel kernel;
    Pass pass;
    Indexes inputs;
    std::vector<uint8_t> factors;
  };

  void applyPasses(const Strip& strip) const;

  size_t inputs_;
  size_t buffers_;
  size_t parts_;
  Crc32c crc32c_;
  std::vector<Step> steps_;
  Indexes zeroSlots_;                     // Outputs that no pass writes.
  Indexes unsummedSlots_;                 // Inputs and outputs that no pass checksums.
  std::unique_ptr<const Plan> isalPlan_;  // For a shape at which ISA-L's plain product is faster.
  size_t stripBytes_;
  size_t weight_ = 1;
  size_t memoryBytes_ = sizeof(Plan);
};

}  // namespace shardsmith

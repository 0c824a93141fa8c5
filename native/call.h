// Reads and checks the arguments of a coding call. This is the hot path, so it uses Node-API's C functions: their
// C++ wrappers check each value's type several times.
#pragma once

#include <napi.h>

#include "job.h"
#include "plan_table.h"

namespace shardsmith {

// The order of the arguments, as in lib/native/addon.ts.
enum Argument : size_t { kHandle, kThreads, kExtra, kChecksums, kSpanBytes, kChunkBytes, kAction, kFirstBuffer };

// Why a call was refused. lib/native turns it into an error. `buffer` counts inputs, then outputs, then checksums.
struct Fault {
  const char* kind;
  size_t buffer = 0;
  size_t other = 0;  // The buffer that it overlaps, or the length that it should have.

  Napi::Value toValue(Napi::Env env) const;
};

// Reads the arguments of applyToRuns, which names evenly spaced buffers by their block. Lives on the stack.
class RunsCall {
 public:
  RunsCall(napi_env env, napi_callback_info info);

  // Fills in `work`. A refusal needs no reason, because JavaScript then tries an ordinary call.
  bool check(const PlanTable& plans);

  void* data;
  Work work;

 private:
  enum Argument { kHandle, kThreads, kBytes, kStride, kInputBlock, kFirstInput, kOutputBlock, kFirstOutput, kCount };

  uint64_t number(size_t index) const;
  bool readRun(Argument block, size_t count, uint64_t stride, uint8_t** slots) const;

  napi_env env_;
  napi_value arguments_[kCount];
  uint8_t* slots_[kMostSlots];
};

// Lives on the stack, and is valid until JavaScript runs again.
class Call {
 public:
  Call(napi_env env, napi_callback_info info);

  // Fills in `work`. If it returns false, `fault` says why.
  bool check(const PlanTable& plans);

  // Whether every buffer views a SharedArrayBuffer, which can be neither detached nor shrunk.
  bool isShared() const;

  Napi::Value argument(size_t index) const { return {env_, arguments_[index]}; }
  size_t size(Argument index) const;

  void* data;  // The function's own.
  const std::shared_ptr<const Plan>* plan;
  Work work;
  Fault fault;

 private:
  bool readBuffers();
  bool readChecksums();
  bool checkOverlap();
  void spreadParts();
  bool isDetached(napi_value view) const;
  bool refuse(const char* kind, size_t buffer = 0, size_t other = 0);

  napi_env env_;
  size_t count_;
  napi_value arguments_[kFirstBuffer + kMostSlots];
  uint8_t* slots_[kMostSlots];
};

}  // namespace shardsmith

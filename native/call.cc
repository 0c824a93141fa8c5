#include "call.h"

#include <algorithm>

namespace shardsmith {
namespace {

// Node-API fills every argument that is asked for, so ask for few at first.
constexpr size_t kUsualArguments = 32;

uintptr_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

bool overlap(const void* a, size_t aBytes, const void* b, size_t bBytes) {
  return addressOf(a) - addressOf(b) + aBytes - 1 < aBytes + bBytes - 1;
}

napi_value bufferOf(napi_env env, napi_value view) {
  napi_value buffer = nullptr;
  napi_get_typedarray_info(env, view, nullptr, nullptr, nullptr, &buffer, nullptr);
  return buffer;
}

}  // namespace

Napi::Value Fault::toValue(Napi::Env env) const {
  auto value = Napi::Array::New(env, 3);
  value.Set(0u, kind);
  value.Set(1u, static_cast<double>(buffer));
  value.Set(2u, static_cast<double>(other));
  return value;
}

RunsCall::RunsCall(napi_env env, napi_callback_info info) : env_(env) {
  size_t count = kCount;
  napi_get_cb_info(env, info, &count, arguments_, nullptr, &data);
}

// Never above 2^32, so that products cannot overflow.
uint64_t RunsCall::number(size_t index) const {
  int64_t value = -1;
  napi_get_value_int64(env_, arguments_[index], &value);
  return std::min<uint64_t>(value, UINT32_MAX);
}

bool RunsCall::readRun(Argument block, size_t count, uint64_t stride, uint8_t** slots) const {
  napi_typedarray_type type;
  size_t blockBytes;
  void* start;
  if (napi_get_typedarray_info(env_, arguments_[block], &type, &blockBytes, &start, nullptr, nullptr) != napi_ok)
    return false;
  const uint64_t first = number(block + 1);
  if (type != napi_uint8_array || (first + count - 1) * stride + work.bufferBytes > blockBytes) return false;
  for (size_t i = 0; i < count; ++i) slots[i] = static_cast<uint8_t*>(start) + (first + i) * stride;
  return true;
}

bool RunsCall::check(const PlanTable& plans) {
  int64_t handle = -1;
  napi_get_value_int64(env_, arguments_[kHandle], &handle);
  const auto* plan = plans.find(handle);
  const size_t bytes = number(kBytes);
  const uint64_t stride = number(kStride);
  if (!plan || (*plan)->parts() != 1 || bytes == 0 || bytes > stride || stride > INT32_MAX) return false;
  const size_t inputs = (*plan)->inputs();
  const size_t outputs = (*plan)->buffers() - inputs;
  work = {plan->get(), slots_, bytes, bytes, 0, nullptr, std::max<size_t>(1, number(kThreads)), Action::kOverwrite};
  return outputs > 0 && readRun(kInputBlock, inputs, stride, slots_) &&
         readRun(kOutputBlock, outputs, stride, slots_ + inputs) &&
         !overlap(slots_[0], (inputs - 1) * stride + bytes, slots_[inputs], (outputs - 1) * stride + bytes);
}

Call::Call(napi_env env, napi_callback_info info) : env_(env), count_(kUsualArguments) {
  napi_get_cb_info(env, info, &count_, arguments_, nullptr, &data);
  if (count_ > kUsualArguments && count_ <= std::size(arguments_)) {
    napi_get_cb_info(env, info, &count_, arguments_, nullptr, nullptr);
  }
}

size_t Call::size(Argument index) const {
  double value = 0;
  napi_get_value_double(env_, arguments_[index], &value);
  return value >= 0 && value <= static_cast<double>(SIZE_MAX / 4) ? static_cast<size_t>(value) : 0;
}

bool Call::check(const PlanTable& plans) {
  int64_t handle = -1;
  napi_get_value_int64(env_, arguments_[kHandle], &handle);
  plan = plans.find(handle);
  if (!plan) return refuse("stale");
  work.plan = plan->get();
  if (count_ != kFirstBuffer + work.plan->buffers()) return refuse("count");
  if (!readBuffers()) return false;

  work.slots = slots_;
  work.threads = std::max<size_t>(1, size(kThreads));
  work.action = static_cast<Action>(std::min(size(kAction), static_cast<size_t>(Action::kCompare)));
  const bool compares = work.action == Action::kCompare;
  if (compares && (work.plan->parts() > 1 || work.plan->buffers() == work.plan->inputs())) return refuse("shape");
  work.chunkBytes = size(kChunkBytes);
  if (work.chunkBytes == 0) work.chunkBytes = work.bufferBytes;
  if (work.chunkBytes != work.bufferBytes && work.bufferBytes % work.chunkBytes != 0) return refuse("chunks");
  if (work.chunkBytes % work.plan->parts() != 0) return refuse("parts");
  if ((!compares && !checkOverlap()) || !readChecksums()) return false;
  if (work.plan->parts() > 1 && work.bufferBytes > 0) spreadParts();
  return true;
}

bool Call::readBuffers() {
  for (size_t i = 0; i < work.plan->buffers(); ++i) {
    const napi_value view = arguments_[kFirstBuffer + i];
    napi_typedarray_type type;
    size_t bytes;
    void* start;
    const napi_status status = napi_get_typedarray_info(env_, view, &type, &bytes, &start, nullptr, nullptr);
    if (status != napi_ok || type != napi_uint8_array) return refuse("type", i);
    if (bytes == 0 && isDetached(view)) return refuse("detached", i);
    if (i == 0) work.bufferBytes = bytes;
    if (bytes != work.bufferBytes) return refuse("length", i, work.bufferBytes);
    slots_[i] = static_cast<uint8_t*>(start);
  }
  return true;
}

bool Call::readChecksums() {
  work.checksums = nullptr;
  work.spanBytes = 0;
  const napi_value view = arguments_[kChecksums];
  const size_t index = work.plan->buffers();
  napi_valuetype kind;
  if (work.action != Action::kCompare && napi_typeof(env_, view, &kind) == napi_ok && kind == napi_undefined)
    return true;

  napi_typedarray_type type;
  size_t count;
  void* start;
  const napi_status status = napi_get_typedarray_info(env_, view, &type, &count, &start, nullptr, nullptr);
  if (status != napi_ok || type != napi_uint32_array) return refuse("type", index);
  if (count == 0 && isDetached(view)) return refuse("detached", index);
  work.spanBytes = size(kSpanBytes);
  if (count != work.checksumCount()) return refuse("length", index, work.checksumCount());
  for (size_t i = 0; work.bufferBytes > 0 && i < index; ++i) {
    if (overlap(start, count * sizeof(uint32_t), slots_[i], work.bufferBytes)) return refuse("overlap", index, i);
  }
  if (count > 0) work.checksums = static_cast<uint32_t*>(start);
  return true;
}

bool Call::checkOverlap() {
  const size_t bytes = work.bufferBytes;
  for (size_t output = work.plan->inputs(); bytes > 0 && output < work.plan->buffers(); ++output) {
    for (size_t i = 0; i < output; ++i) {
      if (overlap(slots_[output], bytes, slots_[i], bytes)) return refuse("overlap", output, i);
    }
  }
  return true;
}

// Turns one pointer a buffer into one a part, in place, from the back.
void Call::spreadParts() {
  const size_t parts = work.plan->parts();
  const size_t partBytes = work.chunkBytes / parts;
  for (size_t buffer = work.plan->buffers(); buffer-- > 0;) {
    uint8_t* const start = slots_[buffer];
    for (size_t part = 0; part < parts; ++part) slots_[buffer * parts + part] = start + part * partBytes;
  }
}

bool Call::isShared() const {
  return std::all_of(arguments_ + kFirstBuffer, arguments_ + count_, [&](napi_value view) {
    bool isOrdinary = true;
    napi_is_arraybuffer(env_, bufferOf(env_, view), &isOrdinary);
    return !isOrdinary;
  });
}

bool Call::isDetached(napi_value view) const {
  bool isDetached = false;
  napi_is_detached_arraybuffer(env_, bufferOf(env_, view), &isDetached);
  return isDetached;
}

bool Call::refuse(const char* kind, size_t buffer, size_t other) {
  fault = {kind, buffer, other};
  return false;
}

}  // namespace shardsmith

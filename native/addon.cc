// The functions that lib/native/addon.ts describes.
#include <napi.h>

#include <algorithm>

#include "backends.h"
#include "background.h"
#include "call.h"
#include "pool.h"

namespace shardsmith {
namespace {

constexpr auto kSliceTime = std::chrono::milliseconds(1);
constexpr size_t kLineBytes = 64;

// What one JavaScript thread keeps.
struct State {
  const std::vector<Backend> backends = usableBackends();
  const Crc32c crc32c = backends.front().kernels->crc32c;
  const std::shared_ptr<Pool> pool = Pool::share();
  PlanTable plans;
  Background background;

  explicit State(Napi::Env env) : background(env, *pool) {}
};

State& stateOf(const Napi::CallbackInfo& info) { return *static_cast<State*>(info.Data()); }

void require(Napi::Env env, bool condition, const char* what) {
  if (!condition) throw Napi::TypeError::New(env, what);
}

// Napi::TypedArrayOf would do, but it takes any typed array for any other.
template <class Element>
struct View {
  Element* data;
  size_t size;

  explicit View(Napi::Value value) {
    napi_typedarray_type type;
    void* start;
    const napi_status status = napi_get_typedarray_info(value.Env(), value, &type, &size, &start, nullptr, nullptr);
    const napi_typedarray_type expected = sizeof(Element) == 1 ? napi_uint8_array : napi_uint32_array;
    require(value.Env(), status == napi_ok && type == expected, "wrong type of array");
    data = static_cast<Element*>(start);
  }
};

size_t sizeOf(Napi::Value value) { return static_cast<size_t>(value.As<Napi::Number>().Int64Value()); }

Napi::Value prepare(const Napi::CallbackInfo& info) {
  State& state = stateOf(info);
  const size_t backend = sizeOf(info[0]);
  const size_t columns = sizeOf(info[1]);
  const size_t rows = sizeOf(info[2]);
  const size_t parts = sizeOf(info[3]);
  const View<uint8_t> coefficients(info[4]);
  require(info.Env(), backend < state.backends.size(), "no such backend");
  require(info.Env(),
          columns > 0 && columns <= kMostColumns && rows <= kMostColumns && coefficients.size == rows * columns &&
              parts > 0 && columns % parts == 0 && rows % parts == 0,
          "wrong shape of matrix");
  auto plan = std::make_shared<Plan>(Matrix{rows, columns, coefficients.data}, parts, *state.backends[backend].kernels);
  return Napi::Number::New(info.Env(), static_cast<double>(state.plans.add(std::move(plan))));
}

// Returns the position at which to go on, or null (undefined) at the end.
napi_value run(Napi::Env env, State& state, const Call& call, size_t from, Clock::time_point deadline) {
  const Work& work = call.work;
  if (from == 0 && work.checksums) std::fill_n(work.checksums, work.checksumCount(), 0);
  if (from > 0 && from >= work.positions()) return Fault{"detached"}.toValue(env);
  Job job(work, from);
  state.pool->run(job, deadline);
  if (job.isClaimed()) return nullptr;
  return Napi::Number::New(env, static_cast<double>(job.position()));
}

napi_value apply(Napi::Env env, State& state, const Call& call) { return run(env, state, call, 0, kNoDeadline); }

napi_value applySlice(Napi::Env env, State& state, const Call& call) {
  return run(env, state, call, call.size(kExtra), Clock::now() + kSliceTime);
}

napi_value start(Napi::Env env, State& state, const Call& call) {
  if (!call.isShared()) return nullptr;
  const Napi::Value callback = call.argument(kExtra);
  require(env, callback.IsFunction(), "no callback");
  return Napi::Number::New(env, static_cast<double>(state.background.start(call, callback.As<Napi::Function>())));
}

template <napi_value (*kFunction)(Napi::Env, State&, const Call&)>
napi_value withCall(napi_env env, napi_callback_info info) {
  Call call(env, info);
  State& state = *static_cast<State*>(call.data);
  return call.check(state.plans) ? kFunction(env, state, call) : static_cast<napi_value>(call.fault.toValue(env));
}

napi_value applyToRuns(napi_env env, napi_callback_info info) {
  RunsCall call(env, info);
  State& state = *static_cast<State*>(call.data);
  if (!call.check(state.plans)) return Napi::Boolean::New(env, false);
  Job job(call.work, 0);
  state.pool->run(job, kNoDeadline);
  return Napi::Boolean::New(env, true);
}

// What Napi::Function does for the other functions, without its cost.
template <napi_callback kFunction>
napi_value catching(napi_env env, napi_callback_info info) {
  try {
    return kFunction(env, info);
  } catch (const Napi::Error& error) {
    error.ThrowAsJavaScriptException();
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return nullptr;
}

void cancel(const Napi::CallbackInfo& info) {
  stateOf(info).background.cancel(info[0].As<Napi::Number>().Int64Value());
}

Napi::Value crc32c(const Napi::CallbackInfo& info) {
  const View<uint8_t> bytes(info[0]);
  const uint32_t previous = info[1].As<Napi::Number>().Uint32Value();
  return Napi::Number::New(info.Env(), ~stateOf(info).crc32c(~previous, bytes.data, bytes.size));
}

void crc32cSpans(const Napi::CallbackInfo& info) {
  const View<uint8_t> bytes(info[0]);
  const size_t spanBytes = sizeOf(info[1]);
  const View<uint32_t> checksums(info[2]);
  for (size_t span = 0, at = 0; span < checksums.size && at < bytes.size; ++span) {
    const size_t count = std::min(spanBytes, bytes.size - at);
    checksums.data[span] = ~stateOf(info).crc32c(~0u, bytes.data + at, count);
    at += count;
  }
}

Napi::Value bytesToAlignment(const Napi::CallbackInfo& info) {
  const auto address = reinterpret_cast<uintptr_t>(View<uint8_t>(info[0]).data);
  return Napi::Number::New(info.Env(), static_cast<double>((0 - address) % kLineBytes));
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  State* state = new State(env);
  // Hooks run newest first, so this one precedes the end of the state's thread-safe function, and of the buffers.
  env.AddCleanupHook([state] { delete state; });

  const auto exportCall = [&](const char* name, napi_callback callback) {
    napi_value function;
    NAPI_THROW_IF_FAILED_VOID(env, napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, state, &function));
    exports.Set(name, function);
  };
  exportCall("apply", catching<withCall<apply>>);
  exportCall("applySlice", catching<withCall<applySlice>>);
  exportCall("start", catching<withCall<start>>);
  exportCall("applyToRuns", catching<applyToRuns>);
  exports.Set("cancel", Napi::Function::New<cancel>(env, "cancel", state));
  exports.Set("prepare", Napi::Function::New<prepare>(env, "prepare", state));
  exports.Set("crc32c", Napi::Function::New<crc32c>(env, "crc32c", state));
  exports.Set("crc32cSpans", Napi::Function::New<crc32cSpans>(env, "crc32cSpans", state));
  exports.Set("bytesToAlignment", Napi::Function::New<bytesToAlignment>(env, "bytesToAlignment"));

  auto backends = Napi::Array::New(env);
  for (const Backend& backend : state->backends) backends.Set(backends.Length(), backend.name);
  exports.Set("backends", backends);
  exports.Set("isalVersion", ISAL_VERSION);
  return exports;
}

}  // namespace

NODE_API_MODULE(shardsmith, initialize)

}  // namespace shardsmith

#include "backends.h"

namespace shardsmith {

extern const Kernels kIsalKernels;

std::vector<Backend> usableBackends() { return {{"isal", &kIsalKernels}}; }

}  // namespace shardsmith

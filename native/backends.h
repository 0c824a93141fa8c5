#pragma once

#include <vector>

#include "kernel.h"

namespace shardsmith {

struct Backend {
  const char* name;
  const Kernels* kernels;
};

// Those that this CPU can run, best first. The last is ISA-L.
std::vector<Backend> usableBackends();

}  // namespace shardsmith

#include "backends.h"

#if defined(SHARDSMITH_EMULATED)
#elif defined(SHARDSMITH_X86_KERNELS) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(SHARDSMITH_X86_KERNELS)
#include <cpuid.h>
#elif defined(SHARDSMITH_ARM_KERNELS) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace shardsmith {

extern const Kernels kGfni512Kernels, kGfni256Kernels, kAvx512Kernels, kAvx2Kernels;
extern const Kernels kNeonSha3Kernels, kNeonKernels;

namespace {

#ifdef SHARDSMITH_X86_KERNELS

struct Features {
  bool avx2;
  bool avx512;
  bool gfni;  // With the wide carry-less product, which came to the same CPUs.
};

#ifdef SHARDSMITH_EMULATED
Features detect() { return {true, true, true}; }
#else
struct Registers {
  unsigned eax, ebx, ecx, edx;
};

Registers cpuid(unsigned leaf) {
  Registers result;
#ifdef _MSC_VER
  __cpuidex(reinterpret_cast<int*>(&result), leaf, 0);
#else
  __cpuid_count(leaf, 0, result.eax, result.ebx, result.ecx, result.edx);
#endif
  return result;
}

// Which registers the operating system saves.
unsigned savedState() {
#ifdef _MSC_VER
  return static_cast<unsigned>(_xgetbv(0));
#else
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

Features detect() {
  constexpr unsigned kSse42 = 1u << 20, kOsSavesState = 1u << 27, kAvx = 1u << 28;
  constexpr unsigned kAvx2 = 1u << 5, kAvx512F = 1u << 16, kAvx512Bw = 1u << 30;
  constexpr unsigned kGfni = 1u << 8, kVpclmulqdq = 1u << 10;
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, kSse42 | kOsSavesState | kAvx)) return {};
  const Registers extended = cpuid(7);
  return {has(extended.ebx, kAvx2) && has(savedState(), kYmmState),
          has(extended.ebx, kAvx2 | kAvx512F | kAvx512Bw) && has(savedState(), kZmmState),
          has(extended.ecx, kGfni | kVpclmulqdq)};
}
#endif

void addOwnBackends(std::vector<Backend>& backends) {
  const Features cpu = detect();
  if (cpu.avx512 && cpu.gfni) backends.push_back({"gfni512", &kGfni512Kernels});
  if (cpu.avx2 && cpu.gfni) backends.push_back({"gfni256", &kGfni256Kernels});
  if (cpu.avx512) backends.push_back({"avx512", &kAvx512Kernels});
  if (cpu.avx2) backends.push_back({"avx2", &kAvx2Kernels});
}

#elif defined(SHARDSMITH_ARM_KERNELS) && (defined(__linux__) || defined(__APPLE__))

void addOwnBackends(std::vector<Backend>& backends) {
#ifdef __APPLE__
  const bool hasCrc = true, hasSha3 = true;  // As every Mac on Arm does.
#else
  const bool hasCrc = getauxval(AT_HWCAP) & HWCAP_CRC32;
  const bool hasSha3 = getauxval(AT_HWCAP) & HWCAP_SHA3;
#endif
  if (hasCrc && hasSha3) backends.push_back({"neon-sha3", &kNeonSha3Kernels});
  if (hasCrc) backends.push_back({"neon", &kNeonKernels});
}

#else

void addOwnBackends(std::vector<Backend>&) {}

#endif

}  // namespace

std::vector<Backend> usableBackends() {
  std::vector<Backend> backends;
  addOwnBackends(backends);
  backends.push_back({"isal", &kIsalKernels});
  return backends;
}

}  // namespace shardsmith

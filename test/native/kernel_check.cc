// Compares every backend that this CPU, or its emulator, offers with scalar arithmetic. Prints those that agree.
// scripts/test-kernels.mts builds it for the CPUs on which Node cannot be run.
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <random>

#include "backends.h"
#include "job.h"

using namespace shardsmith;
using Bytes = std::vector<uint8_t>;

namespace {

std::mt19937 generator(4107);

size_t below(size_t limit) { return generator() % limit; }

uint8_t multiply(unsigned a, unsigned b) {
  unsigned product = 0;
  for (; b > 0; b >>= 1, a = (a << 1) ^ (a & 0x80 ? 0x11d : 0)) product ^= b & 1 ? a : 0;
  return static_cast<uint8_t>(product);
}

uint8_t invert(unsigned a) {
  uint8_t inverse = 1;
  while (multiply(a, inverse) != 1) ++inverse;
  return inverse;
}

uint32_t crcOf(const uint8_t* bytes, size_t count) {
  uint32_t crc = ~0u;
  for (size_t i = 0; i < count; ++i) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc;
}

enum Kind { kCauchy, kRandom, kOnes, kEqualColumns, kKinds };

struct Case {
  size_t columns, rows, bytes;
  Kind kind;
  bool hasChecksums, accumulate, isLarge;
};

Bytes coefficientsOf(const Case& test) {
  Bytes coefficients;
  for (size_t row = 0; row < test.rows; ++row) {
    for (size_t column = 0; column < test.columns; ++column) {
      const uint8_t cauchy = invert(static_cast<unsigned>((test.columns + row) ^ column));
      const size_t byKind[kKinds] = {cauchy, below(256), below(2), row + 2};
      coefficients.push_back(static_cast<uint8_t>(byKind[test.kind]));
    }
  }
  return coefficients;
}

bool agrees(const Kernels& kernels, const Case& test) {
  const Bytes coefficients = coefficientsOf(test);
  const size_t count = test.columns + test.rows;
  // One block, so that a stray write lands in bytes that are compared. Half the time the buffers are equally aligned.
  const size_t stride = (test.bytes + 128) / 64 * 64 + below(2) * below(64);
  const size_t start = 64 + below(64);
  Bytes memory(start + count * stride);
  for (uint8_t& byte : memory) byte = static_cast<uint8_t>(generator());

  Bytes expected = memory;
  const auto expectedAt = [&](size_t buffer) { return &expected[start + buffer * stride]; };
  for (size_t row = 0; row < test.rows; ++row) {
    for (size_t at = 0; at < test.bytes; ++at) {
      uint8_t& sum = expectedAt(test.columns + row)[at];
      if (!test.accumulate) sum = 0;
      for (size_t i = 0; i < test.columns; ++i)
        sum ^= multiply(coefficients[row * test.columns + i], expectedAt(i)[at]);
    }
  }

  std::vector<uint8_t*> slots;
  for (size_t i = 0; i < count; ++i) slots.push_back(&memory[start + i * stride]);
  std::vector<uint32_t> crcs(count, ~0u);
  const Plan plan({test.rows, test.columns, coefficients.data()}, 1, kernels);
  plan.apply({slots.data(), 0, test.bytes, test.hasChecksums ? crcs.data() : nullptr, test.accumulate, test.isLarge});

  for (size_t i = 0; test.hasChecksums && i < count; ++i) {
    if (~crcs[i] != crcOf(expectedAt(i), test.bytes)) return false;
  }
  return memory == expected;
}

bool agreesOnCrcs(const Kernels& kernels) {
  Bytes memory(40000);
  for (uint8_t& byte : memory) byte = static_cast<uint8_t>(generator());
  for (size_t bytes = 0; bytes + 64 < memory.size(); bytes += 1 + bytes / 8) {
    const uint8_t* from = &memory[below(64)];
    if (~kernels.crc32c(~0u, from, bytes) != crcOf(from, bytes)) return false;
  }
  return true;
}

// Crashes if a kernel, or ISA-L's assembly, touches a byte before or after a buffer.
void runBetweenGuards(const Kernels& kernels) {
  constexpr size_t kColumns = 3, kMostRows = 8, kBlock = 65536;
  void* const memory =
      mmap(nullptr, (2 * (kColumns + kMostRows) + 1) * kBlock, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto blockOf = [&](size_t buffer) { return static_cast<uint8_t*>(memory) + (2 * buffer + 1) * kBlock; };
  for (size_t i = 0; i < kColumns + kMostRows; ++i) mprotect(blockOf(i), kBlock, PROT_READ | PROT_WRITE);
  for (size_t rows = 1; rows <= kMostRows; ++rows) {
    const Plan plan({rows, kColumns, coefficientsOf({kColumns, rows, 0, kCauchy, false, false, false}).data()}, 1,
                    kernels);
    for (size_t bytes = 1; bytes < 4000; bytes += 1 + bytes / 64) {
      for (size_t start : {size_t{0}, kBlock - bytes}) {
        uint8_t* slots[kColumns + kMostRows];
        uint32_t crcs[kColumns + kMostRows] = {};
        for (size_t i = 0; i < kColumns + rows; ++i) slots[i] = blockOf(i);
        plan.apply({slots, start, bytes, nullptr, false, false});
        plan.apply({slots, start, bytes, crcs, true, false});
      }
    }
  }
}

}  // namespace

int main() {
  for (const Backend& backend : usableBackends()) {
    for (size_t columns : {1, 2, 3, 4, 6, 10, 12, 13, 17}) {
      for (size_t rows = 1; rows <= 8; ++rows) {
        for (int variant = 0; variant < 2 * kKinds; ++variant) {
          const size_t bytes = 1 + below(below(4) == 0 ? 3000 : 600);
          const Case test = {columns, rows, bytes, Kind(variant / 2), variant % 2 == 1, below(4) == 0, below(2) == 0};
          if (agrees(*backend.kernels, test)) continue;
          fprintf(stderr, "%s is wrong for %zu+%zu, %zu bytes, variant %d\n", backend.name, columns, rows, bytes,
                  variant);
          return EXIT_FAILURE;
        }
      }
    }
    if (!agreesOnCrcs(*backend.kernels)) {
      fprintf(stderr, "%s gives a wrong CRC32C\n", backend.name);
      return EXIT_FAILURE;
    }
    runBetweenGuards(*backend.kernels);
    printf("%s\n", backend.name);
  }
}

// The contract between the planner and the kernels. Kernels are compiled with their own instruction sets, so this
// file holds plain data only: a shared inline function could reach a CPU that cannot run it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shardsmith {

constexpr size_t kMostColumns = 1024;  // Also the most rows.
constexpr size_t kMostSlots = 2 * kMostColumns;
constexpr size_t kMostPassRows = 8;
constexpr size_t kMostSummedInputs = 256;  // By one pass, which keeps their states on its stack.

// A run of bytes at one offset in every input and output. A slot is an input's column, or an output's row plus the
// number of columns.
struct Strip {
  uint8_t* const* slots;
  size_t offset;
  size_t bytes;
  uint32_t* crcs;   // By slot: the CRC32C register, to be advanced. Null if no checksums are wanted.
  bool accumulate;  // XOR into the outputs.
  bool isLarge;     // The call's outputs would not stay in the cache.
};

// One sweep over some inputs, which computes a few outputs in registers.
struct Pass {
  const uint16_t* inputs;  // Slots: those in blocks of four, then those in blocks of two, then the rest.
  const uint8_t* factors;  // The coefficients in the kernel's own form, in the order of use.
  uint16_t outputs[kMostPassRows];
  uint16_t rows;
  uint16_t quads;
  uint16_t pairs;
  uint16_t singles;
  bool isDoubled;   // It has just two inputs, both singles, with the same coefficients: as in an update.
  bool sumsInputs;  // Outputs are always checksummed by their pass, but an input may be read by several.
};

using Kernel = void (*)(const Pass&, const Strip&);

// Advances a CRC32C register: neither argument nor result is inverted.
using Crc32c = uint32_t (*)(uint32_t crc, const uint8_t* bytes, size_t count);

uint32_t isalCrc32c(uint32_t crc, const uint8_t* bytes, size_t count);

enum class FactorForm {
  kNibbleTables,  // 32 bytes: the products of each low nibble, then of each high nibble.
  kBitMatrix,     // 8 bytes: the operand of gf2p8affine.
  kIsal,          // Whatever ec_init_tables makes.
};

constexpr size_t kNever = SIZE_MAX;

struct Kernels {
  FactorForm form;
  size_t mostRows;
  size_t leastBlockRows;           // Passes of this many rows, up to 4, use the blocks of blocks.h.
  size_t leastTwinRows;            // Passes of this many rows take their inputs two, or a block, at a time.
  Kernel multiply[kMostPassRows];  // By the number of rows, less one.
  Kernel add;                      // One row of ones. May be null.
  Crc32c crc32c;
};

extern const Kernels kIsalKernels;

}  // namespace shardsmith

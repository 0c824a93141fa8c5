// Intel ISA-L behind the kernel contract. It chooses its own instruction set.
#include <crc.h>
#include <erasure_code.h>

#include <algorithm>
#include <cstring>

#include "kernel.h"

namespace shardsmith {
namespace {

constexpr size_t kLongestRun = size_t{1} << 30;  // ISA-L's lengths are ints.
constexpr size_t kCachedRun = 16 * 1024;         // For bytes that are visited twice.

// ISA-L 2.31.1's gf_5vect_dot_prod_avx512_gfni reads 48 bytes of its first output, however short that is.
void encode(int bytes, const Pass& pass, uint8_t* tables, uint8_t** inputs, uint8_t** outputs) {
  uint8_t padded[64];
  uint8_t* const first = outputs[0];
  if (bytes < static_cast<int>(sizeof(padded))) outputs[0] = padded;
  ec_encode_data(bytes, pass.singles, pass.rows, tables, inputs, outputs);
  if (outputs[0] == padded) outputs[0] = static_cast<uint8_t*>(memcpy(first, padded, bytes));
}

void multiply(const Pass& pass, const Strip& strip) {
  uint8_t* tables = const_cast<uint8_t*>(pass.factors);
  uint8_t* inputs[kMostColumns];
  uint8_t* outputs[kMostPassRows];
  const size_t run = strip.crcs || strip.accumulate ? kCachedRun : kLongestRun;
  for (size_t at = 0; at < strip.bytes; at += run) {
    const int bytes = static_cast<int>(std::min(run, strip.bytes - at));
    for (int i = 0; i < pass.singles; ++i) inputs[i] = strip.slots[pass.inputs[i]] + strip.offset + at;
    for (int i = 0; i < pass.rows; ++i) outputs[i] = strip.slots[pass.outputs[i]] + strip.offset + at;
    if (strip.accumulate) {
      for (int i = 0; i < pass.singles; ++i) {
        ec_encode_data_update(bytes, pass.singles, pass.rows, i, tables, inputs[i], outputs);
      }
    } else {
      encode(bytes, pass, tables, inputs, outputs);
    }
    if (!strip.crcs) continue;
    const auto sum = [&](uint16_t slot, const uint8_t* from) {
      strip.crcs[slot] = isalCrc32c(strip.crcs[slot], from, bytes);
    };
    for (int i = 0; pass.sumsInputs && i < pass.singles; ++i) sum(pass.inputs[i], inputs[i]);
    for (int i = 0; i < pass.rows; ++i) sum(pass.outputs[i], outputs[i]);
  }
}

}  // namespace

uint32_t isalCrc32c(uint32_t crc, const uint8_t* bytes, size_t count) {
  for (size_t at = 0; at < count; at += kLongestRun) {
    crc = crc32_iscsi(const_cast<uint8_t*>(bytes + at), static_cast<int>(std::min(kLongestRun, count - at)), crc);
  }
  return crc;
}

extern const Kernels kIsalKernels = {
    FactorForm::kIsal, 6,         kNever, kNever, {multiply, multiply, multiply, multiply, multiply, multiply},
    nullptr,           isalCrc32c};

}  // namespace shardsmith

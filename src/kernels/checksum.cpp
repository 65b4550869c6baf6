// The libraries that compute this in hardware come only as shared objects, which would slow every start.
#include "kernels/checksum.h"

#include <sys/auxv.h>

#include <array>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/checksum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef WEIR_KERNELS_CHECKSUM_SHARED
#define WEIR_KERNELS_CHECKSUM_SHARED
namespace weir {
namespace {

constexpr size_t kBlockBytes = 64;
using Block = std::array<uint64_t, kBlockBytes / sizeof(uint64_t)>;

/// `remainder` times x to the `power`, modulo the polynomial. The highest bit is the lowest coefficient.
constexpr uint32_t shifted(uint32_t remainder, int power) {
  for (int step = 0; step < power; ++step)
    remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0x82f63b78 : 0);
  return remainder;
}

}  // namespace
}  // namespace weir
#endif

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// One block that leaves the same remainder as `count` blocks do after `remainder`.
Block fold_blocks(const uint8_t* bytes, size_t count, uint32_t remainder) {
  const hn::Full128<uint64_t> words;
  const hn::Full128<uint8_t> octets;
  constexpr uint32_t kOne = 0x80000000;
  constexpr std::array<uint64_t, 2> kFactors{uint64_t{shifted(kOne, 8 * kBlockBytes + 32)} << 1,
                                             uint64_t{shifted(kOne, 8 * kBlockBytes - 32)} << 1};
  const auto factors = hn::LoadU(words, kFactors.data());
  const auto load = [&](size_t offset)
                        HWY_ATTR { return hn::BitCast(words, hn::LoadU(octets, bytes + offset)); };
  const auto fold = [&](auto before, size_t offset) HWY_ATTR {
    return hn::CLMulLower(before, factors) ^ hn::CLMulUpper(before, factors) ^ load(offset);
  };

  Block block{remainder};
  auto first = load(0) ^ hn::LoadU(words, block.data());
  auto second = load(16);
  auto third = load(32);
  auto fourth = load(48);
  for (size_t offset = kBlockBytes; offset < count * kBlockBytes; offset += kBlockBytes) {
    first = fold(first, offset);
    second = fold(second, offset + 16);
    third = fold(third, offset + 32);
    fourth = fold(fourth, offset + 48);
  }
  hn::StoreU(first, words, block.data());
  hn::StoreU(second, words, &block[2]);
  hn::StoreU(third, words, &block[4]);
  hn::StoreU(fourth, words, &block[6]);
  return block;
}

}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

namespace {

constexpr std::array<uint32_t, 256> kByteRemainders = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) table[byte] = shifted(byte, 8);
  return table;
}();

bool can_fold() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_PMULL) != 0;
#else
  return true;
#endif
}

uint32_t divide(uint32_t remainder, std::string_view bytes) {
  for (const char byte : bytes)
    remainder = (remainder >> 8) ^ kByteRemainders[static_cast<uint8_t>(remainder ^ byte)];
  return remainder;
}

}  // namespace

uint32_t crc32c(std::string_view bytes, uint32_t before) {
  uint32_t remainder = ~before;
  if (const size_t count = bytes.size() / kBlockBytes; count > 1 && can_fold()) {
    const Block block =
        WEIR_SIMD_FUNCTION(fold_blocks)(reinterpret_cast<const uint8_t*>(bytes.data()), count, remainder);
    remainder = divide(0, {reinterpret_cast<const char*>(block.data()), kBlockBytes});
    bytes.remove_prefix(count * kBlockBytes);
  }
  return ~divide(remainder, bytes);
}

}  // namespace weir
#endif

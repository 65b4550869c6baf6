#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include <Random123/philox.h>

namespace weir {

/// The stream of 32-bit words of a generator of `ops/random.h`. It serves the standard distributions too.
/// How words become numbers follows TensorFlow, so that a seeded model gives the same results.
class Philox {
 public:
  using result_type = uint32_t;  // NOLINT(readability-identifier-naming)

  /// Starts `skipped` blocks on.
  explicit Philox(const uint64_t* generator, uint64_t skipped = 0)
      : low_(generator[0] + skipped), high_(generator[1] + (low_ < skipped ? 1 : 0)), key_(generator[2]) {}

  static constexpr uint32_t min() { return 0; }
  static constexpr uint32_t max() { return std::numeric_limits<uint32_t>::max(); }
  uint32_t operator()() {
    if (used_ == block_.size()) next_block();
    return block_[used_++];
  }

  /// The generator at the next whole block.
  std::array<uint64_t, 3> generator() const { return {low_, high_, key_}; }

  uint64_t bits64() {
    const uint64_t low = (*this)();
    return low | uint64_t{(*this)()} << 32;
  }

  /// In [0, 1): random bits as the mantissa of a number between one and two.
  template <class T>
  T uniform() {
    if constexpr (sizeof(T) == sizeof(float)) {
      return std::bit_cast<float>(std::bit_cast<uint32_t>(1.0F) | ((*this)() & 0x7fffff)) - 1;
    } else {
      const uint64_t high = (*this)() & 0xfffff;
      return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | high << 32 | (*this)()) - 1;
    }
  }

  /// By the Box-Muller transform.
  template <class T>
  std::array<T, 2> normal_pair() {
    const T radius = std::sqrt(-2 * std::log(std::fmax(uniform<T>(), T(1e-7))));
    const auto angle = static_cast<T>(2 * std::numbers::pi * uniform<T>());
    return {radius * std::sin(angle), radius * std::cos(angle)};
  }

 private:
  void next_block() {
    const auto lower = [](uint64_t both) { return static_cast<uint32_t>(both); };
    const auto upper = [](uint64_t both) { return static_cast<uint32_t>(both >> 32); };
    block_ = r123::Philox4x32()({{lower(low_), upper(low_), lower(high_), upper(high_)}},
                                {{lower(key_), upper(key_)}});
    used_ = 0;
    if (++low_ == 0) ++high_;
  }

  uint64_t low_;
  uint64_t high_;
  uint64_t key_;
  r123::Philox4x32::ctr_type block_{};
  size_t used_ = 4;
};

}  // namespace weir

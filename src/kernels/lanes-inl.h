// Moves lanes between memory and vectors. Compiled once for each Highway target.

#if defined(WEIR_KERNELS_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_LANES_INL_H_
#undef WEIR_KERNELS_LANES_INL_H_
#else
#define WEIR_KERNELS_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
inline constexpr int64_t kLanesOf = hn::MaxLanes(D());

/// Reads no more than `count` elements, and gives zeros in the other lanes.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#else
  std::array<hn::TFromD<D>, kLanesOf<D>> lanes{};
  for (int64_t lane = 0; lane < kLanesOf<D>; ++lane) {
    if (lane < count) lanes[lane] = from[lane];
  }
  return hn::LoadU(d, lanes.data());
#endif
}

/// Writes no more than `count` elements.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> value, D d, hn::TFromD<D>* to, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
#else
  // By halves: AVX2 has a masked store, but it is microcoded and slow on AMD's Zen 3.
  if (count >= kLanesOf<D>) {
    hn::StoreU(value, d, to);
  } else if constexpr (kLanesOf<D> > 1) {
    const hn::Half<D> half;
    constexpr int64_t kHalf = kLanesOf<D> / 2;
    auto rest = hn::LowerHalf(half, value);
    if (count >= kHalf) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, value);
      to += kHalf;
      count -= kHalf;
    }
    if constexpr (kHalf > 1) store_first(rest, half, to, count);
  }
#endif
}

/// Transposes the square whose rows are the vectors.
template <class D>
HWY_INLINE void transpose_square(D d, std::array<hn::Vec<D>, kLanesOf<D>>& rows) {
  constexpr int64_t kHalf = kLanesOf<D> / 2;
  HWY_UNROLL(4)
  for (int64_t round = 1; round < kLanesOf<D>; round *= 2) {
    const auto before = rows;
    HWY_UNROLL(8)
    for (int64_t pair = 0; pair < kHalf; ++pair) {
      rows[pair] = hn::ConcatEven(d, before[2 * pair + 1], before[2 * pair]);
      rows[pair + kHalf] = hn::ConcatOdd(d, before[2 * pair + 1], before[2 * pair]);
    }
  }
}

}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

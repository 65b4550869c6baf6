#include <algorithm>
#include <limits>

#include "kernels/reduction/scan.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduction/scan_simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Places = hn::ScalableTag<int32_t>;
constexpr int64_t kLanes = kLanesOf<Floats>;

/// The best element that each lane has met, and where.
template <bool kLargest>
struct Leaders {
  hn::Vec<Floats> values;
  hn::Vec<Places> places;

  HWY_INLINE static Leaders none() {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return {hn::Set(Floats(), kLargest ? -kInfinity : kInfinity), hn::Zero(Places())};
  }

  HWY_INLINE void meet(hn::Vec<Floats> x, hn::Vec<Places> place) {
    const auto wins = kLargest ? x > values : x < values;
    values = hn::IfThenElse(wins, x, values);
    places = hn::IfThenElse(hn::RebindMask(Places(), wins), place, places);
  }
};

template <bool kLargest>
int64_t find_in_row(const float* row, int64_t length) {
  const Floats d;
  const Places integers;
  auto leaders = Leaders<kLargest>::none();
  const auto lanes = hn::Iota(integers, 0);
  for (int64_t next = 0; next < length; next += kLanes) {
    const int64_t i = std::min(next, length - kLanes);
    leaders.meet(hn::LoadU(d, row + i), lanes + hn::Set(integers, static_cast<int32_t>(i)));
  }
  const auto best = kLargest ? hn::MaxOfLanes(d, leaders.values) : hn::MinOfLanes(d, leaders.values);
  const auto places = hn::IfThenElse(hn::RebindMask(integers, leaders.values == best), leaders.places,
                                     hn::Set(integers, std::numeric_limits<int32_t>::max()));
  return hn::GetLane(hn::MinOfLanes(integers, places));
}

template <bool kLargest>
void find_in_columns(const float* top, const Lines& lines, int64_t width, int64_t* positions) {
  auto leaders = Leaders<kLargest>::none();
  for (int32_t i = 0; i < lines.length; ++i) {
    leaders.meet(load_first(Floats(), top + i * lines.inner, width), hn::Set(Places(), i));
  }
  std::array<int32_t, kLanes> places{};
  hn::StoreU(leaders.places, Places(), places.data());
  std::copy_n(places.begin(), width, positions);
}

template <bool kLargest>
void find_extreme(const Scan& scan, const void* in, void* out) {
  const auto [outer, length, inner] = scan.lines;
  for (int64_t block = 0; block < outer; ++block) {
    const float* top = static_cast<const float*>(in) + block * length * inner;
    int64_t* positions = static_cast<int64_t*>(out) + block * inner;
    if (inner == 1 && length >= kLanes) {
      *positions = find_in_row<kLargest>(top, length);
      continue;
    }
    for (int64_t column = 0; column < inner; column += kLanes) {
      find_in_columns<kLargest>(top + column, scan.lines, std::min(kLanes, inner - column),
                                positions + column);
    }
  }
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

ScanFunction simd_find_extreme_function(Reduction reduction) {
  return reduction == Reduction::Max ? WEIR_SIMD_FUNCTION(find_extreme<true>)
                                     : WEIR_SIMD_FUNCTION(find_extreme<false>);
}

}  // namespace weir
#endif

#include <algorithm>

#include "kernels/reduction/fold.h"
#include "kernels/reduction/reduce.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduction/reduce_simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Plane = ReduceKernel::Plane;
constexpr int64_t kLanes = kLanesOf<Floats>;
/// A long sum is added up in runs of this many terms, which bounds its rounding error.
constexpr int64_t kRun = 256;

template <Reduction kReduction>
HWY_INLINE Vector identity() {
  return hn::Set(Floats(), static_cast<float>(Fold<kReduction, float>::identity()));
}

template <Reduction kReduction>
HWY_INLINE Vector combine(Vector total, Vector x) {
  if constexpr (kReduction == Reduction::Max) return math::maximum(total, x);
  if constexpr (kReduction == Reduction::Min) return math::minimum(total, x);
  return total + x;
}

template <Reduction kReduction>
HWY_INLINE Vector combine_lanes(Vector x) {
  const Floats d;
  if constexpr (kReduction == Reduction::Sum) return hn::SumOfLanes(d, x);
  if (!hn::AllTrue(d, x == x)) return hn::NaN(d);
  return kReduction == Reduction::Max ? hn::MaxOfLanes(d, x) : hn::MinOfLanes(d, x);
}

/// Combines `load(0)` to `load(count - 1)`, in four chains that hide each other's latency.
template <Reduction kReduction, class Load>
HWY_INLINE Vector combine_all(int64_t count, const Load& load) {
  Vector total = identity<kReduction>();
  int64_t i = 0;
  while (i + 4 <= count) {
    std::array<Vector, 4> chains = {load(i), load(i + 1), load(i + 2), load(i + 3)};
    const int64_t end = std::min(count, i + kRun);
    for (i += 4; i + 4 <= end; i += 4) {
      HWY_UNROLL(4)
      for (int chain = 0; chain < 4; ++chain)
        chains[chain] = combine<kReduction>(chains[chain], load(i + chain));
    }
    total = combine<kReduction>(total, combine<kReduction>(combine<kReduction>(chains[0], chains[1]),
                                                           combine<kReduction>(chains[2], chains[3])));
  }
  for (; i < count; ++i) total = combine<kReduction>(total, load(i));
  return total;
}

template <Reduction kReduction>
void reduce_rows(const Plane& plane, const void* in, void* out, bool resumes, double divisor) {
  const Floats d;
  const int64_t whole = plane.reduced / kLanes;
  const int64_t rest = plane.reduced % kLanes;
  for (int64_t kept = 0; kept < plane.kept; ++kept) {
    const float* row = static_cast<const float*>(in) + kept * plane.kept_stride;
    float& result = static_cast<float*>(out)[kept * plane.out_stride];
    Vector total =
        combine_all<kReduction>(whole, [&](int64_t i) HWY_ATTR { return hn::LoadU(d, row + i * kLanes); });
    if (rest != 0) {
      const Vector tail = load_first(d, row + whole * kLanes, rest);
      total = hn::IfThenElse(hn::FirstN(d, rest), combine<kReduction>(total, tail), total);
    }
    total = combine_lanes<kReduction>(total);
    if (resumes) total = combine<kReduction>(total, hn::Set(d, result));
    result = hn::GetLane(total) / static_cast<float>(divisor);
  }
}

template <Reduction kReduction>
void reduce_columns(const Plane& plane, const void* in, void* out, bool resumes, double divisor) {
  const Floats d;
  auto* results = static_cast<float*>(out);
  // Wide rows go a few at a time, so that memory is read nearly in order.
  const int64_t band = plane.kept <= 4 * kLanes || plane.reduced * plane.kept <= 8192
                           ? plane.reduced
                           : std::max<int64_t>(16, plane.reduced / kRun);
  for (int64_t first = 0; first < plane.reduced; first += band, resumes = true) {
    const int64_t rows = std::min(band, plane.reduced - first);
    const bool divides = first + rows == plane.reduced && divisor != 1;
    const float* top = static_cast<const float*>(in) + first * plane.reduced_stride;
    for (int64_t column = 0; column < plane.kept; column += kLanes) {
      const int64_t width = std::min(kLanes, plane.kept - column);
      const auto finish = [&](const auto& load) HWY_ATTR {
        Vector total = combine_all<kReduction>(
            rows, [&](int64_t row) HWY_ATTR { return load(top + row * plane.reduced_stride + column); });
        if (resumes) total = combine<kReduction>(total, load(results + column));
        return divides ? total / hn::Set(d, static_cast<float>(divisor)) : total;
      };
      if (width == kLanes) {
        hn::StoreU(finish([&](const float* from) HWY_ATTR { return hn::LoadU(d, from); }), d,
                   results + column);
      } else {
        store_first(finish([&](const float* from) HWY_ATTR { return load_first(d, from, width); }), d,
                    results + column, width);
      }
    }
  }
}

template <Reduction kReduction>
ReduceKernel::PlaneFunction choose_direction(const Plane& plane) {
  if (plane.reduced_stride == 1 && plane.reduced > 4) return reduce_rows<kReduction>;
  if (plane.kept_stride == 1 && plane.out_stride == 1 && plane.reduced > 0) return reduce_columns<kReduction>;
  return nullptr;
}

ReduceKernel::PlaneFunction choose_plane(Reduction reduction, const Plane& plane) {
  if (reduction == Reduction::Product) return nullptr;
  if (reduction == Reduction::Max) return choose_direction<Reduction::Max>(plane);
  if (reduction == Reduction::Min) return choose_direction<Reduction::Min>(plane);
  return choose_direction<Reduction::Sum>(plane);
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

ReduceKernel::PlaneFunction simd_reduce_plane(Reduction reduction, const ReduceKernel::Plane& plane) {
  return WEIR_SIMD_FUNCTION(choose_plane)(reduction, plane);
}

}  // namespace weir
#endif

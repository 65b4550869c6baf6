#include "kernels/reduction/normalize.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/elementwise/tile_copy.h"
#include "kernels/split_work.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduction/normalize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Operands = NormalizeKernel::Operands;
constexpr int64_t kLanes = kLanesOf<Floats>;

struct AllLanes {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void store(Vector value, float* to) const { hn::StoreU(value, Floats(), to); }
  HWY_INLINE Vector choose(Vector inside, Vector /*outside*/) const { return inside; }
};

struct FirstLanes {
  int64_t count;

  HWY_INLINE Vector load(const float* from) const { return load_first(Floats(), from, count); }
  HWY_INLINE void store(Vector value, float* to) const { store_first(value, Floats(), to, count); }
  HWY_INLINE Vector choose(Vector inside, Vector outside) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), inside, outside);
  }
};

/// How many vectors of statistics are worked on together. Each pass goes over all of them before the next
/// starts, so that their chains of dependent operations overlap.
constexpr int64_t kBundle = 16;
using Statistics = std::array<Vector, kBundle>;

template <Reduction kReduction>
HWY_INLINE Vector identity() {
  return hn::Set(Floats(), kReduction == Reduction::Max ? -math::kInfinity : 0);
}

// The formulas below serve two walks. `pass` calls `visit(statistic, member, offset, place in the line,
// lanes)` for every vector of elements, where `statistic` is what that member of the bundle has gathered so
// far.

/// Dense lines, each spread over the lanes.
struct Rows {
  int64_t members;
  int64_t length;

  template <Reduction kReduction = Reduction::Sum, class Visit>
  HWY_INLINE void pass(Statistics& statistics, const Visit& visit) const {
    for (int64_t member = 0; member < members; ++member) {
      Vector statistic = identity<kReduction>();
      int64_t i = 0;
      if (kReduction == Reduction::Sum && length >= 32 * kLanes) {
        // Few long lines share a bundle, so each needs several chains of its own.
        std::array<Vector, 3> others = {statistic, statistic, statistic};
        for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
          HWY_UNROLL(4)
          for (int64_t chain = 0; chain < 4; ++chain) {
            const int64_t place = i + chain * kLanes;
            visit(chain == 3 ? statistic : others[chain], member, member * length + place, place, AllLanes{});
          }
        }
        statistic = (statistic + others[0]) + (others[1] + others[2]);
      }
      for (; i + kLanes <= length; i += kLanes) visit(statistic, member, member * length + i, i, AllLanes{});
      if (i < length) visit(statistic, member, member * length + i, i, FirstLanes{length - i});
      statistics[member] = statistic;
    }
  }
  HWY_INLINE Vector first(const float* in, int64_t member) const {
    return hn::Set(Floats(), in[member * length]);
  }
  HWY_INLINE static Vector sum(Vector x) { return hn::SumOfLanes(Floats(), x); }
  HWY_INLINE static Vector max(Vector x) { return hn::MaxOfLanes(Floats(), x); }
  template <class Lanes>
  HWY_INLINE static Vector parameter(const float* from, Lanes lanes) {
    return lanes.load(from);
  }
};

/// Neighbouring lines, one in each lane.
struct Columns {
  int64_t members;
  int64_t length;
  int64_t width;
  int64_t stride;

  template <Reduction kReduction = Reduction::Sum, class Visit>
  HWY_INLINE void pass(Statistics& statistics, const Visit& visit) const {
    for (int64_t member = 0; member < members; ++member) statistics[member] = identity<kReduction>();
    const int64_t whole = width / kLanes;
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t member = 0; member < whole; ++member) {
        visit(statistics[member], member, i * stride + member * kLanes, i, AllLanes{});
      }
      if (whole < members)
        visit(statistics[whole], whole, i * stride + whole * kLanes, i, FirstLanes{width % kLanes});
    }
  }
  HWY_INLINE Vector first(const float* in, int64_t member) const {
    return load_first(Floats(), in + member * kLanes, std::min(kLanes, width - member * kLanes));
  }
  HWY_INLINE static Vector sum(Vector x) { return x; }
  HWY_INLINE static Vector max(Vector x) { return x; }
  template <class Lanes>
  HWY_INLINE static Vector parameter(const float* from, Lanes /*lanes*/) {
    return hn::Set(Floats(), *from);
  }
};

template <bool kLog, class Walk>
HWY_INLINE void softmax(Walk walk, const float* in, float* out) {
  const Floats d;
  Statistics peaks;
  walk.template pass<Reduction::Max>(
      peaks, [&](Vector& peak, int64_t, int64_t at, int64_t, auto lanes)
                 HWY_ATTR { peak = lanes.choose(hn::Max(peak, lanes.load(in + at)), peak); });
  for (int64_t member = 0; member < walk.members; ++member) peaks[member] = Walk::max(peaks[member]);

  Statistics totals;
  walk.pass(totals, [&](Vector& total, int64_t member, int64_t at, int64_t, auto lanes) HWY_ATTR {
    const Vector power =
        math::exp_of_negative(lanes.choose(lanes.load(in + at) - peaks[member], hn::Zero(d)));
    total = lanes.choose(total + power, total);
    if constexpr (!kLog) lanes.store(power, out + at);
  });
  for (int64_t member = 0; member < walk.members; ++member) {
    const Vector total = Walk::sum(totals[member]);
    totals[member] = kLog ? math::log(total) : hn::Set(d, 1.0F) / total;
  }

  Statistics unused;
  walk.pass(unused, [&](Vector&, int64_t member, int64_t at, int64_t, auto lanes) HWY_ATTR {
    lanes.store(
        kLog ? lanes.load(in + at) - peaks[member] - totals[member] : lanes.load(out + at) * totals[member],
        out + at);
  });
}

template <bool kCenters, class Walk>
HWY_INLINE void standardize(Walk walk, float epsilon, Operands operands) {
  const Floats d;
  const float* in = operands.in;
  const Vector share = hn::Set(d, 1 / static_cast<float>(walk.length));
  Statistics means;
  Statistics totals;
  if constexpr (kCenters) {
    // Summing differences from the first element keeps a large offset out of the rounding error.
    for (int64_t member = 0; member < walk.members; ++member) means[member] = walk.first(in, member);
    walk.pass(totals, [&](Vector& total, int64_t member, int64_t at, int64_t, auto lanes) HWY_ATTR {
      total = lanes.choose(total + (lanes.load(in + at) - means[member]), total);
    });
    for (int64_t member = 0; member < walk.members; ++member) {
      means[member] = hn::MulAdd(Walk::sum(totals[member]), share, means[member]);
    }
  }
  const auto deviation = [&](int64_t member, int64_t at, auto lanes) HWY_ATTR {
    return kCenters ? lanes.load(in + at) - means[member] : lanes.load(in + at);
  };

  Statistics factors;
  walk.pass(factors, [&](Vector& total, int64_t member, int64_t at, int64_t, auto lanes) HWY_ATTR {
    const Vector x = deviation(member, at, lanes);
    total = lanes.choose(hn::MulAdd(x, x, total), total);
  });
  for (int64_t member = 0; member < walk.members; ++member) {
    factors[member] =
        hn::Set(d, 1.0F) / hn::Sqrt(hn::MulAdd(Walk::sum(factors[member]), share, hn::Set(d, epsilon)));
  }

  const auto finish = [&](const auto& affine) HWY_ATTR {
    walk.pass(totals, [&](Vector&, int64_t member, int64_t at, int64_t place, auto lanes) HWY_ATTR {
      lanes.store(affine(deviation(member, at, lanes) * factors[member], place, lanes), operands.out + at);
    });
  };
  if (operands.scale == nullptr) return finish([](Vector x, int64_t, auto) HWY_ATTR { return x; });
  finish([&](Vector x, int64_t place, auto lanes) HWY_ATTR {
    return hn::MulAdd(x, Walk::parameter(operands.scale + place, lanes),
                      Walk::parameter(operands.bias + place, lanes));
  });
}

template <Normalization kKind, class Walk>
HWY_FLATTEN HWY_NOINLINE void normalize_bundle(Walk walk, float epsilon, Operands operands) {
  if constexpr (kKind == Normalization::Softmax || kKind == Normalization::LogSoftmax) {
    softmax<kKind == Normalization::LogSoftmax>(walk, operands.in, operands.out);
  } else {
    standardize<kKind == Normalization::MeanVariance>(walk, epsilon, operands);
  }
}

constexpr int64_t kBundleWidth = kBundle * kLanes;
/// Rows up to this length would leave most lanes idle, so they are turned into columns.
constexpr int64_t kShortRow = 8;

template <Normalization kKind>
void normalize_short_rows(const Lines& lines, float epsilon, Operands operands) {
  const TileCopy copy = tile_copy_for(sizeof(float));
  const int64_t length = lines.length;
  HWY_ALIGN std::array<float, kShortRow * kBundleWidth> turned;
  for (int64_t row = 0; row < lines.outer; row += kBundleWidth) {
    const int64_t width = std::min(kBundleWidth, lines.outer - row);
    const Operands part = operands.at(row * length);
    copy(part.in, {1, length}, turned.data(), {kBundleWidth, 1}, length, width);
    normalize_bundle<kKind>(Columns{divide_up(width, kLanes), length, width, kBundleWidth}, epsilon,
                            {turned.data(), turned.data(), part.scale, part.bias});
    copy(turned.data(), {kBundleWidth, 1}, part.out, {1, length}, length, width);
  }
}

template <Normalization kKind>
void normalize(const Lines& lines, float epsilon, Operands operands) {
  const auto [outer, length, inner] = lines;
  if (inner > 1) {
    for (int64_t block = 0; block < outer; ++block) {
      for (int64_t column = 0; column < inner; column += kBundleWidth) {
        const int64_t width = std::min(kBundleWidth, inner - column);
        normalize_bundle<kKind>(Columns{divide_up(width, kLanes), length, width, inner}, epsilon,
                                operands.at(block * length * inner + column));
      }
    }
  } else if (length <= kShortRow && outer >= kLanes) {
    normalize_short_rows<kKind>(lines, epsilon, operands);
  } else {
    constexpr int64_t kCachedElements = 2048;
    const int64_t bundle = std::clamp<int64_t>(kCachedElements / length, 1, kBundle);
    for (int64_t row = 0; row < outer; row += bundle) {
      normalize_bundle<kKind>(Rows{std::min(bundle, outer - row), length}, epsilon,
                              operands.at(row * length));
    }
  }
}

NormalizeKernel::Function choose_function(Normalization kind) {
  switch (kind) {
    case Normalization::Softmax:
      return normalize<Normalization::Softmax>;
    case Normalization::LogSoftmax:
      return normalize<Normalization::LogSoftmax>;
    case Normalization::MeanVariance:
      return normalize<Normalization::MeanVariance>;
    default:
      return normalize<Normalization::RootMeanSquare>;
  }
}

}  // namespace
}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

NormalizeKernel::NormalizeKernel(Normalization kind, const Lines& lines, float epsilon)
    : function_(WEIR_SIMD_FUNCTION(choose_function)(kind)), lines_(lines), epsilon_(epsilon) {}

void NormalizeKernel::operator()(const Operands& operands, const Workers& workers) const {
  const int64_t block = lines_.length * lines_.inner;
  split_work(workers, lines_.outer, block, [&](int64_t first, int64_t last) {
    function_({last - first, lines_.length, lines_.inner}, epsilon_, operands.at(first * block));
  });
}

}  // namespace weir
#endif

#include "kernels/reduction/normalize.h"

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

// The formulas below serve two walks. `each` calls `visit(offset, place in the line, lanes)`.

/// One dense line, spread over the lanes.
struct Row {
  int64_t length;

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes) visit(i, i, AllLanes{});
    if (i < length) visit(i, i, FirstLanes{length - i});
  }
  HWY_INLINE static Vector first(const float* line) { return hn::Set(Floats(), *line); }
  HWY_INLINE static Vector sum(Vector x) { return hn::SumOfLanes(Floats(), x); }
  HWY_INLINE static Vector max(Vector x) { return hn::MaxOfLanes(Floats(), x); }
  template <class Lanes>
  HWY_INLINE static Vector parameter(const float* from, Lanes lanes) {
    return lanes.load(from);
  }
};

/// Neighbouring lines, one in each lane.
template <class Lanes>
struct Columns {
  int64_t length;
  int64_t stride;
  Lanes lanes;

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for (int64_t i = 0; i < length; ++i) visit(i * stride, i, lanes);
  }
  HWY_INLINE Vector first(const float* line) const { return lanes.load(line); }
  HWY_INLINE static Vector sum(Vector x) { return x; }
  HWY_INLINE static Vector max(Vector x) { return x; }
  HWY_INLINE static Vector parameter(const float* from, Lanes /*lanes*/) { return hn::Set(Floats(), *from); }
};

template <bool kLog, class Walk>
HWY_INLINE void softmax(const Walk& walk, const float* in, float* out) {
  const Floats d;
  Vector peak = hn::Set(d, -math::kInfinity);
  walk.each([&](int64_t at, int64_t /*place*/, auto lanes)
                HWY_ATTR { peak = lanes.choose(hn::Max(peak, lanes.load(in + at)), peak); });
  peak = Walk::max(peak);
  Vector total = hn::Zero(d);
  walk.each([&](int64_t at, int64_t /*place*/, auto lanes) HWY_ATTR {
    const Vector power = math::exp_of_negative(lanes.choose(lanes.load(in + at) - peak, hn::Zero(d)));
    total = lanes.choose(total + power, total);
    if constexpr (!kLog) lanes.store(power, out + at);
  });
  total = kLog ? math::log(Walk::sum(total)) : hn::Set(d, 1.0F) / Walk::sum(total);
  walk.each([&](int64_t at, int64_t /*place*/, auto lanes) HWY_ATTR {
    lanes.store(kLog ? lanes.load(in + at) - peak - total : lanes.load(out + at) * total, out + at);
  });
}

template <bool kCenters, class Walk>
HWY_INLINE void standardize(const Walk& walk, float epsilon, const Operands& operands, int64_t start) {
  const Floats d;
  const float* in = operands.in + start;
  float* out = operands.out + start;
  const Vector share = hn::Set(d, 1 / static_cast<float>(walk.length));
  Vector mean = hn::Zero(d);
  if constexpr (kCenters) {
    // Summing differences from the first element keeps a large offset out of the rounding error.
    const Vector origin = walk.first(in);
    walk.each([&](int64_t at, int64_t /*place*/, auto lanes)
                  HWY_ATTR { mean = lanes.choose(mean + (lanes.load(in + at) - origin), mean); });
    mean = hn::MulAdd(Walk::sum(mean), share, origin);
  }
  Vector squares = hn::Zero(d);
  walk.each([&](int64_t at, int64_t /*place*/, auto lanes) HWY_ATTR {
    const Vector deviation = lanes.load(in + at) - mean;
    squares = lanes.choose(hn::MulAdd(deviation, deviation, squares), squares);
  });
  const Vector factor =
      hn::Set(d, 1.0F) / hn::Sqrt(hn::MulAdd(Walk::sum(squares), share, hn::Set(d, epsilon)));
  walk.each([&](int64_t at, int64_t place, auto lanes) HWY_ATTR {
    Vector result = (lanes.load(in + at) - mean) * factor;
    if (operands.scale != nullptr) result = result * Walk::parameter(operands.scale + place, lanes);
    if (operands.bias != nullptr) result = result + Walk::parameter(operands.bias + place, lanes);
    lanes.store(result, out + at);
  });
}

template <Normalization kKind>
HWY_FLATTEN void normalize(const Lines& lines, float epsilon, Operands operands) {
  const auto run = [&](const auto& walk, int64_t start) HWY_ATTR {
    if constexpr (kKind == Normalization::Softmax || kKind == Normalization::LogSoftmax) {
      softmax<kKind == Normalization::LogSoftmax>(walk, operands.in + start, operands.out + start);
    } else {
      standardize<kKind == Normalization::MeanVariance>(walk, epsilon, operands, start);
    }
  };
  const int64_t length = lines.length;
  const int64_t inner = lines.inner;
  if (inner == 1) {
    for (int64_t row = 0; row < lines.outer; ++row) run(Row{length}, row * length);
    return;
  }
  for (int64_t block = 0; block < lines.outer; ++block) {
    const int64_t start = block * length * inner;
    int64_t column = 0;
    for (; column + kLanes <= inner; column += kLanes)
      run(Columns<AllLanes>{length, inner, {}}, start + column);
    if (column < inner) run(Columns<FirstLanes>{length, inner, {inner - column}}, start + column);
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
    function_({last - first, lines_.length, lines_.inner}, epsilon_,
              {operands.in + first * block, operands.out + first * block, operands.scale, operands.bias});
  });
}

}  // namespace weir
#endif

#include "kernels/reduction/reduce.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/layout.h"
#include "kernels/reduction/fold.h"
#include "kernels/split_work.h"

namespace weir {
namespace {

template <class Fold, class T>
void reduce_plane(const ReduceKernel::Plane& plane, const void* in, void* out, bool resumes, double divisor) {
  for (int64_t kept = 0; kept < plane.kept; ++kept) {
    const T* elements = static_cast<const T*>(in) + kept * plane.kept_stride;
    T& result = static_cast<T*>(out)[kept * plane.out_stride];
    auto total = resumes ? Fold::combine(Fold::identity(), result) : Fold::identity();
    for (int64_t i = 0; i < plane.reduced; ++i)
      total = Fold::combine(total, elements[i * plane.reduced_stride]);
    if constexpr (!std::is_integral_v<T>) {
      if (divisor != 1) total /= static_cast<decltype(std::abs(total))>(divisor);
    }
    result = static_cast<T>(total);
  }
}

}  // namespace

ReduceKernel::ReduceKernel(Reduction reduction, DType dtype, Dims shape, const Dims& strides,
                           const Dims& axes)
    : element_size_(static_cast<int64_t>(element_size(dtype))) {
  Dims result_shape = shape;
  for (const int64_t axis : axes) result_shape[axis] = 1;
  Dims out_strides = dense_strides(result_shape);
  for (const int64_t axis : axes) out_strides[axis] = 0;
  const int64_t count = shape.pick(axes).product();
  if (reduction == Reduction::Mean) divisor_ = static_cast<double>(count);

  Dims order = Dims::iota(shape.size());
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-std::abs(strides[axis]), axis); });
  std::array walked = {strides.pick(order), out_strides.pick(order)};
  shape = (count == 0 ? result_shape : shape).pick(order);
  collapse_axes(shape, walked);

  bool has_kept = false;
  bool has_reduced = false;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const bool is_kept = walked[1][axis] != 0;
    if (is_kept && !std::exchange(has_kept, true)) {
      plane_.kept = shape[axis];
      plane_.kept_stride = walked[0][axis];
      plane_.out_stride = walked[1][axis];
    } else if (!is_kept && !std::exchange(has_reduced, true)) {
      plane_.reduced = shape[axis];
      plane_.reduced_stride = walked[0][axis];
    } else {
      Loops& loops = is_kept ? kept_ : reduced_;
      loops.sizes.insert(0, shape[axis]);
      loops.in_strides.insert(0, walked[0][axis] * element_size_);
      loops.out_strides.insert(0, walked[1][axis] * element_size_);
    }
  }
  if (count == 0) plane_.reduced = 0;
  slice_size_ = count * kept_.sizes.product();

  if (dtype == DType::Float32) reduce_plane_ = simd_reduce_plane(reduction, plane_);
  if (reduce_plane_ == nullptr) {
    reduce_plane_ =
        dispatch_fold(reduction, dtype, []<class Fold, class T>() { return &reduce_plane<Fold, T>; });
  }
}

void ReduceKernel::run(const Plane& plane, const std::byte* in, std::byte* out) const {
  if (kept_.sizes.empty() && reduced_.sizes.empty()) return reduce_plane_(plane, in, out, false, divisor_);
  const int64_t planes = reduced_.sizes.product();
  for_each_index(kept_.sizes, [&](const Dims& kept) {
    const std::byte* source = in + offset_of(kept, kept_.in_strides);
    std::byte* target = out + offset_of(kept, kept_.out_strides);
    if (planes == 1) return reduce_plane_(plane, source, target, false, divisor_);
    int64_t done = 0;
    for_each_index(reduced_.sizes, [&](const Dims& reduced) {
      ++done;
      reduce_plane_(plane, source + offset_of(reduced, reduced_.in_strides), target, done > 1,
                    done == planes ? divisor_ : 1);
    });
  });
}

void ReduceKernel::operator()(const void* in, void* out, const Workers& workers) const {
  split_work(workers, plane_.kept, slice_size_ / 4, [&](int64_t first, int64_t last) {
    Plane part = plane_;
    part.kept = last - first;
    run(part, static_cast<const std::byte*>(in) + first * part.kept_stride * element_size_,
        static_cast<std::byte*>(out) + first * part.out_stride * element_size_);
  });
}

}  // namespace weir

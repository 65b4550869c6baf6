#pragma once

#include <cstddef>
#include <cstdint>

#include "base/workers.h"
#include "kernels/reduction/reduction.h"
#include "weir/dtype.h"
#include "weir/shape.h"

namespace weir {

/// Reduces any axes of a strided tensor to a row-major one. `Mean` is for floats and complex numbers.
class ReduceKernel {
 public:
  /// The innermost kept axis and the innermost reduced one. Strides count elements.
  struct Plane {
    int64_t kept = 1;
    int64_t kept_stride = 0;
    int64_t out_stride = 0;
    int64_t reduced = 1;
    int64_t reduced_stride = 0;
  };
  /// With `resumes`, `out` holds the results of earlier planes. The results are divided by `divisor`.
  using PlaneFunction = void (*)(const Plane& plane, const void* in, void* out, bool resumes, double divisor);

  ReduceKernel(Reduction reduction, DType dtype, Dims shape, const Dims& strides, const Dims& axes);

  void operator()(const void* in, void* out, const Workers& workers = Workers::caller_only()) const;

 private:
  struct Loops {
    Dims sizes;
    Dims in_strides;
    Dims out_strides;
  };

  void run(const Plane& plane, const std::byte* in, std::byte* out) const;

  PlaneFunction reduce_plane_ = nullptr;
  Plane plane_;
  Loops kept_;
  Loops reduced_;
  int64_t element_size_ = 0;
  /// Of the input, for each step along the plane's kept axis.
  int64_t slice_size_ = 0;
  double divisor_ = 1;
};

/// For f32 planes that are dense along one of their axes. Null for others.
ReduceKernel::PlaneFunction simd_reduce_plane(Reduction reduction, const ReduceKernel::Plane& plane);

}  // namespace weir

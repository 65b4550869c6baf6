#include "ops/spectral.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/memory.h"
#include "kernels/fourier/fourier.h"
#include "ops/batching.h"
#include "ops/gradients/rules.h"
#include "ops/primitive.h"

namespace weir {
namespace {

bool is_single_precision(DType dtype) { return dtype == DType::Float32 || dtype == DType::Complex64; }

void infer_fourier(Inference& inference) {
  const auto kind = inference.attributes().object<FourierKind>("kind");
  const auto length = inference.attributes().get<int64_t>("length");
  const DType dtype = inference.dtype(0);
  const bool takes_reals = kind == FourierKind::RealForward;
  check(takes_reals ? is_float(dtype) : is_complex(dtype),
        "the input of this Fourier transform is {}, expected {}", dtype,
        takes_reals ? "floats" : "complex numbers");
  check(length >= 0, "the length of a Fourier transform is {}", length);
  Dims shape = inference.dims(0);
  check(!shape.empty(), "a scalar has no Fourier transform");
  shape.back() = takes_reals && length > 0 ? length / 2 + 1 : length;
  const bool is_single = is_single_precision(dtype);
  if (kind == FourierKind::RealInverse) {
    inference.result(is_single ? DType::Float32 : DType::Float64, shape);
  } else {
    inference.result(is_single ? DType::Complex64 : DType::Complex128, shape);
  }
}

template <class T>
Kernel bind_transform(Binding& binding) {
  const Tensor& in = binding.input(0);
  const Tensor& out = binding.output();
  const auto length = binding.attributes().get<int64_t>("length");
  const FourierKernel<T> kernel(binding.attributes().object<FourierKind>("kind"), length, in.shape().back());

  const Dims batch = in.shape().sub(0, in.rank() - 1);
  const Dims strides = in.strides();
  const int64_t rows = batch.product();
  const int64_t in_parts = is_complex(in.dtype()) ? 2 : 1;
  const int64_t out_row = out.shape().back() * (is_complex(out.dtype()) ? 2 : 1);
  constexpr int64_t kPointsOfThread = 16'384;
  const int64_t parts = std::clamp<int64_t>(out.size() / kPointsOfThread, 1, binding.threads());
  const int64_t part_bytes = round_up(kernel.scratch_bytes(), kAlignment);
  const Scratch scratch = binding.scratch(parts * part_bytes);
  binding.flops = 5 * static_cast<double>(out.size()) * std::log2(static_cast<double>(length));

  return [=](const Buffers& buffers) {
    const auto run_part = [&](int part) {
      for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
        int64_t offset = 0;
        for (int64_t axis = batch.size() - 1, rest = row; rest != 0; rest /= batch[axis--]) {
          offset += rest % batch[axis] * strides[axis];
        }
        kernel(buffers.in<T>(0) + offset * in_parts, buffers.out<T>() + row * out_row,
               buffers.scratch<std::byte>(scratch) + part * part_bytes);
      }
    };
    if (parts == 1) return run_part(0);
    buffers.workers.run(static_cast<int>(parts), run_part);
  };
}

Kernel bind_fourier(Binding& binding) {
  return is_single_precision(binding.input(0).dtype()) ? bind_transform<float>(binding)
                                                       : bind_transform<double>(binding);
}

Expr transform(FourierKind kind, Expr x, int64_t length) {
  return x.builder().apply(prim::kFourier, x, {{"kind", Attribute::object(kind)}, {"length", length}});
}

}  // namespace

const Primitive prim::kFourier = {
    .name = "fourier",
    .infer = infer_fourier,
    .bind = bind_fourier,
    .reads = [](const Attributes& /*attributes*/, int /*index*/, DType /*dtype*/,
                const Layout& layout) { return layout.has_dense_rows(); },
    .computes_in_f32 = true,
    .batch = batch_leading_axes,
    .gradient = gradients::fourier};

namespace ops {

Expr fft(Expr x, int64_t length) { return transform(FourierKind::Forward, x, length); }
Expr ifft(Expr x, int64_t length) { return transform(FourierKind::Inverse, x, length); }
Expr rfft(Expr x, int64_t length) { return transform(FourierKind::RealForward, x, length); }
Expr irfft(Expr x, int64_t length) { return transform(FourierKind::RealInverse, x, length); }

}  // namespace ops
}  // namespace weir

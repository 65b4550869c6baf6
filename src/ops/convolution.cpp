#include "ops/convolution.h"

#include <memory>

#include "base/dispatch.h"
#include "kernels/dense/convolution.h"
#include "kernels/dense/line_winograd.h"
#include "kernels/dense/plain.h"
#include "kernels/dense/winograd.h"
#include "ops/batching.h"
#include "ops/epilogue.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/weights.h"
#include "ops/window.h"

namespace weir {
namespace {

Dims kernel_of(const Dims& weights) { return weights.sub(0, weights.size() - 2); }

void infer_conv(Inference& op) {
  const DType dtype = op.common_dtype();
  check(is_numeric(dtype) && dtype != DType::Bool, "cannot convolve {}", dtype);
  const Dims& x = op.dims(0);
  const Dims& weights = op.dims(1);
  check(weights.size() == x.size(), "the weights {} do not fit the image {}", Shape(weights), Shape(x));
  const auto groups = op.attributes().get<int64_t>("groups");
  const int64_t group_channels = weights[weights.size() - 2];
  if (group_channels != kUnknownDim && x.back() != kUnknownDim) {
    check(x.back() == checked_multiply(group_channels, groups),
          "the image has {} channels, but the weights expect {} in each of {} groups", x.back(),
          group_channels, groups);
  }
  check(weights.back() == kUnknownDim || weights.back() % groups == 0,
        "{} output channels do not divide into {} groups", weights.back(), groups);
  Dims shape = windowed_dims(op.attributes().object<ops::Window>("window"), x, kernel_of(weights),
                             op.attributes().get<bool>("transposed"));
  shape.push_back(weights.back());
  Epilogue::of(op.attributes()).check_inputs(op, shape);
  op.result(dtype, shape);
}

template <class Algorithm, class... Arguments>
Kernel bind_f32(Binding& binding, const Epilogue& epilogue, const Arguments&... arguments) {
  const auto convolution = std::make_shared<const Algorithm>(arguments..., epilogue.activation);
  const Packed packed = pack_weights(binding, convolution->packing(), convolution->packed_bytes(),
                                     [=](const float* from, float* to) { convolution->pack(from, to); });
  const Scratch scratch = binding.scratch(convolution->scratch_bytes(binding.threads()));
  return [=](const Buffers& buffers) {
    convolution->run(epilogue.operands(buffers, packed.get<float>(buffers)), buffers.scratch<float>(scratch),
                     buffers.workers);
  };
}

Kernel bind_conv(Binding& binding) {
  const Attributes& attributes = binding.attributes();
  const Tensor& x = binding.input(0);
  const Tensor& weights = binding.input(1);
  const Tensor& y = binding.output();
  const ConvolutionShape shape{
      window_geometry(attributes.object<ops::Window>("window"), x.shape(), kernel_of(weights.shape()),
                      attributes.get<bool>("transposed")),
      x.shape().back(), y.shape().back(), attributes.get<int64_t>("groups")};
  const int64_t pixels = shape.window.transposed ? shape.window.input_pixels() : shape.window.output_pixels();
  binding.flops = 2 * static_cast<double>(shape.window.batch * pixels) * static_cast<double>(weights.size());
  if (y.dtype() != DType::Float32) {
    return dispatch(Types<double>{} | kIntegerTypes | kComplexTypes, y.dtype(), [&]<class T>() -> Kernel {
      return [shape](const Buffers& buffers) {
        plain::convolution(shape, buffers.in<T>(0), buffers.in<T>(1), buffers.out<T>());
      };
    });
  }
  const Epilogue epilogue = Epilogue::of(attributes);
  const WindowStrides strides{ImageStrides::of(x.strides()),
                              ImageStrides::of(epilogue.addend_strides(binding)),
                              ImageStrides::of(y.strides()), epilogue.has_addend};
  if (attributes.has("winograd")) {
    if (const std::optional<int> form = WinogradConvolution::choose_form(shape, strides)) {
      return bind_f32<WinogradConvolution>(binding, epilogue, *form, shape, strides);
    }
    if (const std::optional<int> form = LineWinogradConvolution::choose_form(shape, strides)) {
      return bind_f32<LineWinogradConvolution>(binding, epilogue, *form, shape, strides);
    }
  }
  return bind_f32<Convolution>(binding, epilogue, shape, strides);
}

bool conv_reads(const Attributes& /*attributes*/, int index, DType dtype, const Layout& layout) {
  return dtype == DType::Float32 && (index == 0 || (index > 1 && layout.has_dense_rows()));
}

Expr apply_conv(Expr x, Expr weights, const ops::Window& window, int64_t groups, bool transposed) {
  check(groups >= 1, "the number of groups must be positive, but is {}", groups);
  return x.builder().apply(prim::kConv, {x, weights},
                           {{"window", Attribute::object(completed(window, x.rank()))},
                            {"groups", groups},
                            {"transposed", transposed}});
}

}  // namespace

const Primitive prim::kConv{.name = "conv",
                            .infer = infer_conv,
                            .bind = bind_conv,
                            .reads = conv_reads,
                            .writes = dense_f32_rows,
                            .computes_in_f32 = true,
                            .batch = batch_into_first_axis,
                            .gradient = gradients::conv};

Expr ops::conv(Expr x, Expr weights, const Window& window, int64_t groups) {
  return apply_conv(x, weights, window, groups, false);
}

Expr ops::conv_transpose(Expr x, Expr weights, const Window& window, int64_t groups) {
  check(window.padding == Padding::Explicit, "a transposed convolution needs explicit padding");
  const int rank = weights.rank();
  check(rank == x.rank() && rank >= 3, "the weights {} do not fit the image {}", weights.shape(), x.shape());
  if (groups <= 1) return apply_conv(x, matrix_transpose(weights), window, groups, true);
  // From [kernel..., outputs of a group, groups, channels of a group] to the last three reversed.
  Dims grouped = weights.static_dims();
  check(grouped.back() % groups == 0, "{} channels do not divide into {} groups", grouped.back(), groups);
  grouped.back() /= groups;
  grouped.insert(rank - 1, groups);
  Dims order = Dims::iota(rank + 1);
  std::swap(order[rank - 2], order[rank]);
  return apply_conv(x, merge_axes(transpose(reshape(weights, grouped), order), rank - 1, rank + 1), window,
                    groups, true);
}

}  // namespace weir

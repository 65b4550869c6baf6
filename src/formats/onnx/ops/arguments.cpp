#include "formats/onnx/ops/arguments.h"

#include "formats/onnx/types.h"

namespace weir::onnx {

Expr given(Expr input) { return input && input.shape() != Shape(Dims{0}) ? input : Expr(); }
Expr as_scalar(Expr input) { return input ? reshape(input, Dims{}) : input; }
Expr as_index(Expr input) { return input ? cast(as_scalar(input), DType::Int64) : input; }
Expr flattened(Expr x) { return reshape(x, Dims{-1}); }

Expr widened(Expr x) {
  if (is_half(x.dtype())) return cast(x, DType::Float32);
  return is_integer(x.dtype()) ? cast(x, DType::Float64) : x;
}

Expr from_either_end(Expr positions, Expr size) {
  const Expr wide = cast(positions, DType::Int64);
  return where(less(wide, like(wide, 0)), wide + size, wide);
}

Expr attribute_or_input(const OpContext& op, std::string_view name, int index) {
  return op.has(name) ? op.builder().ints(op.attr<std::vector<int64_t>>(name)) : op[index];
}

Dims constant_dims(Expr vector) { return given(vector) ? Dims(vector.ints()) : Dims{}; }

Dims dims_attribute(const OpContext& op, std::string_view name) {
  return op.has(name) ? op.attr<Dims>(name) : Dims{};
}

DType type_attribute(const OpContext& op, std::string_view name) {
  return element_type(op.attr<int64_t>(name));
}

DType type_attribute_or(const OpContext& op, std::string_view name, DType fallback) {
  return op.has(name) && op.attr<int64_t>(name) != 0 ? type_attribute(op, name) : fallback;
}

Expr floats_attribute(const OpContext& op, std::string_view name) {
  return op.builder().constant(Tensor::vector<float>(op.attr<std::vector<float>>(name)));
}

Expr strings_attribute(const OpContext& op, std::string_view name) {
  const auto strings = op.attr<std::vector<std::string>>(name);
  return op.builder().constant(Tensor::from_strings({std::ssize(strings)}, strings));
}

Window window_attributes(const OpContext& op, int spatial_rank) {
  check(spatial_rank >= 1, "the input needs a batch axis, a channel axis and at least one spatial axis");
  const auto list = [&](std::string_view name, int count, int64_t fallback) {
    const Dims values = dims_attribute(op, name);
    check(values.empty() || values.size() == count, "expected {} {}, but got {}", count, name, values);
    for (const int64_t value : values) {
      constexpr int64_t kLimit = int64_t{1} << 30;
      check(value < kLimit && value > (fallback == 1 ? 0 : -kLimit), "{} cannot be {}", name, values);
    }
    return values.empty() ? Dims::filled(count, fallback) : values;
  };
  Window window{list("strides", spatial_rank, 1), list("dilations", spatial_rank, 1)};
  Dims pads = list("pads", 2 * spatial_rank, 0);
  const std::string mode = op.has("auto_pad") ? op.attr<std::string>("auto_pad") : "";
  if (!mode.empty() && mode != "NOTSET") {
    window.padding = choice<Padding>(op, "auto_pad",
                                     {{"VALID", Padding::Explicit},
                                      {"SAME_UPPER", Padding::SameUpper},
                                      {"SAME_LOWER", Padding::SameLower}});
    pads = Dims::filled(2 * spatial_rank, 0);
  }
  window.before = pads.sub(0, spatial_rank);
  window.after = pads.sub(spatial_rank, 2 * spatial_rank);
  return window;
}

Expr thresholded_relu(Expr x, double threshold) {
  return where(greater(x, like(x, threshold)), x, like(x, 0));
}

void expect_rank(Expr input, int rank, std::string_view name) {
  check(input.rank() == rank, "{} needs {} axes, but is {}", name, rank, input.type());
}

}  // namespace weir::onnx

#include "ops/evaluated.h"

#include <algorithm>

#include "base/memory.h"

namespace weir {

void infer_declared(Inference& inference) {
  for (const Declared& result : inference.attributes().object<std::vector<Declared>>("results")) {
    inference.result(result.dtype, result.shape);
  }
}

Exprs apply_declared(const Primitive& primitive, const Exprs& inputs, std::vector<Declared> results,
                     const Attributes& attributes) {
  check(!inputs.empty(), "{} needs an input", primitive.name);
  return inputs[0].builder().apply_all(primitive, inputs,
                                       attributes.with("results", Attribute::object(std::move(results))));
}

int64_t known_dim(Expr x, int axis) { return x.shape().has_rank() ? x.dims()[x.axis(axis)] : kUnknownDim; }

int64_t known_size(Expr size) {
  if (!size.is_constant()) return kUnknownDim;
  check(size.to_int() >= 0, "a size must not be negative, but is {}", size.to_int());
  return size.to_int();
}

Tensor broadcast_tensor(const Tensor& x, const Dims& shape) {
  if (x.shape() == shape) return x.dense();
  check(broadcast_shapes(x.shape(), shape) == Shape(shape), "cannot broadcast {} to {}", x.shape(), shape);
  return x.view(shape, Layout{x.shape(), x.strides()}.broadcast_to(shape).strides).dense();
}

void broadcast_together(std::span<Tensor> tensors) {
  Shape shape = Shape::scalar();
  for (const Tensor& tensor : tensors) shape = broadcast_shapes(shape, tensor.shape());
  for (Tensor& tensor : tensors) tensor = broadcast_tensor(tensor, shape.dims());
}

namespace {

constexpr size_t kMaxCollectedBytes = size_t{1} << 31;

void check_room(size_t bytes) {
  if (bytes > kMaxCollectedBytes) {
    fail(ErrorCode::ResourceExhausted, "the strings would take more than {} bytes", kMaxCollectedBytes);
  }
}

}  // namespace

void StringCollector::append(std::string_view piece) {
  check_room(bytes_.size() + piece.size());
  bytes_ += piece;
}

void StringCollector::end_string() {
  check_room(ends_.size() * sizeof(std::string_view));
  ends_.push_back(bytes_.size());
}

void StringCollector::add_joined(std::span<const std::string_view> pieces, std::string_view separator) {
  for (size_t index = 0; index < pieces.size(); ++index) {
    if (index > 0) append(separator);
    append(pieces[index]);
  }
  end_string();
}

Tensor StringCollector::finish(const Dims& shape) const {
  check(shape.product() == count(), "{} strings do not fill shape {}", count(), shape);
  const size_t view_bytes = ends_.size() * sizeof(std::string_view);
  const auto memory = allocate(static_cast<int64_t>(view_bytes + bytes_.size()));
  auto* view = reinterpret_cast<std::string_view*>(memory.get());
  auto* text = reinterpret_cast<char*>(memory.get() + view_bytes);
  std::ranges::copy(bytes_, text);
  size_t start = 0;
  for (const size_t end : ends_) {
    *view++ = {text + start, end - start};
    start = end;
  }
  return Tensor::wrap(DType::String, shape, memory.get(), memory);
}

}  // namespace weir

#include "ops/execute.h"

#include <algorithm>

#include "base/check.h"
#include "base/memory.h"
#include "base/strided_copy.h"

namespace weir {
namespace {

Tensor make_view(const Primitive& primitive, std::span<Tensor> inputs, const Attributes& attributes,
                 const ValueType& result) {
  const Tensor output = Tensor::wrap(result.dtype, result.shape.dims(), nullptr);
  if (output.size() == 0) return Tensor::empty(result.dtype, output.shape());
  const Binding binding(inputs, {&output, 1}, attributes, 0, nullptr, 1);
  std::optional<Layout> layout = primitive.view(binding);
  if (!layout) {
    inputs[0] = inputs[0].clone();
    layout = primitive.view(binding);
  }
  if (!layout) fail(ErrorCode::Internal, "{} gives no view of a dense input", primitive.name);
  return inputs[0].view(layout->shape, layout->strides, layout->offset);
}

void copy_pieces(const Primitive& primitive, const Binding& binding) {
  const Tensor& output = binding.output();
  const auto size = static_cast<int64_t>(element_size(output.dtype()));
  for (const Piece& piece : primitive.pieces(binding)) {
    if (piece.to.shape.contains(0)) continue;
    const StridedCopy copy(size, piece.to.shape, piece.from.strides, piece.to.strides);
    copy(binding.input(piece.input).data<std::byte>() + piece.from.offset * size,
         output.data<std::byte>() + piece.to.offset * size);
  }
}

void run_kernel(const Primitive& primitive, Binding& binding, const Workers& workers) {
  const Kernel kernel = primitive.bind(binding);
  std::vector<void*> operands;
  operands.reserve(binding.input_count() + binding.output_count());
  for (int index = 0; index < binding.input_count(); ++index) operands.push_back(binding.input(index).data());
  for (int index = 0; index < binding.output_count(); ++index)
    operands.push_back(binding.output(index).data());
  const auto scratch = binding.scratch_bytes() > 0 ? allocate(binding.scratch_bytes()) : nullptr;
  kernel({operands.data(), binding.input_count(), scratch.get(), workers});
}

}  // namespace

std::vector<ValueType> infer_concrete(const Primitive& primitive, std::span<Tensor> inputs,
                                      const Attributes& attributes) {
  std::vector<ValueType> types(inputs.size());
  std::vector<const ValueType*> pointers(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    types[index].dtype = inputs[index].dtype();
    types[index].shape = inputs[index].shape();
    if (reads_value_of(primitive, index)) types[index].constant = inputs[index] = inputs[index].dense();
    pointers[index] = &types[index];
  }
  Inference inference(pointers, attributes);
  primitive.infer(inference);
  return std::move(inference.results);
}

bool reads_in_place(const Primitive& primitive, const Attributes& attributes, int index, DType dtype,
                    const Layout& layout) {
  if (layout.is_dense()) return true;
  if (reads_value_of(primitive, index)) return false;
  if (primitive.view != nullptr || primitive.pieces != nullptr) return true;
  return primitive.reads != nullptr && primitive.reads(attributes, index, dtype, layout);
}

Tensors execute(const Primitive& primitive, std::span<Tensor> inputs, const Attributes& attributes,
                const ExecutionContext& context) {
  uint64_t constant_inputs = context.constant_inputs;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    Tensor& input = inputs[index];
    if (!input) fail(ErrorCode::FailedPrecondition, "input {} has no value on the path taken", index);
    if (input.is_dense()) continue;
    if (reads_in_place(primitive, attributes, index, input.dtype(), {input.shape(), input.strides()}))
      continue;
    input = input.clone();
    if (index < 64) constant_inputs &= ~(uint64_t{1} << index);
  }
  const std::vector<ValueType> results = infer_concrete(primitive, inputs, attributes);
  if (primitive.evaluate != nullptr) return primitive.evaluate(inputs, attributes);
  if (primitive.view != nullptr) return {make_view(primitive, inputs, attributes, results[0])};

  Tensors outputs;
  for (const ValueType& result : results) outputs.push_back(Tensor::empty(result.dtype, result.shape.dims()));
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.size() == 0; })) return outputs;
  Binding binding(inputs, outputs, attributes, constant_inputs, context.packs, context.workers->count());
  if (primitive.pieces != nullptr) {
    copy_pieces(primitive, binding);
  } else {
    run_kernel(primitive, binding, *context.workers);
  }
  for (Tensor& output : outputs) {
    // The kernel moved views of the inputs' text, which the result must outlive.
    if (output.dtype() == DType::String) output = output.clone();
  }
  return outputs;
}

}  // namespace weir

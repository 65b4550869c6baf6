#include "runtime/general_calls.h"

#include <algorithm>

#include "base/check.h"
#include "base/memory.h"
#include "ops/execute.h"
#include "ops/movement.h"
#include "runtime/function.h"

namespace weir {
namespace {

Tensors load_inputs(const Slots& slots, Frame& frame, const Buffers& buffers) {
  Tensors inputs;
  inputs.reserve(slots.inputs.size());
  for (const Slot& slot : slots.inputs) inputs.push_back(slot.load(frame, buffers.operands[inputs.size()]));
  return inputs;
}

void receive(Frame& inner, const Plan& plan, int index, const Slot& slot, Frame& outer, void* address) {
  if (slot.box < 0 && plan.outputs[index].is_planned()) {
    inner.deliver(index, address);
  } else {
    slot.store(outer, address, inner.take_output(index));
  }
}

/// Owns memory that has room past the end of `axis`. As the deleter of a tensor's owner it can be found
/// again.
struct Reserve {
  Tensor whole;
  int axis;

  void operator()(const void* /*data*/) const {}
};

/// A view of `shape` that starts with the elements of `past`.
Tensor extend(const Tensor& past, int axis, const Dims& shape) {
  const Reserve* reserve = std::get_deleter<Reserve>(past.owner());
  if (reserve != nullptr && reserve->axis == axis && reserve->whole.data() == past.data() &&
      reserve->whole.strides() == past.strides() && reserve->whole.shape()[axis] >= shape[axis]) {
    return past.view(shape, past.strides());
  }
  Dims capacity = shape;
  capacity[axis] += shape[axis] / 2 + 16;
  const Tensor whole = Tensor::empty(past.dtype(), capacity);
  const Tensor reserved =
      Tensor::wrap(past.dtype(), capacity, whole.data(), {whole.data(), Reserve{whole, axis}});
  reserved.view(past.shape(), whole.strides()).copy_from(past);
  return reserved.view(shape, whole.strides());
}

}  // namespace

Tensor Slot::load(Frame& frame, const void* address) const {
  if (box >= 0) return is_last_use ? std::exchange(frame.box(box), {}) : frame.box(box);
  if (is_constant) return form;
  const Tensor dense = Tensor::wrap(form.dtype(), form.shape(), address);
  return form.is_dense() ? dense : dense.view(form.shape(), form.strides());
}

bool as_flag(const Tensor& condition) {
  check(condition.dtype() == DType::Bool && condition.size() == 1,
        "a condition must be one boolean, but is {}", condition);
  return *condition.data<bool>();
}

bool Slot::load_flag(Frame& frame, const void* address) const {
  return box < 0 ? *static_cast<const bool*>(data(address)) : as_flag(load(frame, address));
}

void Slot::store(Frame& frame, void* address, Tensor value) const {
  if (box >= 0) {
    // A view of the arena would not survive the arena's reuse.
    frame.box(box) = value.is_borrowed() ? value.clone() : std::move(value);
    return;
  }
  check(value.dtype() == form.dtype() && value.shape() == form.shape(), "expected {}, but got {}", form,
        value);
  Tensor::wrap(form.dtype(), form.shape(), address).copy_from(value);
}

GeneralCall boxed_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler) {
  uint64_t constants = 0;
  for (size_t i = 0; i < std::min<size_t>(slots.inputs.size(), 64); ++i) {
    if (slots.inputs[i].is_constant) constants |= uint64_t{1} << i;
  }
  const auto run = [primitive = node.primitive, attributes = node.attributes, slots = std::move(slots),
                    compiler, constants](Frame& frame, const Buffers& buffers) {
    const BufferRecycling recycling;
    Tensors inputs = load_inputs(slots, frame, buffers);
    Tensors outputs =
        execute(*primitive, inputs, attributes, {constants, &compiler->packs, &buffers.workers});
    for (int i = 0; i < std::ssize(slots.outputs); ++i) {
      slots.outputs[i].store(frame, buffers.out(i), std::move(outputs[i]));
    }
  };
  return {run, 0, format("node '{}' ({}) allocates its results", node.name, node.op)};
}

GeneralCall append_call(const Node& node, Slots slots) {
  const auto run = [attributes = node.attributes, slots = std::move(slots)](Frame& frame,
                                                                            const Buffers& buffers) {
    Tensors parts = load_inputs(slots, frame, buffers);
    const int axis = attributes.get<int>("axis");
    const Tensor joined =
        extend(parts[0], axis, infer_concrete(prim::kConcat, parts, attributes)[0].shape.dims());
    int64_t start = parts[0].shape()[axis];
    for (const Tensor& part : std::span(parts).subspan(1)) {
      joined.view(part.shape(), joined.strides(), start * joined.strides()[axis]).copy_from(part);
      start += part.shape()[axis];
    }
    slots.outputs[0].store(frame, nullptr, joined);
  };
  return {run, 0, format("node '{}' grows a variable", node.name)};
}

GeneralCall if_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler) {
  const auto plan_of = [&](std::string_view name) {
    return std::make_shared<const Plan>(make_plan(*node.attributes.get<Subgraph>(name), compiler));
  };
  const auto yes = plan_of("then");
  const auto no = plan_of("else");
  const auto run = [yes, no, slots = std::move(slots)](Frame& outer, const Buffers& buffers) {
    const bool is_true = slots.inputs[0].load_flag(outer, buffers.in(0));
    const Plan& plan = is_true ? *yes : *no;
    const int first = is_true ? 1 : 1 + static_cast<int>(yes->inputs.size());
    Frame branch(plan, buffers.scratch_base, buffers.workers);
    for (int i = 0; i < std::ssize(plan.inputs); ++i) {
      const Slot& slot = slots.inputs[first + i];
      if (plan.inputs[i].is_planned()) {
        branch.set_input(i, slot.data(buffers.in(first + i)));
      } else {
        branch.box(plan.inputs[i].box) = slot.load(outer, buffers.in(first + i));
      }
    }
    branch.run();
    for (int i = 0; i < std::ssize(slots.outputs); ++i)
      receive(branch, plan, i, slots.outputs[i], outer, buffers.out(i));
  };
  return {run, std::max(yes->memory_bytes, no->memory_bytes),
          yes->real_time_obstacle.empty() ? no->real_time_obstacle : yes->real_time_obstacle};
}

GeneralCall deferred_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler) {
  // Weights stay constants, so that they are packed once.
  const auto trace = [tracer = node.attributes.object<Tracer>("tracer"), inputs = slots.inputs](
                         Builder& builder, const Exprs& parameters) {
    Exprs arguments;
    auto next = parameters.begin();
    for (const Slot& slot : inputs)
      arguments.push_back(slot.is_constant ? builder.constant(slot.form) : *next++);
    return tracer(builder, arguments);
  };
  const auto function = std::make_shared<Function>(
      trace, compiler, Function::Options{.needs_static_shapes = true, .ignores_wishes = true});
  const auto run = [function, slots = std::move(slots)](Frame& frame, const Buffers& buffers) {
    Tensors inputs;
    for (int i = 0; i < std::ssize(slots.inputs); ++i) {
      if (!slots.inputs[i].is_constant) inputs.push_back(slots.inputs[i].load(frame, buffers.in(i)));
    }
    Tensors outputs = function->call(std::move(inputs));
    for (int i = 0; i < std::ssize(slots.outputs); ++i) {
      slots.outputs[i].store(frame, buffers.out(i), std::move(outputs[i]));
    }
  };
  return {run, 0, format("node '{}' is compiled during the step, when its shapes are known", node.name)};
}

}  // namespace weir

#include "runtime/function.h"

#include <algorithm>

#include "base/check.h"
#include "base/memory.h"
#include "ops/list.h"
#include "transform/half_weights.h"
#include "transform/rewrite.h"

namespace weir {
namespace {

/// After this many plans, what differs from the last one is left open.
constexpr int kExactPlans = 12;
constexpr size_t kMaxPlans = 64;
constexpr int64_t kMaxSpecializedElements = 16;

/// Arguments past the last bit share it.
uint64_t bit_of(size_t argument) { return uint64_t{1} << std::min<size_t>(argument, 62); }

bool fits(const ValueType& type, const Tensor& value) {
  if (type.dtype != value.dtype()) return false;
  if (type.constant) return identical(type.constant, value);
  if (type.list) return type.list->dtype == TensorList::in(value).dtype;
  return type.shape.dims() == value.shape() || type.shape.is_compatible_with(value.shape());
}

ValueType type_of(const Tensor& value) {
  if (!value) return {};
  ValueType type = ValueType::of(value);
  if (value.dtype() == DType::List)
    type.list = std::make_shared<ListType>(ListType{TensorList::in(value).dtype, {}, true});
  return type;
}

/// Leaves open the dimensions in which `other` differs, if the ranks agree.
void open_differing_dims(ValueType& type, const Shape& other) {
  if (other.has_rank() && type.shape.has_rank() && type.shape.rank() == other.rank()) {
    type.shape = type.shape.widened_by(other);
  }
}

}  // namespace

bool Specialization::accepts(std::span<const Tensor> arguments, size_t first) const {
  return std::equal(arguments.begin(), arguments.end(), key.data() + first,
                    [](const Tensor& value, const ValueType& type) { return fits(type, value); });
}

std::shared_ptr<Graph> trace(const Tracer& tracer, std::span<const ValueType> arguments,
                             uint64_t specializable) {
  auto graph = std::make_shared<Graph>();
  Builder builder(*graph);
  builder.specializable_inputs = specializable;
  Exprs values;
  for (const ValueType& argument : arguments) {
    ValueType type = argument.without_value();
    type.sources = bit_of(values.size());
    const Expr parameter = builder.parameter(type);
    values.push_back(argument.constant ? builder.constant(argument.constant) : parameter);
    if (argument.dtype == DType::Unknown) values.back() = {};
  }
  builder.finish(tracer(builder, values));
  builder.remove_unused();
  return graph;
}

std::shared_ptr<const Specialization> Function::specialize(std::span<const Tensor> inputs,
                                                           std::span<const Tensor> state) {
  const std::scoped_lock lock(mutex_);
  for (const auto& known : plans_) {
    if (known->accepts(inputs) && known->accepts(state, inputs.size())) return known;
  }
  Tensors arguments(inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), state.begin(), state.end());
  auto made = compile(arguments);
  ++compilations_;
  note_growth(made->plan);
  if (plans_.size() == kMaxPlans) plans_.erase(plans_.begin());
  plans_.push_back(made);
  return made;
}

std::vector<ValueType> Function::choose_key(const Tensors& arguments) {
  std::vector<ValueType> key;
  for (const Tensor& argument : arguments) key.push_back(type_of(argument));
  if (options_.needs_static_shapes || plans_.empty()) return key;

  const Specialization& last = *plans_.back();
  const size_t first_state = key.size() - options_.state_count;
  for (size_t i = 0; i < steady_state_shapes_.size(); ++i) {
    if (!steady_state_shapes_[i].is_static())
      open_differing_dims(key[first_state + i], steady_state_shapes_[i]);
  }
  // Beside a growing cache, inputs such as masks and positions change at each step too.
  if (compilations_ >= kExactPlans || (state_grows_ && !last.is_exact)) {
    for (size_t i = 0; i < key.size(); ++i) {
      open_differing_dims(key[i], last.key[i].shape);
      if (last.key[i].constant && !identical(last.key[i].constant, arguments[i])) changes_often_ |= bit_of(i);
    }
    keyed_by_value_ &= ~changes_often_;
  }
  return key;
}

std::shared_ptr<const Specialization> Function::compile(const Tensors& arguments) {
  auto made = std::make_shared<Specialization>(Specialization{choose_key(arguments)});
  std::vector<ValueType>& key = made->key;
  const size_t input_count = key.size() - options_.state_count;
  uint64_t unfit = changes_often_ | kOpaqueSource;
  for (size_t i = 0; i < key.size(); ++i) {
    const bool is_small_integer = (is_integer(key[i].dtype) || key[i].dtype == DType::Bool) &&
                                  key[i].shape.is_static() && arguments[i].size() <= kMaxSpecializedElements;
    if (i >= input_count || !is_small_integer) unfit |= bit_of(i);
    made->is_exact &= key[i].shape.is_static() || !arguments[i];
  }
  const uint64_t specializable = options_.ignores_wishes ? 0 : ~unfit;

  std::shared_ptr<Graph> graph;
  while (!graph) {
    const uint64_t keyed = keyed_by_value_ & (options_.needs_static_shapes ? ~uint64_t{0} : specializable);
    for (size_t i = 0; i < key.size(); ++i) {
      if ((keyed & bit_of(i)) != 0) key[i].constant = arguments[i].clone();
    }
    try {
      graph = trace(tracer_, key, specializable);
    } catch (const Respecialize& request) {
      keyed_by_value_ |= request.inputs;
    } catch (const NotYetKnown& unknown) {
      const uint64_t wanted = unknown.sources & ~kOpaqueSource;
      if (!options_.needs_static_shapes || (wanted & ~keyed) == 0)
        unsupported("a shape that no input's value decides");
      keyed_by_value_ |= wanted;
    }
  }
  made->plan = plan(*graph);
  return made;
}

Plan Function::plan(Graph& graph) const {
  rewrite(graph, compiler_->disabled_rewrites);
  if (compiler_->has_half_weights) store_weights_as_halves(graph);
  const int count = options_.state_count;
  return make_plan(graph, compiler_,
                   {.first_input = static_cast<int>(graph.inputs().size()) - count,
                    .first_output = static_cast<int>(graph.outputs().size()) - count,
                    .count = count,
                    .is_whole_step = true});
}

void Function::note_growth(const Plan& plan) {
  steady_state_shapes_.resize(options_.state_count);
  for (size_t i = 0; i < steady_state_shapes_.size(); ++i) {
    const size_t from_end = steady_state_shapes_.size() - i;
    const Shape& before = plan.inputs[plan.inputs.size() - from_end].type.shape;
    const Shape steady = before.widened_by(plan.outputs[plan.outputs.size() - from_end].type.shape);
    if (!steady.has_rank() || steady.is_static()) continue;
    steady_state_shapes_[i] = steady;
    state_grows_ = true;
  }
}

Tensors Function::call(Tensors arguments) {
  const auto specialization = specialize(arguments);
  const Plan& plan = specialization->plan;
  const auto memory = allocate(plan.memory_bytes);
  Frame frame(plan, memory.get(), *compiler_->workers);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (plan.inputs[i].is_planned()) arguments[i] = arguments[i].dense();
    frame.set_input(i, arguments[i]);
  }
  frame.run();
  Tensors results;
  results.reserve(plan.outputs.size());
  for (size_t i = 0; i < plan.outputs.size(); ++i) results.push_back(frame.take_output(i));
  return results;
}

}  // namespace weir

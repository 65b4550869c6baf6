#include "weir/model.h"

#include <algorithm>

#include "api/formats.h"
#include "api/model_impl.h"
#include "base/check.h"
#include "formats/edited_file.h"
#include "kernels/checksum.h"
#include "transform/driver.h"
#include "transform/rewrite.h"
#include "transform/supplied_paths.h"

namespace weir {
namespace {

constexpr size_t kMaxSolvedStarts = 64;

Expr constant_or_null(Builder& builder, const Tensor& value) {
  return value ? builder.constant(value) : Expr();
}

Initializer initializer_named(const ModelFile& file, const std::string& name) {
  for (Node* node : file.graph->nodes()) {
    if (node->name == name) return {{node}};
  }
  const Value value = file.find_tensor(name).value;
  if (!value) fail(ErrorCode::NotFound, "there is no node '{}' to run first", name);
  return {{value.node}};
}

/// Any dimension of size one may be the batch, if it is free or comes first.
Dims with_batch_of_two(Dims shape, const Shape& declared) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool is_free = !declared.has_rank() || declared[axis] == kUnknownDim;
    if (shape[axis] == 1 && (is_free || (axis == 0 && declared.is_static()))) shape[axis] = 2;
  }
  return shape;
}

std::shared_ptr<Compiler> make_compiler(const LoadOptions& options) {
  for (const std::string& name : options.disabled_rewrites) {
    check(name == "all" || std::ranges::count(all_rewrites(), name, &Rewrite::name) > 0,
          "there is no rewrite '{}'; the rewrites are {}", name, rewrite_names());
  }
  auto compiler = std::make_shared<Compiler>(options.threads, options.disabled_rewrites);
  compiler->has_half_weights = options.half_weights;
  return compiler;
}

}  // namespace

Dims with_free_dims_empty(Dims dims) {
  std::ranges::replace(dims, kUnknownDim, 0);
  return dims;
}

bool Start::suits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(input_shapes, inputs, {}, {}, &Tensor::shape);
}

Model::Impl::Impl(Interface chosen, const LoadOptions& options)
    : interface(std::move(chosen)),
      input_ports(ports_of(interface.inputs)),
      output_ports(ports_of(interface.outputs)),
      state_ports(interface.state_ports(false)),
      all_state_ports(interface.state_ports(true)),
      compiler(make_compiler(options)),
      file_variables_(interface.state_variables),
      file_step_(
          [this](Builder& builder, const Exprs& arguments) { return trace_step(builder, arguments, {}); }) {
  interface.needs.require_support();
  if (const auto* edited = dynamic_cast<const EditedFile*>(interface.file.get())) assigned_ = edited->values;
  for (const Initializer& initializer : interface.file->initializers) run_initializer(initializer);
  for (const std::string& name : options.init) run_initializer(initializer_named(*interface.file, name));
  if (options.low_latency) adopt_low_latency();

  Start start;
  for (const Interface::Pair& pair : interface.pairs) {
    const Port& port = pair.input.port;
    start.state.push_back(Tensor::zeros(port.dtype, with_free_dims_empty(port.shape.dims())));
    has_open_pairs_ |= !port.shape.is_static() && !input_ports.empty();
  }
  for (const Variable* variable : interface.state_variables) start.state.push_back(initial_value(*variable));
  needs_static_shapes_ = options.low_latency;
  weighted_step = [this](Builder& builder, const Exprs& arguments, const Substitutes& substitutes) {
    if (!low_latency_) return trace_step(builder, arguments, substitutes);
    if (!substitutes.empty()) unsupported("changing the weights of a low-latency model");
    return low_latency_->tracer()(builder, arguments);
  };
  make_step(std::move(start));
}

Model::Impl::Impl(std::shared_ptr<Impl> base, Derivation derivation)
    : interface(base->interface),
      input_ports(ports_of(derivation.inputs)),
      output_ports(ports_of(derivation.outputs)),
      state_ports(base->state_ports),
      compiler(
          std::make_shared<Compiler>(base->compiler->workers->count(), base->compiler->disabled_rewrites)),
      weighted_step(derivation.step),
      base_(std::move(base)),
      derivation_(std::move(derivation)),
      needs_static_shapes_(base_->needs_static_shapes_ || derivation_.is_differentiated),
      has_open_pairs_(base_->has_open_pairs_) {
  compiler->has_half_weights = base_->compiler->has_half_weights && !derivation_.is_differentiated;
  interface.inputs = derivation_.inputs;
  interface.outputs = derivation_.outputs;
  Start start = *base_->start_;
  for (const auto& variable : derivation_.variables) {
    interface.state_variables.push_back(variable.get());
    start.state.push_back(variable->initial);
  }
  all_state_ports = interface.state_ports(true);
  make_step(std::move(start));
}

void Model::Impl::make_step(Start start) {
  step_ = std::make_unique<Function>(
      [this](Builder& builder, const Exprs& arguments) { return weighted_step(builder, arguments, {}); },
      compiler,
      Function::Options{.state_count = static_cast<int>(start.state.size()),
                        .needs_static_shapes = needs_static_shapes_});
  stacked_plans = std::make_unique<StackedPlans>(*step_);
  start_ = std::make_shared<Start>(std::move(start));
  for (size_t i = 0; i < all_state_ports.size(); ++i) state_by_name.push_back(i);
  std::ranges::stable_sort(state_by_name, {}, [&](size_t i) { return all_state_ports[i].name; });
}

void Model::Impl::adopt_low_latency() {
  low_latency_.emplace(LowLatency::Step{file_step_, input_ports, all_state_ports, output_ports.size()},
                       interface.pairs.size());

  const auto open_axis = [](Endpoint& endpoint, std::optional<int> axis) {
    if (!axis || *axis >= endpoint.port.shape.rank()) return;
    Dims dims = endpoint.port.shape.dims();
    dims[*axis] = kUnknownDim;
    endpoint.port.shape = dims;
    if (*axis < std::ssize(endpoint.dim_bounds)) endpoint.dim_bounds[*axis] = {0, -1};
  };
  for (size_t i = 0; i < input_ports.size(); ++i) open_axis(interface.inputs[i], low_latency_->input_axis(i));
  for (size_t i = 0; i < output_ports.size(); ++i)
    open_axis(interface.outputs[i], low_latency_->output_axis(i));
  auto place = interface.state_variables.begin();
  for (const Variable& variable : low_latency_->variables())
    place = interface.state_variables.insert(place, &variable) + 1;
  input_ports = ports_of(interface.inputs);
  output_ports = ports_of(interface.outputs);
  state_ports = interface.state_ports(false);
  all_state_ports = interface.state_ports(true);
}

TensorMap Model::Impl::changed_weights() const {
  TensorMap changed = derivation_.weights;
  if (base_) changed.merge(base_->changed_weights());
  return changed;
}

Tensor Model::Impl::initial_value(const Variable& variable) const {
  if (base_) return base_->initial_value(variable);
  const auto assigned = assigned_.find(&variable);
  return assigned == assigned_.end() ? variable.initial : assigned->second;
}

void Model::Impl::run_initializer(const Initializer& initializer) {
  Region region{interface.file->graph, {}, {}, initializer.targets};
  for (const auto& [value, tensor] : initializer.feeds) region.inputs.push_back(value);
  const Schedule& schedule = interface.source->schedule(region);
  const Survey needs = survey(*interface.source, schedule);
  needs.require_support();
  const auto tracer = [&](Builder& builder, const Exprs& /*arguments*/) {
    Lowering lowering(interface.source, builder);
    for (const auto& variable : needs.variables) {
      lowering.declare(*variable, constant_or_null(builder, initial_value(*variable)));
    }
    Exprs feeds;
    for (const auto& [value, tensor] : initializer.feeds) feeds.push_back(builder.constant(tensor));
    lowering.lower(schedule, feeds);
    Exprs values;
    for (const auto& variable : needs.variables) values.push_back(lowering.value_of(*variable));
    return values;
  };
  const Tensors values = Function(tracer, std::make_shared<Compiler>(), {}).call({});
  for (size_t i = 0; i < values.size(); ++i) assigned_[needs.variables[i].get()] = values[i];
}

Exprs Model::Impl::trace_step(Builder& builder, const Exprs& arguments, const Substitutes& substitutes) {
  const size_t fed = interface.inputs.size() + interface.pairs.size();
  Lowering lowering(interface.source, builder);
  size_t next = fed;
  for (const Variable* variable : file_variables_) lowering.declare(*variable, arguments[next++]);
  std::map<const Variable*, Expr> weights;
  for (const auto& [name, value] : substitutes) {
    const Weight& replaced = weight(name);
    if (replaced.node != nullptr) {
      lowering.substitute(*replaced.node, value);
    } else {
      weights[replaced.variable] = value;
    }
  }
  for (const auto& variable : interface.needs.variables) {
    if (interface.needs.written.contains(variable.get())) continue;
    Expr& value = weights[variable.get()];
    if (!value) value = constant_or_null(builder, initial_value(*variable));
    lowering.declare(*variable, value);
  }

  const SuppliedPaths paths(builder, arguments.sub(0, interface.inputs.size()));
  Exprs results = lowering.lower(*interface.step, arguments.sub(0, fed));
  for (const auto& [variable, value] : weights) {
    if (lowering.value_of(*variable) != value)
      unsupported("writing variable '{}' through this handle", variable->id);
  }
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    const DType dtype = results[i] ? results[i].type().dtype : DType::Unknown;
    check(dtype != DType::Handle, "output '{}' is a handle, which has no value to return",
          output_ports[i].name);
  }
  for (size_t i = 0; i < interface.pairs.size(); ++i) {
    const auto& [input, output] = interface.pairs[i];
    const ValueType& type = results[interface.outputs.size() + i].type();
    check((type.dtype == input.port.dtype || type.dtype == DType::Unknown) &&
              type.shape.is_compatible_with(input.port.shape),
          "output '{}' is {}, so it cannot feed '{}', which is {}{}", output.port.name, type, input.port.name,
          input.port.dtype, input.port.shape);
  }
  for (const Variable* variable : file_variables_) results.push_back(lowering.value_of(*variable));
  return results;
}

std::vector<Dims> Model::Impl::solve_pair_shapes(std::span<const Tensor> inputs, bool reads_values) const {
  if (base_) {
    const auto& pick = derivation_.base_inputs;
    const Tensors own =
        pick ? pick(inputs) : Tensors(inputs.begin(), inputs.begin() + std::ssize(base_->input_ports));
    const std::shared_ptr<const Start> start = base_->start_for(own);
    std::vector<Dims> shapes;
    for (const Tensor& pair : std::span(start->state).first(interface.pairs.size()))
      shapes.push_back(pair.shape());
    return shapes;
  }
  std::map<std::string, int64_t> named_sizes;
  std::vector<ValueType> types;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<std::string>& names = interface.inputs[i].dim_names;
    for (int axis = 0; axis < std::ssize(names); ++axis) {
      if (!names[axis].empty()) named_sizes.emplace(names[axis], inputs[i].shape()[axis]);
    }
    types.push_back(ValueType::of(inputs[i]));
    if (reads_values && !is_float(inputs[i].dtype()) && inputs[i].size() == 1)
      types.back().constant = inputs[i];
  }
  // First by the file's names for dimensions, then by what a step makes of the state whatever its size.
  std::vector<Dims> shapes;
  for (const Interface::Pair& pair : interface.pairs) {
    Dims& dims = shapes.emplace_back(pair.input.port.shape.dims());
    for (int axis = 0; axis < std::ssize(pair.input.dim_names); ++axis) {
      const auto named = named_sizes.find(pair.input.dim_names[axis]);
      if (dims[axis] == kUnknownDim && named != named_sizes.end()) dims[axis] = named->second;
    }
    types.push_back({pair.input.port.dtype, dims});
  }
  for (const Tensor& value : std::span(start_->state).subspan(shapes.size()))
    types.push_back(ValueType::of(value));
  const auto refine = [&](const auto& solve) {
    const auto graph = trace(file_step_, low_latency_ ? low_latency_->whole_types(types) : types);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Shape& next = graph->outputs()[interface.outputs.size() + i].type().shape;
      if (!next.is_compatible_with(shapes[i])) continue;
      for (int axis = 0; axis < next.rank(); ++axis) {
        if (shapes[i][axis] == kUnknownDim) shapes[i][axis] = solve(next[axis]);
      }
    }
  };
  refine([](int64_t size) { return size; });
  if (std::ranges::any_of(shapes, [](const Dims& dims) { return dims.contains(kUnknownDim); })) {
    // A batch of one broadcasts to any size, and so tells nothing. A batch of two shows what follows it.
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!types[i].constant) types[i].shape = with_batch_of_two(inputs[i].shape(), input_ports[i].shape);
    }
    try {
      refine([](int64_t size) { return size == 2 ? 1 : kUnknownDim; });
    } catch (const Error&) {
      // The model takes no such batch, so its state does not follow one.
    }
  }
  std::ranges::transform(shapes, shapes.begin(), with_free_dims_empty);
  return shapes;
}

std::shared_ptr<const Start> Model::Impl::start_for(std::span<const Tensor> inputs) {
  check_inputs(inputs);
  const std::scoped_lock lock(solved_starts_mutex_);
  for (const auto& known : solved_starts_) {
    if (known->suits(inputs)) return known;
  }
  Start start{{}, start_->state};
  for (const Tensor& input : inputs) start.input_shapes.push_back(input.shape());
  const std::vector<Dims> shapes = solve_pair_shapes(inputs);
  for (size_t i = 0; i < shapes.size(); ++i)
    start.state[i] = Tensor::zeros(start.state[i].dtype(), shapes[i]);
  if (solved_starts_.size() == kMaxSolvedStarts) solved_starts_.erase(solved_starts_.begin());
  return solved_starts_.emplace_back(std::make_shared<Start>(std::move(start)));
}

void Model::Impl::check_input_count(size_t count) const {
  if (count != input_ports.size())
    fail("expected {} inputs ({}), but got {}", input_ports.size(), quoted_names(input_ports), count);
}

void Model::Impl::check_output_count(size_t count) const {
  if (count != output_ports.size())
    fail("expected {} outputs ({}), but got {}", output_ports.size(), quoted_names(output_ports), count);
}

void Model::Impl::check_inputs(std::span<const Tensor> inputs) const {
  check_input_count(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) Interface::check_input(interface.inputs[i], inputs[i], "input");
}

std::shared_ptr<const Specialization> Model::Impl::specialize(std::span<const Tensor> inputs,
                                                              std::span<const Tensor> state) {
  check_inputs(inputs);
  return step_->specialize(inputs, state);
}

size_t Model::Impl::input_index(std::string_view name) const {
  const std::vector<Endpoint>& endpoints = interface.inputs;
  const Endpoint* input = find_endpoint(endpoints, name);
  if (input == nullptr) {
    fail(ErrorCode::NotFound, "there is no input '{}'; the inputs are {}", name, quoted_names(input_ports));
  }
  return input - endpoints.data();
}

Tensors Model::Impl::order_inputs(const TensorMap& inputs) const {
  const std::vector<Endpoint>& endpoints = interface.inputs;
  Tensors ordered(endpoints.size());
  for (const auto& [name, value] : inputs) {
    const size_t index = input_index(name);
    check(!ordered[index], "input '{}' is given twice", endpoints[index].port.name);
    ordered[index] = value;
  }
  for (size_t i = 0; i < ordered.size(); ++i) {
    if (!ordered[i])
      fail("input '{}' is missing; the inputs are {}", endpoints[i].port.name, quoted_names(input_ports));
  }
  return ordered;
}

TensorMap Model::Impl::name_outputs(Tensors outputs) const {
  TensorMap named;
  for (size_t i = 0; i < outputs.size(); ++i) named.emplace(output_ports[i].name, std::move(outputs[i]));
  return named;
}

uint64_t Model::Impl::fingerprint() {
  std::call_once(has_fingerprint_, [&] {
    // A sum, so that the order in which weights are met does not matter.
    uint32_t weights = 0;
    const auto add = [&](const Tensor& value) {
      if (is_float(value.dtype())) weights += crc32c({value.dense().data<char>(), value.byte_size()});
    };
    if (base_) {
      for (const auto& [name, value] : derivation_.weights) add(value);
      fingerprint_ = base_->fingerprint() + weights;
      return;
    }
    for (const auto& [variable, value] : assigned_) add(value);
    for (const Node* node : interface.file->graph->nodes()) {
      for (const auto& [name, value] : node->attributes) {
        if (value.kind() == Attribute::Kind::Tensor) add(value.as<Tensor>());
      }
    }
    fingerprint_ = uint64_t{interface.file->checksum} << 32 | weights;
  });
  return fingerprint_;
}

size_t Model::Impl::state_index(std::string_view name) const {
  const auto found = std::ranges::find(state_ports, name, &Port::name);
  if (found == state_ports.end()) {
    fail(ErrorCode::NotFound, "there is no state '{}'; the names are {}", name, quoted_names(state_ports));
  }
  return found - state_ports.begin();
}

const std::vector<Port>& Model::inputs() const { return impl_->input_ports; }
const std::vector<Port>& Model::outputs() const { return impl_->output_ports; }
const std::vector<Port>& Model::state() const { return impl_->state_ports; }

size_t Model::input_index(std::string_view name) const { return impl_->input_index(name); }

Stream Model::stream() const { return Stream(*this); }

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  try {
    return Model(std::make_shared<Model::Impl>(Interface(read_model_file(path, options), options), options));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

std::vector<std::string> rewrite_names() {
  std::vector<std::string> names;
  for (const Rewrite& rewrite : all_rewrites()) names.emplace_back(rewrite.name);
  return names;
}

}  // namespace weir

#include "api/export_step.h"

#include <algorithm>

#include "base/check.h"
#include "ops/control.h"
#include "ops/vocabulary.h"
#include "transform/driver.h"
#include "transform/export/exporter.h"

namespace weir {
namespace {

bool is_zeros(const Tensor& value) {
  const Tensor dense = value.dense();
  const std::string_view bytes(dense.data<char>(), dense.byte_size());
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

Tensor zeros_for(const Port& port) {
  return Tensor::zeros(port.dtype, with_free_dims_empty(port.shape.dims()));
}

/// A node that would be lowered during a step, or null.
const Node* find_deferred(const Graph& graph) {
  for (const Node* node : needed_nodes(graph)) {
    if (node->primitive == &prim::kDeferred) return node;
    for (const auto& [name, value] : node->attributes) {
      if (value.kind() != Attribute::Kind::Graph) continue;
      if (const Node* inner = find_deferred(*value.as<Subgraph>())) return inner;
    }
  }
  return nullptr;
}

class StepExporter {
 public:
  StepExporter(Model::Impl& model, const SaveOptions& options, bool has_variables)
      : model_(model), interface_(model.interface), options_(options), has_variables_(has_variables) {
    result_.name = std::filesystem::path(interface_.file->name).stem();
    for (const auto* ports : {&model.input_ports, &model.output_ports, &model.all_state_ports}) {
      for (const Port& port : *ports) names_.reserve(port.name);
    }
    for (const Interface::Pair& pair : interface_.pairs) names_.reserve(pair.output.port.name);
  }

  ExportedModel run(std::span<const Tensor> state) {
    choose_inputs();
    for (size_t i = 0; i < state.size(); ++i) add_state(i, state[i]);
    if (std::ranges::any_of(first_values_, &Tensor::operator bool) || !computed_.empty()) {
      const std::string name = names_.take("has_started");
      const Port port{name, DType::Float32, Dims{1}};
      result_.state.push_back({port, names_.take(name + "_next"), zeros_for(port)});
    }
    std::vector<ValueType> types;
    for (const Port& port : result_.inputs) types.push_back({port.dtype, port.shape});
    for (const ExportedModel::State& entry : result_.state)
      types.push_back({entry.port.dtype, entry.port.shape});
    try {
      result_.graph = trace(
          [&](Builder& builder, const Exprs& arguments) { return trace_step(builder, arguments); }, types);
    } catch (const NotYetKnown&) {
      refuse_open_inputs("the step");
    }
    if (const Node* node = find_deferred(*result_.graph)) refuse_open_inputs(format("node '{}'", node->name));
    for (const Port& port : model_.output_ports) {
      const ValueType& type = result_.graph->outputs()[result_.outputs.size()].type();
      const bool agrees = type.shape.is_compatible_with(port.shape);
      result_.outputs.push_back(
          {port.name, type.dtype, agrees && !type.shape.has_rank() ? port.shape : type.shape});
    }
    return std::move(result_);
  }

 private:
  Port narrowed(Port port) const {
    const auto given = options_.shapes.find(port.name);
    if (given == options_.shapes.end()) return port;
    check(given->second.is_compatible_with(port.shape), "'{}' has the shape {}, so it cannot be given {}",
          port.name, port.shape, given->second);
    port.shape = port.shape.refined_by(given->second);
    return port;
  }

  void choose_inputs() {
    for (const auto& [name, shape] : options_.shapes) {
      const auto names_it = [&](const std::vector<Port>& ports) {
        return std::ranges::count(ports, name, &Port::name) > 0;
      };
      if (names_it(model_.input_ports) || names_it(model_.state_ports)) continue;
      fail(ErrorCode::NotFound, "there is no input or state '{}'; the inputs are {}, and the state is {}",
           name, quoted_names(model_.input_ports), quoted_names(model_.state_ports));
    }
    constants_.resize(model_.input_ports.size());
    for (const auto& [name, value] : options_.constants) {
      const size_t index = model_.input_index(name);
      Interface::check_input(interface_.inputs[index], value, "input");
      constants_[index] = value;
    }
    for (size_t i = 0; i < constants_.size(); ++i) {
      const Port& port = model_.input_ports[i];
      if (constants_[i]) continue;
      check(port.dtype != DType::Unknown, "input '{}' has no element type", port.name);
      Shape& shape = result_.inputs.emplace_back(narrowed(port)).shape;
      // A model that was cut into chunks is traced for one size of chunk, by default the smallest.
      if (model_.low_latency() != nullptr && shape.has_rank()) {
        Dims dims = shape.dims();
        std::ranges::replace(dims, kUnknownDim, 1);
        shape = dims;
      }
    }
  }

  /// The shape of a pair whose free dimensions follow the inputs, if those are fixed.
  std::optional<Dims> solved_shape(size_t pair) const {
    Tensors inputs = constants_;
    auto open = result_.inputs.begin();
    for (Tensor& input : inputs) {
      if (input) continue;
      if (!open->shape.is_static()) return std::nullopt;
      input = zeros_for(*open++);
    }
    return model_.solve_pair_shapes(inputs, false)[pair];
  }

  void settle_pair(size_t index, Port& port, Tensor& value) const {
    if (value.size() > 0 || port.shape == Shape(value.shape())) return;
    const bool is_given = options_.shapes.contains(port.name);
    const std::optional<Dims> solved = is_given ? std::nullopt : solved_shape(index);
    check(solved || is_given || !has_variables_,
          "state '{}' has the shape {}, but a variable needs a value to start from: give its shape, or those "
          "of "
          "the inputs ({})",
          port.name, port.shape, open_inputs());
    if (solved) {
      Dims dims = *solved;
      std::ranges::replace(dims, 0, kUnknownDim);
      port.shape = port.shape.refined_by(dims);
    }
    value = zeros_for(port);
  }

  void add_state(size_t index, Tensor value) {
    Port port = narrowed(model_.all_state_ports[index]);
    const bool is_pair = index < interface_.pairs.size();
    if (is_pair) settle_pair(index, port, value);
    if (!value) value = first_read(index, port);
    if (port.dtype == DType::Unknown) port.dtype = value.dtype();
    if (!port.shape.has_rank()) port.shape = Shape::of_rank(value.rank());
    if (!is_numeric(port.dtype))
      unsupported("exporting variable '{}', which holds {},", port.name, port.dtype);
    check(port.shape.is_compatible_with(value.shape()),
          "state '{}' holds {}, so it cannot be given the shape {}", port.name, value, port.shape);
    // A variable may have the name of an input or an output, but a pair's input may not.
    const auto has_name = [&](const std::vector<Port>& ports) {
      return std::ranges::count(ports, port.name, &Port::name) > 0;
    };
    if (!has_variables_ && !is_pair && (has_name(model_.input_ports) || has_name(model_.output_ports)))
      port.name = names_.take(port.name + "_state");
    const bool starts_itself =
        has_variables_ || (is_zeros(value) && value.shape() == zeros_for(port).shape());
    first_values_.push_back(starts_itself ? Tensor() : value);
    result_.state.push_back(
        {port, is_pair ? interface_.pairs[index].output.port.name : names_.take(port.name + "_next"),
         starts_itself ? value : zeros_for(port)});
  }

  /// What a variable with no value reads as: an OpenVINO variable or a layer cut into chunks computes that,
  /// perhaps from the inputs.
  Expr trace_first_read(Builder& builder, size_t index, const Exprs& inputs) const {
    const Variable* variable = interface_.state_variables[index - interface_.pairs.size()];
    const LowLatency* chunks = model_.low_latency();
    if (chunks != nullptr &&
        std::ranges::any_of(chunks->variables(), [&](const Variable& own) { return &own == variable; })) {
      Exprs arguments = inputs;
      arguments.resize(constants_.size() + model_.all_state_ports.size());
      return chunks->first_value(builder, arguments, *variable);
    }
    Region region = interface_.step->region;
    region.targets = {};
    region.outputs = {};
    for (const auto& [node, op] : interface_.step->steps) {
      if (node->variable.get() == variable && op->def->role != OpRole::Writes)
        region.outputs = {node->output()};
    }
    check(variable->shows_zeros && !region.outputs.empty(),
          "variable '{}' has no value: name the nodes that initialise it", variable->id);
    Lowering lowering(interface_.source, builder);
    for (const auto& other : interface_.needs.variables) {
      const Tensor value = model_.initial_value(*other);
      lowering.declare(*other, value ? builder.constant(value) : Expr());
    }
    return lowering.lower(interface_.source->schedule(region), inputs.sub(0, region.inputs.size()))[0];
  }

  Tensor first_read(size_t index, Port& port) {
    std::vector<ValueType> types;
    for (const Port& input : result_.inputs) types.push_back({input.dtype, input.shape});
    for (size_t i = 0; i < interface_.pairs.size(); ++i)
      types.push_back({result_.state[i].port.dtype, result_.state[i].port.shape});
    const auto graph = trace(
        [&](Builder& builder, const Exprs& arguments) -> Exprs {
          return trace_first_read(builder, index, with_constants(builder, arguments));
        },
        types);
    const ValueType& type = graph->outputs()[0].type();
    if (model_.low_latency() != nullptr && type.shape.is_compatible_with(port.shape))
      port.shape = port.shape.refined_by(type.shape);
    if (type.constant) return type.constant;
    if (!port.shape.has_rank()) port.shape = type.shape;
    check(port.shape.has_rank(), "variable '{}' has no known rank: give its shape", port.name);
    port.dtype = type.dtype;
    computed_.push_back(index);
    return zeros_for(port);
  }

  Exprs with_constants(Builder& builder, Exprs arguments) const {
    for (int index = 0; index < std::ssize(constants_); ++index) {
      if (constants_[index]) arguments.insert(arguments.begin() + index, builder.constant(constants_[index]));
    }
    return arguments;
  }

  Exprs trace_step(Builder& builder, const Exprs& given) const {
    Exprs arguments = with_constants(builder, given);
    if (result_.state.size() == first_values_.size()) return model_.tracer()(builder, arguments);
    // The last state tells the first step from the others.
    const Expr flag = arguments.back();
    const Expr has_started = ops::less(like(flag, 0), flag);
    arguments.pop_back();
    for (size_t i = 0; i < first_values_.size(); ++i) {
      if (!first_values_[i] && std::ranges::count(computed_, i) == 0) continue;
      const Expr first =
          first_values_[i] ? builder.constant(first_values_[i]) : trace_first_read(builder, i, arguments);
      Expr& value = arguments[constants_.size() + i];
      value = value.shape().is_static()
                  ? ops::where(ops::reshape(has_started, Dims{}), value, first)
                  : ops::cond(has_started, [&] { return Exprs{value}; }, [&] { return Exprs{first}; })[0];
    }
    Exprs results = model_.tracer()(builder, arguments);
    results.push_back(ops::maximum(flag, like(flag, 1)));
    return results;
  }

  std::string open_inputs() const {
    std::vector<std::string> open;
    const auto note = [&](const Port& port) {
      if (!port.shape.is_static()) open.push_back(format("'{}' is {}", port.name, port.shape));
    };
    std::ranges::for_each(result_.inputs, note);
    std::ranges::for_each(result_.state, note, &ExportedModel::State::port);
    return to_text(open);
  }

  [[noreturn]] void refuse_open_inputs(const std::string& what) const {
    std::vector<Port> scalars = result_.inputs;
    std::erase_if(scalars, [](const Port& port) {
      return !(is_integer(port.dtype) || port.dtype == DType::Bool) || !port.shape.is_static();
    });
    const std::string open = open_inputs();
    if (open.empty() && scalars.empty())
      unsupported("exporting {}, which depends on a shape or a value that only a step tells,", what);
    fail(ErrorCode::FailedPrecondition, "{} depends on a shape or a value that is not fixed: {}", what,
         open.empty() ? format("make a constant of one of the inputs {}", quoted_names(scalars))
                      : format("give the shapes that are open ({})", open));
  }

  Model::Impl& model_;
  const Interface& interface_;
  const SaveOptions& options_;
  bool has_variables_;
  ExportedModel result_;
  UniqueNames names_;
  /// For each of the model's inputs, its value if that is fixed.
  Tensors constants_;
  /// For each of the model's states, what the first step puts in place of zeros, or null.
  Tensors first_values_;
  /// The states whose first values the step computes.
  std::vector<size_t> computed_;
};

}  // namespace

ExportedModel export_step(Model::Impl& model, std::span<const Tensor> state, const SaveOptions& options,
                          const ExportTarget& target, bool has_variables) {
  ExportedModel exported = StepExporter(model, options, has_variables).run(state);
  exported.graph = apply_export_rules(exported.graph, target);
  return exported;
}

}  // namespace weir

#include "api/graphs/recording.h"

#include <algorithm>

#include "api/graphs/eager.h"
#include "api/graphs/new_node.h"
#include "api/graphs/vocabulary.h"
#include "base/check.h"
#include "weir/layers.h"
#include "weir/ops.h"

namespace weir::graphs {
namespace {

SharedGraph& recording_slot() {
  thread_local SharedGraph graph;
  return graph;
}

bool encloses(const EditableGraph* outer, const EditableGraph* inner) {
  while (inner != nullptr && inner != outer) inner = inner->recording.parent.get();
  return inner != nullptr;
}

/// The type that the signature and the other inputs give the literal `inputs[index]`, if any.
DType literal_dtype(const OpSignature& signature, const weir::Attributes& attributes,
                    const std::vector<const OpArgument*>& arguments, std::span<const Value> inputs,
                    size_t index) {
  const std::string& type = arguments[index]->type;
  if (type.empty() ||
      std::ranges::count(signature.attributes, std::pair<std::string, std::string>(type, "list(type)")) > 0)
    return DType::Unknown;
  if (const std::optional<DType> named = dtype_from_name(type)) return *named;
  if (attributes.has(type)) return conform_attributes(signature, attributes).get<DType>(type);
  bool is_any_float = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i]->type != type || inputs[i].is_null()) continue;
    if (!Access::is_literal(inputs[i])) return inputs[i].dtype();
    is_any_float |= is_float(inputs[i].dtype());
  }
  return is_any_float ? DType::Float32 : signature.defaults.get_or(type, DType::Unknown);
}

Values settle_literals(const MixedFile& dialect, std::string_view op, std::span<const Value> inputs,
                       const weir::Attributes& attributes, int version) {
  while (!inputs.empty() && inputs.back().is_null()) inputs = inputs.first(inputs.size() - 1);
  Values settled(inputs.begin(), inputs.end());
  if (std::ranges::none_of(inputs, Access::is_literal)) return settled;
  weir::Node node;
  const OpSignature& signature = dialect.name_op(node, op, version).signature;
  try {
    const std::vector<const OpArgument*> arguments = match_arguments(signature, attributes, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (Access::is_literal(inputs[i]))
        settled[i] = settle_literal(inputs[i], literal_dtype(signature, attributes, arguments, inputs, i));
    }
  } catch (const Error& error) {
    throw error.within(std::string(op));
  }
  return settled;
}

bool runs_effects(const weir::Node& node, bool takes_handles) {
  return std::ranges::any_of(node.attributes, [&](const auto& entry) {
    const weir::Attribute& value = entry.second;
    return value.kind() == weir::Attribute::Kind::Graph
               ? !value.as<Subgraph>()->effects().empty()
               : value.kind() == weir::Attribute::Kind::Function && takes_handles;
  });
}

void dispatch(std::string_view op, std::span<const Value> inputs, const Attributes& attributes,
              const NodeOptions& options, FunctionRef<void(Value&&)> take) {
  if (const SharedGraph graph = graph_for(inputs)) {
    weir::Node& node = add_from_values(graph, op, inputs, Access::unwrap(attributes), options);
    keep_order(*graph, node);
    for (Value& output : Access::outputs(graph, node)) take(std::move(output));
  } else if (std::ranges::any_of(inputs, Access::is_literal)) {
    static const MixedFile kDialect;
    run_eagerly(op, settle_literals(kDialect, op, inputs, Access::unwrap(attributes), options.version),
                attributes, options, take);
  } else {
    run_eagerly(op, inputs, attributes, options, take);
  }
}

/// The types of `values` as a body's parameters, which do not know their values.
StaticTypes parameter_types(EditableGraph& graph, const std::vector<weir::Value>& values) {
  StaticTypes types;
  for (const weir::Value value : values)
    types.push_back({graph.type(value).value.without_value(), graph.type(value).variable});
  return types;
}

std::vector<weir::Value> localize_all(const SharedGraph& graph, const Values& values) {
  std::vector<weir::Value> local;
  for (const Value& value : values) {
    check(!value.is_null(), "expected a value, but got none");
    local.push_back(localize(graph, value));
  }
  return local;
}

/// Gives the literals among the first of `results` the types of `carried`.
Values like_carried(Values results, const Values& carried) {
  check(results.size() >= carried.size(), "the loop carries {} values, but its body gives {}", carried.size(),
        results.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = settle_literal(results[i], i < carried.size() ? carried[i].dtype() : DType::Unknown);
  return results;
}

/// Records a loop's body, and again with wider types while it gives carried values of other shapes.
Body record_loop_body(const SharedGraph& graph, StaticTypes& parameters, size_t carried,
                      const Callable& function) {
  while (true) {
    Body body = record_body(graph, parameters, function);
    bool is_steady = true;
    for (size_t i = 0; i < carried; ++i) {
      const ValueType next = body.graph->type(body.results[i]).seen();
      const ValueType wider = widen(parameters[i].value, next).without_value();
      is_steady &= same_type(wider, parameters[i].value);
      parameters[i].value = wider;
    }
    if (is_steady) return body;
  }
}

Values add_control_flow(const SharedGraph& graph, std::string_view op, std::vector<weir::Value> operands,
                        const std::vector<std::string_view>& names, const std::vector<Body>& bodies,
                        size_t output_count, weir::Attributes attributes = {}) {
  const std::vector<Subgraph> subgraphs = finish_bodies(bodies, operands);
  for (size_t i = 0; i < names.size(); ++i) attributes.set(names[i], subgraphs[i]);
  weir::Node& node = add_scoped(*graph, {op, operands, attributes, "", 0, static_cast<int>(output_count)});
  keep_order(*graph, node);
  return Access::outputs(graph, node);
}

bool is_true(const Value& predicate) {
  check(predicate.dtype() == DType::Bool, "a condition must be a boolean, but is {}", predicate.dtype());
  return predicate.item() != 0;
}

}  // namespace

const SharedGraph& recorder() { return recording_slot(); }

Scope record_into(SharedGraph graph) {
  return Scope(
      [previous = std::exchange(recording_slot(), std::move(graph))] { recording_slot() = previous; });
}

SharedGraph innermost(const SharedGraph& graph) {
  return encloses(graph.get(), recorder().get()) ? recorder() : graph;
}

SharedGraph outermost(SharedGraph graph) {
  while (graph && graph->recording.parent) graph = graph->recording.parent;
  return graph;
}

SharedGraph graph_for(std::span<const Value> inputs) {
  const SharedGraph* deepest = nullptr;
  for (const Value& input : inputs) {
    const SharedGraph& graph = Access::graph(input);
    if (graph && (deepest == nullptr || encloses(deepest->get(), graph.get()))) deepest = &graph;
  }
  return deepest == nullptr ? recorder() : innermost(*deepest);
}

weir::Value localize(const SharedGraph& graph, const Value& value) {
  if (value.is_null()) return {};
  if (Access::graph(value) == graph) return Access::unwrap(value);
  RecordingState& state = graph->recording;
  if (!value.is_symbolic() && !Access::slot(value)) {
    const Tensor tensor = settle_literal(value).tensor().clone();
    weir::Node& node = graph->add(
        {.op = "constant", .attributes = {{"value", tensor}}, .name = state.name_prefix + "constant"});
    node.device = state.device;
    return node.output();
  }
  if (!state.parent) {
    check(!value.is_symbolic(), "'{}' belongs to another graph, or to a loop or branch that is finished",
          value.is_symbolic() ? value.name() : "");
    return graph->handle_node(Access::slot(value)).output();
  }
  const weir::Value outer = localize(state.parent, value);
  const auto known = std::ranges::find(state.captures, outer, &std::pair<weir::Value, weir::Value>::first);
  if (known != state.captures.end()) return known->second;
  return state.captures.emplace_back(outer, graph->add_input("captured", state.parent->type(outer))).second;
}

weir::Node& add_scoped(EditableGraph& graph, EditableGraph::NewNode request) {
  const RecordingState& state = graph.recording;
  check(!state.is_finished_body, "a value is used outside the loop or branch that makes it");
  if (request.name.empty()) request.name = request.op.substr(request.op.find('.') + 1);
  request.name = state.name_prefix + request.name;
  std::vector<weir::Node*> earlier;
  for (const int id : state.control_inputs) earlier.push_back(&graph.node(id));
  weir::Node& node = graph.add(std::move(request));
  node.device = state.device;
  for (weir::Node* before : earlier) graph.add_control_edge(*before, node);
  // In OpenVINO it is a sink.
  if (node.op.ends_with("Assign") && graph.dialect().split_op(node).first == "openvino")
    graph.set_effect(node, true);
  return node;
}

weir::Node& add_from_values(const SharedGraph& graph, std::string_view op, std::span<const Value> inputs,
                            const weir::Attributes& attributes, const NodeOptions& options) {
  const int first_id = graph->graph().id_limit();
  try {
    std::vector<weir::Value> operands;
    for (const Value& input : settle_literals(graph->dialect(), op, inputs, attributes, options.version))
      operands.push_back(localize(graph, input));
    return add_scoped(
        *graph, {op, std::move(operands), attributes, options.name, options.version, options.output_count});
  } catch (...) {
    remove_added(*graph, first_id);
    throw;
  }
}

void keep_order(EditableGraph& graph, weir::Node& node) {
  if (!graph.recording.keeps_order) return;
  std::vector<const weir::Variable*> touched;
  for (const weir::Value input : node.inputs()) {
    if (!input || !graph.type(input).names_cell()) continue;
    const Slot& slot = graph.type(input).variable;
    touched.push_back(slot ? slot->declaration.get() : nullptr);
  }
  const OpRole role = graph.dialect().find_op(node)->def->role;
  const bool writes = role == OpRole::Calls
                          ? runs_effects(node, !touched.empty())
                          : (role == OpRole::Writes && !node.variable) || node.output_count() == 0;
  if (writes && (touched.empty() || role == OpRole::Calls)) touched.push_back(nullptr);
  const auto wait_for = [&](int id) {
    weir::Node* earlier = id < 0 ? nullptr : graph.graph().node(id);
    if (earlier != nullptr && earlier != &node) graph.add_control_edge(*earlier, node);
  };
  for (const weir::Variable* variable : touched) {
    RecordingState::Accesses& accesses = graph.recording.accesses[variable];
    wait_for(accesses.last_write);
    if (writes) {
      std::ranges::for_each(accesses.reads_since, wait_for);
      accesses = {node.id()};
    } else {
      accesses.reads_since.push_back(node.id());
    }
  }
  if (writes) graph.set_effect(node, true);
}

void remove_added(EditableGraph& graph, int first_id) {
  for (int id = graph.graph().id_limit() - 1; id >= first_id; --id) {
    weir::Node* node = graph.graph().node(id);
    if (node != nullptr && node->op != kGraphInputOp && !node->is_used()) graph.remove(*node);
  }
}

Body record_body(const SharedGraph& parent, const StaticTypes& parameters, const Callable& function) {
  Body body{std::make_shared<EditableGraph>(parent)};
  Values arguments;
  for (const StaticType& type : parameters)
    arguments.push_back(
        Access::wrap(body.graph, body.parameters.emplace_back(body.graph->add_input("argument", type))));
  const Scope finish([&] { body.graph->recording.is_finished_body = true; });
  const Scope recording = record_into(body.graph);
  body.results = localize_all(body.graph, function(arguments));
  return {body.graph, body.parameters, body.results};
}

std::vector<Subgraph> finish_bodies(const std::vector<Body>& bodies, std::vector<weir::Value>& operands) {
  std::vector<weir::Value> captured;
  for (const Body& body : bodies) {
    for (const auto& [outer, inner] : body.graph->recording.captures) {
      if (std::ranges::count(captured, outer) == 0) captured.push_back(outer);
    }
  }
  operands.insert(operands.end(), captured.begin(), captured.end());
  std::vector<Subgraph> subgraphs;
  for (const auto& [graph, parameters, results] : bodies) {
    std::vector<weir::Value> inputs = parameters;
    for (const weir::Value outer : captured)
      inputs.push_back(localize(graph, Access::wrap(graph->recording.parent, outer)));
    const NodeCopies copy = graph->copy_nodes(graph->graph().nodes());
    for (const weir::Value input : inputs) copy.graph->mark_input(copy(input));
    for (const weir::Value result : results) copy.graph->mark_output(copy(result));
    for (const weir::Node* effect : graph->effects()) copy.graph->mark_effect(*copy(effect));
    subgraphs.emplace_back(copy.graph);
  }
  return subgraphs;
}

Values apply_all(std::string_view op, std::span<const Value> inputs, const Attributes& attributes,
                 const NodeOptions& options) {
  Values results;
  dispatch(op, inputs, attributes, options, [&](Value&& result) { results.push_back(std::move(result)); });
  return results;
}

Value apply(std::string_view op, std::span<const Value> inputs, const Attributes& attributes) {
  Value first;
  int count = 0;
  dispatch(op, inputs, attributes, {}, [&](Value&& result) {
    if (count++ == 0) first = std::move(result);
  });
  return first;
}

Values cond(const Value& predicate, const std::function<Values()>& then_branch,
            const std::function<Values()>& else_branch) {
  if (!predicate.is_symbolic()) return like_carried(is_true(predicate) ? then_branch() : else_branch(), {});
  const SharedGraph graph = graph_for({&predicate, 1});
  const std::vector<Body> bodies{
      record_body(graph, {}, [&](const Values& /*none*/) { return then_branch(); }),
      record_body(graph, {}, [&](const Values& /*none*/) { return else_branch(); })};
  const size_t count = bodies[0].results.size();
  check(bodies[1].results.size() == count, "one branch gives {} values and the other {}", count,
        bodies[1].results.size());
  return add_control_flow(graph, "cond", {localize(graph, predicate)}, {"then", "else"}, bodies, count);
}

Values while_loop(const std::function<Value(const Values&)>& condition, const Callable& body,
                  const Values& initial) {
  const auto next = [&](const Values& values) {
    Values results = like_carried(body(values), values);
    check(results.size() == values.size(), "the loop carries {} values, but its body gives {}", values.size(),
          results.size());
    return results;
  };
  // A loop runs at once until it meets a symbolic value, which the callbacks may bring in.
  Values values = like_carried(initial, {});
  SharedGraph graph;
  while (!(graph = graph_for(values))) {
    const Value goes_on = condition(values);
    graph = Access::graph(goes_on);
    if (graph) break;
    if (!is_true(goes_on)) return values;
    values = next(values);
  }
  const std::vector<weir::Value> operands = localize_all(graph, values);
  StaticTypes types = parameter_types(*graph, operands);
  const Body trip = record_loop_body(graph, types, values.size(), next);
  const Body test =
      record_body(graph, types, [&](const Values& current) { return Values{condition(current)}; });
  return add_control_flow(graph, "while_loop", operands, {"condition", "body"}, {test, trip}, values.size());
}

Values scan(const std::function<Values(const Values&, const Values&)>& body, const Values& initial,
            const Values& sequences) {
  check(!sequences.empty(), "there is nothing to scan");
  const auto carried = std::ssize(initial);
  const Callable trip = [&](const Values& all) {
    const Values current(all.begin(), all.begin() + carried);
    return like_carried(body(current, {all.begin() + carried, all.end()}), current);
  };
  Values all = initial;
  all.insert(all.end(), sequences.begin(), sequences.end());
  all = like_carried(all, {});
  for (const Value& sequence : sequences)
    check(sequence.shape() != Shape::scalar(), "a scalar cannot be scanned");

  if (const SharedGraph graph = graph_for(all)) {
    const std::vector<weir::Value> operands = localize_all(graph, all);
    StaticTypes types = parameter_types(*graph, operands);
    for (StaticType& type : std::span(types).subspan(carried)) {
      Shape& shape = type.value.shape;
      if (shape.has_rank()) shape = shape.dims().sub(1, shape.rank());
    }
    const Body recorded = record_loop_body(graph, types, carried, trip);
    return add_control_flow(graph, "scan", operands, {"body"}, {recorded}, recorded.results.size(),
                            {{"carried", carried}, {"sequences", std::ssize(sequences)}});
  }
  const int64_t length = sequences[0].shape()[0];
  check(length > 0, "an eager scan needs at least one row, to tell its results' types");
  for (const Value& sequence : sequences)
    check(sequence.shape()[0] == length, "the scanned inputs differ in length");
  Values values(all.begin(), all.begin() + carried);
  std::vector<Values> items;
  for (int64_t row = 0; row < length; ++row) {
    for (const Value& sequence : std::span(all).subspan(carried))
      values.emplace_back(sequence.tensor().row(row));
    values = trip(values);
    items.resize(values.size() - carried);
    for (size_t i = 0; i < items.size(); ++i) items[i].push_back(values[carried + i]);
    values.resize(carried);
  }
  for (const Values& item : items) values.push_back(stack(item));
  return values;
}

Graph trace(const Callable& function, const std::vector<Port>& inputs) {
  Graph graph;
  Access::graph(graph)->recording.is_traced_function = true;
  const Scope recording = graph.record();
  Values arguments;
  for (const auto& [name, dtype, shape] : inputs) arguments.push_back(graph.input(name, dtype, shape));
  const Values results = function(arguments);
  for (size_t i = 0; i < results.size(); ++i)
    graph.output(results.size() == 1 ? "output" : format("output_{}", i), results[i]);
  Access::graph(graph)->recording.is_traced_function = false;
  return graph;
}

std::optional<Graph> recording_graph() {
  return recorder() ? std::optional(Access::wrap(outermost(recorder()))) : std::nullopt;
}

Scope name_scope(const std::string& name) {
  return recorder() ? Access::wrap(recorder()).name_scope(name) : Scope();
}

Scope device(const std::string& device) {
  return recorder() ? Access::wrap(recorder()).device(device) : Scope();
}

Scope init_scope() {
  const SharedGraph graph = outermost(recorder());
  if (!graph || graph->recording.is_traced_function) return record_into(nullptr);
  RecordingState& state = graph->recording;
  Scope scope([graph, prefix = state.name_prefix, controls = state.control_inputs,
               kept_order = state.keeps_order, previous = recorder()] {
    graph->recording.name_prefix = prefix;
    graph->recording.control_inputs = controls;
    graph->recording.keeps_order = kept_order;
    recording_slot() = previous;
  });
  state.name_prefix = recorder()->recording.name_prefix;
  state.control_inputs.clear();
  state.keeps_order = false;
  recording_slot() = graph;
  return scope;
}

}  // namespace weir::graphs

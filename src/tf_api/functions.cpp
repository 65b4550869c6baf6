// Functions, and loops made of them.

#include <algorithm>
#include <set>

#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/values.h"
#include "formats/tensorflow/variables.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "tf_api/graph.h"
#include "tf_api/tensor.h"
#include "transform/export/exporter.h"

using namespace weir;
using namespace weir::tf_api;
using namespace weir::tensorflow;

namespace {

constexpr uint32_t kFunctionAttributes = 5;

/// The name of an argument has only small letters, digits and underscores, and starts with a letter.
std::string argument_name(std::string name) {
  for (char& letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    letter = std::isalnum(code) != 0 ? static_cast<char>(std::tolower(code)) : '_';
  }
  name.erase(0, name.find_first_not_of("0123456789_"));
  return name.empty() ? "argument" : name;
}

/// A FunctionDef whose body is `nodes`, less those that give the region's inputs.
std::string make_function(ClientGraph& graph, const std::string& name, const Region& region,
                          const std::vector<Node*>& nodes, std::vector<std::string> output_names = {}) {
  Graph body;
  body.name = name;
  UniqueNames names;
  for (const std::string& output : output_names)
    check(names.reserve(output), "two outputs are named '{}'", output);
  std::map<Value, Value> values;
  std::map<const Node*, Node*> copies;
  std::set<const Node*> arguments;
  for (const Value input : region.inputs) {
    Node& argument = body.add_node(std::string(kArgumentOp), {}, 1);
    argument.name = names.take(argument_name(input.node->name));
    argument.set_type(0, {graph.dtype(input)});
    body.mark_input(argument.output());
    check(values.emplace(input, argument.output()).second, "'{}' is an input twice", tensor_name(input));
    arguments.insert(input.node);
  }
  for (const Node* node : nodes) {
    if (arguments.contains(node)) continue;
    Node& copy = body.add_clone(*node, {});
    copy.name = names.take(node->name);
    copies[node] = &copy;
    for (int index = 0; index < node->output_count(); ++index)
      values.emplace(node->output(index), copy.output(index));
  }
  const auto inside = [&](Value value) {
    check(values.contains(value), "'{}' is neither an input of function '{}' nor in its body",
          tensor_name(value), name);
    return values[value];
  };
  for (const Node* node : nodes) {
    if (arguments.contains(node)) continue;
    Node& copy = *copies[node];
    for (const Value input : node->inputs()) Graph::add_input(copy, inside(input));
    for (const Node* before : node->control_inputs()) {
      if (arguments.contains(before)) continue;
      check(copies.contains(before), "{} waits for {}, which is not in function '{}'", *node, *before, name);
      Graph::add_control_input(copy, *copies[before]);
    }
    if (has_lasting_effect(copy)) body.mark_effect(copy);
  }
  for (const Value output : region.outputs) {
    body.mark_output(inside(output));
    if (output_names.size() < body.outputs().size())
      output_names.push_back(names.take(argument_name(output.node->name)));
  }
  return encode_function(body, output_names);
}

TF_Function* new_function(std::string_view message) {
  return new TF_Function{std::string(function_name(message)), std::string(message)};
}

/// What `TF_WhileParams` points into.
struct Loop {
  std::shared_ptr<ClientGraph> graph;
  std::vector<Value> initial;
  std::vector<TF_Output> condition_inputs;
  std::vector<TF_Output> body_inputs;
  std::vector<TF_Output> body_outputs;
  TF_Graph body{std::make_shared<ClientGraph>()};
};

/// The graph of a loop's condition, which leads to the rest.
struct ConditionGraph : TF_Graph {
  Loop loop;
};

std::vector<TF_Output> add_loop_inputs(Loop& loop, ClientGraph& part) {
  std::vector<TF_Output> inputs;
  for (const Value value : loop.initial) {
    const Settings settings{{{"dtype", loop.graph->dtype(value)}}};
    inputs.push_back({part.add("Placeholder", format("loop_input_{}", inputs.size()), settings, {}), 0});
  }
  return inputs;
}

FunctionName add_loop_part(ClientGraph& graph, const std::string& wanted, ClientGraph& part,
                           const std::vector<TF_Output>& inputs, const TF_Output* outputs, int count) {
  std::string name = argument_name(wanted);
  const Region region{part.graph(), part.values(inputs.data(), static_cast<int>(inputs.size())),
                      part.values(outputs, count)};
  for (const auto& [inner, function] : part.library.functions()) graph.library.add(function);
  while (graph.library.functions().contains(name)) name += "_";
  graph.library.add(SharedBytes::from(make_function(part, name, region, region.nodes())));
  return {name};
}

}  // namespace

TF_Function* TF_GraphToFunction(const TF_Graph* graph, const char* name, unsigned char appends_hash,
                                int operation_count, const TF_Operation* const* operations, int input_count,
                                const TF_Output* inputs, int output_count, const TF_Output* outputs,
                                const char* const* output_names, const TF_FunctionOptions* /*options*/,
                                const char* /*description*/, TF_Status* status) {
  return locked(*graph->state, status, [&](ClientGraph& state) {
    const Region region{state.graph(), state.values(inputs, input_count),
                        state.values(outputs, output_count)};
    std::vector<Node*> nodes = operation_count < 0 ? state.graph()->nodes() : std::vector<Node*>();
    for (const TF_Operation* operation : items(operations, std::max(operation_count, 0)))
      nodes.push_back(&state.node(operation));
    std::vector<std::string> names;
    if (output_names != nullptr) names.assign(output_names, output_names + output_count);
    std::string message = make_function(state, name, region, nodes, names);
    if (appends_hash != 0)
      message = make_function(state, format("{}_{}", name, std::hash<std::string>()(message)), region, nodes,
                              names);
    return new_function(message);
  });
}
TF_Function* TF_FunctionImportFunctionDef(const void* message, size_t length, TF_Status* status) {
  return guarded(status, [&] { return new_function(view_of(message, length)); });
}
void TF_DeleteFunction(TF_Function* function) { delete function; }
const char* TF_FunctionName(TF_Function* function) { return function->name.c_str(); }
void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* function_def, TF_Status* status) {
  guarded(status, [&] { fill_buffer(function_def, function->message); });
}
void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name, const void* message, size_t length,
                                  TF_Status* status) {
  guarded(status, [&] {
    // TensorFlow.NET passes a length of 32 bits. Of two entries with one key, the later counts.
    const std::string_view value = view_of(message, static_cast<uint32_t>(length));
    read_attribute({value}, {});
    function->message += wire::Writer().bytes(kFunctionAttributes, encode_map_entry(name, value)).take();
  });
}
void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name, TF_Buffer* message,
                                  TF_Status* status) {
  guarded(status, [&] {
    std::optional<std::string_view> found;
    for (const std::string_view entry : wire::find_all(function->message, kFunctionAttributes)) {
      if (const auto [key, value] = read_map_entry(entry); key == name) found = value;
    }
    if (!found) fail("function '{}' has no attribute '{}'", function->name, name);
    fill_buffer(message, *found);
  });
}

void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* function, const TF_Function* gradient,
                          TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    check(function != nullptr, "the function is null");
    if (gradient != nullptr) unsupported("giving function '{}' a gradient of its own", function->name);
    state.library.add(SharedBytes::from(function->message));
  });
}
int TF_GraphNumFunctions(TF_Graph* graph) {
  return locked(*graph->state, nullptr,
                [](ClientGraph& state) { return static_cast<int>(state.library.functions().size()); });
}
int TF_GraphGetFunctions(TF_Graph* graph, TF_Function** functions, int capacity, TF_Status* status) {
  return locked(*graph->state, status, [&](ClientGraph& state) {
    int count = 0;
    for (const auto& [name, function] : state.library.functions()) {
      if (count < capacity) functions[count++] = new_function(function.bytes);
    }
    return count;
  });
}

TF_WhileParams TF_NewWhile(TF_Graph* graph, TF_Output* inputs, int count, TF_Status* status) {
  return locked(*graph->state, status, [&](ClientGraph& state) {
    check(count > 0, "a loop needs at least one input");
    auto condition = std::make_unique<ConditionGraph>();
    condition->state = std::make_shared<ClientGraph>();
    Loop& loop = condition->loop;
    loop.graph = graph->state;
    loop.initial = state.values(inputs, count);
    condition->state->library = loop.body.state->library = state.library;
    loop.condition_inputs = add_loop_inputs(loop, *condition->state);
    loop.body_inputs = add_loop_inputs(loop, *loop.body.state);
    loop.body_outputs.resize(count);
    return TF_WhileParams{count,      condition.release(),     loop.condition_inputs.data(), {},
                          &loop.body, loop.body_inputs.data(), loop.body_outputs.data(),     nullptr};
  });
}
void TF_FinishWhile(const TF_WhileParams* parameters, TF_Status* status, TF_Output* outputs) {
  const std::unique_ptr<ConditionGraph> condition(static_cast<ConditionGraph*>(parameters->cond_graph));
  const Loop& loop = condition->loop;
  locked(*loop.graph, status, [&](ClientGraph& graph) {
    check(parameters->name != nullptr, "the loop has no name");
    const std::string name = graph.unique_name(parameters->name);
    const Settings settings{{{"cond", add_loop_part(graph, name + "_cond", *condition->state,
                                                    loop.condition_inputs, &parameters->cond_output, 1)},
                             {"body", add_loop_part(graph, name + "_body", *loop.body.state, loop.body_inputs,
                                                    parameters->body_outputs, parameters->ninputs)}}};
    TF_Operation* operation = graph.add("While", name, settings, loop.initial);
    for (int index = 0; index < parameters->ninputs; ++index) outputs[index] = {operation, index};
  });
}
void TF_AbortWhile(const TF_WhileParams* parameters) {
  delete static_cast<ConditionGraph*>(parameters->cond_graph);
}

// Importing and exporting GraphDefs, and describing ops.

#include <algorithm>
#include <set>

#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "tf_api/graph.h"
#include "tf_api/tensor.h"

using namespace weir;
using namespace weir::tf_api;
using namespace weir::tensorflow;

struct TF_ImportGraphDefOptions {
  std::string prefix;
  std::string default_device;
  bool makes_names_unique = false;
  bool makes_prefix_unique = false;
  /// An index of -1 stands for a control edge.
  std::map<std::pair<std::string, int>, TF_Output> input_mappings;
  std::vector<TF_Operation*> control_inputs;
  std::vector<std::pair<std::string, int>> returned_outputs;
  std::vector<std::string> returned_operations;
};

struct TF_ImportGraphDefResults {
  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
  std::deque<std::string> missing_storage;
  std::vector<const char*> missing_names;
  std::vector<int> missing_indices;
};

namespace {

std::string choose_prefix(const ClientGraph& graph, const TF_ImportGraphDefOptions& options) {
  std::string prefix = options.prefix;
  if (prefix.ends_with('/')) prefix.pop_back();
  if (prefix.empty()) return prefix;
  return (options.makes_prefix_unique ? graph.unique_name(prefix) : prefix) + "/";
}

void map_inputs(ClientGraph& graph, const GraphDef& file, const TF_ImportGraphDefOptions& options,
                ClientGraph::Adoption& adoption, TF_ImportGraphDefResults& results) {
  for (const auto& [key, replacement] : options.input_mappings) {
    const auto& [name, index] = key;
    Node* node = file.find_node(name);
    if (node == nullptr || index >= node->output_count()) {
      results.missing_names.push_back(results.missing_storage.emplace_back(name).c_str());
      results.missing_indices.push_back(index);
    } else if (index < 0) {
      adoption.control_inputs[node] = &graph.node(replacement.oper);
    } else {
      adoption.values[node->output(index)] = graph.value(replacement);
    }
  }
}

/// Frames and colocation go by names, which an import changes.
void rename_references(Node& node, const std::string& prefix) {
  if (prefix.empty()) return;
  if (node.op == "Enter" || node.op == "RefEnter")
    node.attributes.set("frame_name", prefix + node.attributes.get<std::string>("frame_name"));
  if (!node.attributes.has("_class")) return;
  constexpr std::string_view kPlace = "loc:@";
  auto places = node.attributes.get<std::vector<std::string>>("_class");
  for (std::string& place : places) {
    if (place.starts_with(kPlace)) place.insert(kPlace.size(), prefix);
  }
  node.attributes.set("_class", places);
}

TF_ImportGraphDefResults import_with(ClientGraph& graph, SharedBytes message,
                                     const TF_ImportGraphDefOptions& options) {
  std::vector<SharedBytes> functions;
  for (const std::string_view library : wire::find_all(message.bytes, GraphLibrary)) {
    for (const std::string_view function : wire::find_all(library, 1))
      functions.push_back(message.share(function));
  }
  Library library = graph.library;
  for (const SharedBytes& function : functions) library.add(function);
  TF_ImportGraphDefResults results;
  if (wire::find_all(message.bytes, GraphNodes).empty()) {
    check(options.returned_outputs.empty() && options.returned_operations.empty(),
          "the GraphDef has no nodes to return");
    graph.library = std::move(library);
    return results;
  }
  // A node may name a function that the graph has already.
  if (!graph.library.functions().empty())
    message = SharedBytes::from(graph.library.encoded().append(message.bytes));
  const GraphDef file(message);

  const std::string prefix = choose_prefix(graph, options);
  std::set<std::string> new_names;
  ClientGraph::Adoption adoption{[&](const Node& node) {
    std::string name = prefix + node.name;
    if (!options.makes_names_unique || !graph.uses_name(name)) return name;
    for (int suffix = 1;; ++suffix) {
      std::string other = format("{}_{}", name, suffix);
      if (!graph.uses_name(other) && file.find_node(other.substr(prefix.size())) == nullptr &&
          new_names.insert(other).second)
        return other;
    }
  }};
  map_inputs(graph, file, options, adoption, results);
  std::vector<Value> outputs;
  for (const auto& [name, index] : options.returned_outputs) {
    outputs.push_back(file.find_value(format("{}:{}", name, index)));
    check(static_cast<bool>(outputs.back()), "the GraphDef has no tensor '{}:{}' to return", name, index);
  }
  for (const std::string& name : options.returned_operations)
    check(file.find_node(name) != nullptr, "the GraphDef has no node '{}' to return", name);
  for (const TF_Operation* before : options.control_inputs) graph.node(before);

  const std::vector<Node*> nodes = file.graph()->nodes();
  for (Node* node : nodes) {
    rename_references(*node, prefix);
    if (node->device.empty()) node->device = options.default_device;
  }
  const std::vector<Node*> copies = graph.adopt(nodes, adoption);
  graph.library = std::move(library);
  for (const Node* node : nodes) {
    // The others wait through their inputs.
    if (!std::ranges::all_of(node->inputs(), [&](Value input) { return adoption.values.contains(input); }))
      continue;
    for (const TF_Operation* before : options.control_inputs)
      graph.add_control_input(*copies[node->id()], *before->node);
  }
  for (const Value output : outputs) {
    const auto mapped = adoption.values.find(output);
    results.outputs.push_back(graph.output(
        mapped != adoption.values.end() ? mapped->second : Value{copies[output.node->id()], output.index}));
  }
  for (const std::string& name : options.returned_operations)
    results.operations.push_back(graph.operation(copies[file.find_node(name)->id()]));
  return results;
}

std::string encode_argument(const OpSignature& signature, const OpArgument& argument) {
  constexpr uint32_t kIsReference = 16;
  wire::Writer out;
  out.bytes(ArgumentName, argument.name);
  if (const std::string_view kind = attribute_kind(signature, argument.type); !kind.empty()) {
    out.bytes(kind == "type" ? ArgumentTypeAttribute : ArgumentTypeListAttribute, argument.type);
  } else {
    out.integer(ArgumentType, data_type_of(dtype_from_name(argument.type).value_or(DType::Unknown)));
  }
  if (!argument.count_attribute.empty()) out.bytes(ArgumentCountAttribute, argument.count_attribute);
  if (argument.is_reference) out.integer(kIsReference, 1);
  return out.take();
}

bool is_stateful(const Op& op) {
  const auto names_cell = [](const OpArgument& argument) { return argument.type == "handle"; };
  const std::string_view name = op.def->name();
  return std::ranges::any_of(op.signature.inputs, names_cell) ||
         std::ranges::any_of(op.signature.outputs, names_cell) ||
         !attribute_kind(op.signature, "seed2").empty() ||
         !attribute_kind(op.signature, "shared_name").empty() ||
         std::set<std::string_view>{"Assert",
                                    "Case",
                                    "Empty",
                                    "If",
                                    "Print",
                                    "PrintV2",
                                    "RestoreV2",
                                    "StatefulPartitionedCall",
                                    "TemporaryVariable",
                                    "While"}
             .contains(name);
}

std::string encode_op(const Op& op) {
  const OpSignature& signature = op.signature;
  wire::Writer out;
  out.bytes(SignatureName, op.def->name());
  for (const OpArgument& input : signature.inputs)
    out.bytes(SignatureInputs, encode_argument(signature, input));
  for (const OpArgument& output : signature.outputs)
    out.bytes(SignatureOutputs, encode_argument(signature, output));
  for (const auto& [name, kind] : signature.attributes) {
    wire::Writer attribute;
    attribute.bytes(1, name).bytes(2, kind);
    if (const Attribute* fallback = signature.defaults.find(name))
      attribute.bytes(3, encode_attribute(*fallback));
    out.bytes(SignatureAttributes, attribute.take());
  }
  if (is_stateful(op)) out.integer(SignatureIsStateful, 1);
  return out.take();
}

}  // namespace

void tf_api::import_graph(ClientGraph& graph, const SharedBytes& graph_def) {
  import_with(graph, graph_def, {});
}

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions() {
  return new (std::nothrow) TF_ImportGraphDefOptions;
}
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options) { delete options; }
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options, const char* prefix) {
  guarded(nullptr, [&] { options->prefix = prefix; });
}
void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions* options, const char* device) {
  guarded(nullptr, [&] { options->default_device = device; });
}
void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions* options, unsigned char is_on) {
  options->makes_names_unique = is_on != 0;
}
void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions* options, unsigned char is_on) {
  options->makes_prefix_unique = is_on != 0;
}
void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions* options, const char* name, int index,
                                             TF_Output replacement) {
  guarded(nullptr, [&] { options->input_mappings[{name, index}] = replacement; });
}
void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions* options, const char* name,
                                                    TF_Operation* replacement) {
  TF_ImportGraphDefOptionsAddInputMapping(options, name, -1, {replacement, -1});
}
void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions* options,
                                                  TF_Operation* operation) {
  guarded(nullptr, [&] { options->control_inputs.push_back(operation); });
}
void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options, const char* name, int index) {
  guarded(nullptr, [&] { options->returned_outputs.emplace_back(name, index); });
}
int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->returned_outputs.size());
}
void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options, const char* name) {
  guarded(nullptr, [&] { options->returned_operations.emplace_back(name); });
}
int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->returned_operations.size());
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph, const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status) {
  return locked(*graph->state, status, [&](ClientGraph& state) {
    const SharedBytes message = SharedBytes::from(std::string(view_of(graph_def->data, graph_def->length)));
    return new TF_ImportGraphDefResults(import_with(state, message, *options));
  });
}
void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status) {
  delete TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
}
void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options, TF_Output* outputs,
                                             int count, TF_Status* status) {
  if (count != TF_ImportGraphDefOptionsNumReturnOutputs(options)) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "the options ask for another number of outputs");
    return;
  }
  const std::unique_ptr<TF_ImportGraphDefResults> results(
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
  if (results) std::ranges::copy(results->outputs, outputs);
}
void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* count,
                                           TF_Output** outputs) {
  *count = static_cast<int>(results->outputs.size());
  *outputs = results->outputs.data();
}
void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* count,
                                              TF_Operation*** operations) {
  *count = static_cast<int>(results->operations.size());
  *operations = results->operations.data();
}
void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults* results, int* count,
                                                        const char*** names, int** indices) {
  *count = static_cast<int>(results->missing_names.size());
  *names = results->missing_names.data();
  *indices = results->missing_indices.data();
}
void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results) { delete results; }

void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    fill_buffer(graph_def, encode_graph(*state.graph()) + state.library.encoded());
  });
}
void TF_GraphVersions(TF_Graph* /*graph*/, TF_Buffer* version_def, TF_Status* status) {
  guarded(status, [&] { fill_buffer(version_def, wire::Writer().integer(1, kVersionOfOpTable).take()); });
}

void TF_GraphGetOpDef(TF_Graph* graph, const char* name, TF_Buffer* op_def, TF_Status* status) {
  locked(*graph->state, status, [&](ClientGraph& state) {
    const auto function = state.library.functions().find(name);
    const Op* op = find_op(name);
    if (op == nullptr && function == state.library.functions().end())
      fail(ErrorCode::NotFound, "there is no op '{}'", name);
    fill_buffer(op_def, op != nullptr
                            ? encode_op(*op)
                            : std::string(wire::find_bytes(function->second.bytes, FunctionSignature)));
  });
}
TF_Buffer* TF_GetAllOpList() {
  return guarded(nullptr, [] {
    wire::Writer list;
    for (const std::string& name : op_table().names()) {
      if (!name.starts_with('_')) list.bytes(1, encode_op(*find_op(name)));
    }
    const std::string message = list.take();
    return TF_NewBufferFromString(message.data(), message.size());
  });
}

// Saves what was read from TensorFlow: the file's own messages, with the graph and the changed values put in.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/check.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/file.h"
#include "formats/tensorflow/package.h"
#include "formats/tensorflow/values.h"
#include "formats/wire.h"
#include "formats/wire_writer.h"
#include "transform/export/exporter.h"

namespace weir::tensorflow {

namespace {

namespace fs = std::filesystem;
using namespace meta_field;
using VariableValues = decltype(NativeModel::values);

/// `message` with each value of one field changed by `change`.
std::string change_each(std::string_view message, uint32_t field,
                        FunctionRef<std::string(std::string_view)> change) {
  std::vector<std::string> values;
  for (const std::string_view value : wire::find_all(message, field)) values.push_back(change(value));
  return replace_field(message, field, values);
}

std::shared_ptr<Graph> copy_of(const Graph& graph) {
  auto copy = std::make_shared<Graph>();
  std::vector<Node*> clones(graph.id_limit());
  for (const Node* node : graph.nodes()) clones[node->id()] = &copy->add_clone(*node, {});
  for (const Node* node : graph.nodes()) {
    Node& clone = *clones[node->id()];
    for (const Value input : node->inputs())
      Graph::add_input(clone, input ? Value{clones[input.node->id()], input.index} : input);
    for (const Node* before : node->control_inputs()) Graph::add_control_input(clone, *clones[before->id()]);
  }
  return copy;
}

/// With no checkpoint to hold a value, it becomes what the variable's initializer assigns.
void set_initial_values(Graph& graph, const VariableValues& values) {
  UniqueNames names;
  std::unordered_map<std::string, Node*> nodes;
  for (Node* node : graph.nodes()) {
    names.reserve(node->name);
    nodes.emplace(node->name, node);
  }
  std::set<std::string_view> done;
  for (const Node* node : graph.nodes()) {
    const auto value = node->variable ? values.find(node->variable->id) : values.end();
    const auto assign = nodes.find(node->name + "/Assign");
    if (value == values.end() || assign == nodes.end() || assign->second->input_count() != 2) continue;
    Node& constant =
        graph.add_node("Const", {}, 1, {{"dtype", value->second.dtype()}, {"value", value->second}});
    constant.name = names.take(node->name + "/saved_value");
    Graph::set_input(*assign->second, 1, constant.output());
    done.insert(value->first);
  }
  for (const auto& [id, value] : values) {
    if (done.contains(id)) continue;
    fail(ErrorCode::FailedPrecondition,
         "the value of variable '{}' has no place: no checkpoint holds it, and it has no node '{}/Assign'",
         id, id);
  }
}

/// The FunctionDefs that edits have added.
std::vector<std::string> new_functions(const ModelFile& file, const File& original) {
  std::vector<std::string> functions;
  std::set<std::string> seen;
  std::vector<Subgraph> unvisited{file.graph};
  const auto note = [&](const Attribute& value) {
    if (value.kind() != Attribute::Kind::Function) return;
    const auto function = value.as<FunctionName>();
    if (original.has_function(function.name) || !seen.insert(function.name).second) return;
    functions.push_back(encode_function(*unvisited.emplace_back(file.function(function))));
  };
  while (&file != &original && !unvisited.empty()) {
    const Subgraph graph = unvisited.back();
    unvisited.pop_back();
    for (const Node* node : graph->nodes()) {
      for (const auto& [name, value] : node->attributes) {
        note(value);
        if (value.kind() == Attribute::Kind::List)
          std::ranges::for_each(value.as<std::vector<Attribute>>(), note);
      }
    }
  }
  return functions;
}

/// Takes from `values` those that the checkpoint holds.
CheckpointFiles checkpoint_with(VariableValues& values, const File& original) {
  const Origin& origin = original.origin;
  std::vector<SavedVariable> saved = origin.captured_variables;
  if (!values.empty()) {
    const std::string_view name =
        wire::find_bytes(wire::find_bytes(origin.meta_graph.bytes, Saver), RestoreOp);
    Node* restore = original.find_node(split_tensor_name(name).first);
    check(restore != nullptr, "the node '{}', which restores the variables, is gone", name);
    std::ranges::copy(variables_restored_by(original.graph, *restore, original), std::back_inserter(saved));
  }
  std::vector<Checkpoint::Change> changes;
  for (const auto& [id, key, shape_and_slice] : saved) {
    if (const auto value = values.find(id); value != values.end())
      changes.push_back({key, shape_and_slice, value->second});
  }
  for (const SavedVariable& variable : saved) values.erase(variable.id);
  return original.checkpoint(origin.checkpoint).rewritten(changes);
}

/// A SignatureDef's inputs or outputs, naming the values that edits have left them with.
std::string follow_endpoints(std::string_view signature, uint32_t field,
                             const std::vector<Endpoint>& endpoints) {
  return change_each(signature, field, [&](std::string_view entry) {
    const auto [key, info] = read_map_entry(entry);
    const auto endpoint = std::ranges::find(
        endpoints, key, [](const Endpoint& one) { return std::string_view(one.port.name); });
    if (endpoint == endpoints.end() || !endpoint->value) return std::string(entry);
    const std::string name = tensor_name(endpoint->value);
    if (split_tensor_name(wire::find_bytes(info, TensorName)) == split_tensor_name(name))
      return std::string(entry);
    return encode_map_entry(key, replace_field(info, TensorName, {&name, 1}));
  });
}

std::string meta_graph_with(std::string_view message, const std::string& graph, const ModelFile& file) {
  const std::string signed_message = change_each(message, Signatures, [&](std::string_view entry) {
    const auto [name, value] = read_map_entry(entry);
    const auto signature = std::ranges::find(file.signatures, name, &Signature::name);
    if (signature == file.signatures.end()) return std::string(entry);
    return encode_map_entry(name, follow_endpoints(follow_endpoints(value, Inputs, signature->inputs),
                                                   Outputs, signature->outputs));
  });
  const std::string_view objects = wire::find_bytes(message, ObjectGraph);
  if (!objects.empty() && wire::find_all(objects, 1).empty())
    unsupported("saving an object graph that was read from text");
  return replace_field(signed_message, GraphMessage, {&graph, 1});
}

/// Assets, and whatever else a program left in a SavedModel's folder.
std::map<fs::path, SharedBytes> other_files(const File& original) {
  std::map<fs::path, SharedBytes> files;
  const std::string& checkpoint = original.origin.checkpoint;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(original.folder(), error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().lexically_relative(original.folder());
    const bool is_rewritten = name == "saved_model.pb" || name == "saved_model.pbtxt" ||
                              (!checkpoint.empty() && name.starts_with(checkpoint + "."));
    if (!is_rewritten && entry->is_regular_file(error))
      files.emplace(name, read_file(path_inside(original.folder(), name)));
  }
  if (error) fail(ErrorCode::FailedPrecondition, "cannot read '{}': {}", original.folder(), error.message());
  return files;
}

}  // namespace

bool fits(const ModelFile& original, Container container) {
  const auto* file = dynamic_cast<const File*>(&original);
  if (file == nullptr) return false;
  if (!file->origin.saved_model.bytes.empty()) return container == Container::SavedModel;
  if (!file->origin.meta_graph.bytes.empty()) return container == Container::MetaGraph;
  // A frozen graph needs only a signature to be a SavedModel.
  const auto has_state = [](const Node* node) { return node->variable != nullptr; };
  return container == Container::GraphDef ||
         (container == Container::SavedModel && std::ranges::none_of(file->graph->nodes(), has_state));
}

Package package_native(const NativeModel& model, Container container) {
  const auto& original = dynamic_cast<const File&>(model.original);
  const Origin& origin = original.origin;
  Package package;
  VariableValues values = model.values;
  if (!origin.checkpoint.empty()) package.checkpoint = checkpoint_with(values, original);
  const std::shared_ptr<Graph> graph = values.empty() ? model.file.graph : copy_of(*model.file.graph);
  if (!values.empty()) set_initial_values(*graph, values);
  package.message = encode_graph(*graph, new_functions(model.file, original), original.message());
  if (container == Container::GraphDef) return package;
  if (origin.meta_graph.bytes.empty())
    return {saved_model_of(serving_meta_graph(package.message, model.file.signatures.at(0)))};

  // A .meta that is saved in place tells by its bytes that only the checkpoint changes.
  if (container == Container::MetaGraph &&
      package.message == encode_graph(*original.graph, {}, original.message()))
    package.message = original.message();
  package.message = meta_graph_with(origin.meta_graph.bytes, package.message, model.file);
  if (container == Container::MetaGraph) return package;

  package.message =
      change_each(origin.saved_model.bytes, saved_model_field::MetaGraphs, [&](std::string_view one) {
        return one.data() == origin.meta_graph.bytes.data() ? package.message : std::string(one);
      });
  package.files = other_files(original);
  // It identifies the graph and the weights.
  if (!model.values.empty() || package.message != origin.saved_model.bytes)
    package.files.erase("fingerprint.pb");
  return package;
}

}  // namespace weir::tensorflow

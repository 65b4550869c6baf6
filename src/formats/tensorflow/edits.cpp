#include "formats/tensorflow/edits.h"

#include <algorithm>
#include <set>

#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/wire.h"

namespace weir::tensorflow {

namespace {

bool adds_variable(const Graph& edited, const Graph& original) {
  std::set<std::string_view> known;
  for (const Node* node : original.nodes()) {
    if (node->variable) known.insert(node->variable->id);
  }
  return std::ranges::any_of(edited.nodes(), [&](const Node* node) {
    return node->variable && !node->variable->is_hidden && !known.contains(node->variable->id);
  });
}

/// Whether the named signatures have the same inputs and outputs, as `describe` sees them.
bool same_signatures(const ModelFile& edited, const File& original,
                     std::string (*describe)(const Endpoint&)) {
  return std::ranges::equal(
      edited.signatures, original.signatures, [&](const Signature& a, const Signature& b) {
        return b.name.empty() || (std::ranges::is_permutation(a.inputs, b.inputs, {}, describe, describe) &&
                                  std::ranges::is_permutation(a.outputs, b.outputs, {}, describe, describe));
      });
}

std::string name_of(const Endpoint& endpoint) { return endpoint.port.name; }

std::string name_and_tensor_of(const Endpoint& endpoint) {
  return endpoint.port.name + "=" + (endpoint.value ? tensor_name(endpoint.value) : "");
}

/// A new node counts only through a node that uses it.
bool changes_node(const Graph& edited, const File& original) {
  return std::ranges::any_of(edited.nodes(), [&](const Node* node) {
    const Node* before = original.find_node(node->name);
    return before != nullptr && encode_node(*node) != encode_node(*before);
  });
}

}  // namespace

bool meta_graph_keeps_edits(const ModelFile& edited, const File& original) {
  if (adds_variable(*edited.graph, *original.graph) || !same_signatures(edited, original, name_of))
    return false;
  // With an object graph, `tf.saved_model.load` calls the functions, and never runs the outer graph.
  if (wire::find_bytes(original.origin.meta_graph.bytes, meta_field::ObjectGraph).empty()) return true;
  return same_signatures(edited, original, name_and_tensor_of) && !changes_node(*edited.graph, original);
}

}  // namespace weir::tensorflow

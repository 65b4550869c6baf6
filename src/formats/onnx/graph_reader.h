#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "formats/onnx/tensor_reader.h"
#include "graph/graph.h"

namespace weir::onnx {

// ONNX has no nodes for a graph's inputs and initializers, so Weir names two ops of its own for them.
/// Its attribute `kDimNames` has the file's name for each dimension.
inline constexpr std::string_view kInputOp = "Input";
/// Its attribute "value" is the tensor. If the graph lists it as an input too, `kDeclaration` has that
/// `ValueInfoProto`.
inline constexpr std::string_view kInitializerOp = "Initializer";

// Attributes that the reader adds.
inline constexpr std::string_view kDimNames = "_dim_names";
inline constexpr std::string_view kDeclaration = "_declaration";
/// On a node with subgraphs: how many of its last inputs, and theirs, are values of the scope around it.
inline constexpr std::string_view kCaptureCount = "_captures";
/// On a call of a local function: its `FunctionName`, which holds the call's attributes.
inline constexpr std::string_view kCalledFunction = "function";
/// Followed by the name of a subgraph attribute: that subgraph's `FileGraph::other_fields`.
inline constexpr std::string_view kOtherFieldsPrefix = "_fields_of_";

/// The version of each imported domain. The default domain's name is empty.
using Opsets = std::map<std::string, int, std::less<>>;

/// Reads the imports in field `field` of a model or function. Refuses an opset newer than Weir knows.
Opsets read_opsets(std::string_view message, uint32_t field);

/// What the graphs of one model share.
struct ModelContext {
  TensorReader tensors;
  Opsets opsets;
  /// Each `FunctionProto`, by the op of the nodes that call it.
  std::map<std::string, std::string_view, std::less<>> functions;
  int random_op_count = 0;

  void add_function(std::string_view message);
};

struct FileGraph {
  std::shared_ptr<Graph> graph;
  /// The fields that `graph` does not hold, as the file encodes them. They include the declarations of the
  /// outputs and of inner values.
  std::string other_fields;
};

/// The op of a node outside the default domain is "domain.Op", then ":overload" if it has one.
FileGraph read_graph(std::string_view message, ModelContext& model);
/// The body of a function, with references to attributes replaced by those of the call.
Subgraph read_function(const FunctionName& call, ModelContext& model);

}  // namespace weir::onnx

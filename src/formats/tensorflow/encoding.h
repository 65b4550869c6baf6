#pragma once

#include <span>
#include <string>
#include <string_view>

#include "graph/graph.h"

/// The binary forms of TensorFlow's messages.
namespace weir::tensorflow {

/// The version of GraphDef, that of TensorFlow 2.19, whose attributes the op table lists in full.
inline constexpr int64_t kVersionOfOpTable = 2129;

/// A TensorShapeProto.
std::string encode_shape(const Shape& shape);
/// A TensorProto. A view that repeats one value is written as that value.
std::string encode_tensor(const Tensor& tensor);
/// An AttrValue.
std::string encode_attribute(const Attribute& attribute);
/// One entry of a protobuf map from strings.
std::string encode_map_entry(std::string_view key, std::string_view value);

/// "node:1", as signatures and collections name a value.
std::string tensor_name(Value value);

/// A NodeDef of a GraphDef. Whatever is unchanged since the NodeDef `original` is spelled as it is there.
std::string encode_node(const Node& node, std::string_view original = {});
/// A FunctionDef, named as the graph is. Its inputs are `kArgumentOp` nodes, and its outputs have element
/// types. Without `output_names` they are numbered.
std::string encode_function(const Graph& body, std::span<const std::string> output_names = {});
/// A GraphDef with the nodes of `graph`, and with all else from the GraphDef `original`. `functions` are
/// FunctionDefs to add to its library.
std::string encode_graph(const Graph& graph, std::span<const std::string> functions = {},
                         std::string_view original = {});

/// `message` with `values` where the field was, or else at its end.
std::string replace_field(std::string_view message, uint32_t field, std::span<const std::string> values);

}  // namespace weir::tensorflow

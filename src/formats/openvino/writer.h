#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/model_file.h"

namespace weir::openvino {

/// The reverse of `read_network`. `signature` names the inputs and outputs, and an output that is not a
/// Result gets one. A variable among `values` starts with that value. `source` is `Network::source`, or none.
void write_network(const Subgraph& graph, const Signature& signature,
                   const std::map<std::string, Tensor, std::less<>>& values, const Attribute& source,
                   const std::filesystem::path& path);

// Layers as the reader makes them.
Value add_const(Graph& graph, const Tensor& value, const std::string& name);
Value add_result(Graph& graph, Value value, const std::string& name);

}  // namespace weir::openvino

#pragma once

#include <string_view>

#include "formats/model_file.h"
#include "formats/onnx/graph_reader.h"
#include "formats/onnx/value_writer.h"

namespace weir::onnx {

/// The reverse of `read_graph`: adds a model's graph, whose inputs and outputs are named by `signature`.
/// Values keep their names where those are free. Declarations in `other_fields` stay where they still hold.
void write_graph(Message& model, const Subgraph& graph, const Signature& signature,
                 std::string_view other_fields, const ModelContext& context);

}  // namespace weir::onnx

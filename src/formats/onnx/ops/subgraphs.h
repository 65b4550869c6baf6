#pragma once

#include "formats/onnx/graph_reader.h"
#include "transform/lowering.h"

namespace weir::onnx {

/// The node's inputs, less the outer values that the reader added for its subgraphs.
inline Exprs own_inputs(const OpContext& op) {
  const auto captures = static_cast<size_t>(op.node().attributes.get_or<int64_t>(kCaptureCount, 0));
  return op.inputs().sub(0, op.inputs().size() - captures);
}

/// Lowers the subgraph in the attribute `name`, on `arguments` and those outer values.
inline Exprs call_subgraph(const OpContext& op, std::string_view name, Exprs arguments) {
  arguments.append(op.inputs().sub(own_inputs(op).size()));
  return op.call(op.attr<Subgraph>(name), arguments);
}

}  // namespace weir::onnx

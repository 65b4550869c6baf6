#pragma once

#include <filesystem>
#include <memory>

#include "graph/graph.h"

namespace weir::openvino {

/// An IR file as a graph. A layer is a node whose `version` is its opset. Parameter layers are the graph's
/// inputs, and Assign layers its effects. Each Result layer is a node whose one output, an output of the
/// graph, carries the names by which a user asks for it.
///
/// A Const has its tensor in the attribute "value". A body is a `Subgraph` under its element's name, with a
/// `PortMap` under that of its map.
struct Network {
  int version = 0;
  std::shared_ptr<Graph> graph;
  /// The CRC-32C of the XML.
  uint32_t checksum = 0;
  /// The <net>, as a `SourceElement`.
  Attribute source;
};

Network read_network(const std::filesystem::path& path);

}  // namespace weir::openvino

#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "formats/edited_file.h"

namespace weir {

/// The dialect of a user's graph, which finds the ops of all the others.
class MixedFile : public EditedFile {
 public:
  /// `format` is "onnx", "tf", "openvino", or empty.
  explicit MixedFile(std::string_view format = {});
  /// Shares the file's graph.
  explicit MixedFile(const std::shared_ptr<const ModelFile>& file);

  const Op* find_op(const Node& node) const override;
  Subgraph function(const FunctionName& name) const override;
  Region structure(const Region& region) const override;
  Endpoint find_tensor(std::string_view name) const override;

  /// The format that a node's op belongs to, or nothing, and the op's name there.
  std::pair<std::string_view, std::string_view> split_op(const Node& node) const;
  /// What this dialect calls an op of `format`.
  std::string spell(std::string_view format, std::string_view op) const;
  /// Sets a new node's op and opset from the name that a user gave. Throws if there is no such op.
  const Op& name_op(Node& node, std::string_view op, int version) const;

  /// The format whose ops need no prefix.
  std::string native;
  /// Besides those of the original's library.
  std::map<std::string, Subgraph, std::less<>> functions;

 private:
  int native_version_ = 0;
};

/// Whether the op is one of those that TensorFlow 1 spells loops and branches with. They never have a prefix.
bool is_frame_op(std::string_view op);
/// Whether edges out of the node may close a cycle.
bool starts_next_trip(const Node& node);

/// By a file's name for it, as "node:index" or as "node". Null if there is none.
Value find_value(const Graph& graph, std::string_view name);

}  // namespace weir

#pragma once

#include <map>
#include <mutex>
#include <string>

#include "formats/model_file.h"
#include "formats/onnx/graph_reader.h"

namespace weir::onnx {

/// A `ModelProto`.
class OnnxModel : public ModelFile {
 public:
  /// Takes over the bytes of `file`, and may change them. External data must lie inside `folder`.
  OnnxModel(const SharedBytes& file, const std::string& folder);

  const Op* find_op(const Node& node) const override;
  Subgraph function(const FunctionName& name) const override;
  Endpoint find_tensor(std::string_view name) const override;

  const ModelContext& context() const { return context_; }

  /// As the file encodes them: the model's fields other than its graph and functions, and the graph's
  /// `FileGraph::other_fields`.
  std::string other_model_fields;
  std::string other_graph_fields;

 private:
  struct Instance {
    Attributes attributes;
    Subgraph body;
  };

  Signature own_signature() const;

  /// Guards the reading of functions, which happens when each is first called with some attributes.
  mutable std::mutex mutex_;
  mutable ModelContext context_;
  mutable std::multimap<std::string, Instance> instances_;
};

}  // namespace weir::onnx

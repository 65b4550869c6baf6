#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "formats/model_file.h"
#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/graph_def.h"
#include "formats/tensorflow/saved_variables.h"

namespace weir::tensorflow {

/// What came with a GraphDef, and is saved with it. A part that the file did not have is empty.
struct Origin {
  SharedBytes saved_model;
  /// Lies within `saved_model`, if there is one.
  SharedBytes meta_graph;
  /// The prefix of the checkpoint that loading restores.
  std::string checkpoint;
  /// Those that take their values from it without the restore op.
  std::vector<SavedVariable> captured_variables;
};

/// A loaded GraphDef, with the folder whose files its ops may read.
class File : public ModelFile {
 public:
  File(SharedBytes graph_def, const std::filesystem::path& folder);

  /// The file that a node being lowered belongs to.
  static const File& of(const OpContext& op);

  const Op* find_op(const Node& node) const override;
  Subgraph function(const FunctionName& name) const override { return graph_def_.function(name); }
  Region structure(const Region& region) const override;
  Endpoint find_tensor(std::string_view name) const override;

  /// Null if there is none.
  Node* find_node(std::string_view name) const { return graph_def_.find_node(name); }
  bool has_function(std::string_view name) const { return graph_def_.has_function(name); }
  /// With no name: the placeholders, and the results that nothing uses.
  Signature whole_graph_signature() const;

  /// Absolute.
  const std::string& folder() const { return folder_; }
  /// `prefix` is absolute or relative to the folder, and must lie in it.
  const Checkpoint& checkpoint(const std::string& prefix) const;

  /// The GraphDef as it was read.
  std::string_view message() const { return graph_def_.message(); }
  Origin origin;

 private:
  GraphDef graph_def_;
  std::string folder_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Checkpoint> checkpoints_;
};

}  // namespace weir::tensorflow

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/file.h"
#include "formats/tensorflow/checkpoint_writer.h"
#include "formats/writer.h"

namespace weir::tensorflow {

/// The kinds of file that hold a graph.
enum class Container : uint8_t { GraphDef, MetaGraph, SavedModel };

/// All that one save writes.
struct Package {
  /// Of the container's type.
  std::string message;
  std::optional<CheckpointFiles> checkpoint;
  /// The other files of a SavedModel, by their paths in its folder.
  std::map<std::filesystem::path, SharedBytes> files;
};

/// A MetaGraphDef that is tagged "serve", with `signature` as "serving_default".
std::string serving_meta_graph(std::string_view graph_def, const Signature& signature);
std::string saved_model_of(std::string_view meta_graph);

/// Whether `package_native` can put what was read as `original` in the container.
bool fits(const ModelFile& original, Container container);
Package package_native(const NativeModel& model, Container container);
Package package_exported(const ExportedModel& model, Container container);

}  // namespace weir::tensorflow

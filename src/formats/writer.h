#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_file.h"
#include "transform/export/rules.h"

namespace weir {

/// A graph that has only one format's ops, perhaps edited since it was read.
struct NativeModel {
  /// Its graph, signatures and functions.
  const ModelFile& file;
  /// What that format's reader made, with the fields that a graph does not hold. It may be `file` itself.
  const ModelFile& original;
  /// The variables that hold something other than what the original starts them with. Those of an edited
  /// graph are copies, so they go by id.
  std::map<std::string, Tensor, std::less<>> values;
};

/// One step of any model, as a core graph to which the target's rules have been applied.
struct ExportedModel {
  struct State {
    /// Named after the variable, or after a pair's input.
    Port port;
    /// The name for the next value, where that has to be an output. It may be among `outputs` too.
    std::string output;
    Tensor initial;
  };

  std::string name;
  /// From the inputs and the state, to the outputs and the next state. Weights are constants.
  std::shared_ptr<Graph> graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<State> state;
};

/// What a format offers for saving. `src/api` lists these. Errors need not name `path`: the caller adds it.
/// Files are written through `base/replace.h`.
struct FormatWriter {
  /// Whether the name of a file or folder that is to be written asks for this format.
  bool (*claims)(const std::filesystem::path& path);
  /// Whether `write_native` can save to `path` what was read as `original`.
  bool (*is_native)(const ModelFile& original, const std::filesystem::path& path);
  /// Without loss.
  void (*write_native)(const NativeModel& model, const std::filesystem::path& path);

  const ExportTarget& (*target)();
  /// Whether a file at `path` has variables. If not, all state is made to start at zero, for pairs.
  bool (*has_variables)(const std::filesystem::path& path);
  void (*write_exported)(const ExportedModel& model, const std::filesystem::path& path);

  /// Turns a "constant" that an edit added into the format's own. Without it, such a graph is exported.
  void (*adopt_constant)(Node& node) = nullptr;
};

}  // namespace weir

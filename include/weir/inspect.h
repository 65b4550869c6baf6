#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "weir/export.h"
#include "weir/model.h"

namespace weir {

struct SignatureSummary {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct UnsupportedOp {
  std::string op;
  std::string node;  ///< One node that uses it.
};

/// What a file holds, whether or not Weir can run it.
struct ModelSummary {
  std::string format;
  std::vector<SignatureSummary> signatures;
  /// Those that `load` gives with the same options.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> state;
  /// Inputs and outputs that look like state. Nothing is carried unless `LoadOptions::state` says so.
  std::vector<StatePair> likely_state;
  int64_t weight_count = 0;
  int64_t weight_bytes = 0;
  /// How many nodes of each op the outputs need.
  std::map<std::string, int64_t> ops;
  std::vector<UnsupportedOp> unsupported;
};

WEIR_API ModelSummary inspect(const std::filesystem::path& path, const LoadOptions& options = {});

/// For each format, the sorted names of the ops that Weir runs.
WEIR_API std::map<std::string, std::vector<std::string>> supported_ops();

}  // namespace weir

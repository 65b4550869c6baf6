#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/compare.h"
#include "weir/model.h"

namespace weir::cli {

/// A model with inputs and the results that they should give: a folder with case.json and data.npz.
struct RecordedCase {
  struct Step {
    TensorMap inputs;
    TensorMap outputs;
  };

  std::filesystem::path model;
  LoadOptions options;
  /// What the inputs of state pairs hold at the first step.
  TensorMap initial_state;
  std::vector<Step> steps;
  Tolerance tolerance;
};

bool is_case_folder(const std::filesystem::path& folder);

/// `options` says how to run. The case adds what to run.
RecordedCase read_case(const std::filesystem::path& folder, const LoadOptions& options);

/// Throws unless `results` hold the recorded outputs of step `index`.
void expect_recorded(const RecordedCase& recorded, size_t index, const TensorMap& results);

inline Stream open_stream(const Model& model, const TensorMap& initial_state) {
  Stream stream = model.stream();
  for (const auto& [name, value] : initial_state) stream.set_state(name, value);
  return stream;
}

}  // namespace weir::cli

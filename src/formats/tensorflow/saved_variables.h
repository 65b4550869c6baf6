#pragma once

#include <string>
#include <vector>

#include "transform/lowering.h"

namespace weir::tensorflow {

/// Where a checkpoint holds a variable's value.
struct SavedVariable {
  std::string id;
  std::string key;
  /// As `Checkpoint::read` takes it.
  std::string shape_and_slice;
};

/// The variables to which running `restore` assigns a tensor of a checkpoint.
std::vector<SavedVariable> variables_restored_by(const Subgraph& graph, Node& restore,
                                                 const Dialect& dialect);

}  // namespace weir::tensorflow

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "transform/source.h"

namespace weir {

/// What can be told of a region, through its calls, loops and branches, without lowering it.
struct Survey {
  /// How many nodes have each op.
  std::map<std::string, int64_t> ops;
  /// Each op, or op with an attribute, that Weir lacks, and one node that has it.
  std::map<std::string, std::string> unsupported;
  /// In order of first use.
  std::vector<std::shared_ptr<Variable>> variables;
  /// Those that some path may write. The others are weights.
  std::set<const Variable*> written;
  /// The nodes that are nothing but a float tensor with at least one axis, each with that tensor.
  std::vector<std::pair<const Node*, Tensor>> constant_weights;
  /// The tensors in attributes.
  int64_t constant_elements = 0;
  int64_t constant_bytes = 0;

  /// Throws an error that lists all that is unsupported, if anything is.
  void require_support() const;
};

Survey survey(Source& source, const Schedule& schedule);

}  // namespace weir

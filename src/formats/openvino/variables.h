#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/openvino/spelling.h"
#include "graph/graph.h"
#include "weir/error.h"

namespace weir::openvino {

/// The code of the error for a value that does not fit its variable.
inline constexpr ErrorCode kVariableMismatch = ErrorCode::FailedPrecondition;

/// Pairs the ReadValue and Assign layers of a file, and refuses the forms that OpenVINO cannot run.
class VariableBinder {
 public:
  /// `port_shape` is what the layer's input port says, which may be stale.
  void add(Node& node, BoundedShape port_shape);
  /// Gives each pair its `Variable`.
  void bind() const;

 private:
  struct Pair {
    Node* read = nullptr;
    Node* assign = nullptr;
    BoundedShape initial_port_shape;
  };

  static void bind(const std::string& id, const Pair& pair);

  std::map<std::string, Pair> pairs_;
  /// In order of execution, since one variable's initial value may be another's value.
  std::vector<std::string> ids_;
};

}  // namespace weir::openvino

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// Where a value's frames lie. A reshape may merge time with its neighbours, so the axis has `outer * length
/// * inner` elements.
struct TimeAxis {
  int axis = 0;
  int64_t inner = 1;

  friend bool operator==(const TimeAxis&, const TimeAxis&) = default;
};

/// A node that carries values from frame to frame: a recurrent layer or a `prim::kScan`.
struct RecurrentNode {
  struct Carried {
    int input;
    int output;
    std::string name;
  };

  /// None if the node is something else.
  static std::optional<RecurrentNode> of(const Node& node);

  const Node* node = nullptr;
  std::vector<Carried> carried;
  /// The inputs whose first axis counts frames.
  std::vector<int> sequences;
};

/// Follows time through a core graph with static shapes, outwards from its recurrences. It refuses, with the
/// reason, a graph in which anything else lets one frame affect another.
class TimeAxes {
 public:
  /// `builder` is the graph's own.
  TimeAxes(const Graph& graph, Builder& builder);

  /// How many frames the sequence has. With only one there is no telling where time is, and no value has it.
  int64_t length() const { return length_; }
  const std::vector<RecurrentNode>& recurrences() const { return recurrences_; }
  std::optional<TimeAxis> of(Value value) const;
  /// A constant has a time axis only as the input of some node.
  std::optional<TimeAxis> of_input(const Node& node, int index) const;
  /// Whether a node slices away all frames but the last.
  bool takes_last_frame(const Node& node) const;

 private:
  void find_recurrences(const Graph& graph);
  /// A node's operands are its inputs, then its outputs.
  void mark(const Node& node, int operand, const TimeAxis& time);
  void spread(const Node& node, int operand, const TimeAxis& time);
  void spread_through_reshape(const Node& node, int operand, const TimeAxis& time);

  Builder& builder_;
  int64_t length_ = 0;
  std::vector<RecurrentNode> recurrences_;
  std::map<Value, TimeAxis> values_;
  std::map<std::pair<const Node*, int>, TimeAxis> constant_inputs_;
  std::vector<Value> pending_;
};

/// Throws the error for a node that keeps a model from running chunk by chunk.
[[noreturn]] void refuse_chunks(const Node& node, std::string_view reason);

}  // namespace weir

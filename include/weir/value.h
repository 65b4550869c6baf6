#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/attribute.h"
#include "weir/export.h"
#include "weir/tensor.h"

namespace weir {
class EditableGraph;
class VariableSlot;
}  // namespace weir

namespace weir::graphs {

class Node;
struct Index;

/// An element type and what is known of a shape.
struct Type {
  DType dtype = DType::Unknown;
  Shape shape;

  friend bool operator==(const Type&, const Type&) = default;
};

/// What ops take and give: a tensor in eager mode, an output of a node in a graph.
class WEIR_API Value {
 public:
  /// Stands for an optional input that is left out.
  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): operands are written as their values.
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number)
      : Value(literal(std::same_as<T, bool>    ? Tensor::scalar(number != 0)
                      : std::floating_point<T> ? Tensor::scalar(static_cast<double>(number))
                                               : Tensor::scalar(static_cast<int64_t>(number)))) {}
  /// An integer vector, such as a shape.
  Value(const Dims& numbers)
      : Value(literal(Tensor::vector(std::span<const int64_t>(numbers.begin(), numbers.end())))) {}
  // NOLINTEND(google-explicit-constructor)
  /// Booleans, int64 or float64 that take the type of the operands beside them. Alone, floats are float32.
  static Value literal(Tensor numbers);

  bool is_null() const { return !tensor_ && !graph_ && !variable_; }
  bool is_symbolic() const { return graph_ != nullptr; }
  DType dtype() const;
  Shape shape() const;
  /// Of a variable's handle, the variable's type; of a list, its items'. A handle of a list has both.
  std::vector<Type> handle_data() const;

  /// Throws if the value is symbolic.
  const Tensor& tensor() const;
  /// The one element of an eager value.
  double item() const;

  // These throw unless the value is symbolic.
  Node node() const;
  int index() const;
  /// The file's name for it, else "node:index".
  std::string name() const;
  /// Each node that takes the value, and as which input.
  std::vector<std::pair<Node, int>> uses() const;

  /// NumPy's indexing: `x[0]`, `x[Slice{1, 3}]`, `x.at({kEllipsis, kNewAxis})`.
  Value operator[](const Index& index) const;
  Value at(const std::vector<Index>& indices) const;

  /// Whether both are one output of one node.
  bool is(const Value& other) const {
    return graph_ && graph_ == other.graph_ && node_ == other.node_ && index_ == other.index_;
  }

 private:
  friend struct Access;

  Tensor tensor_;
  std::shared_ptr<EditableGraph> graph_;
  /// Set if the value is an eager handle.
  std::shared_ptr<VariableSlot> variable_;
  int node_ = 0;
  int index_ = 0;
  bool is_literal_ = false;
};

using Values = std::vector<Value>;

/// Python's `begin:end:step`. A null bound is open.
struct Slice {
  Value begin;
  Value end;
  int64_t step = 1;
};

enum class IndexMark : uint8_t { Ellipsis, NewAxis };
inline constexpr IndexMark kEllipsis = IndexMark::Ellipsis;
inline constexpr IndexMark kNewAxis = IndexMark::NewAxis;

/// An integer, a slice or a mark. Among slices and marks there may be one array of integers, and an array of
/// booleans may stand alone.
struct Index : std::variant<Value, Slice, IndexMark> {
  using variant::variant;
};

struct NodeOptions {
  /// Made unique within the name scope. The default is the op's.
  std::string name;
  /// The opset of an ONNX or OpenVINO op. The default is that of the graph's file, or the newest.
  int version = 0;
  /// For an op whose signature leaves the number of outputs open.
  std::optional<int> output_count;
};

/// Applies an op of `weir/ops.h`, a registered one, or a format's: "onnx.Conv", "tf.Empty",
/// "openvino.Assign". It adds a node if an input is symbolic or a graph is recording on this thread, and else
/// runs at once.
WEIR_API Values apply_all(std::string_view op, std::span<const Value> inputs,
                          const Attributes& attributes = {}, const NodeOptions& options = {});
/// The first result.
WEIR_API Value apply(std::string_view op, std::span<const Value> inputs, const Attributes& attributes = {});

inline Values apply_all(std::string_view op, std::initializer_list<Value> inputs,
                        const Attributes& attributes = {}, const NodeOptions& options = {}) {
  return apply_all(op, std::span(inputs.begin(), inputs.size()), attributes, options);
}
inline Value apply(std::string_view op, std::initializer_list<Value> inputs,
                   const Attributes& attributes = {}) {
  return apply(op, std::span(inputs.begin(), inputs.size()), attributes);
}

/// The signature of each op of the vocabulary: `name(inputs) -> (outputs) {attributes}`.
WEIR_API std::vector<std::string> op_signatures();

}  // namespace weir::graphs

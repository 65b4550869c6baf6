#include "formats/openvino/variables.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "base/check.h"

namespace weir::openvino {
namespace {

constexpr int kFirstSharedVariableOpset = 6;

/// The shape of a value whose layer states it, as opposed to one that has to be inferred.
std::optional<BoundedShape> stated_shape(Value value) {
  const Node* node = value.node;
  while (node->op == "Convert" && node->input(0)) node = node->input(0).node;
  const char* name = node->op == "ReadValue" ? "variable_shape" : "shape";
  const bool states_shape = node->op == "Parameter" || node->op == "Const" || node->op == "ReadValue";
  if (!states_shape || !node->attributes.has(name)) return std::nullopt;
  BoundedShape shape = BoundedShape::parse(node->attributes.get<std::string>(name));
  if (node->op == "ReadValue" && !shape.bounds) return std::nullopt;
  return shape;
}

/// A stale port may show the wrong size, but it does not show a fixed dimension as dynamic.
bool fixes_dynamic_dimension(const BoundedShape& variable, const BoundedShape& port) {
  const Shape fixed = variable.shape();
  const Shape shown = port.shape();
  if (fixed.rank() != shown.rank()) return false;
  for (int axis = 0; axis < fixed.rank(); ++axis) {
    if (fixed[axis] != kUnknownDim && shown[axis] == kUnknownDim) return true;
  }
  return false;
}

bool depends_on(const Node& node, const Node& source) {
  std::set<const Node*> seen;
  std::vector<const Node*> pending{&node};
  while (!pending.empty()) {
    const Node* next = pending.back();
    pending.pop_back();
    if (next == &source) return true;
    for (const Value input : next->inputs()) {
      if (seen.insert(input.node).second) pending.push_back(input.node);
    }
  }
  return false;
}

}  // namespace

void VariableBinder::add(Node& node, BoundedShape port_shape) {
  check(node.attributes.has("variable_id"), "it has no variable_id");
  const auto id = node.attributes.get<std::string>("variable_id");
  Pair& pair = pairs_[id];
  const bool reads = node.op == "ReadValue";
  Node*& place = reads ? pair.read : pair.assign;
  if (place != nullptr) fail("variable '{}' already has the {} '{}'", id, node.op, place->name);
  place = &node;
  if (reads) {
    pair.initial_port_shape = std::move(port_shape);
    ids_.push_back(id);
  }
}

void VariableBinder::bind() const {
  for (const auto& [id, pair] : pairs_) {
    if (pair.read == nullptr) {
      fail("{}: variable '{}' has no ReadValue, or only one that feeds nothing", *pair.assign, id);
    }
    check(pair.assign != nullptr, "{}: variable '{}' has no Assign", *pair.read, id);
  }
  for (const std::string& id : ids_) bind(id, pairs_.at(id));
}

void VariableBinder::bind(const std::string& id, const Pair& pair) {
  Node& read = *pair.read;
  Node& assign = *pair.assign;
  const Value initial = read.input(0);
  const Value next = assign.input(0);
  check(read.output_count() == 1, "{}: expected one output, found {}", read, read.output_count());
  check(static_cast<bool>(next), "{}: it has no input to assign to variable '{}'", assign, id);
  check(initial || read.version >= kFirstSharedVariableOpset,
        "{}: before opset6 it needs an input, the initial value of variable '{}'", read, id);
  check(assign.version >= kFirstSharedVariableOpset || depends_on(assign, read),
        "{}: before opset6 it must be downstream of the ReadValue of variable '{}'", assign, id);

  DType dtype = read.attributes.get_or("variable_type", DType::Unknown);
  BoundedShape shape = BoundedShape::parse(read.attributes.get_or<std::string>("variable_shape", "..."));
  if (initial) {
    const DType initial_dtype = initial.type().dtype;
    check(dtype == DType::Unknown || initial_dtype == DType::Unknown || dtype == initial_dtype,
          "{}: the type {} of variable '{}' does not relax the type {} of its initial value", read, dtype, id,
          initial_dtype);
    const std::optional<BoundedShape> stated = stated_shape(initial);
    check(stated ? shape.admits(*stated) : !fixes_dynamic_dimension(shape, pair.initial_port_shape),
          "{}: the shape {} of variable '{}' does not relax the shape {} of its initial value", read, shape,
          id, stated.value_or(pair.initial_port_shape));

    if (dtype == DType::Unknown) dtype = initial_dtype;
  } else {
    if (dtype == DType::Unknown) dtype = next.type().dtype;
    check(dtype != DType::Unknown && shape.bounds,
          "{}: variable '{}' has no initial value, so it needs a variable_type and a variable_shape of known "
          "rank",
          read, id);
  }
  if (const std::optional<BoundedShape> stated = stated_shape(next)) {
    check(shape.overlaps(*stated), "{}: the shape {} is incompatible with the shape {} of variable '{}'",
          assign, *stated, shape, id);
  }

  read.set_type(0, {dtype, shape.shape()});
  read.variable = std::make_shared<Variable>(
      Variable{.id = id, .dtype = dtype, .shape = shape.shape(), .shows_zeros = true});
  assign.variable = read.variable;
}

}  // namespace weir::openvino

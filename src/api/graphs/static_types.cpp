#include "api/graphs/static_types.h"

#include <algorithm>
#include <map>

#include "api/graphs/vocabulary.h"
#include "base/check.h"
#include "formats/tensorflow/structure.h"
#include "transform/driver.h"
#include "transform/survey.h"

namespace weir {
namespace {

/// Enough for shapes, axes and paddings. Weights are not folded just to learn a type.
constexpr int64_t kMaxKeptElements = 256;

/// Frames are lowered as a whole, so their ops have rules of their own.
StaticTypes frame_types(const Node& node, const Op& op, std::span<const StaticType* const> inputs) {
  StaticTypes types = declared_types(node, &op);
  if (inputs.empty() || types.empty()) return types;
  if (!tensorflow::is_op(node, "Merge")) {
    if (inputs[0] != nullptr) std::ranges::fill(types, *inputs[0]);
    return types;
  }
  std::optional<StaticType> merged;
  for (const StaticType* input : inputs) {
    if (input == nullptr) continue;
    const bool is_same_cell = !merged || merged->variable == input->variable;
    merged = {merged ? widen(merged->value, input->value) : input->value,
              is_same_cell ? input->variable : nullptr};
  }
  if (merged) types[0] = {merged->value.without_value(), merged->variable};
  if (types.size() > 1) types[1].value.shape = Shape::scalar();
  return types;
}

/// TensorFlow's attributes state the inputs' types, and its lowerings trust them.
void check_stated_types(const Node& node, const Op& op, std::span<const StaticType* const> inputs) {
  for (int index = 0; index < node.input_count(); ++index) {
    const OpArgument* argument = op.signature.locate(op.signature.inputs, node, index).first;
    check(argument != nullptr, "it has {} inputs, which is more than the op takes", node.input_count());
    const Attribute* stated = node.attributes.find(argument->type);
    if (inputs[index] == nullptr || stated == nullptr || stated->kind() != Attribute::Kind::Type) continue;
    const DType dtype = inputs[index]->seen().dtype;
    check(!is_numeric(dtype) || dtype == stated->as<DType>(), "input {} is {}, but attribute '{}' is {}",
          index, dtype, argument->type, stated->as<DType>());
  }
}

/// One node, lowered into a graph that is then thrown away.
class Trial {
 public:
  explicit Trial(const std::shared_ptr<Source>& source) : builder_(graph_), lowering_(source, builder_) {}

  Expr declare(const Slot& slot) {
    const auto [known, is_new] = handles_.try_emplace(slot);
    if (is_new) {
      // A table's type is told by its value.
      const Variable& variable = *slot->declaration;
      const bool is_object = variable.dtype == DType::Object && variable.initial;
      known->second = lowering_.declare(
          variable, is_object ? builder_.constant(variable.initial) : unknown(held_type(*slot)));
    }
    return known->second;
  }

  StaticTypes run(const Node& node, const Op& op, std::span<const StaticType* const> inputs) {
    Exprs operands;
    for (int index = 0; index < node.input_count(); ++index) {
      const bool takes_reference = op.def->role == OpRole::Forwards ||
                                   op.signature.locate(op.signature.inputs, node, index).first->is_reference;
      operands.push_back(node.input(index) ? operand(inputs[index], takes_reference) : Expr());
    }
    OpContext context(lowering_, node, op, std::move(operands));
    try {
      StaticTypes types;
      for (const Expr& result : op.def->lower(context)) types.push_back(type_of(result));
      return types;
    } catch (const NotYetKnown&) {
      return promised_types(context, op);
    } catch (const Error&) {
      if (!has_opaque_input_) throw;
      return promised_types(context, op);
    }
  }

 private:
  Expr unknown(ValueType type) {
    type.sources = kOpaqueSource;
    return builder_.parameter(type);
  }

  Expr operand(const StaticType* type, bool takes_reference) {
    has_opaque_input_ |= type == nullptr || type->value.dtype == DType::Unknown;
    if (type == nullptr) return unknown({});
    if (!type->names_cell())
      return type->value.constant ? builder_.constant(type->value.constant) : unknown(type->value);
    has_opaque_input_ |= !type->variable;
    const Expr handle =
        type->variable ? declare(type->variable) : builder_.new_cell("a resource", unknown({}));
    if (type->value.dtype == DType::Handle) return handle;
    return takes_reference ? builder_.retype_handle(handle, DType::Reference) : builder_.read(handle);
  }

  StaticType type_of(Expr result) const {
    if (!result) return {};
    StaticType type{result.type()};
    type.value.sources = 0;
    if (type.names_cell() && result.is_constant()) {
      for (const auto& [slot, handle] : handles_) {
        if (builder_.cell_id(handle) == builder_.cell_id(result)) type.variable = slot;
      }
    }
    // What follows from a cell's made-up contents does not hold in a run.
    if (type.names_cell() || !handles_.empty() || has_opaque_input_ ||
        type.value.constant.size() > kMaxKeptElements)
      type.value = type.value.without_value();
    return type;
  }

  StaticTypes promised_types(const OpContext& context, const Op& op) const {
    StaticTypes types(context.output_count());
    for (int index = 0; index < context.output_count(); ++index) {
      if (index < std::ssize(context.expected_outputs()))
        types[index].value = context.expected_outputs()[index];
      if (types[index].value.dtype == DType::Unknown)
        types[index].value.dtype = promised_dtype(context, op.signature, index);
    }
    if (!types.empty() && !op.signature.outputs.empty() && op.signature.outputs[0].is_reference && context[0])
      types[0] = type_of(context[0]);
    return types;
  }

  Graph graph_;
  Builder builder_;
  Lowering lowering_;
  std::map<Slot, Expr> handles_;
  /// Whether an error might come from knowing too little.
  bool has_opaque_input_ = false;
};

}  // namespace

bool is_placeholder(const Op& op) {
  const std::string_view name = op.def->name();
  return name == kGraphInputOp || name == "Input" || name == "Parameter" || name == "Placeholder" ||
         name == "PlaceholderV2" || name == "_Arg";
}

ValueType held_type(const VariableInfo& variable) {
  return {.dtype = variable.declaration->dtype, .shape = variable.declaration->shape, .list = variable.list};
}

ValueType StaticType::seen() const {
  if (value.dtype != DType::Reference) return value;
  return variable ? held_type(*variable) : ValueType{};
}

bool StaticType::operator==(const StaticType& other) const {
  const Tensor& constant = other.value.constant;
  return same_type(value, other.value) && variable == other.variable &&
         value.partial == other.value.partial &&
         (value.constant && constant ? identical(value.constant, constant) : !value.constant && !constant);
}

StaticTypes declared_types(const Node& node, const Op* op) {
  StaticTypes types(node.output_count());
  for (int index = 0; index < node.output_count(); ++index) {
    ValueType& type = types[index].value = node.type(index);
    if (type.dtype == DType::Unknown && op != nullptr) type.dtype = op->signature.output_dtype(node, index);
  }
  return types;
}

StaticTypes infer_types(const Node& node, std::span<const StaticType* const> inputs,
                        const std::shared_ptr<Source>& source,
                        FunctionRef<Slot(const std::shared_ptr<Variable>&)> slot_of) {
  const Op* op = source->dialect().find_op(node);
  if (op == nullptr) return declared_types(node, op);
  if (is_placeholder(*op)) {
    StaticTypes types = declared_types(node, op);
    const Attribute* dtype = node.attributes.find("dtype");
    const Attribute* shape = node.attributes.find("shape");
    if (types.empty() || dtype == nullptr) return types;
    types[0].value.dtype = dtype->as<DType>();
    // Old files write an unknown shape as a scalar's, which their reader has put right in the node's type.
    if (shape != nullptr && (shape->as<Shape>() != Shape::scalar() || node.type().dtype == DType::Unknown))
      types[0].value.shape = shape->as<Shape>();
    return types;
  }
  check_stated_types(node, *op, inputs);
  if (is_frame_op(node.op)) return frame_types(node, *op, inputs);

  Trial trial(source);
  if (node.variable) trial.declare(slot_of(node.variable));
  if (op->def->role == OpRole::Calls) {
    for (const auto& variable : survey(*source, Schedule{{}, {{&node, op}}}).variables)
      trial.declare(slot_of(variable));
  }
  StaticTypes types = trial.run(node, *op, inputs);
  for (int index = 0; index < std::min<int64_t>(std::ssize(types), node.output_count()); ++index) {
    if (types[index].value.dtype == DType::Unknown)
      types[index].value.dtype = op->signature.output_dtype(node, index);
  }
  return types;
}

}  // namespace weir

#include "transform/driver.h"

#include <algorithm>

#include "base/check.h"
#include "ops/control.h"

namespace weir {
namespace {

/// Inlining can multiply a small file's nodes without bound.
constexpr int64_t kMaxLoweredNodes = 4'000'000;

bool names_cell(Expr value) {
  return value && (value.type().dtype == DType::Handle || value.type().dtype == DType::Reference);
}

/// A cell that a deferred node uses. Its value goes in and, if the node writes, comes out again.
struct PassedCell {
  /// The node's input that names it, or -1 for the node's own variable.
  int input;
  const Variable* variable;
  std::string name;
  DType handle_type;
};

}  // namespace

DType promised_dtype(const OpContext& context, const OpSignature& signature, int output) {
  const Node& node = context.node();
  if (const DType declared = signature.output_dtype(node, output); declared != DType::Unknown)
    return declared;
  const OpArgument* argument = signature.locate(signature.outputs, node, output).first;
  if (argument == nullptr || argument->type.empty()) return node.type(output).dtype;
  for (int index = 0; index < node.input_count(); ++index) {
    const OpArgument* input = signature.locate(signature.inputs, node, index).first;
    if (input->type == argument->type && context[index]) return context[index].type().dtype;
  }
  return DType::Unknown;
}

Expr Lowering::declare(const Variable& variable, Expr value) {
  const Expr handle = builder_.new_cell(format("variable '{}'", variable.id), value);
  cells_[&variable] = {handle, value};
  variable_in_cell_[builder_.cell_id(handle)] = &variable;
  return handle;
}

const Lowering::Cell& Lowering::cell_of(const Variable& variable) const {
  const auto cell = cells_.find(&variable);
  if (cell == cells_.end())
    unsupported("using variable '{}' inside a node whose shapes are not known ahead", variable.id);
  return cell->second;
}

Expr Lowering::value_of(const Variable& variable) const { return builder_.peek(cell_of(variable).handle); }

Expr Lowering::read_if_reference(Expr value) const {
  return value && value.type().dtype == DType::Reference ? builder_.read(value) : value;
}

Exprs Lowering::lower(const Schedule& schedule, const Exprs& arguments) {
  const Region& region = schedule.region;
  check(arguments.size() == region.inputs.size(), "'{}' takes {} inputs, but is given {}", region.graph->name,
        region.inputs.size(), arguments.size());
  if (depth_ > kMaxCallDepth)
    fail(ErrorCode::ResourceExhausted, "calls nest more than {} deep", kMaxCallDepth);

  std::map<Value, Expr> supplied;
  for (size_t i = 0; i < arguments.size(); ++i) supplied[region.inputs[i]] = arguments[i];
  std::vector<std::optional<Exprs>> results(region.graph->id_limit());
  const auto look_up = [&](Value value) -> Expr {
    if (!value) return {};
    if (const auto found = supplied.find(value); found != supplied.end()) return found->second;
    const std::optional<Exprs>& outputs = results[value.node->id()];
    if (!outputs) fail("it depends on itself through {}", *value.node);
    check(value.index < std::ssize(*outputs), "{} has no output {}", *value.node, value.index);
    return (*outputs)[value.index];
  };

  const std::string caller = builder_.origin;
  const int depth = depth_;
  for (const auto& [node, op] : schedule.steps) {
    try {
      if (op == nullptr) unsupported("this op");
      depth_ = depth + 1;
      builder_.origin = node->name;
      Exprs inputs;
      for (const Value input : node->inputs()) inputs.push_back(look_up(input));
      results[node->id()] = lower_node(*node, *op, std::move(inputs));
    } catch (const Error& error) {
      depth_ = depth;
      throw error.within(to_string(*node));
    }
  }
  depth_ = depth;
  builder_.origin = caller;
  Exprs outputs;
  for (const Value output : region.outputs) outputs.push_back(read_if_reference(look_up(output)));
  return outputs;
}

Exprs Lowering::lower_node(const Node& node, const Op& op, Exprs inputs) {
  if (const auto given = substitutes_.find(&node); given != substitutes_.end()) return given->second;
  if (++lowered_nodes_ > kMaxLoweredNodes) {
    fail(ErrorCode::ResourceExhausted, "the model has more than {} nodes once its calls are inlined",
         kMaxLoweredNodes);
  }
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const bool is_reference = inputs[index] && inputs[index].type().dtype == DType::Reference;
    if (!is_reference && index + 1 < std::ssize(inputs)) continue;
    const OpArgument* argument = op.signature.locate(op.signature.inputs, node, index).first;
    check(argument != nullptr, "it has {} inputs, which is more than the op takes", inputs.size());
    if (!argument->is_reference && op.def->role != OpRole::Forwards)
      inputs[index] = read_if_reference(inputs[index]);
  }
  OpContext context(*this, node, op, std::move(inputs));
  const Builder::Checkpoint before = builder_.checkpoint();
  try {
    return op.def->lower(context);
  } catch (const NotYetKnown& unknown) {
    if (unknown.sources != 0 && (unknown.sources & ~builder_.specializable_inputs) == 0) {
      throw Respecialize(unknown.sources);
    }
    builder_.roll_back(before);
    builder_.origin = node.name;
    return defer(context, op);
  }
}

Exprs Lowering::defer(const OpContext& context, const Op& op) {
  const Node& node = context.node();
  // The tracer's inputs: the node's, then the value of each cell. Those that are null are left out.
  Exprs operands = context.inputs();
  std::vector<PassedCell> passed;
  Exprs handles;
  for (int index = -1; index < node.input_count(); ++index) {
    const Expr handle = index >= 0 ? context[index] : node.variable ? context.variable() : Expr();
    if (!names_cell(handle)) continue;
    passed.push_back({index, context.variable_of(handle), builder_.cell_name(handle), handle.dtype()});
    handles.push_back(handle);
    operands.push_back(builder_.peek(handle));
    if (index >= 0) operands[index] = {};
  }
  std::vector<bool> is_given;
  for (const Expr& operand : operands) is_given.push_back(static_cast<bool>(operand));

  std::vector<ValueType> types = context.expected_outputs();
  types.resize(node.output_count());
  for (int index = 0; index < node.output_count(); ++index) {
    if (types[index].dtype == DType::Unknown)
      types[index].dtype = promised_dtype(context, op.signature, index);
  }
  const OpRole role = op.def->role;
  const size_t written = role == OpRole::Calls || role == OpRole::Writes ? passed.size() : 0;
  for (size_t i = 0; i < written; ++i) {
    const Variable* variable = passed[i].variable;
    const Expr value = builder_.peek(handles[i]);
    types.push_back(
        {value ? value.type().dtype : DType::Unknown, variable != nullptr ? variable->shape : Shape()});
  }

  Tracer tracer = [source = source_, &node, &op, passed, is_given, written](Builder& builder,
                                                                            const Exprs& given) {
    Exprs values;
    auto next = given.begin();
    for (const bool has_value : is_given) values.push_back(has_value ? *next++ : Expr());
    Lowering lowering(source, builder);
    Exprs inputs = values.sub(0, node.inputs().size());
    Exprs cells;
    for (const PassedCell& cell : passed) {
      const Expr value = values[inputs.size() + cells.size()];
      if (cell.variable != nullptr) lowering.declare(*cell.variable, value);
      cells.push_back(cell.variable != nullptr ? lowering.cell_of(*cell.variable).handle
                                               : builder.new_cell(cell.name, value));
      if (cell.input >= 0) inputs[cell.input] = builder.retype_handle(cells.back(), cell.handle_type);
    }
    OpContext known(lowering, node, op, std::move(inputs));
    Exprs outputs = op.def->lower(known);
    outputs.resize(node.output_count());
    std::ranges::replace_if(outputs, names_cell, Expr());
    for (size_t i = 0; i < written; ++i) outputs.push_back(builder.peek(cells[i]));
    return outputs;
  };
  std::erase(operands, Expr());
  const Exprs results =
      ops::defer(builder_, std::move(tracer), operands, types, node.output_count() == 0 && written == 0);

  for (size_t i = 0; i < written; ++i) builder_.write(handles[i], results[node.output_count() + i]);
  Exprs outputs = results.sub(0, node.output_count());
  if (!outputs.empty() && !op.signature.outputs.empty() && op.signature.outputs[0].is_reference)
    outputs[0] = context[0];
  return outputs;
}

OpContext::OpContext(Lowering& lowering, const Node& node, const Op& op, Exprs inputs)
    : lowering_(lowering), node_(node), op_(op), inputs_(std::move(inputs)) {}

Builder& OpContext::builder() const { return lowering_.builder_; }

const Dialect& OpContext::dialect() const { return lowering_.source_->dialect(); }

Exprs OpContext::argument(std::string_view name) const {
  size_t first = 0;
  for (const OpArgument& argument : op_.signature.inputs) {
    const size_t last =
        argument.is_variadic ? std::max(first, inputs_.size()) : first + op_.signature.count(argument, node_);
    if (argument.name == name) return first == last ? Exprs{} : inputs_.sub(first, last);
    first = last;
  }
  fail(ErrorCode::Internal, "the op has no argument '{}'", name);
}

Exprs OpContext::call(const Subgraph& graph, const Exprs& arguments) const {
  return lowering_.lower(lowering_.source_->schedule(graph), arguments);
}

Exprs OpContext::call(const FunctionName& function, const Exprs& arguments) const {
  return call(dialect().function(function), arguments);
}

Expr OpContext::variable() const {
  check(node_.variable != nullptr, "the node is bound to no variable");
  return lowering_.cell_of(*node_.variable).handle;
}

Expr OpContext::variable_before_step() const {
  check(node_.variable != nullptr, "the node is bound to no variable");
  return lowering_.cell_of(*node_.variable).before_step;
}

const Variable* OpContext::variable_of(Expr handle) const {
  const auto found = lowering_.variable_in_cell_.find(builder().cell_id(handle));
  return found == lowering_.variable_in_cell_.end() ? nullptr : found->second;
}

void OpContext::expect_output(int index, DType dtype, const Shape& shape) {
  if (index >= std::ssize(expected_outputs_)) expected_outputs_.resize(index + 1);
  expected_outputs_[index] = {dtype, shape};
}

}  // namespace weir

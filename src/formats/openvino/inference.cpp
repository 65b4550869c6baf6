#include "formats/openvino/inference.h"

#include <map>

#include "base/check.h"
#include "formats/openvino/variables.h"
#include "transform/driver.h"
#include "transform/survey.h"

namespace weir::openvino {
namespace {

/// No shape depends on a constant larger than this, so it is traced as an input and nothing is computed.
constexpr int64_t kMaxFoldedElements = 64;

bool is_weight(const Node& node) {
  return node.op == "Const" && node.type().shape.dims().product() > kMaxFoldedElements;
}

/// The types of `wanted`. A variable that declares no shape has its initial value.
std::map<Value, ValueType> trace_types(const std::shared_ptr<ModelFile>& file,
                                       const std::vector<Value>& wanted) {
  Region region{file->graph, file->graph->inputs(), wanted, file->graph->effects()};
  for (const Node* node : file->graph->nodes()) {
    if (is_weight(*node)) region.inputs.push_back(node->output());
  }
  const auto source = std::make_shared<Source>(file);
  const Schedule& schedule = source->schedule(region);

  Graph graph;
  Builder builder(graph);
  Lowering lowering(source, builder);
  const auto unknown = [&builder](DType dtype, const Shape& shape) {
    return builder.parameter({.dtype = dtype, .shape = shape, .sources = kOpaqueSource});
  };
  for (const auto& variable : survey(*source, schedule).variables) {
    lowering.declare(*variable,
                     variable->shape.has_rank() ? unknown(variable->dtype, variable->shape) : Expr());
  }
  Exprs arguments;
  for (const Value input : region.inputs) {
    arguments.push_back(unknown(input.type().dtype, input.type().shape));
  }
  const Exprs results = lowering.lower(schedule, arguments);
  std::map<Value, ValueType> types;
  for (size_t index = 0; index < wanted.size(); ++index) {
    types[wanted[index]] = results[index].type().without_value();
  }
  return types;
}

/// Without a `variable_type` and a `variable_shape`, a ReadValue has those of its initial value.
bool takes_initial_shape(const Node& read) {
  return read.op == "ReadValue" && !read.variable->shape.has_rank() &&
         read.attributes.get_or("variable_type", DType::Unknown) == DType::Unknown;
}

}  // namespace

void infer_shapes(const std::shared_ptr<ModelFile>& file) {
  const Graph& graph = *file->graph;
  std::vector<Value> wanted = graph.outputs();
  for (const Node* node : graph.nodes()) {
    if (node->op == "Assign" || takes_initial_shape(*node)) wanted.push_back(node->output());
  }
  std::map<Value, ValueType> types;
  try {
    types = trace_types(file, wanted);
  } catch (const Error& error) {
    if (error.code() == kVariableMismatch) throw Error(ErrorCode::InvalidArgument, error.what());
    return;
  }

  for (const auto& [value, type] : types) {
    if (type.dtype != DType::Unknown) value.node->set_type(value.index, type);
    if (takes_initial_shape(*value.node)) value.node->variable->shape = type.shape;
  }
  for (const Node* assign : graph.effects()) {
    const Variable& variable = *assign->variable;
    check(variable.shape.is_compatible_with(assign->type().shape),
          "{}: the value {} is incompatible with variable '{}', which is {}{}", *assign, assign->type(),
          variable.id, variable.dtype, variable.shape);
  }
}

}  // namespace weir::openvino

#include "weir/gradients.h"

#include "api/graphs/eager.h"
#include "api/graphs/recording.h"
#include "base/check.h"

namespace weir::graphs {
namespace {

/// Adds a node whose graph "body" takes `parameters`. Its inputs are `operands`, then what the body captures.
Values add_with_body(const SharedGraph& graph, std::string_view op, const Values& operands,
                     const Values& parameters, const Callable& function, size_t output_count) {
  std::vector<weir::Value> inputs;
  for (const Value& operand : operands) inputs.push_back(localize(graph, operand));
  StaticTypes types;
  for (const Value& parameter : parameters)
    types.push_back({ValueType{parameter.dtype(), parameter.shape()}});
  const Subgraph body = finish_bodies({record_body(graph, types, function)}, inputs)[0];
  const weir::Attributes attributes{{"body", body}, {"arguments", std::ssize(operands)}};
  weir::Node& node = add_scoped(*graph, {op, inputs, attributes, "", 0, static_cast<int>(output_count)});
  keep_order(*graph, node);
  return Access::outputs(graph, node);
}

Values settled(Values values) {
  for (Value& value : values) {
    check(!value.is_null(), "expected a value, but got none");
    value = settle_literal(value);
  }
  return values;
}

Values run_traced(const Callable& function, const Values& arguments, size_t output_count) {
  std::vector<Port> ports;
  TensorMap inputs;
  for (const Value& argument : arguments) {
    ports.push_back({format("argument_{}", ports.size()), argument.dtype(), argument.shape()});
    inputs[ports.back().name] = argument.tensor();
  }
  const TensorMap outputs = trace(function, ports).run(inputs);
  Values results;
  for (size_t i = 0; i < output_count; ++i) results.emplace_back(outputs.at(format("output_{}", i)));
  return results;
}

}  // namespace

Callable value_and_grad(Callable function) {
  return [function = std::move(function)](const Values& given) {
    const Values xs = settled(given);
    check(!xs.empty(), "a gradient needs at least one argument");
    const Callable recorded = [&](const Values& in) {
      return add_with_body(graph_for(in), "value_and_grad", in, in, function, in.size() + 1);
    };
    return graph_for(xs) ? recorded(xs) : run_traced(recorded, xs, xs.size() + 1);
  };
}

Callable grad(Callable function) {
  return [both = value_and_grad(std::move(function))](const Values& xs) {
    const Values results = both(xs);
    return Values(results.begin() + 1, results.end());
  };
}

Value with_gradient(const Value& y, const Values& xs, const GradientRule& rule) {
  Values operands = xs;
  operands.insert(operands.begin(), y);
  operands = settled(operands);
  const SharedGraph graph = graph_for(operands);
  if (!graph) return operands[0];
  Values parameters = operands;
  parameters.insert(parameters.begin(), operands[0]);
  const Callable body = [&](const Values& in) {
    Values gradients = rule(in[0], in[1], {in.begin() + 2, in.end()});
    check(gradients.size() == xs.size(), "a custom gradient of {} inputs gives {} gradients", xs.size(),
          gradients.size());
    return gradients;
  };
  return add_with_body(graph, "with_gradient", operands, parameters, body, 1)[0];
}

}  // namespace weir::graphs

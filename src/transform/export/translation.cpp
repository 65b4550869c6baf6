#include "transform/export/translation.h"

#include "base/check.h"
#include "ops/control.h"

namespace weir {
namespace {

Exprs translate_into(Builder& builder, const Subgraph& graph, const Exprs& inputs, NodeTranslator translator);

Exprs translate_node(Builder& builder, const Node& node, const Exprs& inputs, NodeTranslator translator) {
  const auto call = [&](std::string_view name, const Exprs& arguments) {
    Exprs results = translate_into(builder, node.attributes.get<Subgraph>(name), arguments, translator);
    builder.origin = node.name;
    return results;
  };
  if (node.primitive == &prim::kIf) {
    const size_t split = 1 + node.attributes.get<Subgraph>("then")->inputs().size();
    return ops::cond(
        inputs[0], [&] { return call("then", inputs.sub(1, split)); },
        [&] { return call("else", inputs.sub(split)); });
  }
  if (node.primitive == &prim::kWhile) {
    // Whether to go on is carried as the first value.
    const size_t split = 1 + node.output_count();
    const auto trip = [&](const Exprs& values) {
      Exprs arguments = values.sub(1);
      arguments.append(inputs.sub(split));
      return call("body", arguments);
    };
    return ops::while_loop(inputs.sub(0, split), [](const Exprs& values) { return values[0]; }, trip).sub(1);
  }
  try {
    return translator(builder, node, inputs);
  } catch (const Error& error) {
    // A branch or a loop turns an error into a check. This code keeps that check from being left out.
    throw Error(ErrorCode::Unimplemented, error.what()).within(to_string(node));
  } catch (const NotYetKnown&) {
    unsupported("exporting {} with shapes that are not known", node);
  }
}

Exprs translate_into(Builder& builder, const Subgraph& graph, const Exprs& inputs,
                     NodeTranslator translator) {
  return builder.replay(Region::whole(graph), inputs, [&](const Node& node, const Exprs& operands) {
    return translate_node(builder, node, operands, translator);
  });
}

}  // namespace

std::shared_ptr<Graph> translate(const Subgraph& graph, NodeTranslator translator) {
  auto result = std::make_shared<Graph>();
  Builder builder(*result);
  Exprs inputs;
  for (const Value input : graph->inputs()) inputs.push_back(builder.parameter(input.type()));
  builder.finish(translate_into(builder, graph, inputs, translator));
  builder.remove_unused();
  return result;
}

}  // namespace weir

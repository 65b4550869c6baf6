#include "ops/builder.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "ops/builder_state.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/execute.h"
#include "ops/list.h"
#include "ops/primitive.h"

namespace weir {
namespace {

Value add_leaf(Graph& graph, const Primitive& primitive, ValueType type) {
  Node& node = graph.add_node(std::string(primitive.name), {}, 1);
  node.primitive = &primitive;
  node.set_type(0, std::move(type));
  return node.output();
}

Exprs outputs_of(Builder& builder, const Node& node) {
  Exprs outputs;
  for (int index = 0; index < node.output_count(); ++index) outputs.emplace_back(builder, node.output(index));
  return outputs;
}

/// A node that computes the same already. It must be among the users of any input, so no table is kept.
const Node* find_equal_node(const Primitive& primitive, std::span<const Value> inputs,
                            const Attributes& attributes) {
  constexpr size_t kMaxCandidates = 32;  // Keeps building linear where a value has very many users.
  const auto variable = std::ranges::find_if(inputs, [](Value input) { return !input.type().constant; });
  if (variable == inputs.end()) return nullptr;
  const auto same = [](Value a, Value b) {
    return a == b || same_constant(a.type().constant, b.type().constant);
  };
  const std::span<const Use> uses = variable->uses();
  for (const Use& use : uses.last(std::min(uses.size(), kMaxCandidates))) {
    const Node& node = *use.node;
    if (node.primitive == &primitive && std::ranges::equal(node.inputs(), inputs, same) &&
        node.attributes == attributes) {
      return &node;
    }
  }
  return nullptr;
}

Exprs apply_in_f32(Builder& builder, const Primitive& primitive, Exprs inputs, const Attributes& attributes,
                   DType half) {
  for (Expr& input : inputs) {
    if (input.dtype() == half) input = ops::cast(input, DType::Float32);
  }
  const auto mixed = std::ranges::find_if(inputs, is_half, &Expr::dtype);
  if (mixed != inputs.end()) fail("operands of types {} and {} do not mix", half, mixed->dtype());
  Exprs results = builder.apply_all(primitive, inputs, attributes);
  for (Expr& result : results) {
    if (result.dtype() == DType::Float32) result = ops::cast(result, half);
  }
  return results;
}

void remove_unneeded(Graph& graph) {
  std::vector<bool> is_kept(graph.id_limit());
  for (const Node* node : needed_nodes(graph)) is_kept[node->id()] = true;
  for (const Value input : graph.inputs()) is_kept[input.node->id()] = true;
  std::vector<Node*> unneeded = graph.nodes();
  std::erase_if(unneeded, [&](const Node* node) { return is_kept[node->id()]; });
  std::ranges::reverse(unneeded);
  for (Node* node : unneeded) {
    for (int index = 0; index < node->input_count(); ++index) Graph::set_input(*node, index, {});
  }
  for (Node* node : unneeded) graph.remove(*node);
}

}  // namespace

Value Builder::State::localize(Value value, size_t depth) {
  Scope::State& scope = *scopes[depth];
  if (scope.owns(value)) return value;
  if (value.type().constant) return add_leaf(*scope.graph, prim::kConstant, value.type());
  if (depth == 0) fail(ErrorCode::Internal, "a value is used outside the branch or loop that makes it");
  const Value outer = localize(value, depth - 1);
  const auto [capture, is_new] = scope.capture_of.try_emplace(outer);
  if (is_new) {
    capture->second = add_leaf(*scope.graph, prim::kParameter, outer.type());
    scope.captures.emplace_back(outer, capture->second);
  }
  return capture->second;
}

Builder::Builder(Graph& graph) : state_(std::make_unique<State>()) {
  state_->outermost.graph = &graph;
  state_->scopes.push_back(&state_->outermost);
}

Builder::~Builder() = default;

Expr Builder::parameter(const ValueType& type) {
  Graph& graph = *state_->innermost().graph;
  const Value value = add_leaf(graph, prim::kParameter, type);
  graph.mark_input(value);
  return {*this, value};
}

void Builder::finish(const Exprs& outputs) {
  Scope::State& scope = state_->innermost();
  for (const Expr& output : outputs) {
    scope.graph->mark_output(state_->localize((output ? output : apply(prim::kAbsent, {})).value()));
  }
  for (Node* effect : scope.effects) scope.graph->mark_effect(*effect);
}

void Builder::remove_unused() { remove_unneeded(*state_->innermost().graph); }

Exprs Builder::apply_all(const Primitive& primitive, const Exprs& inputs, const Attributes& attributes) {
  std::vector<const ValueType*> types;
  uint64_t sources = 0;
  for (const Expr& input : inputs) {
    types.push_back(&input.type());
    sources |= input.type().sources;
    if (primitive.takes_unknown_types) continue;
    const DType dtype = input.dtype();
    if (primitive.computes_in_f32 && is_half(dtype))
      return apply_in_f32(*this, primitive, inputs, attributes, dtype);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (reads_value_of(primitive, index)) wish_known(inputs[index]);
  }

  Inference inference(types, attributes);
  primitive.infer(inference);
  std::vector<ValueType>& results = inference.results;
  const Application application{*this, inputs, attributes, results};
  if (const std::optional<Tensors> folded = state_->folder.fold(primitive, application)) {
    Exprs constants;
    for (const Tensor& value : *folded) constants.push_back(constant(value));
    return constants;
  }
  const bool is_effect = primitive.is_effect || attributes.has("has_effects");
  if (results.size() == 1 && !is_effect) {
    propagate_partial(primitive, application);
    if (const Tensor value = complete_partial(results[0])) return constant(value);
    if (results[0].is_plannable() && results[0].shape.dims().contains(0)) {
      return constant(Tensor::empty(results[0].dtype, results[0].shape.dims()));
    }
  }
  if (primitive.simplify != nullptr) {
    if (Exprs simpler = primitive.simplify(application); !simpler.empty()) return simpler;
  }

  std::vector<Value> operands;
  for (const Expr& input : inputs) operands.push_back(state_->localize(input.value()));
  if (const Node* equal = is_effect ? nullptr : find_equal_node(primitive, operands, attributes)) {
    return outputs_of(*this, *equal);
  }
  Scope::State& scope = state_->innermost();
  Node& node = scope.graph->add_node(std::string(primitive.name), operands, static_cast<int>(results.size()),
                                     attributes);
  node.name = origin;
  node.primitive = &primitive;
  for (int index = 0; index < node.output_count(); ++index) {
    results[index].sources = sources;
    node.set_type(index, std::move(results[index]));
  }
  if (is_effect) scope.effects.push_back(&node);
  return outputs_of(*this, node);
}

Expr Builder::constant(const Tensor& value) {
  check(static_cast<bool>(value), "a constant needs a value");
  ValueType type = ValueType::of(value);
  type.constant = value.dense().owned();
  if (value.dtype() == DType::List)
    type.list = std::make_shared<ListType>(list_type_of(TensorList::in(value)));
  return {*this, add_leaf(*state_->innermost().graph, prim::kConstant, std::move(type))};
}

Expr Builder::scalar(double value, DType dtype) {
  if (dtype == DType::Float32) return constant(Tensor::scalar(static_cast<float>(value)));
  // Through int64, a negative number wraps into an unsigned type.
  const bool is_whole = is_integer(dtype) && std::abs(value) < 0x1p63;
  return ops::cast(is_whole ? index(static_cast<int64_t>(value)) : constant(Tensor::scalar(value)), dtype);
}

Expr Builder::index(int64_t value) { return constant(Tensor::scalar(value)); }

Expr Builder::ints(std::span<const int64_t> values) { return constant(Tensor::vector(values)); }

void Builder::wish_known(Expr value) const {
  const uint64_t sources = value.type().sources;
  if (sources != 0 && (sources & ~specializable_inputs) == 0) throw Respecialize(sources);
}

Builder::Scope::Scope(Builder& builder) : builder_(builder), state_(std::make_unique<State>()) {
  state_->owned_graph = std::make_shared<Graph>();
  state_->graph = state_->owned_graph.get();
  resume();
}

Builder::Scope::~Scope() { suspend(); }

void Builder::Scope::suspend() { std::erase(builder_.state_->scopes, state_.get()); }

void Builder::Scope::resume() { builder_.state_->scopes.push_back(state_.get()); }

Builder::Scope::Body Builder::Scope::finish(const Exprs& outputs) {
  builder_.finish(outputs);
  suspend();
  Graph& graph = *state_->graph;
  std::vector<bool> is_needed(graph.id_limit());
  for (const Node* node : needed_nodes(graph)) is_needed[node->id()] = true;
  Body body{state_->owned_graph};
  for (const auto& [outer, inner] : state_->captures) {
    if (!is_needed[inner.node->id()]) continue;
    graph.mark_input(inner);
    body.captures.emplace_back(builder_, outer);
  }
  remove_unneeded(graph);
  return body;
}

}  // namespace weir

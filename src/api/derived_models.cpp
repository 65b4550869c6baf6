// Models made from another: with other weights, or with gradients.

#include <algorithm>
#include <array>

#include "api/model_impl.h"
#include "base/check.h"
#include "formats/tensorflow/object_graph.h"
#include "ops/gradients/backward.h"
#include "transform/gradient.h"

namespace weir {
namespace {

std::optional<size_t> position_of(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

std::vector<Port> joined(std::vector<Port> first, const std::vector<Port>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Endpoint gradient_port(const Port& of, const std::vector<Endpoint>& beside) {
  check(is_differentiable({of.dtype}), "'{}' is of type {}, which has no gradient", of.name, of.dtype);
  check(find_endpoint(beside, "d/" + of.name) == nullptr, "the model has 'd/{}' already", of.name);
  return {{"d/" + of.name, of.dtype, of.shape}};
}

/// The step of `model`, with gradients of some results as further inputs, and of some arguments or weights as
/// further outputs.
struct GradientStep {
  Model::Impl* model;
  /// Positions among the step's results.
  std::vector<size_t> of;
  /// Each is a position among the step's arguments, or else a weight.
  std::vector<std::pair<size_t, const Weight*>> wrt;

  Exprs operator()(Builder& builder, const Exprs& all, const Substitutes& substitutes) const {
    const size_t input_count = model->input_ports.size();
    Exprs arguments = all.sub(0, input_count);
    arguments.append(all.sub(input_count + of.size()));
    Exprs xs;
    for (const auto& [position, weight] : wrt) {
      if (weight == nullptr) {
        xs.push_back(arguments[position]);
        check(static_cast<bool>(xs.back()), "a variable that has no value has no gradient");
      } else {
        xs.push_back(substitutes.contains(weight->name) ? substitutes.at(weight->name)
                                                        : builder.constant(weight->value));
      }
    }
    const auto step = [&](const Exprs& variables) {
      Exprs given = arguments;
      Substitutes weights = substitutes;
      for (size_t i = 0; i < wrt.size(); ++i)
        (wrt[i].second != nullptr ? weights[wrt[i].second->name] : given[wrt[i].first]) = variables[i];
      return model->weighted_step(builder, given, weights);
    };
    const auto seed = [&](const Exprs& outputs) {
      Exprs gradients(outputs.size());
      for (size_t i = 0; i < of.size(); ++i) gradients[of[i]] = all[input_count + i];
      return gradients;
    };
    auto [results, gradients] = differentiate(builder, xs, step, seed);
    results.insert(results.begin() + std::ssize(model->output_ports), gradients.begin(), gradients.end());
    return results;
  }
};

/// Whether a value is the statistics of a batch normalisation, or the geometry of a resize.
bool is_setting(Value value, int depth = 0) {
  constexpr int kMaxDepth = 4;
  constexpr auto kCarriers =
      std::to_array<std::string_view>({"Identity", "ReadVariableOp", "Cast", "Convert"});
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const std::string_view op = std::string_view(use.node->op).substr(use.node->op.find('.') + 1);
    if (op.starts_with("FusedBatchNorm") || op == "BatchNormalization" || op == "BatchNormInference")
      return use.index >= 3;
    if (op == "Resize" || op == "Upsample" || op == "Interpolate") return use.index >= 1;
    return depth < kMaxDepth && std::ranges::count(kCarriers, op) > 0 && use.node->output_count() > 0 &&
           is_setting(use.node->output(), depth + 1);
  });
}

/// Where a file spells a batch normalisation out, only the names that frameworks give tell its statistics.
bool is_named_as_statistics(std::string_view name) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"moving_mean", "moving_variance", "running_mean", "running_var"});
  return std::ranges::any_of(
      kNames, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

}  // namespace

const std::vector<Weight>& Model::Impl::weights() {
  std::call_once(has_weights_, [&] {
    if (base_) {
      weights_ = base_->weights();
      for (Weight& weight : weights_) {
        if (derivation_.weights.contains(weight.name)) weight.value = derivation_.weights.at(weight.name);
      }
      return;
    }
    // Nodes of different functions may have one name.
    std::map<std::string, int> uses;
    const auto add = [&](Weight weight) {
      const int earlier = uses[weight.name]++;
      if (earlier > 0) weight.name += format("#{}", earlier + 1);
      weights_.push_back(std::move(weight));
    };
    for (const auto& variable : interface.needs.variables) {
      const Tensor value = initial_value(*variable);
      if (!interface.needs.written.contains(variable.get()) && is_float(value.dtype()))
        add({variable->id, value, variable.get()});
    }
    for (const auto& [node, value] : interface.needs.constant_weights)
      add({node->name, value, nullptr, node});
  });
  return weights_;
}

const Weight& Model::Impl::weight(std::string_view name) {
  const auto found = std::ranges::find(weights(), name, &Weight::name);
  if (found != weights_.end()) return *found;
  constexpr size_t kListed = 8;
  std::vector<Port> some;
  for (const Weight& weight : std::span(weights_).first(std::min(weights_.size(), kListed)))
    some.push_back({weight.name});
  fail(ErrorCode::NotFound, "there is no weight '{}'; the {} weights include {}", name, weights_.size(),
       quoted_names(some));
}

TensorMap Model::weights() const {
  TensorMap values;
  for (const Weight& weight : impl_->weights()) values[weight.name] = weight.value.clone();
  return values;
}

std::vector<std::string> Model::trainable() const {
  const std::vector<Weight>& weights = impl_->weights();
  const bool has_variables =
      std::ranges::any_of(weights, [](const Weight& weight) { return weight.variable != nullptr; });
  const ModelFile& file = *impl_->interface.file;
  std::set<std::string> frozen = tensorflow::frozen_variables(file);
  for (const Node* node : file.graph->nodes()) {
    if (!node->variable || node->output_count() == 0) continue;
    if (!node->attributes.get_or("trainable", true) || is_setting(node->output()))
      frozen.insert(node->variable->id);
  }
  std::vector<std::string> names;
  for (const Weight& weight : weights) {
    const bool is_frozen = frozen.contains(weight.name) || is_named_as_statistics(weight.name) ||
                           (weight.node != nullptr && is_setting(weight.node->output()));
    if (has_variables == (weight.variable != nullptr) && !is_half(weight.value.dtype()) && !is_frozen)
      names.push_back(weight.name);
  }
  return names;
}

Model Model::with_weights(const TensorMap& values) const {
  Derivation derived{.inputs = impl_->interface.inputs, .outputs = impl_->interface.outputs};
  for (const auto& [name, value] : values) {
    const Tensor& present = impl_->weight(name).value;
    Interface::check_input({{name, present.dtype(), present.shape()}}, value, "weight");
    derived.weights[name] = value.clone();
  }
  derived.step = [base = impl_.get(), replaced = derived.weights](Builder& builder, const Exprs& arguments,
                                                                  Substitutes weights) {
    for (const auto& [name, value] : replaced) weights.try_emplace(name, builder.constant(value));
    return base->weighted_step(builder, arguments, weights);
  };
  return Model(std::make_shared<Impl>(impl_, std::move(derived)));
}

Model Model::gradient(const std::vector<std::string>& of, const std::vector<std::string>& wrt) const {
  check(!of.empty() && !wrt.empty(), "a gradient is of at least one value, with respect to at least one");
  Derivation derived{
      .inputs = impl_->interface.inputs, .outputs = impl_->interface.outputs, .is_differentiated = true};
  GradientStep step{impl_.get()};
  const std::vector<Port> results = joined(outputs(), state());
  for (const std::string& name : of) {
    const std::optional<size_t> position = position_of(results, name);
    if (!position)
      fail(ErrorCode::NotFound, "there is no output or state '{}'; the names are {}", name,
           quoted_names(results));
    derived.inputs.push_back(gradient_port(results[*position], derived.inputs));
    step.of.push_back(*position);
  }
  const std::vector<Port> arguments = joined(inputs(), state());
  for (const std::string& name : wrt) {
    const std::optional<size_t> position = position_of(arguments, name);
    if (!position && std::ranges::count(impl_->weights(), name, &Weight::name) == 0) {
      fail(ErrorCode::NotFound, "there is no input, state or weight '{}'; the inputs and state are {}", name,
           quoted_names(arguments));
    }
    const Weight* weight = position ? nullptr : &impl_->weight(name);
    const Port port =
        position ? arguments[*position] : Port{name, weight->value.dtype(), weight->value.shape()};
    derived.outputs.push_back(gradient_port(port, derived.outputs));
    step.wrt.emplace_back(position.value_or(0), weight);
  }
  derived.step = std::move(step);
  return Model(std::make_shared<Impl>(impl_, std::move(derived)));
}

}  // namespace weir

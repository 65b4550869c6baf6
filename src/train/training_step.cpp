#include "train/training_step.h"

#include <algorithm>

#include "ops/primitive.h"
#include "ops/scan.h"
#include "ops/vocabulary.h"
#include "transform/gradient.h"

namespace weir {
namespace {

Expr total(Expr x) { return ops::all_axes(Reduction::Sum, x); }

std::shared_ptr<Variable> hidden_variable(const std::string& name, const Tensor& initial) {
  return std::make_shared<Variable>(Variable{
      .id = name, .dtype = initial.dtype(), .shape = initial.shape(), .initial = initial, .is_hidden = true});
}

/// Every element is `value`, and all share one place in memory.
Tensor filled_like(const Tensor& model, double value) {
  Graph graph;
  return Builder(graph)
      .scalar(value, model.dtype())
      .constant()
      .view(model.shape(), Dims::filled(model.rank(), 0));
}

}  // namespace

TrainingStep::TrainingStep(std::shared_ptr<Model::Impl> model, TrainOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      optimizer_(find_optimizer(options_.optimizer.kind)) {
  check(static_cast<bool>(options_.optimizer.rate), "the optimizer needs a rate");
  for (const std::string& name : options_.trainable.value_or(Model(model_).trainable())) {
    const Weight* weight = &model_->weight(name);
    check(std::ranges::count(weights_, weight) == 0, "weight '{}' is listed twice", name);
    weights_.push_back(weight);
  }
  check(!weights_.empty(), "there is no weight to train");

  for (Endpoint input : model_->interface.inputs) {
    // The model checks each step's own shape.
    batch_.push_back(options_.through_time ? Endpoint{{input.port.name, input.port.dtype}}
                                           : std::move(input));
  }
  const std::vector<Port>& outputs = model_->output_ports;
  check(!options_.losses.empty(), "there is no loss");
  for (const Loss& loss : options_.losses) {
    const auto output = loss.output.empty() && outputs.size() == 1
                            ? outputs.begin()
                            : std::ranges::find(outputs, loss.output, &Port::name);
    if (output == outputs.end()) {
      fail(ErrorCode::NotFound, "a loss must name one of the outputs {}, but names '{}'",
           quoted_names(outputs), loss.output);
    }
    const LossKind& kind = find_loss(loss.kind);
    const Port target{loss.target.empty() ? output->name : loss.target,
                      kind.takes_labels ? DType::Unknown : output->dtype};
    terms_.push_back({&kind, static_cast<size_t>(output - outputs.begin()),
                      kind.needs_target ? add_input(target) : -1,
                      loss.mask.empty() ? -1 : add_input({loss.mask})});
  }
}

int TrainingStep::add_input(const Port& port) {
  if (find_endpoint(batch_, port.name) == nullptr) batch_.push_back({port});
  return static_cast<int>(find_endpoint(batch_, port.name) - batch_.data());
}

Model TrainingStep::as_model(bool updates) const {
  Derivation derived{
      .inputs = batch_, .outputs = {{{"loss", DType::Float64, Shape::scalar()}}}, .is_differentiated = true};
  derived.inputs.push_back({{"(rate)", DType::Float64, Shape::scalar()}});
  derived.variables.push_back(hidden_variable("(updates)", Tensor::scalar<int64_t>(0)));
  for (const Weight* weight : weights_)
    derived.variables.push_back(hidden_variable("(weight) " + weight->name, weight->value));
  for (const Weight* weight : weights_) {
    for (int slot = 0; slot < optimizer_.slot_count; ++slot) {
      derived.variables.push_back(hidden_variable(format("({} {}) {}", optimizer_.name, slot, weight->name),
                                                  filled_like(weight->value, optimizer_.slot_start)));
    }
  }
  derived.step = [self = shared_from_this(), updates](Builder& builder, const Exprs& arguments,
                                                      const Substitutes& /*weights*/) {
    return self->trace(builder, arguments, updates);
  };
  derived.base_inputs = [model = model_,
                         through_time = options_.through_time](std::span<const Tensor> batch) {
    Tensors inputs;
    for (const Port& port : model->input_ports) {
      const Tensor& input = batch[inputs.size()];
      inputs.push_back(through_time && has_rows(port, input.rank()) ? input.row(0) : input);
    }
    return inputs;
  };
  return Model(std::make_shared<Model::Impl>(model_, std::move(derived)));
}

Exprs TrainingStep::run_model(const Exprs& batch, const Exprs& state, const Substitutes& weights) const {
  const std::vector<Port>& ports = model_->input_ports;
  Builder& builder = weights.begin()->second.builder();
  const auto step = [&](Exprs inputs, const Exprs& before) {
    inputs.append(before);
    return model_->weighted_step(builder, inputs, weights);
  };
  if (!options_.through_time) return step(batch.sub(0, ports.size()), state);

  Exprs sequences;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!has_rows(ports[i], batch[i].rank())) continue;
    sequences.push_back(batch[i]);
    match_dims(batch[i].dim(0), sequences[0].dim(0), "the inputs' numbers of steps");
  }
  check(!sequences.empty(),
        "at least one input needs a first axis that counts the steps, beyond its own axes");
  check(std::ranges::count(state, Expr()) == 0, "training through time needs a value for every variable");
  const auto carried = static_cast<ptrdiff_t>(state.size());
  Exprs results = ops::counted_loop(ops::dim_of(sequences[0], 0), state, sequences,
                                    [&](const Exprs& before, const Exprs& rows) {
                                      Exprs inputs = batch.sub(0, ports.size());
                                      auto row = rows.begin();
                                      for (size_t i = 0; i < ports.size(); ++i) {
                                        if (has_rows(ports[i], inputs[i].rank())) inputs[i] = *row++;
                                        check(inputs[i].shape().is_compatible_with(ports[i].shape),
                                              "each step of input '{}' must be {}, but is {}", ports[i].name,
                                              ports[i].shape, inputs[i].shape());
                                      }
                                      Exprs outputs = step(inputs, before);
                                      std::rotate(outputs.begin(), outputs.end() - carried, outputs.end());
                                      return outputs;
                                    });
  std::rotate(results.begin(), results.begin() + carried, results.end());
  return results;
}

Expr TrainingStep::term_of(size_t index, const Exprs& outputs, const Exprs& batch) const {
  const Term& term = terms_[index];
  const Expr output = outputs[term.output];
  check(is_float(output.dtype()), "a loss needs floats, but output '{}' is {}",
        model_->output_ports[term.output].name, output.type());
  Expr target;
  if (term.target >= 0) {
    // Broadcasting would quietly compare every example with every other.
    target = batch[term.target];
    const Dims wanted = output.dims().sub(0, output.rank() - (term.kind->takes_labels ? 1 : 0));
    check(target.shape().is_compatible_with(wanted), "the target '{}' must be {}, but is {}",
          batch_[term.target].port.name, Shape(wanted), target.shape());
  }
  Expr losses = term.kind->of(output, target, options_.losses[index].parameter);
  if (term.mask >= 0) {
    const Expr mask = batch[term.mask];
    check(mask.rank() <= losses.rank(), "the mask {} has more axes than the losses {}", mask.shape(),
          losses.shape());
    const Expr factors = ops::expand_dims(ops::cast(mask, losses.dtype()),
                                          Dims::iota(losses.rank()).sub(mask.rank(), losses.rank()));
    losses = losses * ops::broadcast_to(factors, ops::shape_of(losses));
  }
  return ops::all_axes(Reduction::Mean, losses) * options_.losses[index].weight;
}

Exprs TrainingStep::loss_of(const Exprs& batch, const Exprs& state, const Exprs& weights) const {
  Substitutes substitutes;
  for (size_t i = 0; i < weights.size(); ++i) substitutes[weights_[i]->name] = weights[i];
  const Exprs outputs = run_model(batch, state, substitutes);
  Expr loss = weights[0].builder().scalar(0, DType::Float64);
  const auto add = [&](Expr term) { loss = loss + ops::cast(term, DType::Float64); };
  for (size_t index = 0; index < terms_.size(); ++index) add(term_of(index, outputs, batch));
  for (const Expr& weight : weights) {
    if (options_.l1 != 0) add(total(ops::abs(weight)) * options_.l1);
    if (options_.l2 != 0) add(total(ops::square(weight)) * options_.l2);
  }
  Exprs results{loss};
  results.append(outputs.sub(model_->output_ports.size()));
  return results;
}

void TrainingStep::clip(Exprs& gradients) const {
  if (const double bound = options_.clip_value; bound > 0) {
    for (Expr& gradient : gradients)
      gradient = ops::clip(gradient, like(gradient, -bound), like(gradient, bound));
  }
  if (options_.clip_norm <= 0) return;
  Expr squares = gradients[0].builder().scalar(0, DType::Float64);
  for (const Expr& gradient : gradients)
    squares = squares + ops::cast(total(ops::square(gradient)), DType::Float64);
  const Expr factor =
      options_.clip_norm / ops::maximum(ops::sqrt(squares), like(squares, options_.clip_norm));
  for (Expr& gradient : gradients) gradient = gradient * ops::cast(factor, gradient.dtype());
}

Exprs TrainingStep::trace(Builder& builder, const Exprs& arguments, bool updates) const {
  const size_t first_state = batch_.size() + 1;
  const size_t first_own = first_state + count_index();
  const Exprs batch = arguments.sub(0, batch_.size());
  const Exprs state = arguments.sub(first_state, first_own);
  Exprs own = arguments.sub(first_own);
  const Exprs weights = own.sub(1, 1 + weights_.size());
  if (!updates) {
    Exprs results = loss_of(batch, state, weights);
    results.append(own);
    return results;
  }

  const auto seed = [](const Exprs& outputs) {
    Exprs gradients(outputs.size());
    gradients[0] = like(outputs[0], 1);
    return gradients;
  };
  auto [results, gradients] =
      differentiate(builder, weights, [&](const Exprs& xs) { return loss_of(batch, state, xs); }, seed);
  builder.origin = "optimizer";
  clip(gradients);
  const Optimizer& chosen = options_.optimizer;
  const Expr rate = arguments[batch_.size()];
  const double decay = chosen.weight_decay.value_or(optimizer_.default_weight_decay);
  own[0] = own[0] + 1.0;
  auto first_slot = own.begin() + 1 + std::ssize(weights);
  for (size_t i = 0; i < weights.size(); ++i) {
    Exprs slots(first_slot, first_slot + optimizer_.slot_count);
    const Update update{gradients[i],
                        rate,
                        ops::cast(own[0], DType::Float64),
                        chosen.beta1,
                        chosen.beta2.value_or(optimizer_.default_beta2),
                        chosen.epsilon};
    const Expr kept =
        decay == 0 ? weights[i] : weights[i] * ops::cast(1.0 - rate * decay, weights[i].dtype());
    own[1 + i] = kept - optimizer_.step(update, slots);
    first_slot = std::ranges::copy(slots, first_slot).out;
  }
  results.append(own);
  return results;
}

}  // namespace weir

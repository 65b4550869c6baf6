#pragma once

#include <memory>
#include <vector>

#include "api/model_impl.h"
#include "train/losses.h"
#include "train/optimizers.h"
#include "weir/train.h"

namespace weir {

/// A training update as the step of a model. Its inputs are a batch and the rate, and its output is the loss.
/// Its state is the trained model's, then the count of updates, the weights, and the optimiser's slots.
class TrainingStep : public std::enable_shared_from_this<TrainingStep> {
 public:
  TrainingStep(std::shared_ptr<Model::Impl> model, TrainOptions options);

  /// Without `updates`, the step only computes the loss.
  Model as_model(bool updates) const;

  const TrainOptions& options() const { return options_; }
  const std::vector<const Weight*>& weights() const { return weights_; }
  /// Where the count of updates is in the state.
  size_t count_index() const { return model_->all_state_ports.size(); }

 private:
  struct Term {
    const LossKind* kind;
    size_t output;
    /// Positions in a batch, or negative.
    int target;
    int mask;
  };

  int add_input(const Port& port);
  /// The loss, then the model's next state.
  Exprs loss_of(const Exprs& batch, const Exprs& state, const Exprs& weights) const;
  /// The model's outputs, then its next state.
  Exprs run_model(const Exprs& batch, const Exprs& state, const Substitutes& weights) const;
  Expr term_of(size_t index, const Exprs& outputs, const Exprs& batch) const;
  void clip(Exprs& gradients) const;
  Exprs trace(Builder& builder, const Exprs& arguments, bool updates) const;

  std::shared_ptr<Model::Impl> model_;
  TrainOptions options_;
  const OptimizerKind& optimizer_;
  std::vector<const Weight*> weights_;
  std::vector<Endpoint> batch_;
  std::vector<Term> terms_;
};

}  // namespace weir

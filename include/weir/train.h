#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weir/model.h"

namespace weir {

/// The learning rate for an update, counted from 0.
using RateSchedule = std::function<double(int64_t update)>;

namespace rates {

WEIR_API RateSchedule fixed(double rate);
/// Multiplied by `factor` after each `period` updates.
WEIR_API RateSchedule step(double rate, double factor, int64_t period);
/// `rate * factor^update`
WEIR_API RateSchedule exponential(double rate, double factor);
/// `rate / (1 + gamma * update)^power`
WEIR_API RateSchedule inverse(double rate, double gamma, double power);
/// `rate * (1 - update / updates)^power`, and zero after that.
WEIR_API RateSchedule polynomial(double rate, double power, int64_t updates);
/// Falls from `rate` to zero, most steeply at `middle`: `rate / (1 + exp(gamma * (update - middle)))`.
WEIR_API RateSchedule sigmoid(double rate, double gamma, int64_t middle);
/// Each rate holds from its update until the next. There must be one for update 0.
WEIR_API RateSchedule piecewise(std::map<int64_t, double> rates);
/// From `low` to `high` and back, in straight lines, every `period` updates.
WEIR_API RateSchedule cycle(double low, double high, int64_t period);
/// `schedule`, scaled up from near zero over the first `updates`.
WEIR_API RateSchedule ramp(RateSchedule schedule, int64_t updates);

}  // namespace rates

struct Optimizer {
  /// "sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam", "adamw", "adamax", "nadam",
  /// "amsgrad" or "adabelief".
  std::string kind = "adam";
  RateSchedule rate = rates::fixed(0.001);
  /// The decay of the running mean of gradients, or the momentum.
  double beta1 = 0.9;
  /// The decay of the running mean of their squares. The default is 0.9 for "rmsprop", 0.95 for "adadelta",
  /// and otherwise 0.999.
  std::optional<double> beta2;
  double epsilon = 1e-7;
  /// Each update shrinks the weights by this times the rate. The default is 0.004 for "adamw", and otherwise
  /// 0.
  std::optional<double> weight_decay;
};

/// One term of what training minimises: a mean over all examples. docs/training.md defines each kind.
struct Loss {
  std::string kind = "squared_error";
  /// The model's output. It may be left out if there is only one.
  std::string output;
  /// The name under which each batch holds the wanted values. The default is the output's own.
  std::string target;
  /// If not empty, the name under which each batch holds a factor for each example's loss.
  std::string mask;
  double weight = 1;
  /// Where "huber" turns linear, or the weight of positive targets in "weighted_cross_entropy".
  double parameter = 1;
};

struct TrainOptions {
  std::vector<Loss> losses = {Loss{}};
  Optimizer optimizer;
  /// Names from `Model::weights`. The default is `Model::trainable`.
  std::optional<std::vector<std::string>> trainable;
  /// Factors of the weights' summed magnitudes and squares, which are added to the loss.
  double l1 = 0;
  double l2 = 0;
  /// Where positive, bounds for each element of the gradients, and then for their length all together.
  double clip_value = 0;
  double clip_norm = 0;
  /// Truncated back-propagation through time: each batch stacks several steps along a new first axis, as for
  /// `Stream::run`. Gradients flow back through those, and the state carries on into the next batch.
  bool through_time = false;
};

struct Progress {
  int epoch = 0;
  /// How many of this epoch's batches are done, and how many it has.
  size_t batch = 0;
  size_t batches = 0;
  /// Of the last batch.
  double loss = 0;
};

struct FitOptions {
  int epochs = 1;
  /// Its mean loss is recorded after each epoch.
  std::span<const TensorMap> validation;
  /// Called after each update. Training stops if it returns false.
  std::function<bool(const Progress&)> callback;
  /// Draws a bar on standard error, if that is a terminal.
  bool shows_progress = false;
};

struct History {
  /// For each update.
  std::vector<double> losses;
  /// The means, for each whole epoch.
  std::vector<double> epoch_losses;
  std::vector<double> validation_losses;
};

/// Trains a copy of a model's weights. A whole update, from the inputs to the new weights, is one plan. One
/// thread at a time may use it. A call that throws changes nothing.
class WEIR_API Trainer {
 public:
  Trainer(const Model& model, const TrainOptions& options);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// What a batch holds: the model's inputs, then the targets and masks.
  std::span<const Port> inputs() const;

  /// One update. Returns the loss before it.
  double step(const TensorMap& batch);
  /// The mean loss over `batches`, in order and from the initial state. Nothing changes.
  double evaluate(std::span<const TensorMap> batches);
  /// Goes through `batches` in order, starting each epoch from the model's initial state.
  History fit(std::span<const TensorMap> batches, const FitOptions& options = {});
  /// Returns the model's state, but not its weights, to the initial values, as between two recordings.
  void reset_state();

  /// How many updates have been made.
  int64_t updates() const;
  /// A new model with the present weights.
  Model model() const;

  /// Holds the weights, the optimiser's state, the model's state and the count of updates. The file is
  /// replaced atomically. A trainer of the same model and options that loads it goes on exactly as this one
  /// would.
  void save_checkpoint(const std::filesystem::path& path) const;
  void load_checkpoint(const std::filesystem::path& path);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir

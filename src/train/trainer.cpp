#include <array>
#include <numeric>

#include "api/stream_impl.h"
#include "base/check.h"
#include "base/file.h"
#include "base/progress_bar.h"
#include "base/replace.h"
#include "train/training_step.h"

namespace weir {
namespace {

double step_with_rate(Stream& stream, TensorMap batch, double rate) {
  batch.insert_or_assign(stream.model().inputs().back().name, Tensor::scalar(rate));
  return *stream.step(batch).begin()->second.data<double>();
}

Stream::Impl& inside(Stream& stream) { return *Stream::Impl::of(std::array{&stream})[0]; }

}  // namespace

/// All that training changes is the state of one stream, so a checkpoint is that stream's snapshot.
class Trainer::Impl {
 public:
  Impl(const Model& trained, const TrainOptions& options)
      : model(trained),
        definition(std::make_shared<TrainingStep>(trained.impl(), options)),
        stream(definition->as_model(true).stream()),
        state(inside(stream).state) {}

  Model model;
  std::shared_ptr<const TrainingStep> definition;
  Stream stream;
  const Tensors& state;
  std::optional<Model> evaluation;
};

Trainer::Trainer(const Model& model, const TrainOptions& options)
    : impl_(std::make_unique<Impl>(model, options)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::span<const Port> Trainer::inputs() const {
  const std::span<const Port> with_rate = impl_->stream.model().inputs();
  return with_rate.first(with_rate.size() - 1);
}

int64_t Trainer::updates() const { return *impl_->state[impl_->definition->count_index()].data<int64_t>(); }

double Trainer::step(const TensorMap& batch) {
  return step_with_rate(impl_->stream, batch, impl_->definition->options().optimizer.rate(updates()));
}

double Trainer::evaluate(std::span<const TensorMap> batches) {
  check(!batches.empty(), "there is no batch to evaluate");
  if (!impl_->evaluation) impl_->evaluation = impl_->definition->as_model(false);
  Stream stream = impl_->evaluation->stream();
  const size_t first = impl_->definition->count_index() + 1;
  for (size_t i = first; i < first + impl_->definition->weights().size(); ++i)
    inside(stream).assign(i, impl_->state[i]);
  double total = 0;
  for (const TensorMap& batch : batches) total += step_with_rate(stream, batch, 0);
  return total / static_cast<double>(batches.size());
}

History Trainer::fit(std::span<const TensorMap> batches, const FitOptions& options) {
  check(!batches.empty(), "there is no batch to train on");
  History history;
  std::optional<ProgressBar> bar;
  if (options.shows_progress) bar.emplace();
  const auto count = static_cast<double>(batches.size());
  for (int epoch = 0; epoch < options.epochs; ++epoch) {
    reset_state();
    for (size_t index = 0; index < batches.size(); ++index) {
      const double loss = history.losses.emplace_back(step(batches[index]));
      if (bar) bar->update(static_cast<double>(history.losses.size()) / (count * options.epochs));
      if (options.callback && !options.callback({epoch, index + 1, batches.size(), loss})) return history;
    }
    history.epoch_losses.push_back(
        std::accumulate(history.losses.end() - std::ssize(batches), history.losses.end(), 0.0) / count);
    if (!options.validation.empty()) history.validation_losses.push_back(evaluate(options.validation));
  }
  return history;
}

void Trainer::reset_state() {
  // Hidden state, such as the counter of a dropout layer's random numbers, goes on.
  for (const Port& port : impl_->stream.model().state()) impl_->stream.reset(port.name);
}

Model Trainer::model() const {
  TensorMap values;
  size_t index = impl_->definition->count_index() + 1;
  for (const Weight* weight : impl_->definition->weights()) values[weight->name] = impl_->state[index++];
  return impl_->model.with_weights(values);
}

void Trainer::save_checkpoint(const std::filesystem::path& path) const {
  replace_file(path, impl_->stream.snapshot());
}

void Trainer::load_checkpoint(const std::filesystem::path& path) {
  const SharedBytes checkpoint = read_file(path);
  try {
    impl_->stream.restore(checkpoint.bytes);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace weir

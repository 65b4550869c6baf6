#include "bench/runners/harness.h"

namespace weir::bench {
namespace {

class WeirEngine : public Engine {
 public:
  explicit WeirEngine(const cli::RecordedCase& recorded)
      : initial_state_(recorded.initial_state),
        stream_(load(recorded.model, recorded.options)),
        outputs_(stream_.model().outputs().size()) {
    for (const cli::RecordedCase::Step& step : recorded.steps) {
      std::vector<Tensor>& inputs = inputs_.emplace_back();
      for (const Port& port : stream_.model().inputs()) inputs.push_back(step.inputs.at(port.name));
    }
  }

  void restart() override {
    for (const auto& [name, value] : initial_state_) stream_.set_state(name, value);
  }

  void step(size_t index) override { stream_.step(inputs_[index], outputs_); }

  TensorMap outputs() override {
    TensorMap results;
    for (size_t i = 0; i < outputs_.size(); ++i) results[stream_.model().outputs()[i].name] = outputs_[i];
    return results;
  }

 private:
  TensorMap initial_state_;
  Stream stream_;
  std::vector<std::vector<Tensor>> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& /*settings*/) {
  return std::make_unique<WeirEngine>(recorded);
}

}  // namespace weir::bench

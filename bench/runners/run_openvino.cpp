// Flags: "static" fixes the model to the inputs' shapes. "stateful" also turns state pairs into variables.
// "no-snippets" turns off the subgraph compiler, with which version 2026.5 gets a growing cache wrong.

#include <cstring>
#include <openvino/openvino.hpp>
#include <openvino/pass/make_stateful.hpp>
#include <openvino/pass/manager.hpp>

#include "base/check.h"
#include "bench/runners/harness.h"

namespace weir::bench {
namespace {

ov::element::Type element_type(DType dtype) {
  if (dtype == DType::Int32) return ov::element::i32;
  if (dtype == DType::Int64) return ov::element::i64;
  if (dtype != DType::Float32) unsupported("timing an input of type {}", dtype);
  return ov::element::f32;
}

ov::Shape shape_of(const Tensor& tensor) { return {tensor.shape().begin(), tensor.shape().end()}; }

ov::Tensor to_openvino(const Tensor& tensor) {
  ov::Tensor copy(element_type(tensor.dtype()), shape_of(tensor));
  if (tensor.size() > 0) std::memcpy(copy.data(), tensor.data(), tensor.byte_size());
  return copy;
}

class OpenVinoEngine : public Engine {
 public:
  OpenVinoEngine(const cli::RecordedCase& recorded, const Settings& settings) : recorded_(recorded) {
    const std::shared_ptr<ov::Model> model = core_.read_model(recorded.model.string());
    for (const std::string& name : *recorded.options.outputs) model->add_output(name);
    if (settings.has("static")) fix_shapes(*model);
    if (settings.has("stateful")) make_stateful(model);
    if (settings.has("no-snippets")) core_.set_property("CPU", {{"SNIPPETS_MODE", "DISABLE"}});
    // On some processors the default precision is bfloat16.
    compiled_ =
        core_.compile_model(model, "CPU", ov::hint::inference_precision(ov::element::f32),
                            ov::hint::performance_mode(ov::hint::PerformanceMode::LATENCY),
                            ov::inference_num_threads(settings.threads), ov::num_streams(1),
                            ov::hint::enable_hyper_threading(true), ov::hint::enable_cpu_pinning(false),
                            ov::AnyMap::value_type("CPU_DENORMALS_OPTIMIZATION", true));
    request_ = compiled_.create_infer_request();
    for (const cli::RecordedCase::Step& step : recorded.steps) {
      std::vector<Feed>& feeds = steps_.emplace_back();
      for (const auto& [name, value] : step.inputs)
        feeds.push_back({compiled_.input(name), to_openvino(value)});
    }
    if (settings.has("stateful")) return;
    for (const auto& [input, output] : recorded.options.state) {
      const Tensor& initial = recorded.initial_state.at(input);
      pairs_.push_back(
          {{compiled_.input(input), to_openvino(initial)}, compiled_.output(output), to_openvino(initial)});
    }
  }

  void restart() override {
    if (!recorded_.options.state.empty()) request_.reset_state();
    for (Pair& pair : pairs_) feed(pair, pair.initial);
  }

  void step(size_t index) override {
    for (const auto& [port, value] : steps_[index]) request_.set_tensor(port, value);
    request_.infer();
    for (Pair& pair : pairs_) feed(pair, request_.get_tensor(pair.output));
  }

  TensorMap outputs() override {
    TensorMap results;
    for (const std::string& name : *recorded_.options.outputs) {
      const ov::Tensor value =
          variable_outputs_.contains(name) ? variable(variable_outputs_[name]) : request_.get_tensor(name);
      Dims shape;
      for (const size_t dim : value.get_shape()) shape.push_back(static_cast<int64_t>(dim));
      results[name] = Tensor::wrap(shape, value.data<const float>()).clone();
    }
    return results;
  }

 private:
  struct Feed {
    ov::Output<const ov::Node> port;
    ov::Tensor value;
  };

  struct Pair {
    Feed input;
    ov::Output<const ov::Node> output;
    ov::Tensor initial;
    bool is_bound = false;
  };

  void fix_shapes(ov::Model& model) const {
    check(has_fixed_shapes(recorded_), "the shapes change");
    std::map<std::string, ov::PartialShape> shapes;
    for (const auto& [name, value] : recorded_.steps.front().inputs) shapes[name] = shape_of(value);
    for (const auto& [name, value] : recorded_.initial_state) shapes[name] = shape_of(value);
    model.reshape(shapes);
  }

  void make_stateful(const std::shared_ptr<ov::Model>& model) {
    std::map<std::string, std::string> pairs;
    for (const auto& [input, output] : recorded_.options.state) {
      pairs[input] = output;
      variable_outputs_[output] = model->input(input).get_node()->get_friendly_name();
    }
    ov::pass::Manager manager;
    manager.register_pass<ov::pass::MakeStateful>(pairs);
    manager.run_passes(model);
  }

  /// MakeStateful names a variable after its input, and then its output.
  ov::Tensor variable(const std::string& input) {
    for (const ov::VariableState& state : request_.query_state()) {
      if (state.get_name().starts_with(input)) return state.get_state();
    }
    fail("there is no variable for '{}'", input);
  }

  void feed(Pair& pair, const ov::Tensor& value) {
    const bool is_reshaped = pair.input.value.get_shape() != value.get_shape();
    if (is_reshaped) pair.input.value = ov::Tensor(value.get_element_type(), value.get_shape());
    if (value.get_size() > 0) std::memcpy(pair.input.value.data(), value.data(), value.get_byte_size());
    if (is_reshaped || !pair.is_bound) request_.set_tensor(pair.input.port, pair.input.value);
    pair.is_bound = true;
  }

  const cli::RecordedCase& recorded_;
  ov::Core core_;
  ov::CompiledModel compiled_;
  ov::InferRequest request_;
  std::vector<std::vector<Feed>> steps_;
  std::vector<Pair> pairs_;
  std::map<std::string, std::string> variable_outputs_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& settings) {
  return std::make_unique<OpenVinoEngine>(recorded, settings);
}

}  // namespace weir::bench

// Flags: "reuse-outputs" hands each run the buffers of the run before last.

#include <onnxruntime_cxx_api.h>

#include <algorithm>

#include "base/check.h"
#include "bench/runners/harness.h"

namespace weir::bench {
namespace {

ONNXTensorElementDataType element_type(DType dtype) {
  if (dtype == DType::Int32) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
  if (dtype == DType::Int64) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
  if (dtype != DType::Float32) unsupported("timing an input of type {}", dtype);
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

Ort::Value to_value(const Tensor& tensor) {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, tensor.data(), tensor.byte_size(), tensor.shape().begin(),
                                  tensor.rank(), element_type(tensor.dtype()));
}

Ort::SessionOptions session_options(int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  options.AddConfigEntry("session.set_denormal_as_zero", "1");
  return options;
}

class OnnxRuntimeEngine : public Engine {
 public:
  OnnxRuntimeEngine(const cli::RecordedCase& recorded, const Settings& settings)
      : session_(environment_, recorded.model.c_str(), session_options(settings.threads)),
        reuses_outputs_(settings.has("reuse-outputs")),
        compared_(recorded.options.outputs->size()) {
    for (const std::string& name : *recorded.options.inputs) input_names_.push_back(name.c_str());
    for (const std::string& name : *recorded.options.outputs) output_names_.push_back(name.c_str());
    for (const auto& [input, output] : recorded.options.state) {
      input_names_.push_back(input.c_str());
      initial_state_.push_back(to_value(recorded.initial_state.at(input)));
      const size_t position = std::ranges::find(output_names_, output) - output_names_.begin();
      if (position == output_names_.size()) output_names_.push_back(output.c_str());
      state_outputs_.push_back(position);
    }
    for (const cli::RecordedCase::Step& step : recorded.steps) {
      std::vector<Ort::Value>& values = steps_.emplace_back();
      for (const std::string& name : *recorded.options.inputs)
        values.push_back(to_value(step.inputs.at(name)));
    }
    inputs_.resize(input_names_.size());
    for (size_t i = 0; i < output_names_.size(); ++i) {
      latest_.emplace_back(nullptr);
      spare_.emplace_back(nullptr);
    }
  }

  void restart() override { std::ranges::copy(initial_state_, state_inputs()); }

  void step(size_t index) override {
    std::ranges::copy(steps_[index], inputs_.begin());
    if (!reuses_outputs_) {
      for (Ort::Value& value : spare_) value = Ort::Value(nullptr);
    }
    // An Ort::Value is a pointer and nothing more, which the C++ API itself relies on.
    Ort::ThrowOnError(Ort::GetApi().Run(session_, nullptr, input_names_.data(), inputs_.data(),
                                        inputs_.size(), output_names_.data(), output_names_.size(),
                                        reinterpret_cast<OrtValue**>(spare_.data())));
    latest_.swap(spare_);
    auto input = state_inputs();
    for (const size_t position : state_outputs_) *input++ = latest_[position];
  }

  TensorMap outputs() override {
    TensorMap results;
    for (size_t i = 0; i < compared_; ++i) {
      const Ort::TensorTypeAndShapeInfo info = latest_[i].GetTensorTypeAndShapeInfo();
      check(info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, "an output is not float32");
      results[output_names_[i]] = Tensor::wrap(Dims(info.GetShape()), latest_[i].GetTensorData<float>());
    }
    return results;
  }

 private:
  std::vector<const OrtValue*>::iterator state_inputs() { return inputs_.end() - std::ssize(state_outputs_); }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
  bool reuses_outputs_;
  size_t compared_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<size_t> state_outputs_;
  std::vector<Ort::Value> initial_state_;
  std::vector<std::vector<Ort::Value>> steps_;
  std::vector<const OrtValue*> inputs_;
  std::vector<Ort::Value> latest_;
  std::vector<Ort::Value> spare_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& settings) {
  return std::make_unique<OnnxRuntimeEngine>(recorded, settings);
}

}  // namespace weir::bench

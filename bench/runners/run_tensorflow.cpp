// Flags: "single-threaded" chooses the executor with the least overhead,
// which lacks control flow. "xla" runs the signature of that name.

#include <tensorflow/c/c_api.h>

#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/check.h"
#include "base/file.h"
#include "bench/runners/harness.h"

namespace weir::bench {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

const std::map<DType, TF_DataType> kTypes = {{DType::Float32, TF_FLOAT},
                                             {DType::Int32, TF_INT32},
                                             {DType::Int64, TF_INT64},
                                             {DType::String, TF_STRING}};

/// A ConfigProto that runs ops on the caller's thread.
std::string session_config(const Settings& settings) {
  constexpr int kIntraOpThreads = 2;
  constexpr int kInterOpThreads = 5;
  constexpr int kExperimental = 16;
  constexpr int kExecutorType = 3;
  std::string config;
  protozero::pbf_writer writer(config);
  writer.add_int32(kIntraOpThreads, settings.threads);
  writer.add_int32(kInterOpThreads, -1);
  if (settings.has("single-threaded")) {
    protozero::pbf_writer(writer, kExperimental).add_string(kExecutorType, "SINGLE_THREADED_EXECUTOR");
  }
  return config;
}

/// The value for `key` in the map field `field`.
protozero::pbf_reader map_value(protozero::pbf_reader message, int field, const std::string& key) {
  while (message.next(field)) {
    protozero::pbf_reader entry = message.get_message();
    if (entry.next(1) && entry.get_string() == key && entry.next(2)) return entry.get_message();
  }
  fail("the MetaGraph has no '{}'", key);
}

TF_Tensor* to_tensorflow(const Tensor& tensor) {
  const bool is_string = tensor.dtype() == DType::String;
  TF_Tensor* copy = TF_AllocateTensor(kTypes.at(tensor.dtype()), tensor.shape().begin(), tensor.rank(),
                                      is_string ? tensor.size() * sizeof(TF_TString) : tensor.byte_size());
  if (!is_string) {
    std::memcpy(TF_TensorData(copy), tensor.data(), tensor.byte_size());
    return copy;
  }
  auto* element = static_cast<TF_TString*>(TF_TensorData(copy));
  for (const std::string_view string : tensor.values<std::string_view>()) {
    TF_StringInit(element);
    TF_StringCopy(element++, string.data(), string.size());
  }
  return copy;
}

Tensor from_tensorflow(const TF_Tensor* tensor) {
  Dims shape;
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) shape.push_back(TF_Dim(tensor, axis));
  if (TF_TensorType(tensor) == TF_FLOAT) return Tensor::wrap(DType::Float32, shape, TF_TensorData(tensor));
  check(TF_TensorType(tensor) == TF_STRING, "an output is neither float32 nor string");
  std::vector<std::string> strings;
  for (const TF_TString& element :
       std::span(static_cast<TF_TString*>(TF_TensorData(tensor)), shape.product())) {
    strings.emplace_back(TF_StringGetDataPointer(&element), TF_StringGetSize(&element));
  }
  return Tensor::from_strings(shape, strings);
}

/// The session and the inputs last as long as the process.
class TensorFlowEngine : public Engine {
 public:
  TensorFlowEngine(const cli::RecordedCase& recorded, const Settings& settings)
      : output_names_(*recorded.options.outputs), signature_(recorded.options.signature) {
    constexpr int kInputs = 1;
    constexpr int kOutputs = 2;
    check(recorded.options.state.empty(), "state pairs are not timed with TensorFlow");
    if (settings.has("xla")) signature_ = "xla";
    open_session(recorded.model, settings);
    for (const std::string& name : *recorded.options.inputs) feeds_.push_back(find(name, kInputs));
    for (const std::string& name : output_names_) fetches_.push_back(find(name, kOutputs));
    results_.resize(fetches_.size());
    for (const cli::RecordedCase::Step& step : recorded.steps) {
      std::vector<TF_Tensor*>& values = steps_.emplace_back();
      for (const std::string& name : *recorded.options.inputs)
        values.push_back(to_tensorflow(step.inputs.at(name)));
    }
  }

  void restart() override {}

  void step(size_t index) override {
    for (TF_Tensor* result : results_) TF_DeleteTensor(result);
    TF_SessionRun(session_, nullptr, feeds_.data(), steps_[index].data(), static_cast<int>(feeds_.size()),
                  fetches_.data(), results_.data(), static_cast<int>(fetches_.size()), nullptr, 0, nullptr,
                  status_.get());
    expect_success();
  }

  TensorMap outputs() override {
    TensorMap results;
    for (size_t i = 0; i < results_.size(); ++i) results[output_names_[i]] = from_tensorflow(results_[i]);
    return results;
  }

 private:
  void expect_success() const {
    if (TF_GetCode(status_.get()) != TF_OK) fail("{}", TF_Message(status_.get()));
  }

  void open_session(const std::filesystem::path& model, const Settings& settings) {
    const Owned<TF_SessionOptions> options(TF_NewSessionOptions(), TF_DeleteSessionOptions);
    const std::string config = session_config(settings);
    TF_SetConfig(options.get(), config.data(), config.size(), status_.get());
    expect_success();
    if (is_directory(model)) {
      const char* tag = "serve";
      session_ = TF_LoadSessionFromSavedModel(options.get(), nullptr, model.c_str(), &tag, 1, graph_.get(),
                                              meta_graph_.get(), status_.get());
    } else {
      const SharedBytes file = read_file(model);
      const TF_Buffer graph_def{file.bytes.data(), file.bytes.size(), nullptr};
      const Owned<TF_ImportGraphDefOptions> defaults(TF_NewImportGraphDefOptions(),
                                                     TF_DeleteImportGraphDefOptions);
      TF_GraphImportGraphDef(graph_.get(), &graph_def, defaults.get(), status_.get());
      expect_success();
      session_ = TF_NewSession(graph_.get(), options.get(), status_.get());
    }
    expect_success();
  }

  /// `side` is the SignatureDef's field for inputs or for outputs.
  TF_Output find(std::string name, int side) const {
    constexpr int kSignatures = 5;
    if (signature_) {
      const protozero::pbf_reader meta_graph(static_cast<const char*>(meta_graph_->data),
                                             meta_graph_->length);
      protozero::pbf_reader info = map_value(map_value(meta_graph, kSignatures, *signature_), side, name);
      check(info.next(1), "'{}' is not a plain tensor", name);
      name = info.get_string();
    }
    const size_t colon = name.rfind(':');
    TF_Operation* operation = TF_GraphOperationByName(graph_.get(), name.substr(0, colon).c_str());
    check(operation != nullptr, "there is no tensor '{}'", name);
    return {operation, std::stoi(name.substr(colon + 1))};
  }

  Owned<TF_Status> status_{TF_NewStatus(), TF_DeleteStatus};
  Owned<TF_Graph> graph_{TF_NewGraph(), TF_DeleteGraph};
  Owned<TF_Buffer> meta_graph_{TF_NewBuffer(), TF_DeleteBuffer};
  TF_Session* session_ = nullptr;
  std::vector<std::string> output_names_;
  std::optional<std::string> signature_;
  std::vector<TF_Output> feeds_;
  std::vector<TF_Output> fetches_;
  std::vector<std::vector<TF_Tensor*>> steps_;
  std::vector<TF_Tensor*> results_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const cli::RecordedCase& recorded, const Settings& settings) {
  return std::make_unique<TensorFlowEngine>(recorded, settings);
}

}  // namespace weir::bench

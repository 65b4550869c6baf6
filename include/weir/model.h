#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/error.h"
#include "weir/export.h"
#include "weir/tensor.h"

namespace weir {

using TensorMap = std::map<std::string, Tensor, std::less<>>;

/// An input, output or variable, with what the file declares of it.
struct Port {
  std::string name;
  DType dtype = DType::Unknown;
  Shape shape;
};

/// An input that is fed, at each step, an output of the step before.
struct StatePair {
  std::string input;
  std::string output;
};

struct LoadOptions {
  /// Of a SavedModel. The default is the only one, or "serving_default".
  std::optional<std::string> signature;
  /// Chooses among MetaGraphs. The default is the only one, or the one that serves.
  std::vector<std::string> tags;
  /// Signature keys where there is a signature, else tensor names, inner ones included.
  std::optional<std::vector<std::string>> inputs;
  std::optional<std::vector<std::string>> outputs;
  /// Each pair becomes a variable named after its input, which starts at zero.
  std::vector<StatePair> state;
  /// Nodes to run once, in order, before any stream opens.
  std::vector<std::string> init;
  /// Takes a chunk of any length where the file takes a whole sequence, and keeps as state what its recurrent
  /// layers and loops carry. A model for which that would change the results is refused.
  bool low_latency = false;
  /// How many threads may share one large kernel. With 1, no thread starts.
  int threads = 1;
  /// Names from `rewrite_names()`, or "all". Results differ only by rounding.
  std::vector<std::string> disabled_rewrites;
  /// Keeps the weights of large products and recurrent layers as f16, which moves each by up to 1 part in
  /// 2,048. Arithmetic stays in f32. It speeds up a model whose time goes into reading its weights.
  bool half_weights = false;
};

/// The time spent in one kernel call of a step.
struct CallProfile {
  std::string node;    ///< The node of the file that the call comes from.
  std::string kernel;  ///< The core primitive.
  std::string shapes;
  double seconds = 0;
  double flops = 0;
};

/// What one stream got from `Model::step_many`: its outputs, or the error that it met.
struct StepResult {
  TensorMap outputs;
  std::optional<Error> error;
};

class Stream;

/// Weights and compiled plans. Cheap to copy, and safe to share among threads.
class WEIR_API Model {
 public:
  /// What each step is fed, in the order of binding by index. State pairs are not among them.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// The variables that each stream has its own copy of.
  const std::vector<Port>& state() const;
  /// An input's position, by any name that it answers to. Throws, with the right names, if there is none.
  size_t input_index(std::string_view name) const;

  /// A new stream in the initial state. It keeps the model alive.
  Stream stream() const;

  /// Steps any of this model's streams, each at most once, sharing each pass over the weights among those
  /// whose shapes agree. Each gets what it would get alone, up to rounding, whatever happens to the others.
  std::vector<StepResult> step_many(std::span<Stream* const> streams,
                                    std::span<const TensorMap> inputs) const;

  /// The same by index, with a row for each stream along a new first axis of each input and output. An input
  /// of its declared rank, with no such axis, serves all streams. Outputs are reused as in `Stream::step`.
  /// Returns each stream's error, if it met one; its rows are then zero.
  std::vector<std::optional<Error>> step_many(std::span<Stream* const> streams,
                                              std::span<const Tensor> inputs,
                                              std::span<Tensor> outputs) const;

  /// Copies of the float variables that no step writes, and of the float constants with at least one axis.
  TensorMap weights() const;
  /// The weights that training changes by default: the variables, or the constants if there is no variable.
  std::vector<std::string> trainable() const;
  /// A model in which these weights have other values, of the same types and shapes.
  Model with_weights(const TensorMap& values) const;

  /// A model that also takes a gradient "d/<name>" for each of `of`, outputs or next values of the state, and
  /// also gives one for each of `wrt`: inputs, present values of the state, or weights.
  Model gradient(const std::vector<std::string>& of, const std::vector<std::string>& wrt) const;

  class Impl;
  explicit Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  const std::shared_ptr<Impl>& impl() const { return impl_; }

 private:
  friend class Stream;
  std::shared_ptr<Impl> impl_;
};

/// One caller's state. One thread at a time may use it. A step that throws leaves the state as it was.
class WEIR_API Stream {
 public:
  explicit Stream(Model model);
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  const Model& model() const;

  /// One step by name. The results are new tensors.
  TensorMap step(const TensorMap& inputs);

  /// Compiles for inputs like these and reserves the calling thread's working memory, without stepping.
  /// Returns the outputs' types and shapes, as far as they do not depend on data.
  std::vector<Port> prepare(std::span<const Tensor> inputs);

  /// One step by index. An output that wraps the caller's memory is written in place and must have the
  /// right type and shape. Any other is reused if it fits and nothing shares it, and is else replaced.
  /// After `prepare` on the same thread, a fixed-shape step does not allocate, lock or call the system.
  void step(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Many steps, stacked along a new first axis of each input and output. An input of its declared rank, with
  /// no such axis, serves all steps. Work that does not depend on the state is done for many steps at once.
  /// If it throws, the state is as it was before the first of them.
  TensorMap run(const TensorMap& inputs);
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Nothing if a prepared step on such inputs neither allocates, locks nor calls the system. Otherwise the
  /// reason, which names the node.
  std::optional<std::string> real_time_obstacle(std::span<const Tensor> inputs);

  /// One step, with each kernel call timed.
  std::vector<CallProfile> profile(std::span<const Tensor> inputs);

  /// A copy of a variable's value. Null if it has none yet.
  Tensor state(std::string_view name) const;
  void set_state(std::string_view name, const Tensor& value);
  /// Returns every variable, or one, to its initial value. Allocates only where a shape changes.
  void reset();
  void reset(std::string_view name);

  /// Another stream in the same state.
  Stream clone() const;
  /// The state as bytes that any stream of the same model can `restore`, on any machine.
  std::string snapshot() const;
  /// Refuses a damaged snapshot, or another model's, and then leaves the stream as it was. Allocates only
  /// where a shape changes.
  void restore(std::string_view snapshot);

  class Impl;

 private:
  std::unique_ptr<Impl> impl_;
};

/// Reads a TensorFlow, ONNX or OpenVINO model. Throws `Error`, listing every op that Weir lacks.
WEIR_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

WEIR_API std::vector<std::string> rewrite_names();

}  // namespace weir

// Many steps in one call: of many streams, or of one stream through time.

#include <algorithm>
#include <cstring>
#include <map>

#include "api/stream_impl.h"
#include "base/check.h"
#include "runtime/step.h"

namespace weir {
namespace {

Dims with_rows(int64_t rows, Dims shape) {
  shape.insert(0, rows);
  return shape;
}

Tensor rows_of(const Tensor& stacked, int64_t first, int64_t count) {
  Dims shape = stacked.shape();
  shape[0] = count;
  return stacked.view(shape, stacked.strides(), first * stacked.strides()[0]);
}

/// The same memory with no owner, so that a step writes it in place.
Tensor borrowed(const Tensor& dense) { return Tensor::wrap(dense.dtype(), dense.shape(), dense.data()); }

/// Inputs with a row for each step or stream, except those of their declared rank, which serve all rows.
class StackedInputs {
 public:
  StackedInputs(const Model::Impl& model, std::span<const Tensor> inputs) : inputs_(inputs) {
    model.check_input_count(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = model.input_ports[i];
      const Tensor& input = inputs[i];
      is_stacked_.push_back(has_rows(port, input.rank()));
      if (!is_stacked_.back()) continue;
      check(!rows_ || input.shape()[0] == *rows_, "input '{}' has {} rows, but another has {}", port.name,
            input.shape()[0], rows_.value_or(0));
      rows_ = input.shape()[0];
    }
  }

  std::optional<int64_t> rows() const { return rows_; }

  void get_row(int64_t row, Tensors& inputs) const {
    inputs.resize(inputs_.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = is_stacked_[i] ? inputs_[i].row(row) : inputs_[i];
  }

  /// How many rows from `first`, up to `most`, have the values that `single` depends on.
  int64_t count_suited(const Specialization& single, int64_t first, int64_t most) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_stacked_[i] || !single.key[i].constant) continue;
      int64_t count = 1;
      while (count < most && identical(single.key[i].constant, inputs_[i].row(first + count))) ++count;
      most = count;
    }
    return most;
  }

  /// As a plan of `StackedPlans` takes them.
  Tensors get_rows(const Specialization& single, int64_t first, int64_t count) const {
    Tensors inputs;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor& input = inputs_[i];
      if (single.key[i].constant) {
        inputs.push_back(single.key[i].constant);
      } else if (is_stacked_[i]) {
        inputs.push_back(rows_of(input, first, count));
      } else {
        inputs.push_back(input.view(with_rows(count, input.shape()), with_rows(0, input.strides())));
      }
    }
    return inputs;
  }

 private:
  std::span<const Tensor> inputs_;
  std::vector<bool> is_stacked_;
  std::optional<int64_t> rows_;
};

/// Outputs with a row for each step or stream. Each is given its memory when its first row's shape is known.
class StackedOutputs {
 public:
  StackedOutputs(const Model::Impl& model, std::span<Tensor> outputs, int64_t rows)
      : ports_(model.output_ports), outputs_(outputs), rows_(rows), is_ready_(outputs.size()) {
    model.check_output_count(outputs.size());
  }

  /// Where rows of this type go.
  Tensor place(size_t index, DType dtype, const Dims& row_shape, int64_t first, int64_t count) {
    Tensor& output = outputs_[index];
    const Dims shape = with_rows(rows_, row_shape);
    const bool fits = output.dtype() == dtype && output.shape() == shape && output.is_dense();
    if (is_ready_[index] || (output && output.is_borrowed())) {
      check(fits, "output '{}' has rows of {}{}, which do not fit into {}", ports_[index].name, dtype,
            row_shape, output);
    } else if (!fits || !output.is_unique()) {
      output = dtype == DType::String ? Tensor::zeros(dtype, shape) : Tensor::empty(dtype, shape);
    }
    is_ready_[index] = true;
    return borrowed(rows_of(output, first, count));
  }

  void set_row(int64_t row, const Tensors& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      place(i, values[i].dtype(), values[i].shape(), row, 1).row(0).copy_from(values[i]);
      if (values[i].dtype() == DType::String) text_.push_back(values[i]);
    }
  }

  void clear_row(int64_t row) const {
    for (const Tensor& output : outputs_) std::memset(output.row(row).data(), 0, output.row(row).byte_size());
  }

  /// Gives outputs that got no row their declared shapes, and strings their own text.
  void finish() {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Port& port = ports_[i];
      if (!is_ready_[i] && !(outputs_[i] && outputs_[i].is_borrowed())) {
        const bool has_type = is_numeric(port.dtype) || port.dtype == DType::String;
        outputs_[i] = Tensor::zeros(has_type ? port.dtype : DType::Float32,
                                    with_rows(rows_, with_free_dims_empty(port.shape.dims())));
      }
      if (outputs_[i].dtype() == DType::String) outputs_[i] = outputs_[i].clone();
    }
  }

 private:
  const std::vector<Port>& ports_;
  std::span<Tensor> outputs_;
  int64_t rows_;
  std::vector<bool> is_ready_;
  Tensors text_;
};

/// Steps streams of one model, in groups where that pays.
class GroupStepper {
 public:
  /// Fills in the inputs of one stream.
  using GetInputs = FunctionRef<void(size_t stream, Tensors& inputs)>;
  /// Takes the outputs of one stream, which are valid only during the call.
  using SetOutputs = FunctionRef<void(size_t stream, const Tensors& outputs)>;

  /// Throws if the plan's outputs would be refused. Returns whether they are sure not to be.
  using AdmitOutputs = FunctionRef<bool(const Plan&)>;

  GroupStepper(Model::Impl& model, std::vector<Stream::Impl*> streams, GetInputs get_inputs,
               SetOutputs set_outputs, AdmitOutputs admit_outputs)
      : model_(model),
        streams_(std::move(streams)),
        get_inputs_(get_inputs),
        set_outputs_(set_outputs),
        admit_outputs_(admit_outputs),
        errors_(streams_.size()) {
    std::vector<Stream::Impl*> sorted = streams_;
    std::ranges::sort(sorted);
    check(std::ranges::adjacent_find(sorted) == sorted.end(), "a stream is listed twice");
    for (const Stream::Impl* stream : streams_)
      check(&stream->shared() == &model, "a stream belongs to another model");
  }

  std::vector<std::optional<Error>> run() {
    std::map<std::shared_ptr<const Specialization>, std::vector<size_t>> groups;
    for (size_t i = 0; i < streams_.size(); ++i) {
      guard(i, [&] {
        get_inputs_(i, inputs_);
        groups[streams_[i]->prepare(inputs_)].push_back(i);
      });
    }
    for (const auto& [single, members] : groups) {
      for (std::span<const size_t> rest = members; !rest.empty();) {
        const StackedPlans::Choice choice =
            model_.stacked_plans->choose(single, Stacking::Streams, std::ssize(rest));
        const std::span<const size_t> group = rest.first(choice.rows);
        if (!choice.plan || !step_together(*single, *choice.plan, group)) {
          for (const size_t i : group) step_alone(i);
        }
        rest = rest.subspan(choice.rows);
      }
    }
    return std::move(errors_);
  }

 private:
  void guard(size_t stream, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      errors_[stream] = error;
    }
  }

  void step_alone(size_t index) {
    guard(index, [&] {
      get_inputs_(index, inputs_);
      Stream::Impl& stream = *streams_[index];
      outputs_.assign(model_.output_ports.size(), Tensor());
      // Outputs that are refused must not have advanced the stream.
      std::optional<Stream::Impl> copy =
          admit_outputs_(stream.prepare(inputs_)->plan) ? std::nullopt : std::optional(stream.clone());
      (copy ? *copy : stream).step(inputs_, outputs_);
      set_outputs_(index, outputs_);
      if (copy) stream = std::move(*copy);
    });
  }

  /// False, with nothing changed, if some stream's data made the step fail.
  bool step_together(const Specialization& single, const Plan& plan, std::span<const size_t> group) {
    const size_t input_count = model_.input_ports.size();
    Tensors arguments;
    for (size_t i = 0; i < single.key.size(); ++i) {
      const ValueType& type = plan.inputs[i].type;
      arguments.push_back(single.key[i].constant ? single.key[i].constant
                                                 : Tensor::empty(type.dtype, type.shape.dims()));
    }
    const auto row_data = [&](const Tensor& stacked, size_t row) {
      return stacked.data<std::byte>() + row * (stacked.byte_size() / group.size());
    };
    for (size_t row = 0; row < group.size(); ++row) {
      get_inputs_(group[row], inputs_);
      for (size_t i = 0; i < arguments.size(); ++i) {
        const Tensor& value = i < input_count ? inputs_[i] : streams_[group[row]]->state[i - input_count];
        if (single.key[i].constant) continue;
        if (value.is_dense()) {
          std::copy_n(value.data<std::byte>(), value.byte_size(), row_data(arguments[i], row));
        } else {
          arguments[i].row(static_cast<int64_t>(row)).copy_from(value);
        }
      }
    }
    Tensors outputs(model_.output_ports.size());
    const std::span<Tensor> state = std::span(arguments).subspan(input_count);
    try {
      run_step(plan, *model_.compiler->workers, std::span(arguments).first(input_count), outputs, state);
    } catch (const Error&) {
      return false;
    }
    outputs_.resize(outputs.size());
    for (size_t row = 0; row < group.size(); ++row) {
      guard(group[row], [&] {
        for (size_t i = 0; i < outputs.size(); ++i) outputs_[i] = outputs[i].row(static_cast<int64_t>(row));
        set_outputs_(group[row], outputs_);
        Stream::Impl& stream = *streams_[group[row]];
        for (size_t i = 0; i < state.size(); ++i) stream.assign(i, state[i].row(static_cast<int64_t>(row)));
        stream.is_unsettled.clear();
      });
    }
    return true;
  }

  Model::Impl& model_;
  std::vector<Stream::Impl*> streams_;
  GetInputs get_inputs_;
  SetOutputs set_outputs_;
  AdmitOutputs admit_outputs_;
  std::vector<std::optional<Error>> errors_;
  Tensors inputs_;
  Tensors outputs_;
};

}  // namespace

std::vector<Stream::Impl*> Stream::Impl::of(std::span<Stream* const> streams) {
  std::vector<Impl*> all;
  all.reserve(streams.size());
  for (Stream* stream : streams) {
    check(stream != nullptr && stream->impl_, "a stream is missing");
    all.push_back(stream->impl_.get());
  }
  return all;
}

std::vector<StepResult> Model::step_many(std::span<Stream* const> streams,
                                         std::span<const TensorMap> inputs) const {
  check(streams.size() == inputs.size(), "there are {} streams, but inputs for {}", streams.size(),
        inputs.size());
  std::vector<StepResult> results(streams.size());
  const auto get_inputs = [&](size_t stream, Tensors& ordered) {
    ordered = impl_->order_inputs(inputs[stream]);
  };
  const auto set_outputs = [&](size_t stream, Tensors outputs) {
    for (Tensor& output : outputs) output = output.clone();
    results[stream].outputs = impl_->name_outputs(std::move(outputs));
  };
  const auto admit_any = [](const Plan& /*plan*/) { return true; };
  auto errors = GroupStepper(*impl_, Stream::Impl::of(streams), get_inputs, set_outputs, admit_any).run();
  for (size_t i = 0; i < results.size(); ++i) results[i].error = std::move(errors[i]);
  return results;
}

std::vector<std::optional<Error>> Model::step_many(std::span<Stream* const> streams,
                                                   std::span<const Tensor> inputs,
                                                   std::span<Tensor> outputs) const {
  const StackedInputs rows(*impl_, inputs);
  const int64_t count = std::ssize(streams);
  check(rows.rows().value_or(count) == count, "there are {} streams, but inputs for {}", count,
        rows.rows().value_or(0));
  StackedOutputs results(*impl_, outputs, count);
  const auto get_inputs = [&](size_t stream, Tensors& row) {
    rows.get_row(static_cast<int64_t>(stream), row);
  };
  const auto set_outputs = [&](size_t stream, const Tensors& row) {
    results.set_row(static_cast<int64_t>(stream), row);
  };
  const auto admit = [&](const Plan& plan) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!plan.outputs[i].is_planned()) return false;
      results.place(i, plan.outputs[i].type.dtype, plan.outputs[i].type.shape.dims(), 0, 0);
    }
    return true;
  };
  auto errors = GroupStepper(*impl_, Stream::Impl::of(streams), get_inputs, set_outputs, admit).run();
  results.finish();
  for (int64_t stream = 0; stream < count; ++stream) {
    if (errors[stream]) results.clear_row(stream);
  }
  return errors;
}

void Stream::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  Model::Impl& model = impl_->shared();
  const StackedInputs rows(model, inputs);
  const std::optional<int64_t> count = rows.rows();
  if (!count) fail("at least one input needs a first axis that counts the steps, beyond its own axes");
  StackedOutputs results(model, outputs, *count);
  // The steps run on a copy, which takes the stream's place once all have succeeded.
  Impl stream = impl_->clone();
  Tensors row;
  Tensors places(outputs.size());
  for (int64_t first = 0; first < *count;) {
    rows.get_row(first, row);
    const std::shared_ptr<const Specialization> single = stream.prepare(row);
    constexpr int64_t kLookAhead = 256;
    const int64_t suited = rows.count_suited(*single, first, std::min(*count - first, kLookAhead));
    const StackedPlans::Choice choice = model.stacked_plans->choose(single, Stacking::Steps, suited);
    std::ranges::fill(places, Tensor());
    if (choice.plan) {
      for (size_t i = 0; i < places.size(); ++i) {
        const ValueType& type = single->plan.outputs[i].type;
        places[i] = results.place(i, type.dtype, type.shape.dims(), first, choice.rows);
      }
      run_step(*choice.plan, *model.compiler->workers, rows.get_rows(*single, first, choice.rows), places,
               stream.state);
      stream.is_unsettled.clear();
    } else {
      stream.step(row, places);
      results.set_row(first, places);
    }
    first += choice.rows;
  }
  results.finish();
  *impl_ = std::move(stream);
}

TensorMap Stream::run(const TensorMap& inputs) {
  Tensors outputs(impl_->shared().output_ports.size());
  run(impl_->shared().order_inputs(inputs), outputs);
  return impl_->shared().name_outputs(std::move(outputs));
}

}  // namespace weir

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "base/check.h"
#include "native/bindings.h"
#include "native/ports.h"
#include "native/saving.h"

namespace weir::python {
namespace {

/// A stream on which Python's threads take turns. Its lock is never held together with the GIL, so the
/// two cannot deadlock.
struct SharedStream {
  SharedStream(const NamedModel& model, Stream stream) : model(model), stream(std::move(stream)) {}

  template <class Work>
  auto in_turn(const Work& work) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex);
      return work();
    });
  }

  const NamedModel& model;
  Stream stream;
  std::mutex mutex;
};

using SharedStreams = std::vector<SharedStream*>;

/// Locks in order of address, so that calls on overlapping groups cannot deadlock.
template <class Work>
auto in_turn(SharedStreams group, const Work& work) {
  std::vector<Stream*> streams;
  for (SharedStream* shared : group) {
    check(shared != nullptr, "expected a stream, not None");
    streams.push_back(&shared->stream);
  }
  std::ranges::sort(group);
  check(std::ranges::adjacent_find(group) == group.end(), "a stream is listed twice");
  return without_gil([&] {
    std::vector<std::unique_lock<std::mutex>> locks;
    locks.reserve(group.size());
    for (SharedStream* shared : group) locks.emplace_back(shared->mutex);
    return work(streams);
  });
}

template <void (Stream::*kCall)(std::span<const Tensor>, std::span<Tensor>)>
nb::dict call(SharedStream& self, const nb::dict& values) {
  Borrower borrower;
  const std::vector<Tensor> inputs = self.model.inputs_from(values, borrower);
  std::vector<Tensor> outputs(self.model.model().outputs().size());
  self.in_turn([&] { (self.stream.*kCall)(inputs, outputs); });
  return self.model.outputs_to_python(outputs);
}

nb::object real_time_obstacle(SharedStream& self, const nb::dict& values) {
  Borrower borrower;
  const std::vector<Tensor> inputs = self.model.inputs_from(values, borrower);
  const auto obstacle = self.in_turn([&] { return self.stream.real_time_obstacle(inputs); });
  return obstacle ? nb::object(to_str(*obstacle)) : nb::none();
}

nb::object state(SharedStream& self, std::string_view name) {
  return to_python(self.in_turn([&] { return self.stream.state(name); }));
}

void set_state(SharedStream& self, std::string_view name, nb::handle value) {
  const std::vector<Port>& ports = self.model.model().state();
  const auto port = std::ranges::find(ports, name, &Port::name);
  Borrower borrower;
  Tensor tensor;
  try {
    tensor = borrower.tensor_from(value, port == ports.end() ? DType::Unknown : port->dtype);
  } catch (const Error& error) {
    throw error.within(format("state '{}'", name));
  }
  self.in_turn([&] { self.stream.set_state(name, tensor); });
}

void reset(SharedStream& self, std::optional<std::string_view> name) {
  self.in_turn([&] { name ? self.stream.reset(*name) : self.stream.reset(); });
}

nb::bytes snapshot(SharedStream& self) {
  const std::string bytes = self.in_turn([&] { return self.stream.snapshot(); });
  return nb::bytes(bytes.data(), bytes.size());
}

void restore(SharedStream& self, const nb::bytes& snapshot) {
  const std::string_view bytes(snapshot.c_str(), snapshot.size());
  self.in_turn([&] { self.stream.restore(bytes); });
}

nb::dict save_stream(SharedStream& self, const std::filesystem::path& path, const SaveOptions& options) {
  return named_pairs(self.in_turn([&] { return save(self.stream, path, options); }));
}

void construct(SharedStream* place, const NamedModel& model, SharedStream* original) {
  new (place) SharedStream(model, original == nullptr ? model.model().stream() : original->in_turn([&] {
    return original->stream.clone();
  }));
}

/// A stream whose inputs do not convert gets that error, and the others go on without it.
nb::list step_each(const NamedModel& model, const SharedStreams& group, const std::vector<nb::dict>& values) {
  check(group.size() == values.size(), "there are {} streams, but inputs for {}", group.size(),
        values.size());
  Borrower borrower;
  std::vector<nb::object> refusals(group.size());
  SharedStreams ready;
  std::vector<TensorMap> inputs;
  for (size_t i = 0; i < group.size(); ++i) {
    try {
      auto port = model.model().inputs().begin();
      TensorMap named;
      for (Tensor& input : model.inputs_from(values[i], borrower))
        named.emplace(port++->name, std::move(input));
      inputs.push_back(std::move(named));
      ready.push_back(group[i]);
    } catch (const Error& error) {
      refusals[i] = to_python(error);
    }
  }
  std::vector<StepResult> results = in_turn(
      ready, [&](std::span<Stream* const> streams) { return model.model().step_many(streams, inputs); });
  nb::list answers;
  auto result = results.begin();
  std::vector<Tensor> outputs;
  for (const nb::object& refusal : refusals) {
    if (refusal.is_valid()) {
      answers.append(refusal);
    } else if (result->error) {
      answers.append(to_python(*result++->error));
    } else {
      outputs.clear();
      for (const Port& port : model.model().outputs())
        outputs.push_back(std::move(result->outputs[port.name]));
      answers.append(model.outputs_to_python(outputs));
      ++result;
    }
  }
  return answers;
}

nb::tuple step_stacked(const NamedModel& model, const SharedStreams& group, const nb::dict& values) {
  Borrower borrower;
  const std::vector<Tensor> inputs = model.inputs_from(values, borrower);
  std::vector<Tensor> outputs(model.model().outputs().size());
  const std::vector<std::optional<Error>> failures = in_turn(group, [&](std::span<Stream* const> streams) {
    return model.model().step_many(streams, inputs, outputs);
  });
  nb::dict errors;
  for (size_t i = 0; i < failures.size(); ++i) {
    if (failures[i]) errors[nb::int_(i)] = to_python(*failures[i]);
  }
  return nb::make_tuple(model.outputs_to_python(outputs), errors);
}

}  // namespace

void bind_streams(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<SharedStream>(module, "Stream")
      .def("__init__", &construct, "model"_a, "original"_a.none(), nb::keep_alive<1, 2>())
      .def("step", &call<&Stream::step>)
      .def("run", &call<&Stream::run>)
      .def("real_time_obstacle", &real_time_obstacle)
      .def("state", &state)
      .def("set_state", &set_state, "name"_a, "value"_a.none())
      .def("reset", &reset, "name"_a.none())
      .def("save", &save_stream)
      .def("snapshot", &snapshot)
      .def("restore", &restore);
  module.def("step_each", &step_each);
  module.def("step_stacked", &step_stacked);
}

}  // namespace weir::python

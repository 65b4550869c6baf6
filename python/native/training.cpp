#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "base/check.h"
#include "native/bindings.h"
#include "native/graph_conversions.h"
#include "native/ports.h"
#include "weir/gradients.h"
#include "weir/train.h"

namespace weir::python {
namespace {

using Names = std::vector<std::string>;

TensorMap tensors_from(const nb::dict& values, std::span<const Port> ports, Borrower& borrower) {
  TensorMap tensors;
  for (const auto [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    const auto port = std::ranges::find(ports, name, &Port::name);
    tensors[name] = borrower.tensor_from(value, port == ports.end() ? DType::Unknown : port->dtype);
  }
  return tensors;
}

template <class T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

/// From the dataclasses of weir.train.
TrainOptions options_from(const nb::list& losses, nb::handle optimizer, const RateSchedule& rate) {
  TrainOptions options{
      .losses = {},
      .optimizer = {field<std::string>(optimizer, "kind"), rate, field<double>(optimizer, "beta1"),
                    field<std::optional<double>>(optimizer, "beta2"), field<double>(optimizer, "epsilon"),
                    field<std::optional<double>>(optimizer, "weight_decay")}};
  for (const nb::handle loss : losses) {
    options.losses.push_back({field<std::string>(loss, "kind"), field<std::string>(loss, "output"),
                              field<std::string>(loss, "target"), field<std::string>(loss, "mask"),
                              field<double>(loss, "weight"), field<double>(loss, "parameter")});
  }
  return options;
}

/// A trainer on which Python's threads take turns. A callback of `fit` may use it again.
struct SharedTrainer {
  template <class Work>
  auto in_turn(const Work& work) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex);
      return work();
    });
  }

  std::vector<TensorMap> batches_from(const std::vector<nb::dict>& batches, Borrower& borrower) const {
    std::vector<TensorMap> all;
    all.reserve(batches.size());
    for (const nb::dict& batch : batches) all.push_back(tensors_from(batch, trainer.inputs(), borrower));
    return all;
  }

  Trainer trainer;
  std::recursive_mutex mutex;
};

void construct(SharedTrainer* place, const NamedModel& model, const nb::list& losses, nb::handle optimizer,
               const RateSchedule& rate, const std::optional<Names>& trainable, double l1, double l2,
               double clip_value, double clip_norm, bool through_time) {
  TrainOptions options = options_from(losses, optimizer, rate);
  options.trainable = trainable;
  options.l1 = l1;
  options.l2 = l2;
  options.clip_value = clip_value;
  options.clip_norm = clip_norm;
  options.through_time = through_time;
  new (place) SharedTrainer{Trainer(model.model(), options)};
}

double step(SharedTrainer& self, const nb::dict& values) {
  Borrower borrower;
  const TensorMap batch = tensors_from(values, self.trainer.inputs(), borrower);
  return self.in_turn([&] { return self.trainer.step(batch); });
}

double evaluate(SharedTrainer& self, const std::vector<nb::dict>& values) {
  Borrower borrower;
  const std::vector<TensorMap> batches = self.batches_from(values, borrower);
  return self.in_turn([&] { return self.trainer.evaluate(batches); });
}

auto fit(SharedTrainer& self, const std::vector<nb::dict>& values, int epochs,
         const std::vector<nb::dict>& held_out,
         const std::function<bool(int, size_t, size_t, double)>& callback, bool shows_progress) {
  Borrower borrower;
  const std::vector<TensorMap> batches = self.batches_from(values, borrower);
  const std::vector<TensorMap> validation = self.batches_from(held_out, borrower);
  const auto report = [&](const Progress& at) { return callback(at.epoch, at.batch, at.batches, at.loss); };
  const History history =
      self.in_turn([&] { return self.trainer.fit(batches, {epochs, validation, report, shows_progress}); });
  return std::tuple(history.losses, history.epoch_losses, history.validation_losses);
}

nb::dict weights(const NamedModel& model) {
  nb::dict values;
  for (auto& [name, value] : model.model().weights()) values[to_str(name)] = to_python(std::move(value));
  return values;
}

NamedModel with_weights(const NamedModel& model, const nb::dict& values) {
  Borrower borrower;
  return NamedModel(model.model().with_weights(tensors_from(values, {}, borrower)));
}

}  // namespace

void bind_training(nb::module_& module) {
  using namespace nb::literals;
  using Path = const std::filesystem::path&;
  module.def("weights", &weights);
  module.def("with_weights", &with_weights);
  module.def("trainable", [](const NamedModel& model) { return model.model().trainable(); });
  module.def("gradient", [](const NamedModel& model, const Names& of, const Names& wrt) {
    return NamedModel(model.model().gradient(of, wrt));
  });
  nb::class_<SharedTrainer>(module, "Trainer")
      .def("__init__", &construct, "model"_a, "losses"_a, "optimizer"_a, "rate"_a, "trainable"_a.none(),
           "l1"_a, "l2"_a, "clip_value"_a, "clip_norm"_a, "through_time"_a)
      .def("step", &step)
      .def("evaluate", &evaluate)
      .def("fit", &fit)
      .def("reset_state", [](SharedTrainer& self) { self.in_turn([&] { self.trainer.reset_state(); }); })
      .def("updates",
           [](SharedTrainer& self) { return self.in_turn([&] { return self.trainer.updates(); }); })
      .def("model",
           [](SharedTrainer& self) { return NamedModel(self.in_turn([&] { return self.trainer.model(); })); })
      .def("save_checkpoint",
           [](SharedTrainer& self, Path path) { self.in_turn([&] { self.trainer.save_checkpoint(path); }); })
      .def("load_checkpoint",
           [](SharedTrainer& self, Path path) { self.in_turn([&] { self.trainer.load_checkpoint(path); }); });

  module.def("value_and_grad", [](nb::handle function, nb::handle arguments) {
    const auto call = [&](const graphs::Values& xs) { return operands_from(function(to_python(xs))); };
    return to_python(graphs::value_and_grad(call)(operands_from(arguments)));
  });
  module.def("with_gradient", [](nb::handle result, nb::handle arguments, nb::handle rule) {
    const auto call = [&](const graphs::Value& gradient, const graphs::Value& y, const graphs::Values& xs) {
      return operands_from(rule(to_python(gradient), to_python(y), to_python(xs)));
    };
    return to_python(graphs::with_gradient(operand_from(result), operands_from(arguments), call));
  });

  module.def("fixed_rate", &rates::fixed);
  module.def("step_rate", &rates::step);
  module.def("exponential_rate", &rates::exponential);
  module.def("inverse_rate", &rates::inverse);
  module.def("polynomial_rate", &rates::polynomial);
  module.def("sigmoid_rate", &rates::sigmoid);
  module.def("piecewise_rate", &rates::piecewise);
  module.def("cycle_rate", &rates::cycle);
  module.def("ramp_rate", &rates::ramp);
}

}  // namespace weir::python

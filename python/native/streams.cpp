#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "native/bindings.h"
#include "native/ports.h"

namespace weir::python {
namespace {

/// A stream on which Python's threads take turns.
class SharedStream {
 public:
  explicit SharedStream(const NamedModel& model) : model_(model), stream_(model.model()) {}

  nb::dict step(const nb::dict& values) {
    Borrower borrower;
    const std::vector<Tensor> inputs = model_.inputs_from(values, borrower);
    std::vector<Tensor> outputs(model_.model().outputs().size());
    in_turn([&] { stream_.step(inputs, outputs); });
    return model_.outputs_to_python(outputs);
  }

  nb::object state(std::string_view name) {
    return to_python(in_turn([&] { return stream_.state(name); }));
  }

  void set_state(std::string_view name, nb::handle value) {
    const std::vector<Port>& ports = model_.model().state();
    const auto port = std::ranges::find(ports, name, &Port::name);
    Borrower borrower;
    Tensor tensor;
    try {
      tensor = borrower.tensor_from(value, port == ports.end() ? DType::Unknown : port->dtype);
    } catch (const Error& error) {
      throw error.within(format("state '{}'", name));
    }
    in_turn([&] { stream_.set_state(name, tensor); });
  }

  void reset() {
    in_turn([&] { stream_.reset(); });
  }

 private:
  /// The lock is never held together with the GIL, so the two cannot deadlock.
  template <class Work>
  std::invoke_result_t<Work> in_turn(const Work& work) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return work();
  }

  const NamedModel& model_;
  Stream stream_;
  std::mutex mutex_;
};

}  // namespace

void bind_streams(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<SharedStream>(module, "Stream")
      .def(nb::init<const NamedModel&>(), nb::keep_alive<1, 2>())
      .def("step", &SharedStream::step)
      .def("state", &SharedStream::state)
      .def("set_state", &SharedStream::set_state, "name"_a, "value"_a.none())
      .def("reset", &SharedStream::reset);
}

}  // namespace weir::python

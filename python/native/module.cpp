#include "native/bindings.h"
#include "native/ports.h"
#include "weir/error.h"

namespace weir::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = to_python(error);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace
}  // namespace weir::python

NB_MODULE(_native, module) {
  weir::python::import_numpy();
  nanobind::set_leak_warnings(false);  // A model that lives until the interpreter exits is no leak.
  nanobind::register_exception_translator(weir::python::translate);
  module.attr("__version__") = WEIR_VERSION;
  weir::python::bind_loading(module);
  weir::python::bind_saving(module);
  weir::python::bind_streams(module);
  weir::python::bind_training(module);
  weir::python::bind_graph_values(module);
  weir::python::bind_graphs(module);
}

#pragma once

#include <nanobind/nanobind.h>

namespace weir::python {

template <class Work>
auto without_gil(const Work& work) {
  const nanobind::gil_scoped_release released;
  return work();
}

// Each adds one part of weir._native. The package wraps them in documented classes.
void bind_loading(nanobind::module_& module);
void bind_saving(nanobind::module_& module);
void bind_streams(nanobind::module_& module);
void bind_training(nanobind::module_& module);
void bind_graph_values(nanobind::module_& module);
void bind_graphs(nanobind::module_& module);

}  // namespace weir::python

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "native/saving.h"

#include "native/arrays.h"
#include "native/bindings.h"
#include "native/ports.h"

namespace weir::python {
namespace {

nb::dict convert_file(const std::filesystem::path& from, const std::filesystem::path& to,
                      const LoadOptions& options, const SaveOptions& saving) {
  return named_pairs(without_gil([&] { return convert(from, to, options, saving); }));
}

nb::dict save_model(const NamedModel& model, const std::filesystem::path& path, const SaveOptions& options) {
  return named_pairs(without_gil([&] { return save(model.model(), path, options); }));
}

/// `model` tells the types of Python's own numbers. Without constants it may be null.
SaveOptions make_options(const std::map<std::string, std::vector<int64_t>>& shapes, const nb::dict& constants,
                         const NamedModel* model) {
  SaveOptions options;
  for (const auto& [name, dims] : shapes) options.shapes[name] = Dims(dims);
  Borrower borrower;
  for (const auto& [key, value] : constants) {
    const auto name = nb::cast<std::string>(key);
    const DType dtype =
        model != nullptr ? model->model().inputs()[model->model().input_index(name)].dtype : DType::Unknown;
    options.constants[name] = borrower.tensor_from(value, dtype).clone();
  }
  return options;
}

}  // namespace

nb::dict named_pairs(const std::vector<StatePair>& pairs) {
  nb::dict named;
  for (const auto& [input, output] : pairs) named[to_str(input)] = to_str(output);
  return named;
}

void bind_saving(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<SaveOptions>(module, "SaveOptions")
      .def(nb::new_(&make_options), "shapes"_a, "constants"_a, "model"_a.none());
  module.def("convert", &convert_file);
  module.def("save", &save_model);
}

}  // namespace weir::python

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "native/bindings.h"
#include "native/ports.h"
#include "weir/inspect.h"

namespace weir::python {
namespace {

using Names = std::vector<std::string>;

LoadOptions make_options(const std::optional<std::string>& signature, const Names& tags,
                         const std::optional<Names>& inputs, const std::optional<Names>& outputs,
                         const std::vector<std::pair<std::string, std::string>>& state, const Names& init,
                         int threads, const Names& disabled_rewrites, bool half_weights, bool low_latency) {
  LoadOptions options{.signature = signature,
                      .tags = tags,
                      .inputs = inputs,
                      .outputs = outputs,
                      .init = init,
                      .low_latency = low_latency,
                      .threads = threads,
                      .disabled_rewrites = disabled_rewrites,
                      .half_weights = half_weights};
  for (const auto& [input, output] : state) options.state.push_back({input, output});
  return options;
}

NamedModel load_model(const std::filesystem::path& path, const LoadOptions& options) {
  return NamedModel(without_gil([&] { return load(path, options); }));
}

nb::dict inspect_model(const std::filesystem::path& path, const LoadOptions& options) {
  const ModelSummary summary = without_gil([&] { return inspect(path, options); });
  nb::dict signatures;
  for (const auto& [name, inputs, outputs] : summary.signatures) {
    signatures[to_str(name)] = nb::make_tuple(describe(inputs), describe(outputs));
  }
  nb::dict likely_state;
  for (const auto& [input, output] : summary.likely_state) likely_state[to_str(input)] = to_str(output);
  nb::dict ops;
  for (const auto& [op, count] : summary.ops) ops[to_str(op)] = count;
  nb::dict unsupported;
  for (const auto& [op, node] : summary.unsupported) unsupported[to_str(op)] = to_str(node);
  nb::dict fields;
  fields["format"] = summary.format;
  fields["signatures"] = signatures;
  fields["inputs"] = describe(summary.inputs);
  fields["outputs"] = describe(summary.outputs);
  fields["state"] = describe(summary.state);
  fields["likely_state"] = likely_state;
  fields["weight_count"] = summary.weight_count;
  fields["weight_bytes"] = summary.weight_bytes;
  fields["ops"] = ops;
  fields["unsupported"] = unsupported;
  return fields;
}

}  // namespace

void bind_loading(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def(nb::new_(&make_options), "signature"_a.none(), "tags"_a, "inputs"_a.none(), "outputs"_a.none(),
           "state"_a, "init"_a, "threads"_a, "disabled_rewrites"_a, "half_weights"_a, "low_latency"_a);
  nb::class_<NamedModel>(module, "Model")
      .def("inputs", [](const NamedModel& self) { return describe(self.model().inputs()); })
      .def("outputs", [](const NamedModel& self) { return describe(self.model().outputs()); })
      .def("state", [](const NamedModel& self) { return describe(self.model().state()); });
  module.def("load", &load_model);
  module.def("inspect", &inspect_model);
  module.def("supported_ops", &supported_ops);
  module.def("rewrite_names", &rewrite_names);
}

}  // namespace weir::python

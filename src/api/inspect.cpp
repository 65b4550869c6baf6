#include "weir/inspect.h"

#include <algorithm>

#include "api/formats.h"
#include "api/interface.h"
#include "api/likely_state.h"
#include "api/model_impl.h"
#include "base/check.h"

namespace weir {
namespace {

ModelSummary summarize(const Interface& interface) {
  ModelSummary summary{
      .format = interface.file->format,
      .inputs = ports_of(interface.inputs),
      .outputs = ports_of(interface.outputs),
      .state = interface.state_ports(false),
      .likely_state = likely_state(ports_of(interface.inputs), ports_of(interface.outputs)),
      .weight_count = interface.needs.constant_elements,
      .weight_bytes = interface.needs.constant_bytes,
      .ops = interface.needs.ops,
  };
  std::erase_if(summary.ops, [](const auto& entry) { return entry.first.starts_with('_'); });
  for (const Signature& signature : interface.file->signatures) {
    if (signature.name.empty()) continue;
    summary.signatures.push_back({signature.name, ports_of(signature.inputs), ports_of(signature.outputs)});
  }
  for (const auto& variable : interface.needs.variables) {
    if (interface.needs.written.contains(variable.get()) || !is_numeric(variable->dtype)) continue;
    const Shape shape = variable->initial ? variable->initial.shape() : variable->shape;
    const int64_t count = shape.is_static() ? shape.dims().product() : 0;
    summary.weight_count = checked_add(summary.weight_count, count);
    summary.weight_bytes = checked_add(
        summary.weight_bytes, checked_multiply(count, static_cast<int64_t>(element_size(variable->dtype))));
  }
  for (const auto& [op, node] : interface.needs.unsupported) summary.unsupported.push_back({op, node});
  return summary;
}

}  // namespace

ModelSummary inspect(const std::filesystem::path& path, const LoadOptions& options) {
  try {
    const std::shared_ptr<ModelFile> file = read_model_file(path, options);
    // `load` asks the user to choose among several signatures, and this is how they find out which there are.
    LoadOptions chosen = options;
    const bool has_default = std::ranges::count(file->signatures, "serving_default", &Signature::name) > 0;
    if (!chosen.signature && !has_default && file->signatures.size() > 1)
      chosen.signature = file->signatures[0].name;
    Interface interface(file, chosen);
    // Which state low latency adds is known only once the model has been traced.
    return chosen.low_latency ? summarize(Model::Impl(std::move(interface), chosen).interface)
                              : summarize(interface);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace weir

#include "weir/convert.h"

#include <algorithm>
#include <array>

#include "api/export_step.h"
#include "api/formats.h"
#include "api/stream_impl.h"
#include "base/check.h"
#include "formats/tensorflow/writer.h"

namespace weir {
namespace {

/// The first that claims a path writes it.
std::vector<const FormatWriter*> all_writers() { return {&tensorflow_writer()}; }

const FormatWriter& writer_for(const std::filesystem::path& path) {
  for (const FormatWriter* writer : all_writers()) {
    if (writer->claims(path)) return *writer;
  }
  fail("expected the name of a .onnx, .xml, .pb or .pbtxt file, or of a SavedModel folder");
}

bool changes_nothing(const SaveOptions& options) {
  return options.shapes.empty() && options.constants.empty();
}

/// Whether the model is one of its file's signatures, with nothing cut away or fed back.
bool is_whole(const Interface& interface) {
  const auto same = [](const std::vector<Endpoint>& a, const std::vector<Endpoint>& b) {
    return std::ranges::is_permutation(a, b, {}, &Endpoint::value, &Endpoint::value);
  };
  return interface.pairs.empty() &&
         std::ranges::any_of(interface.file->signatures, [&](const Signature& signature) {
           return same(signature.inputs, interface.inputs) && same(signature.outputs, interface.outputs);
         });
}

NativeModel with_values(const Model::Impl& model, std::span<const Tensor> state, const ModelFile& original) {
  const Interface& interface = model.interface;
  NativeModel native{*interface.file, original};
  for (const auto& variable : interface.needs.variables) {
    const auto written = std::ranges::find(interface.state_variables, variable.get());
    const Tensor value = written != interface.state_variables.end()
                             ? state[written - interface.state_variables.begin()]
                             : model.initial_value(*variable);
    if (value && is_numeric(value.dtype()) && !variable->is_hidden) native.values[variable->id] = value;
  }
  return native;
}

std::vector<StatePair> write_exported(Model::Impl& model, std::span<const Tensor> state,
                                      const std::filesystem::path& path, const SaveOptions& options) {
  const FormatWriter& writer = writer_for(path);
  const bool has_variables = writer.has_variables(path);
  const ExportedModel exported = export_step(model, state, options, writer.target(), has_variables);
  writer.write_exported(exported, path);
  std::vector<StatePair> pairs;
  for (const ExportedModel::State& entry : exported.state) {
    if (!has_variables) pairs.push_back({entry.port.name, entry.output});
  }
  return pairs;
}

template <class Action>
auto naming(const std::filesystem::path& path, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

std::vector<StatePair> convert(const std::filesystem::path& from, const std::filesystem::path& to,
                               const LoadOptions& load_options, const SaveOptions& options) {
  const FormatWriter& writer = *naming(to, [&] { return &writer_for(to); });
  const std::shared_ptr<ModelFile> file = naming(from, [&] { return read_model_file(from, load_options); });
  const bool is_copy = changes_nothing(options) && !load_options.signature && !load_options.inputs &&
                       !load_options.outputs && load_options.state.empty() && load_options.init.empty() &&
                       !load_options.low_latency;
  if (is_copy && writer.is_native(*file, to)) {
    naming(to, [&] { writer.write_native({*file, *file}, to); });
    return {};
  }
  const auto model = naming(
      from, [&] { return std::make_shared<Model::Impl>(Interface(file, load_options), load_options); });
  return save(Model(model), to, options);
}

std::vector<StatePair> save(const Model& model, const std::filesystem::path& path,
                            const SaveOptions& options) {
  return save(model.stream(), path, options);
}

std::vector<StatePair> save(const Stream& stream, const std::filesystem::path& path,
                            const SaveOptions& options) {
  Stream copy = stream.clone();
  const Stream::Impl& now = *Stream::Impl::of(std::array{&copy})[0];
  Model::Impl& model = now.shared();
  return naming(path, [&]() -> std::vector<StatePair> {
    const FormatWriter& writer = writer_for(path);
    const ModelFile& file = *model.interface.file;
    if (!changes_nothing(options) || !model.runs_file_step() || !is_whole(model.interface) ||
        !writer.is_native(file, path))
      return write_exported(model, now.state, path, options);
    writer.write_native(with_values(model, now.state, file), path);
    return {};
  });
}

}  // namespace weir

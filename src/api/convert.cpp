#include "weir/convert.h"

#include <algorithm>
#include <array>

#include "api/export_step.h"
#include "api/formats.h"
#include "api/save_whole.h"
#include "api/stream_impl.h"
#include "base/check.h"
#include "formats/edited_file.h"
#include "formats/onnx/format.h"
#include "formats/openvino/format.h"
#include "formats/tensorflow/writer.h"
#include "ops/lookup.h"

namespace weir {
namespace {

/// The first that claims a path writes it.
std::vector<const FormatWriter*> all_writers() {
  return {&onnx_writer(), &openvino_writer(), &tensorflow_writer()};
}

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

void set_value(NativeModel& native, const Variable& variable, const Tensor& value) {
  if (value && value.dtype() != DType::Object && !variable.is_hidden) native.values[variable.id] = value;
}

/// One that is not mutable awaits its contents, which the file's own initializer gives it.
bool is_mutable_table(const Variable& variable) {
  return variable.dtype == DType::Object && variable.initial &&
         ops::same_table(variable.initial, ops::empty_table(ops::table_type(variable.initial)));
}

void refuse_changed_table(const Variable& table, const Tensor& value, const Tensor& loaded) {
  if (value && !ops::same_table(value, loaded))
    unsupported("saving the lookup table '{}', whose contents have changed since it was loaded,", table.id);
}

/// Running a graph changes its tables, so they are compared with those of the file, loaded afresh.
void refuse_changed_tables(const ModelFile& file) {
  const auto* edited = dynamic_cast<const EditedFile*>(&file);
  if (edited == nullptr) return;
  std::shared_ptr<Model::Impl> fresh;
  for (const auto& [table, value] : edited->values) {
    if (!is_mutable_table(*table)) continue;
    if (!fresh) {
      const auto original = std::const_pointer_cast<ModelFile>(edited->original);
      LoadOptions options;
      if (const std::string& name = original->signatures.at(0).name; !name.empty()) options.signature = name;
      fresh = std::make_shared<Model::Impl>(Interface(original, options), options);
    }
    const Variable* declared = table;
    for (const Node* node : edited->original->graph->nodes()) {
      if (node->variable && node->variable->id == table->id) declared = node->variable.get();
    }
    refuse_changed_table(*table, value, fresh->initial_value(*declared));
  }
}

/// The file as the writer can save it without loss. Nothing if it has any op that is not that format's.
std::optional<NativeModel> as_native(const ModelFile& file, const FormatWriter& writer,
                                     const std::filesystem::path& path) {
  const auto* edited = dynamic_cast<const EditedFile*>(&file);
  const ModelFile* original = edited != nullptr ? edited->original.get() : &file;
  if (original == nullptr || !writer.is_native(*original, path)) return std::nullopt;
  NativeModel native{file, *original};
  if (edited == nullptr) return native;
  for (const Node* node : file.graph->nodes()) {
    if (file.find_op(*node) != original->find_op(*node)) return std::nullopt;
  }
  for (const auto& [variable, value] : edited->values) set_value(native, *variable, value);
  return native;
}

/// False if a weight that is a constant of the graph has been given another value.
bool take_values(NativeModel& native, Model::Impl& model, std::span<const Tensor> state) {
  for (const auto& variable : model.interface.needs.variables)
    set_value(native, *variable, model.initial_value(*variable));
  for (size_t i = 0; i < state.size(); ++i) {
    const Variable& variable = *model.interface.state_variables[i];
    if (is_mutable_table(variable)) refuse_changed_table(variable, state[i], model.initial_value(variable));
    set_value(native, variable, state[i]);
  }
  for (const auto& [name, value] : model.changed_weights()) {
    const Variable* variable = model.weight(name).variable;
    if (variable == nullptr) return false;
    set_value(native, *variable, value);
  }
  return true;
}

bool keeps_edits(const NativeModel& native, const std::filesystem::path& path) {
  return &native.file == &native.original || tensorflow_keeps_edits(native, path);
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

bool save_whole(const ModelFile& file, const std::filesystem::path& path, const LoadOptions& load_options,
                const SaveOptions& options) {
  const bool chooses_a_step = load_options.signature || load_options.inputs || load_options.outputs ||
                              !load_options.state.empty() || !load_options.init.empty() ||
                              load_options.low_latency;
  if (chooses_a_step || !changes_nothing(options)) return false;
  return naming(path, [&] {
    const FormatWriter& writer = writer_for(path);
    if (writer.adopt_constant != nullptr && dynamic_cast<const EditedFile*>(&file) != nullptr) {
      for (Node* node : file.graph->nodes()) {
        if (node->op == "constant") writer.adopt_constant(*node);
      }
    }
    const std::optional<NativeModel> native = as_native(file, writer, path);
    if (!native || !keeps_edits(*native, path)) {
      const auto* edited = dynamic_cast<const EditedFile*>(&file);
      const bool is_saved_back =
          edited != nullptr && edited->original && writer.is_native(*edited->original, path);
      if (!is_saved_back || file.signatures.size() <= 1) return false;
      fail(ErrorCode::FailedPrecondition,
           "these edits can be saved only by exporting one signature, and the model has {}: "
           "load the graph with the one to keep, and save that model",
           file.signatures.size());
    }
    refuse_changed_tables(file);
    writer.write_native(*native, path);
    return true;
  });
}

std::vector<StatePair> convert(const std::filesystem::path& from, const std::filesystem::path& to,
                               const LoadOptions& load_options, const SaveOptions& options) {
  const std::shared_ptr<ModelFile> file = naming(from, [&] { return read_model_file(from, load_options); });
  if (save_whole(*file, to, load_options, options)) return {};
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
    std::optional<NativeModel> native = as_native(*model.interface.file, writer, path);
    const bool is_native = native && changes_nothing(options) && model.runs_file_step() &&
                           is_whole(model.interface) && keeps_edits(*native, path);
    if (!is_native || !take_values(*native, model, now.state))
      return write_exported(model, now.state, path, options);
    refuse_changed_tables(native->file);
    writer.write_native(*native, path);
    return {};
  });
}

}  // namespace weir

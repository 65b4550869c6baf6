#include "formats/tensorflow/ops/checkpoints.h"

#include <algorithm>
#include <filesystem>

#include "base/replace.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/file.h"
#include "formats/wire.h"
#include "ops/evaluated.h"
#include "transform/supplied_paths.h"

namespace weir::tensorflow {
namespace {

namespace fs = std::filesystem;

/// Whether `prefix` is an absolute path that the caller gave, with at most a suffix that does not climb.
bool is_supplied(std::string_view prefix, std::span<const Tensor> supplied) {
  return prefix.starts_with('/') && prefix.find('\0') == std::string_view::npos &&
         std::ranges::any_of(supplied, [&](const Tensor& strings) {
           const std::string_view path = strings.size() == 1 ? strings_of(strings)[0] : "";
           return !path.empty() && !path.ends_with('/') && prefix.starts_with(path) &&
                  prefix.substr(path.size() - 1).find("..") == std::string_view::npos &&
                  (prefix.size() == path.size() || prefix[path.size()] != '/');
         });
}

/// The inputs of an effect are its op's own, then the caller's strings.
std::span<const Tensor> supplied_among(std::span<Tensor> inputs, const Attributes& attributes) {
  return inputs.subspan(attributes.get<int>("own_inputs"));
}

std::string writable(std::string_view prefix, std::span<const Tensor> supplied) {
  check(is_supplied(prefix, supplied),
        "a model may write only at an absolute path that it is given as an input, not at '{}'", prefix);
  return std::string(prefix);
}

std::string index_path(const std::string& prefix) {
  return prefix + std::string(CheckpointFiles::kIndexSuffix);
}
std::string data_path(const std::string& prefix) {
  return prefix + std::string(CheckpointFiles::kDataSuffix);
}

void write_files(const std::string& prefix, const CheckpointFiles& files) {
  // If this fails, so does the write, with a better message.
  std::error_code ignored;
  fs::create_directories(fs::path(prefix).parent_path(), ignored);
  replace_file(data_path(prefix), files.data);
  replace_file(index_path(prefix), files.index);
}

void check_lists(const Tensor& prefix, const Tensor& names, const Tensor& slices, int64_t count) {
  check(prefix.size() == 1 && names.size() == count && slices.size() == count,
        "expected one prefix, and a name and a slice for each of {} tensors", count);
}

Tensors read_tensors(const Checkpoint& checkpoint, const Tensor& names, const Tensor& slices,
                     const std::vector<DType>& dtypes) {
  Tensors tensors;
  for (size_t index = 0; index < dtypes.size(); ++index) {
    const std::string_view name = strings_of(names)[index];
    const Tensor& tensor = tensors.emplace_back(checkpoint.read(name, strings_of(slices)[index]));
    check(tensor.dtype() == dtypes[index], "the checkpoint holds '{}' as {}, but the graph expects {}", name,
          tensor.dtype(), dtypes[index]);
  }
  return tensors;
}

Tensors save(std::span<Tensor> in, const Attributes& attributes) {
  const int count = attributes.get<int>("own_inputs") - 3;
  check_lists(in[0], in[1], in[2], count);
  const std::string prefix = writable(strings_of(in[0])[0], supplied_among(in, attributes));
  CheckpointWriter writer;
  for (int index = 0; index < count; ++index) {
    const std::string name(strings_of(in[1])[index]);
    if (!strings_of(in[2])[index].empty()) unsupported("saving a slice of '{}'", name);
    writer.add(name, in[3 + index]);
  }
  write_files(prefix, std::move(writer).finish());
  return {};
}

Tensors restore(std::span<Tensor> in, const Attributes& attributes) {
  const auto dtypes = attributes.get<std::vector<DType>>("dtypes");
  check_lists(in[0], in[1], in[2], std::ssize(dtypes));
  const std::string prefix(strings_of(in[0])[0]);
  const std::string folder = is_supplied(prefix, supplied_among(in, attributes))
                                 ? fs::path(prefix).parent_path().string()
                                 : attributes.get<std::string>("folder");
  return read_tensors(Checkpoint(folder, prefix), in[1], in[2], dtypes);
}

void add_part(CheckpointWriter& writer, const std::string& prefix) {
  const SharedBytes data = read_file(data_path(prefix));
  for (const auto& [key, entry] : read_sorted_table(read_file(index_path(prefix)).bytes)) {
    if (key.empty()) continue;
    const auto offset = static_cast<size_t>(wire::find_integer(entry, bundle_field::Offset));
    const auto size = static_cast<size_t>(wire::find_integer(entry, bundle_field::Size));
    check(offset <= data.bytes.size() && size <= data.bytes.size() - offset, "'{}' is cut short",
          data_path(prefix));
    writer.add_stored(key, entry, data.bytes.substr(offset, size));
  }
}

Tensors merge(std::span<Tensor> in, const Attributes& attributes) {
  const auto supplied = supplied_among(in, attributes);
  const std::string whole = writable(only_element<std::string_view>(in[1], "the destination"), supplied);
  CheckpointWriter writer;
  std::vector<std::string> parts;
  std::error_code ignored;
  for (const std::string_view name : strings_of(in[0])) {
    const std::string part = writable(name, supplied);
    if (attributes.get<bool>("allows_missing") && !fs::exists(index_path(part), ignored)) continue;
    add_part(writer, parts.emplace_back(part));
  }
  check(!parts.empty(), "there is no checkpoint to merge");
  write_files(whole, std::move(writer).finish());
  std::erase(parts, whole);
  for (const std::string& part : parts) {
    fs::remove(index_path(part), ignored);
    fs::remove(data_path(part), ignored);
    // It goes only once it is empty.
    const fs::path folder = fs::path(part).parent_path();
    if (attributes.get<bool>("deletes_folders") && is_supplied(folder.string(), supplied))
      fs::remove(folder, ignored);
  }
  return {};
}

Tensors name_shard(std::span<Tensor> in, const Attributes& /*attributes*/) {
  const auto padded = [](const Tensor& number) {
    const std::string digits = std::to_string(only_element<int32_t>(number, "a shard's number"));
    return std::string(5 - std::min<size_t>(digits.size(), 5), '0') + digits;
  };
  const std::string name =
      format("{}-{}-of-{}", only_element<std::string_view>(in[0], "a name"), padded(in[1]), padded(in[2]));
  return {Tensor::scalar<std::string_view>(name)};
}

constexpr Primitive effect(std::string_view name, Tensors (*evaluate)(std::span<Tensor>, const Attributes&)) {
  return {.name = name,
          .infer = infer_declared,
          .evaluate = evaluate,
          .is_effect = true,
          .takes_unknown_types = true};
}

constexpr Primitive kSave = effect("save_checkpoint", save);
constexpr Primitive kRestore = effect("restore_checkpoint", restore);
constexpr Primitive kMerge = effect("merge_checkpoints", merge);
constexpr Primitive kShardName = evaluated("shard_name", name_shard);

Exprs apply_effect(const Primitive& primitive, const OpContext& op, const Attributes& attributes,
                   std::vector<Declared> results = {}) {
  Exprs inputs = op.inputs();
  inputs.append(SuppliedPaths::of(op.builder()));
  return apply_declared(primitive, inputs, std::move(results),
                        attributes.with("own_inputs", std::ssize(op.inputs())));
}

}  // namespace

Exprs save_tensors(OpContext& op) {
  check(op.inputs().size() >= 3, "expected a prefix, names and slices");
  return apply_effect(kSave, op, {});
}

Exprs restore_tensors(OpContext& op) {
  const auto dtypes = op.attr<std::vector<DType>>("dtypes");
  const File& file = File::of(op);
  if (op[0].is_constant() && op[1].is_constant() && op[2].is_constant()) {
    check_lists(op[0].constant(), op[1].constant(), op[2].constant(), std::ssize(dtypes));
    const Checkpoint& checkpoint = file.checkpoint(std::string(strings_of(op[0].constant())[0]));
    Exprs constants;
    for (const Tensor& tensor : read_tensors(checkpoint, op[1].constant(), op[2].constant(), dtypes))
      constants.push_back(op.builder().constant(tensor));
    return constants;
  }
  check(op.inputs().size() == 3, "expected a prefix, names and slices");
  std::vector<Declared> results;
  for (const DType dtype : dtypes) results.push_back({dtype});
  return apply_effect(kRestore, op,
                      {{"dtypes", op.node().attributes.at("dtypes")}, {"folder", file.folder()}}, results);
}

Exprs merge_checkpoints(OpContext& op) {
  check(op.inputs().size() == 2, "expected the parts and a destination");
  return apply_effect(kMerge, op,
                      {{"deletes_folders", op.attr<bool>("delete_old_dirs")},
                       {"allows_missing", op.attr<bool>("allow_missing_files")}});
}

Exprs sharded_filename(OpContext& op) {
  return apply_declared(kShardName, {op[0], op[1], op[2]}, {{DType::String, Shape::scalar()}});
}

}  // namespace weir::tensorflow

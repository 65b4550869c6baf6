// Lookup tables. Each is a variable whose value is the whole table.

#include <algorithm>
#include <array>

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "formats/tensorflow/file.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/evaluated.h"
#include "ops/lookup.h"
#include "ops/strings.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Exprs table_handle(OpContext& op) { return op.variable(); }

/// The first version of each op passes its table as a reference.
Exprs table_reference(OpContext& op) { return op.builder().retype_handle(op.variable(), DType::Reference); }

Expr table_of_input(const OpContext& op) { return op.builder().read(op[0]); }

TableType declared_type(const OpContext& op) {
  const Variable* variable = op.variable_of(op[0]);
  check(variable != nullptr && variable->dtype == DType::Object, "input 0 is not a lookup table");
  return table_type(variable->initial);
}

Exprs store(const OpContext& op, Expr table) {
  op.builder().write(op[0], table);
  return {};
}

Exprs replace_contents(const OpContext& op, Expr keys, Expr values, bool allows_repeats) {
  return store(
      op, table_insert(op.builder().constant(empty_table(declared_type(op))), keys, values, allows_repeats));
}

Exprs initialize(OpContext& op) { return replace_contents(op, op[1], op[2], false); }
Exprs import_entries(OpContext& op) { return replace_contents(op, op[1], op[2], true); }
Exprs export_entries(OpContext& op) { return table_export(table_of_input(op), declared_type(op)); }
Exprs find(OpContext& op) {
  return table_find(table_of_input(op), op[1], op[2], declared_type(op).value_shape);
}
Exprs insert(OpContext& op) { return store(op, table_insert(table_of_input(op), op[1], op[2])); }
Exprs count(OpContext& op) { return table_size(table_of_input(op)); }

/// Columns of a vocabulary file that are not among a line's fields.
constexpr int64_t kWholeLine = -2;
constexpr int64_t kLineNumber = -1;

struct Vocabulary {
  std::string folder;
  std::array<int64_t, 2> columns;
  char delimiter;
  /// Negative for all.
  int64_t line_count;
  int64_t first_number;

  std::string field(absl::string_view line, int64_t number, int64_t column) const {
    if (column == kWholeLine) return std::string(line);
    if (column == kLineNumber) return std::to_string(checked_add(first_number, number));
    const std::vector<absl::string_view> fields = absl::StrSplit(line, delimiter);
    check(column >= 0 && column < std::ssize(fields), "line {} has no column {}", number + 1, column);
    return std::string(fields[column]);
  }
};

/// Gives the keys and the values, as text.
Tensors read_vocabulary(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto& vocabulary = attributes.object<Vocabulary>("vocabulary");
  const std::string path =
      path_inside(vocabulary.folder, only_element<std::string_view>(inputs[0], "the file's name"));
  std::string text(read_file(path).bytes);
  std::erase(text, '\r');
  if (text.ends_with('\n')) text.pop_back();
  StringCollector keys;
  StringCollector values;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const int64_t number = keys.count();
    if (text.empty() || number == vocabulary.line_count) break;
    check(!line.empty(), "line {} of '{}' is empty", number + 1, path);
    keys.add(vocabulary.field(line, number, vocabulary.columns[0]));
    values.add(vocabulary.field(line, number, vocabulary.columns[1]));
  }
  check(keys.count() >= vocabulary.line_count, "expected {} lines in '{}', but there are {}",
        vocabulary.line_count, path, keys.count());
  return {keys.finish_vector(), values.finish_vector()};
}

constexpr Primitive kReadVocabulary = evaluated("read_vocabulary", read_vocabulary);

Exprs initialize_from_file(OpContext& op) {
  const auto delimiter = op.attr<std::string>("delimiter");
  check(delimiter.size() == 1, "the delimiter must be one character, but is '{}'", delimiter);
  const Vocabulary vocabulary{File::of(op).folder(),
                              {op.attr<int64_t>("key_index"), op.attr<int64_t>("value_index")},
                              delimiter[0],
                              op.attr<int64_t>("vocab_size"),
                              op.attr<int64_t>("offset")};
  const Exprs texts = apply_declared(kReadVocabulary, {op[1]},
                                     {Declared::vector(DType::String), Declared::vector(DType::String)},
                                     {{"vocabulary", Attribute::object(vocabulary)}});
  const auto parsed = [](Expr text, DType dtype) {
    return dtype == DType::String ? text : parse_numbers(text, dtype);
  };
  const TableType type = declared_type(op);
  return replace_contents(op, parsed(texts[0], type.key_dtype), parsed(texts[1], type.value_dtype), false);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"HashTable() -> (table_handle: &string) {container: string = '', shared_name: string = '', "
     "use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type}",
     table_reference},
    {"HashTableV2() -> (table_handle: handle) {container: string = '', shared_name: string = '', "
     "use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type}",
     table_handle},
    {"MutableHashTable() -> (table_handle: &string) {container: string = '', shared_name: string = '', "
     "use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type}",
     table_reference},
    {"MutableHashTableV2() -> (table_handle: handle) {container: string = '', shared_name: string = '', "
     "use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type}",
     table_handle},
    {"MutableHashTableOfTensors() -> (table_handle: &string) {container: string = '', shared_name: string = "
     "'', use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type, value_shape: shape = []}",
     table_reference},
    {"MutableHashTableOfTensorsV2() -> (table_handle: handle) {container: string = '', shared_name: string = "
     "'', use_node_name_sharing: bool = false, key_dtype: type, value_dtype: type, value_shape: shape = []}",
     table_handle},

    {"InitializeTable(table_handle: &string, keys: Tkey, values: Tval) -> () {Tkey: type, Tval: type}",
     initialize, OpRole::Writes},
    {"InitializeTableV2(table_handle: handle, keys: Tkey, values: Tval) -> () {Tkey: type, Tval: type}",
     initialize, OpRole::Writes},
    {"InitializeTableFromTextFile(table_handle: &string, filename: string) -> () {key_index: int, "
     "value_index: int, vocab_size: int = -1, delimiter: string = '\t', offset: int = 0}",
     initialize_from_file, OpRole::Writes},
    {"InitializeTableFromTextFileV2(table_handle: handle, filename: string) -> () {key_index: int, "
     "value_index: int, vocab_size: int = -1, delimiter: string = '\t', offset: int = 0}",
     initialize_from_file, OpRole::Writes},
    {"LookupTableImport(table_handle: &string, keys: Tin, values: Tout) -> () {Tin: type, Tout: type}",
     import_entries, OpRole::Writes},
    {"LookupTableImportV2(table_handle: handle, keys: Tin, values: Tout) -> () {Tin: type, Tout: type}",
     import_entries, OpRole::Writes},
    {"LookupTableInsert(table_handle: &string, keys: Tin, values: Tout) -> () {Tin: type, Tout: type}",
     insert, OpRole::Writes},
    {"LookupTableInsertV2(table_handle: handle, keys: Tin, values: Tout) -> () {Tin: type, Tout: type}",
     insert, OpRole::Writes},
    {"LookupTableRemoveV2(table_handle: handle, keys: Tin) -> () {Tin: type}",
     [](OpContext& op) { return store(op, table_remove(table_of_input(op), op[1])); }, OpRole::Writes},

    {"LookupTableFind(table_handle: &string, keys: Tin, default_value: Tout) -> (values: Tout) {Tin: type, "
     "Tout: type}",
     find},
    {"LookupTableFindV2(table_handle: handle, keys: Tin, default_value: Tout) -> (values: Tout) {Tin: type, "
     "Tout: type}",
     find},
    {"LookupTableSize(table_handle: &string) -> (size: int64)", count},
    {"LookupTableSizeV2(table_handle: handle) -> (size: int64)", count},
    {"LookupTableExport(table_handle: &string) -> (keys: Tkeys, values: Tvalues) {Tkeys: type, Tvalues: "
     "type}",
     export_entries},
    {"LookupTableExportV2(table_handle: handle) -> (keys: Tkeys, values: Tvalues) {Tkeys: type, Tvalues: "
     "type}",
     export_entries},
});

}  // namespace

std::span<const OpDef> table_ops() { return kOps; }

}  // namespace weir::tensorflow

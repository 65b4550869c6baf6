// Ops that read and write data held in strings: raw bytes, Base64, Unicode and CSV.

#include <algorithm>
#include <array>

#include <absl/strings/escaping.h>

#include "base/arithmetic.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "ops/evaluated.h"
#include "ops/sparse.h"
#include "ops/strings.h"
#include "ops/utf8.h"
#include "transform/choice.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// With a second input, each string is first cut or padded to that length.
Exprs decode_raw(OpContext& op) {
  const auto dtype = op.attr<DType>("out_type");
  Expr bytes = string_bytes(op[0], op[1]);
  const auto size = static_cast<int64_t>(element_size(dtype));
  if (size == 1) return cast(bytes, dtype);
  const auto in_groups = [&](int64_t group) {
    const Expr leading = slice(shape_of(bytes), 0, 0, -1);
    return reshape(bytes, join_ints({leading, dim_of(bytes, -1) / group, op.builder().index(group)}));
  };
  if (!op.attr<bool>("little_endian")) {
    bytes = reshape(reverse(in_groups(is_complex(dtype) ? size / 2 : size), {-1}), shape_of(bytes));
  }
  return bitcast(in_groups(size), dtype);
}

Tensors encode_base64(std::span<Tensor> inputs, const Attributes& attributes) {
  const bool pads = attributes.get<bool>("pad");
  StringCollector results;
  for (const std::string_view bytes : strings_of(inputs[0])) {
    std::string text = absl::WebSafeBase64Escape({bytes.data(), bytes.size()});
    if (pads) text.resize(round_up(std::ssize(text), 4), '=');
    results.add(text);
  }
  return {results.finish(inputs[0].shape())};
}

Tensors decode_base64(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  StringCollector results;
  std::string bytes;
  for (const std::string_view text : strings_of(inputs[0])) {
    check(absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes), "string {} is not web-safe Base64",
          results.count());
    results.add(bytes);
  }
  return {results.finish(inputs[0].shape())};
}

constexpr Primitive kEncodeBase64 = evaluated("encode_base64", encode_base64);
constexpr Primitive kDecodeBase64 = evaluated("decode_base64", decode_base64);

/// What becomes of something that is not a character.
struct Repair {
  enum class Kind : uint8_t { Refuse, Replace, Drop };
  Kind kind;
  char32_t replacement;
  bool includes_controls;

  std::optional<char32_t> operator()(std::optional<char32_t> code) const {
    check(code || kind != Kind::Refuse, "the text is not valid Unicode");
    if (code && (!includes_controls || *code >= ' ')) return code;
    return kind == Kind::Drop ? std::nullopt : std::optional(replacement);
  }
};

Attributes repair_of(const OpContext& op, std::string_view encoding_attribute, bool includes_controls) {
  choice<bool>(op, encoding_attribute, {{"UTF-8", true}, {"utf-8", true}, {"UTF8", true}, {"utf8", true}});
  const auto replacement = op.attr<int64_t>("replacement_char");
  check(utf8::is_character(replacement), "the replacement {} is not a character", replacement);
  const auto kind = choice<Repair::Kind>(
      op, "errors",
      {{"strict", Repair::Kind::Refuse}, {"replace", Repair::Kind::Replace}, {"ignore", Repair::Kind::Drop}});
  return {{"repair", Attribute::object(Repair{kind, static_cast<char32_t>(replacement), includes_controls})}};
}

/// Results: the row splits, the characters, and where each starts in its string.
Tensors decode_characters(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto& repair = attributes.object<Repair>("repair");
  std::vector<int64_t> splits{0};
  std::vector<int32_t> codes;
  std::vector<int64_t> starts;
  for (const std::string_view text : strings_of(inputs[0])) {
    for (std::string_view rest = text; !rest.empty();) {
      const int64_t start = rest.data() - text.data();
      if (const auto code = repair(utf8::take_character(rest))) {
        codes.push_back(static_cast<int32_t>(*code));
        starts.push_back(start);
      }
    }
    splits.push_back(std::ssize(codes));
  }
  return {Tensor::vector<int64_t>(splits), Tensor::vector<int32_t>(codes), Tensor::vector<int64_t>(starts)};
}

Tensors encode_characters(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto& repair = attributes.object<Repair>("repair");
  const auto codes = inputs[0].values<const int32_t>();
  const auto splits = checked_splits(inputs[1], std::ssize(codes));
  StringCollector results;
  for (size_t row = 1; row < splits.size(); ++row) {
    for (const int32_t number : codes.subspan(splits[row - 1], splits[row] - splits[row - 1])) {
      const auto code = repair(utf8::is_character(number) ? std::optional<char32_t>(number) : std::nullopt);
      if (code) results.append(utf8::encode(*code));
    }
    results.end_string();
  }
  return {results.finish_vector()};
}

constexpr Primitive kDecodeCharacters = evaluated("unicode_decode", decode_characters);
constexpr Primitive kEncodeCharacters = evaluated("unicode_encode", encode_characters);

Exprs decoded(const OpContext& op) {
  return apply_declared(
      kDecodeCharacters, {op[0]},
      {Declared::vector(DType::Int64), Declared::vector(DType::Int32), Declared::vector(DType::Int64)},
      repair_of(op, "input_encoding", op.attr<bool>("replace_control_characters")));
}

Expr encoded(const OpContext& op, Expr codes, Expr splits) {
  return apply_declared(kEncodeCharacters, {codes, as_indices(splits)}, {Declared::vector(DType::String)},
                        repair_of(op, "output_encoding", false))[0];
}

Exprs decode_unicode(OpContext& op) {
  Exprs results = decoded(op);
  results[0] = cast(results[0], op.attr<DType>("Tsplits"));
  return results.sub(0, op.output_count());
}

Exprs transcode(OpContext& op) {
  const Exprs characters = decoded(op);
  return reshape(encoded(op, characters[1], characters[0]), shape_of(op[0]));
}

/// Takes one field off the front of `record`, up to its delimiter.
std::string take_field(std::string_view& record, char delimiter, bool has_quotes) {
  if (!has_quotes || !record.starts_with('"')) {
    const std::string field(record.substr(0, record.find(delimiter)));
    check(field.find_first_of(has_quotes ? "\"\r\n" : "\r\n") == std::string::npos,
          "a field without quotes cannot hold a quote or a line break");
    record.remove_prefix(field.size());
    return field;
  }
  std::string field;
  while (true) {
    const size_t closing = record.find('"', 1);
    check(closing != std::string_view::npos, "a field has no closing quote");
    field += record.substr(1, closing - 1);
    record.remove_prefix(closing + 1);
    if (!record.starts_with('"')) break;
    field += '"';
  }
  check(record.empty() || record.front() == delimiter, "a quote inside a field must be doubled");
  return field;
}

/// The chosen fields of each record, along a new last axis.
Tensors split_records(std::span<Tensor> inputs, const Attributes& attributes) {
  const char delimiter = attributes.get<std::string>("delimiter")[0];
  const bool has_quotes = attributes.get<bool>("has_quotes");
  const auto columns = attributes.get<std::vector<int64_t>>("columns");
  const auto count = attributes.get<int64_t>("count");
  StringCollector fields;
  for (std::string_view record : strings_of(inputs[0])) {
    const int64_t before = fields.count();
    for (int64_t column = 0;; ++column, record.remove_prefix(1)) {
      const std::string field = take_field(record, delimiter, has_quotes);
      if (columns.empty() || std::ranges::binary_search(columns, column)) fields.add(field);
      if (record.empty()) break;
    }
    check(fields.count() - before == count, "expected {} fields, but a record has {}", count,
          fields.count() - before);
  }
  Dims shape = inputs[0].shape();
  shape.push_back(count);
  return {fields.finish(shape)};
}

constexpr Primitive kSplitRecords = evaluated("split_records", split_records);

/// A `fallback` with no elements makes the field a required one.
Expr csv_column(Expr fields, Expr fallback, const std::string& missing) {
  Builder& builder = fields.builder();
  const Expr is_given = bitwise_and(not_equal(fields, string_scalar(builder, "")),
                                    not_equal(fields, string_scalar(builder, missing)));
  const Expr values =
      fallback.dtype() == DType::String
          ? fields
          : parse_numbers(where(is_given, fields, string_scalar(builder, "0")), fallback.dtype());
  if (fallback.static_dims().product() > 0) return where(is_given, values, reshape(fallback, Dims{}));
  assert_that(is_given, ErrorCode::InvalidArgument, "a required field is missing");
  return values;
}

Exprs decode_csv(OpContext& op) {
  const auto delimiter = op.attr<std::string>("field_delim");
  check(delimiter.size() == 1, "the delimiter must be one character, but is '{}'", delimiter);
  Dims shape = op[0].dims();
  shape.push_back(op.output_count());
  const Expr fields = apply_declared(kSplitRecords, {op[0]}, {{DType::String, shape}},
                                     {{"delimiter", delimiter},
                                      {"has_quotes", op.attr<bool>("use_quote_delim")},
                                      {"columns", op.attr<std::vector<int64_t>>("select_cols")},
                                      {"count", op.output_count()}})[0];
  Exprs columns;
  for (int column = 0; column < op.output_count(); ++column) {
    columns.push_back(csv_column(take(fields, -1, column), op[column + 1], op.attr<std::string>("na_value")));
  }
  return columns;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"DecodeRaw(bytes: string) -> (output: out_type) {out_type: type, little_endian: bool = true}",
     decode_raw},
    {"DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> (output: out_type) {out_type: type, "
     "little_endian: bool = true}",
     decode_raw},
    {"EncodeBase64(input: string) -> (output: string) {pad: bool = false}",
     [](OpContext& op) {
       return apply_declared(kEncodeBase64, {op[0]}, {{DType::String, op[0].shape()}},
                             {{"pad", op.attr<bool>("pad")}});
     }},
    {"DecodeBase64(input: string) -> (output: string)",
     [](OpContext& op) { return apply_declared(kDecodeBase64, {op[0]}, {{DType::String, op[0].shape()}}); }},
    {"UnicodeDecode(input: string) -> (row_splits: Tsplits, char_values: int32) {input_encoding: string, "
     "errors: string = 'replace', replacement_char: int = 65533, replace_control_characters: bool = false, "
     "Tsplits: type = int64}",
     decode_unicode},
    {"UnicodeDecodeWithOffsets(input: string) -> (row_splits: Tsplits, char_values: int32, "
     "char_to_byte_starts: int64) {input_encoding: string, errors: string = 'replace', replacement_char: int "
     "= 65533, replace_control_characters: bool = false, Tsplits: type = int64}",
     decode_unicode},
    {"UnicodeEncode(input_values: int32, input_splits: Tsplits) -> (output: string) {errors: string = "
     "'replace', output_encoding: string, replacement_char: int = 65533, Tsplits: type = int64}",
     [](OpContext& op) -> Exprs { return encoded(op, op[0], op[1]); }},
    {"UnicodeTranscode(input: string) -> (output: string) {input_encoding: string, output_encoding: string, "
     "errors: string = 'replace', replacement_char: int = 65533, replace_control_characters: bool = false}",
     transcode},
    {"DecodeCSV(records: string, record_defaults: OUT_TYPE) -> (output: OUT_TYPE) {OUT_TYPE: list(type), "
     "field_delim: string = ',', use_quote_delim: bool = true, na_value: string = '', select_cols: list(int) "
     "= []}",
     decode_csv},
});

}  // namespace

std::span<const OpDef> encoding_ops() { return kOps; }

}  // namespace weir::tensorflow

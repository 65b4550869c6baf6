// Ops that cut, join, match and convert strings.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "ops/evaluated.h"
#include "ops/sparse.h"
#include "ops/strings.h"
#include "transform/choice.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Expr text_attribute(const OpContext& op, std::string_view name) {
  return string_scalar(op.builder(), op.attr<std::string>(name));
}

TextUnit unit_of(const OpContext& op) {
  return choice<TextUnit>(op, "unit", {{"BYTE", TextUnit::Byte}, {"UTF8_CHAR", TextUnit::Utf8Character}});
}

/// A negative length takes the rest of the bytes, but no characters.
Exprs cut(OpContext& op) {
  const TextUnit unit = unit_of(op);
  return substring(op[0], op[1], unit == TextUnit::Byte ? op[2] : maximum(op[2], like(op[2], 0)), unit);
}

template <bool kUpper>
Exprs recase(OpContext& op) {
  return change_case(
      op[0], kUpper,
      choice<TextUnit>(op, "encoding", {{"", TextUnit::Byte}, {"utf-8", TextUnit::Utf8Character}}));
}

Exprs split_to_sparse(const OpContext& op, const SplitOptions& options) {
  check(op[0].rank() == 1, "the strings to split must be a vector, but have shape {}", op[0].shape());
  const Exprs pieces = string_split(op[0], op[1], options);
  return SparseTensor::from_rows(pieces[0], pieces[1]).parts();
}

/// The last of the given axes varies fastest within each joined string.
Exprs join_axes(OpContext& op) {
  Dims joined;
  for (const int64_t axis : constant_dims(op[1])) joined.insert(0, op[0].axis(axis));
  Dims order;
  for (const int64_t axis : Dims::iota(op[0].rank())) {
    if (!joined.contains(axis)) order.push_back(axis);
  }
  const int kept = order.size();
  order.append(joined);
  const Expr rows = merge_axes(transpose(op[0], order), kept, order.size());
  const Expr result = join_last_axis(rows, op.attr<std::string>("separator"));
  return op.attr<bool>("keep_dims") ? expand_dims(result, joined) : result;
}

/// Inputs: strings, and the row splits that group them. Empty strings at the start of a group do not count.
Tensors join_groups(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto texts = strings_of(inputs[0]);
  const auto splits = checked_splits(inputs[1], std::ssize(texts));
  const auto separator = attributes.get<std::string>("separator");
  StringCollector results;
  for (size_t row = 1; row < splits.size(); ++row) {
    auto group = texts.subspan(splits[row - 1], splits[row] - splits[row - 1]);
    while (!group.empty() && group.front().empty()) group = group.subspan(1);
    results.add_joined(group, separator);
  }
  return {results.finish_vector()};
}

constexpr Primitive kJoinGroups = evaluated("join_groups", join_groups);

Exprs join_segments(OpContext& op) {
  const Expr inner_shape = trailing_shape(op[0], op[1].rank());
  const Expr width = all_axes(Reduction::Product, inner_shape);
  // Each string goes to one element of the result.
  const Expr targets = flattened(row_addresses(as_indices(op[1])) * width + arange(width));
  const Expr grouped = gather(flattened(op[0]), sparse_order(row_addresses(targets)), 0);
  const Expr splits = row_splits(row_lengths_of(targets, as_indices(op[2]) * width));
  const Expr joined = apply_declared(kJoinGroups, {grouped, splits}, {Declared::vector(DType::String)},
                                     {{"separator", op.attr<std::string>("separator")}})[0];
  return reshape(joined, join_ints({op[2], inner_shape}));
}

Exprs as_string(OpContext& op) {
  const auto fill = op.attr<std::string>("fill");
  check(fill.size() <= 1, "the fill must be one character, but is '{}'", fill);
  NumberFormat format{.conversion = op.attr<bool>("scientific") ? 'e' : 'f',
                      .flag = fill.empty() ? '\0' : fill[0],
                      .width = op.attr<int>("width"),
                      .precision = op.attr<int>("precision")};
  if (op.attr<bool>("shortest")) format.conversion = 'g';
  if (op[0].dtype() != DType::String) return format_numbers(op[0], format);
  if (format.width > 0) unsupported("padding strings to a width");
  return op[0];
}

struct NGrams {
  std::string separator;
  std::string left_pad;
  std::string right_pad;
  std::vector<int64_t> widths;
  /// Negative for one less than each width.
  int64_t padding = 0;
  bool keeps_short_rows = false;

  /// Adds each run of `width` words of a row that has `pads` more at either end.
  void add(std::span<const std::string_view> words, int64_t width, int64_t pads,
           StringCollector& grams) const {
    for (int64_t first = -pads; first + width <= std::ssize(words) + pads; ++first) {
      for (int64_t word = first; word < first + width; ++word) {
        if (word > first) grams.append(separator);
        if (word < 0) {
          grams.append(left_pad);
        } else {
          grams.append(word < std::ssize(words) ? words[word] : right_pad);
        }
      }
      grams.end_string();
    }
  }

  void add_row(std::span<const std::string_view> words, StringCollector& grams) const {
    const int64_t before = grams.count();
    for (const int64_t width : widths)
      add(words, width, padding < 0 ? width - 1 : std::min(padding, width - 1), grams);
    if (keeps_short_rows && !words.empty() && grams.count() == before) {
      check(padding >= 0, "keeping short sequences needs a pad width that is not negative");
      add(words, std::ssize(words) + 2 * padding, padding, grams);
    }
  }
};

Tensors make_ngrams(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto words = strings_of(inputs[0]);
  const auto splits = checked_splits(inputs[1], std::ssize(words));
  const auto& options = attributes.object<NGrams>("options");
  const Tensor gram_splits = Tensor::zeros(DType::Int64, inputs[1].shape());
  StringCollector grams;
  for (size_t row = 1; row < splits.size() && !words.empty(); ++row) {
    options.add_row(words.subspan(splits[row - 1], splits[row] - splits[row - 1]), grams);
    gram_splits.data<int64_t>()[row] = grams.count();
  }
  return {grams.finish_vector(), gram_splits};
}

constexpr Primitive kNGrams = evaluated("string_ngrams", make_ngrams);

Exprs ngrams(OpContext& op) {
  constexpr int64_t kWidest = 1 << 12;
  const NGrams options{op.attr<std::string>("separator"), op.attr<std::string>("left_pad"),
                       op.attr<std::string>("right_pad"), op.attr<std::vector<int64_t>>("ngram_widths"),
                       op.attr<int64_t>("pad_width"),     op.attr<bool>("preserve_short_sequences")};
  for (const int64_t width : options.widths) {
    check(width > 0 && width <= kWidest, "an n-gram's width must be from 1 to {}, but is {}", kWidest, width);
  }
  check(options.padding <= kWidest, "the pad width must be at most {}, but is {}", kWidest, options.padding);
  const Exprs grams = apply_declared(kNGrams, {op[0], as_indices(op[1])},
                                     {Declared::vector(DType::String), {DType::Int64, op[1].shape()}},
                                     {{"options", Attribute::object(options)}});
  return {grams[0], cast(grams[1], op[1].dtype())};
}

/// Shows the part of `texts` from `axis` on in brackets, with only `edge` entries at either end of a long
/// axis.
void summarize(const Tensor& texts, int axis, int64_t edge, StringCollector& summary) {
  if (texts.rank() == 0) return summary.append(strings_of(texts)[0]);
  const std::string gap =
      texts.rank() == 1 ? " " : std::string(texts.rank() - 1, '\n') + std::string(axis + 1, ' ');
  const int64_t size = texts.size() == 0 ? 0 : texts.shape()[0];
  summary.append("[");
  for (int64_t index = 0; index < size; ++index) {
    if (index > 0) summary.append(gap);
    if (index == edge && size - edge > edge) {
      summary.append("...");
      index = size - edge - 1;
    } else {
      summarize(texts.row(index), axis + 1, edge, summary);
    }
  }
  summary.append("]");
}

Tensors fill_template(std::span<Tensor> inputs, const Attributes& attributes) {
  const auto text = attributes.get<std::string>("template");
  const auto placeholder = attributes.get<std::string>("placeholder");
  std::string_view rest = text;
  StringCollector result;
  for (const Tensor& input : inputs) {
    const size_t place = rest.find(placeholder);
    check(place != std::string_view::npos, "the template has fewer placeholders than the {} inputs",
          inputs.size());
    result.append(rest.substr(0, place));
    summarize(input, 0, attributes.get<int64_t>("summarize"), result);
    rest.remove_prefix(place + placeholder.size());
  }
  result.add(rest);
  return {result.finish({})};
}

constexpr Primitive kFillTemplate = evaluated("string_format", fill_template);

/// With few digits if those read back as the same number, else with enough for any.
Expr float_as_shown(Expr x) {
  const bool is_double = x.dtype() == DType::Float64;
  const Expr brief = format_numbers(x, {.precision = is_double ? 15 : 6});
  return where(equal(parse_numbers(brief, x.dtype()), x), brief,
               format_numbers(x, {.precision = is_double ? 17 : 9}));
}

Expr as_shown(Expr x) {
  if (is_float(x.dtype())) return float_as_shown(widened(x));
  if (x.dtype() == DType::Bool) return format_numbers(cast(x, DType::Int32), {});
  if (x.dtype() != DType::String) return format_numbers(x, {});
  const auto text = [&](std::string_view bytes) { return string_scalar(x.builder(), bytes); };
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kEscapes{
      {{R"([\\"'])", R"(\\\0)"}, {"\n", R"(\\n)"}, {"\r", R"(\\r)"}, {"\t", R"(\\t)"}}};
  for (const auto& [pattern, escape] : kEscapes) x = regex_replace(x, text(pattern), text(escape), true);
  return string_join({text("\""), x, text("\"")}, "");
}

Exprs string_format(OpContext& op) {
  if (op.inputs().empty()) return text_attribute(op, "template");
  Exprs texts;
  for (const Expr input : op.inputs()) texts.push_back(as_shown(input));
  return apply_declared(kFillTemplate, texts, {{DType::String, Shape::scalar()}},
                        {{"template", op.attr<std::string>("template")},
                         {"placeholder", op.attr<std::string>("placeholder")},
                         {"summarize", op.attr<int64_t>("summarize")}});
}

constexpr auto kOps = std::to_array<OpDef>({
    {"StringLength(input: string) -> (output: int32) {unit: string = 'BYTE'}",
     [](OpContext& op) -> Exprs { return cast(string_length(op[0], unit_of(op)), DType::Int32); }},
    {"Substr(input: string, pos: T, len: T) -> (output: string) {T: type, unit: string = 'BYTE'}", cut},
    {"StringLower(input: string) -> (output: string) {encoding: string = ''}", recase<false>},
    {"StringUpper(input: string) -> (output: string) {encoding: string = ''}", recase<true>},
    {"StringStrip(input: string) -> (output: string)", unary<strip>},
    {"StringJoin(inputs: N*string) -> (output: string) {N: int, separator: string = ''}",
     [](OpContext& op) -> Exprs { return string_join(op.inputs(), op.attr<std::string>("separator")); }},
    {"ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string) {keep_dims: bool = false, "
     "separator: string = ''}",
     join_axes},
    {"UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: "
     "string) {separator: string = '', Tindices: type, Tnumsegments: type = int32}",
     join_segments},
    {"StringSplit(input: string, delimiter: string) -> (indices: int64, values: string, shape: int64) "
     "{skip_empty: bool = true}",
     [](OpContext& op) {
       return split_to_sparse(op,
                              {.at = SplitOptions::At::AnyByte, .skips_empty = op.attr<bool>("skip_empty")});
     }},
    {"StringSplitV2(input: string, sep: string) -> (indices: int64, values: string, shape: int64) {maxsplit: "
     "int = -1}",
     [](OpContext& op) {
       const auto limit = op.attr<int64_t>("maxsplit");
       if (limit != 0) return split_to_sparse(op, {.max_splits = limit});
       return SparseTensor::from_rows(op[0], broadcast_to(op.builder().index(1), shape_of(op[0]))).parts();
     }},
    {"StringNGrams(data: string, data_splits: Tsplits) -> (ngrams: string, ngrams_splits: Tsplits) "
     "{separator: string, ngram_widths: list(int), left_pad: string, right_pad: string, pad_width: int, "
     "preserve_short_sequences: bool, Tsplits: type = int64}",
     ngrams},

    {"RegexFullMatch(input: string, pattern: string) -> (output: bool)", binary<regex_full_match>},
    {"StaticRegexFullMatch(input: string) -> (output: bool) {pattern: string}",
     [](OpContext& op) -> Exprs { return regex_full_match(op[0], text_attribute(op, "pattern")); }},
    {"RegexReplace(input: string, pattern: string, rewrite: string) -> (output: string) {replace_global: "
     "bool = true}",
     [](OpContext& op) -> Exprs {
       return regex_replace(op[0], op[1], op[2], op.attr<bool>("replace_global"));
     }},
    {"StaticRegexReplace(input: string) -> (output: string) {pattern: string, rewrite: string, "
     "replace_global: bool = true}",
     [](OpContext& op) -> Exprs {
       return regex_replace(op[0], text_attribute(op, "pattern"), text_attribute(op, "rewrite"),
                            op.attr<bool>("replace_global"));
     }},

    {"AsString(input: T) -> (output: string) {T: type, precision: int = -1, scientific: bool = false, "
     "shortest: bool = false, width: int = -1, fill: string = ''}",
     as_string},
    {"StringToNumber(string_tensor: string) -> (output: out_type) {out_type: type = float32}",
     [](OpContext& op) -> Exprs { return parse_numbers(op[0], op.attr<DType>("out_type")); }},
    {"StringFormat(inputs: T) -> (output: string) {T: list(type), template: string = '%s', placeholder: "
     "string = '%s', summarize: int = 3}",
     string_format},
});

}  // namespace

std::span<const OpDef> string_ops() { return kOps; }

}  // namespace weir::tensorflow

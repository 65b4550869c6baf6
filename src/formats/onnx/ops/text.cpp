#include <algorithm>
#include <array>

#include "formats/onnx/ops/arguments.h"
#include "ops/lookup.h"
#include "ops/strings.h"

namespace weir::onnx {
namespace {

/// int64: where each of `x` is in the constant vector `known`, or -1.
Expr find_in(Expr known, Expr x) {
  return table_find(table_of(known, arange(dim_of(known, 0))), x, x.builder().index(-1));
}

Exprs lower_split(OpContext& op) {
  const auto delimiter = op.attr<std::string>("delimiter");
  const Exprs split =
      string_split(delimiter.empty() ? strip(op[0]) : op[0], string_scalar(op.builder(), delimiter),
                   {.skips_empty = delimiter.empty(), .max_splits = op.attr<int64_t>("maxsplit")});
  // Rows are padded to the longest with an empty string, which follows the last piece.
  const Expr pieces = concat({split[0], flattened(string_scalar(op.builder(), ""))}, 0);
  const Expr counts = expand_dims(flattened(split[1]), {1});
  const Expr width = relu(all_axes(Reduction::Max, counts));
  const Expr starts = accumulate(Reduction::Sum, counts, 0, true);
  const Expr places = where(less(arange(width), counts), starts + arange(width), like(counts, -1));
  return {reshape(gather(pieces, places, 0), join_ints({shape_of(op[0]), width})), split[1]};
}

Exprs lower_normalizer(OpContext& op) {
  check(op[0].rank() == 1 || (op[0].rank() == 2 && op[0].dim(0) == 1),
        "expected one row of strings, but got {}", op[0].type());
  Expr words = flattened(op[0]);
  if (op.has("stopwords")) {
    const auto comparable = [&](Expr x) {
      return op.attr<bool>("is_case_sensitive") ? x : change_case(x, false, TextUnit::Utf8Character);
    };
    const Expr found = find_in(comparable(strings_attribute(op, "stopwords")), comparable(words));
    words = gather(words, flattened(argwhere(less(found, like(found, 0)))), 0);
  }
  if (op.attr<std::string>("case_change_action") != "NONE") {
    const bool upper = choice<bool>(op, "case_change_action", {{"LOWER", false}, {"UPPER", true}});
    words = change_case(words, upper, TextUnit::Utf8Character);
  }
  // With no word left, the result is one empty string.
  const Expr count = flattened(dim_of(words, 0));
  words = slice(concat({words, flattened(string_scalar(op.builder(), ""))}, 0), {0}, full_like(count, 0),
                maximum(count, like(count, 1)), {1});
  return op[0].rank() == 2 ? expand_dims(words, {0}) : words;
}

/// Each row of tokens along the last axis, as one string. Tokens are numbered by their place in the pool.
Expr ngram_keys(Expr tokens) { return join_last_axis(format_numbers(tokens, {}), " "); }

/// Counts, in `[rows, width + 1]`, the n-grams of `pool` in each row of `tokens`. Others go to the last
/// column.
Expr count_ngrams(const OpContext& op, Expr counts, Expr tokens, Expr pool, Expr columns) {
  const int64_t length = pool.dim(1);
  const int64_t size = tokens.dim(1);
  const Expr table = table_of(ngram_keys(pool), columns);
  const int64_t max_skip = length == 1 ? 0 : op.attr<int64_t>("max_skip_count");
  for (int64_t skip = 0; skip <= max_skip && (length - 1) * (skip + 1) < size; ++skip) {
    const Expr spans = sliding_windows(tokens, 1, (length - 1) * (skip + 1) + 1, 1);
    const Expr found =
        table_find(table, ngram_keys(slice(spans, 2, 0, kPastEnd, skip + 1)), like(columns, -1));
    counts = put_along_axis(counts, found, full_like(cast(found, counts.dtype()), 1), 1, Combine::Add);
  }
  return counts;
}

Exprs lower_tf_idf(OpContext& op) {
  Builder& builder = op.builder();
  check(op[0].rank() == 1 || op[0].rank() == 2, "expected one or two axes, but got {}", op[0].type());
  const bool has_words = op[0].dtype() == DType::String;
  const Expr pool = has_words ? strings_attribute(op, "pool_strings")
                              : builder.ints(op.attr<std::vector<int64_t>>("pool_int64s"));
  const Expr rows = merge_axes(has_words ? op[0] : cast(op[0], DType::Int64), 0, op[0].rank() - 1);
  const auto indexes = op.attr<std::vector<int64_t>>("ngram_indexes");
  check(!indexes.empty() && std::ranges::min(indexes) >= 0, "ngram_indexes is empty or has a negative entry");
  const int64_t width = checked_add(std::ranges::max(indexes), 1);
  const Expr columns = builder.ints(indexes);

  auto starts = op.attr<std::vector<int64_t>>("ngram_counts");
  starts.push_back(pool.dim(0));
  Expr counts = broadcast_to(builder.scalar(0, DType::Float32),
                             join_ints({dim_of(rows, 0), builder.index(checked_add(width, 1))}));
  int64_t first_ngram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Expr ngrams =
        split_axis(slice(find_in(pool, pool), 0, starts[length - 1], starts[length]), 0, -1, length);
    const Expr own_columns = slice(columns, 0, first_ngram, first_ngram + ngrams.dim(0));
    first_ngram += ngrams.dim(0);
    if (length >= op.attr<int64_t>("min_gram_length") && length <= op.attr<int64_t>("max_gram_length")) {
      counts = count_ngrams(op, counts, find_in(pool, rows), ngrams, own_columns);
    }
  }

  Expr y = slice(counts, 1, 0, width);
  if (choice<bool>(op, "mode", {{"TF", false}, {"TFIDF", false}, {"IDF", true}})) y = minimum(y, like(y, 1));
  if (op.has("weights") && op.attr<std::string>("mode") != "TF") {
    const Expr weights = floats_attribute(op, "weights");
    y = y * put_along_axis(broadcast_to(like(y, 1), Dims{width}), columns, weights, 0);
  }
  return op[0].rank() == 1 ? squeeze(y, {0}) : y;
}

constexpr auto kOps = std::to_array<OpDef>({
    {"StringConcat(X, Y) -> (Z: string)",
     [](OpContext& op) -> Exprs { return string_join({op[0], op[1]}, ""); }},
    {"StringSplit(X) -> (Y: string, Z: int64) {delimiter: string = '', maxsplit: int = -1}", lower_split},
    {"RegexFullMatch(X) -> (Y: bool) {pattern: string}",
     [](OpContext& op) -> Exprs {
       return regex_full_match(op[0], string_scalar(op.builder(), op.attr<std::string>("pattern")));
     }},
    {"StringNormalizer(X) -> (Y: string) {stopwords: list(string), locale: string, is_case_sensitive: int = "
     "0, "
     "case_change_action: string = 'NONE'}",
     lower_normalizer},
    {"TfIdfVectorizer(X) -> (Y: float32) {mode: string, min_gram_length: int, max_gram_length: int, "
     "max_skip_count: int, ngram_counts: list(int), ngram_indexes: list(int), pool_int64s: list(int), "
     "pool_strings: list(string), weights: list(float)}",
     lower_tf_idf},
});

}  // namespace

std::span<const OpDef> text_ops() { return kOps; }

}  // namespace weir::onnx

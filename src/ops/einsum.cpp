// Einstein summation as transpositions, sums and matrix products.

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "base/check.h"
#include "ops/layers.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";
/// Labels for the axes that an ellipsis stands for, aligned at the right. No equation can hold them.
constexpr std::string_view kEllipsisLabels = "!\"#$%&'()*+/";
static_assert(kEllipsisLabels.size() == kMaxRank);

/// A value with a label for each axis.
struct Term {
  Expr value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

std::string labels_within(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

std::string labels_outside(std::string labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Dims axes_of(const Term& term, std::string_view labels) {
  Dims axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  return axes;
}

Expr arranged(const Term& term, std::string_view labels) {
  return ops::transpose(term.value, axes_of(term, labels));
}

/// Puts `axes` labels in the place of an ellipsis.
std::string expand_ellipsis(std::string text, size_t axes) {
  const size_t dots = text.find(kEllipsis);
  if (dots != std::string::npos) text.erase(dots, kEllipsis.size());
  for (const char label : text) {
    check(std::isalpha(static_cast<unsigned char>(label)) != 0, "'{}' is not a label", std::string(1, label));
  }
  if (dots != std::string::npos) text.insert(dots, kEllipsisLabels.substr(kEllipsisLabels.size() - axes));
  return text;
}

/// Takes the diagonal of any two axes with one label.
Term without_repeats(Term term) {
  for (size_t first = 0; first < term.labels.size();) {
    const size_t second = term.labels.find(term.labels[first], first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    const auto axis = static_cast<int>(first);
    const int64_t size = term.value.dim(axis);
    check(term.value.dim(static_cast<int>(second)) == size, "the axes labelled '{}' of {} differ in size",
          std::string(1, term.labels[first]), term.value.shape());
    const Expr square =
        ops::merge_axes(ops::move_axis(term.value, static_cast<int>(second), axis + 1), axis, axis + 2);
    term.value = ops::slice(square, axis, 0, ops::kPastEnd, size + 1);
    term.labels.erase(second, 1);
  }
  return term;
}

/// Arranges a term as `labels` say. Where a label repeats, the values lie on the diagonal of zeros.
Expr with_repeats(const Term& term, std::string labels) {
  for (size_t second = labels.size(); second-- > 0;) {
    const auto first = static_cast<int64_t>(labels.find(labels[second]));
    const auto axis = static_cast<int64_t>(second);
    if (first == axis) continue;
    const Expr value = ops::expand_dims(with_repeats(term, labels.erase(second, 1)), {axis});
    const Expr places = ops::arange(ops::dim_of(value, first));
    const Expr is_diagonal =
        ops::equal(ops::along_axis(places, value, first), ops::along_axis(places, value, axis));
    return ops::where(is_diagonal, value, like(value, 0));
  }
  return arranged(term, labels);
}

Term parse_term(const std::string& text, Expr value) {
  const size_t named = text.size() - (text.find(kEllipsis) != std::string::npos ? kEllipsis.size() : 0);
  const auto rank = static_cast<size_t>(value.rank());
  Term term{value, expand_ellipsis(text, rank > named ? rank - named : 0)};
  check(term.labels.size() == rank, "'{}' does not fit the shape {}", text, value.shape());
  return term;
}

Term summed_down_to(const Term& term, std::string_view kept) {
  const std::string dropped = labels_outside(term.labels, kept);
  if (dropped.empty()) return term;
  return {ops::sum(term.value, axes_of(term, dropped)), labels_within(term.labels, kept)};
}

/// Drops the axes of size one that broadcast against a longer axis of `other`.
Term without_broadcast_axes(const Term& term, const Term& other) {
  std::string dropped;
  for (const char label : labels_within(term.labels, other.labels)) {
    const int64_t size = term.value.dims()[static_cast<int64_t>(term.labels.find(label))];
    const int64_t other_size = other.value.dims()[static_cast<int64_t>(other.labels.find(label))];
    if (size == 1 && other_size != 1) dropped += label;
    check(size == other_size || size == 1 || other_size == 1 || size == kUnknownDim ||
              other_size == kUnknownDim,
          "an axis of size {} in {} meets one of size {} in {}", size, term.value.shape(), other_size,
          other.value.shape());
  }
  if (dropped.empty()) return term;
  return {ops::squeeze(term.value, axes_of(term, dropped)), labels_outside(term.labels, dropped)};
}

/// `[batch..., rows, columns]`
Expr as_matrices(const Term& term, const std::string& batch, const std::string& rows,
                 const std::string& columns) {
  const auto first = static_cast<int>(batch.size());
  const Expr merged =
      ops::merge_axes(arranged(term, batch + rows + columns), first, first + static_cast<int>(rows.size()));
  return ops::merge_axes(merged, first + 1, merged.rank());
}

/// The product of two terms, summed over the labels that are not `needed`.
Term contract(Term a, Term b, const std::string& needed) {
  a = without_broadcast_axes(a, b);
  b = without_broadcast_axes(b, a);
  a = summed_down_to(a, needed + b.labels);
  b = summed_down_to(b, needed + a.labels);
  const std::string shared = labels_within(a.labels, b.labels);
  const std::string batch = labels_within(shared, needed);
  const std::string summed = labels_outside(shared, needed);
  const std::string rows = labels_outside(a.labels, shared);
  const std::string columns = labels_outside(b.labels, shared);
  const Expr product =
      ops::matmul(as_matrices(a, batch, rows, summed), as_matrices(b, batch, summed, columns));
  Exprs shape = product.builder().ints({});
  for (size_t axis = 0; axis < batch.size(); ++axis)
    shape.push_back(ops::dim_of(product, static_cast<int>(axis)));
  for (const int64_t axis : axes_of(a, rows)) shape.push_back(ops::dim_of(a.value, axis));
  for (const int64_t axis : axes_of(b, columns)) shape.push_back(ops::dim_of(b.value, axis));
  return {ops::reshape(product, ops::join_ints(shape)), batch + rows + columns};
}

std::vector<Term> parse_inputs(const std::string& text, const Exprs& operands) {
  const auto count = static_cast<size_t>(std::ranges::count(text, ',')) + 1;
  check(count == operands.size(), "'{}' names {} operands, but there are {}", text, count, operands.size());
  std::vector<Term> terms;
  size_t start = 0;
  for (const Expr operand : operands) {
    const size_t end = std::min(text.find(',', start), text.size());
    terms.push_back(parse_term(text.substr(start, end - start), operand));
    start = end + 1;
  }
  return terms;
}

/// Without an arrow, the result has the ellipsis and then the labels that appear once, in order.
std::string result_labels(const std::string& equation, const std::vector<Term>& terms) {
  std::string all;
  for (const Term& term : terms) all += term.labels;
  const std::string ellipsis = labels_within(std::string(kEllipsisLabels), all);
  const size_t arrow = equation.find(kArrow);
  if (arrow == std::string::npos) {
    std::string single = labels_outside(all, ellipsis);
    std::erase_if(single, [&](char label) { return all.find(label) != all.rfind(label); });
    std::ranges::sort(single);
    return ellipsis + single;
  }
  std::string labels = expand_ellipsis(equation.substr(arrow + kArrow.size()), ellipsis.size());
  check(labels.size() <= kMaxRank, "the result of '{}' has too many axes", equation);
  for (const char label : labels) {
    check(has(all, label), "in '{}', the result's label '{}' belongs to no operand", equation,
          std::string(1, label));
  }
  return labels;
}

}  // namespace

Expr ops::einsum(std::string_view equation, const Exprs& operands) {
  const std::string text = labels_outside(std::string(equation), " ");
  std::vector<Term> terms = parse_inputs(text.substr(0, text.find(kArrow)), operands);
  const std::string result = result_labels(text, terms);
  // What the result and the terms after each one still need.
  std::vector<std::string> needed(terms.size(), result);
  for (size_t index = terms.size(); index-- > 0;) {
    terms[index] = without_repeats(terms[index]);
    if (index > 0) needed[index - 1] = needed[index] + labels_outside(terms[index].labels, needed[index]);
  }
  Term total = terms[0];
  for (size_t index = 1; index < terms.size(); ++index) total = contract(total, terms[index], needed[index]);
  return with_repeats(summed_down_to(total, result), result);
}

}  // namespace weir

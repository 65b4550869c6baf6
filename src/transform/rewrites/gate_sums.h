#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/activation.h"
#include "ops/expr.h"

/// Reads the gates of a recurrent cell, however a file splits, joins and orders their sums.
namespace weir::rewrites {

/// `(input @ source)[..., column:column + hidden]`, or those columns of `source` itself if `input` is null.
struct GateTerm {
  Expr input;
  Expr source;
  int64_t column = 0;
  /// The row of `source` that the first column of `input` meets.
  int64_t row = 0;
};

/// `activation(terms + biases)`
struct Gate {
  Activation activation;
  std::vector<GateTerm> terms;
  /// Constant vectors.
  Exprs biases;
  int64_t hidden = 0;

  /// The activation is `None` unless `y` applies one. Nothing if the sum is too long or broadcasts.
  static std::optional<Gate> of(Expr y);
  static std::optional<Gate> of_sum(Expr sum);

  /// Removes and returns the first term that `matches`.
  template <class Matches>
  std::optional<GateTerm> take(const Matches& matches) {
    for (auto term = terms.begin(); term != terms.end(); ++term) {
      if (!matches(*term)) continue;
      const GateTerm found = *term;
      terms.erase(term);
      return found;
    }
    return std::nullopt;
  }
  std::optional<GateTerm> take_product_of(Expr input);
  Expr bias(Builder& builder) const;
};

/// Looks through reshapes that keep the last axis.
Expr before_reshapes(Expr x);
/// `[rows, last axis]`
Expr as_rows(Expr x);

/// One term of each gate, side by side: weights for products, else the values.
Expr join_columns(std::span<const GateTerm> terms, int64_t hidden);

/// The sums of all gates side by side, as rows. Null unless they have some terms, and the same ones.
Expr join_gates(std::vector<Gate> gates);

}  // namespace weir::rewrites

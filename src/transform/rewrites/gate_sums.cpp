#include "transform/rewrites/gate_sums.h"

#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "transform/rewrites/linear.h"

namespace weir::rewrites {
namespace {

/// Of the sums, slices and reshapes that one gate may be spelled with.
constexpr int kMostNodes = 32;

/// Where `y` starts, if it is a run of whole columns of its input.
std::optional<int64_t> first_column(Expr y) {
  if (!y.is(prim::kSlice) || !y.input(1).is_constant() || !y.input(2).is_constant()) return std::nullopt;
  const Dims& whole = y.input(0).dims();
  const int last = whole.size() - 1;
  if (whole.back() == kUnknownDim || y.attributes().get<Dims>("steps") != Dims::filled(last + 1, 1))
    return std::nullopt;
  const std::vector<int64_t> begin = y.input(1).ints();
  const std::vector<int64_t> end = y.input(2).ints();
  for (int axis = 0; axis < last; ++axis) {
    const bool is_whole = whole[axis] == kUnknownDim ? begin[axis] == 0 && end[axis] == ops::kPastEnd
                                                     : y.dims()[axis] == whole[axis];
    if (!is_whole) return std::nullopt;
  }
  return begin[last] < 0 ? std::max<int64_t>(begin[last] + whole.back(), 0) : begin[last];
}

class SumReader {
 public:
  explicit SumReader(Gate& gate) : gate_(gate) {}

  bool read(Expr sum, int64_t column) {
    if (++nodes_ > kMostNodes) return false;
    sum = before_reshapes(sum);
    if (const std::optional<int64_t> first = first_column(sum)) return read(sum.input(0), column + *first);
    if (is(sum, ElementOp::Add)) return read_operand(sum, 0, column) && read_operand(sum, 1, column);
    const std::optional<Linear> product = sum.is(prim::kMatMul) ? Linear::of(sum) : std::nullopt;
    if (product && !product->has_epilogue() && product->weights.is_constant() &&
        product->weights.rank() == 2) {
      read_product(before_reshapes(product->x), product->weights, column);
    } else {
      gate_.terms.push_back({{}, sum, column});
    }
    return true;
  }

 private:
  bool read_operand(Expr sum, int side, int64_t column) {
    const Expr operand = sum.input(side);
    if (const Expr bias = column_constant(operand, sum.dim(-1))) {
      gate_.biases.push_back(ops::slice(bias, 0, column, column + gate_.hidden));
      return true;
    }
    return operand.shape() == sum.shape() && read(operand, column);
  }

  void read_product(Expr x, Expr weights, int64_t column) {
    const bool is_joined = x.is(prim::kConcat) && x.attributes().get<int>("axis") == x.rank() - 1;
    int64_t row = 0;
    for (const Expr part : is_joined ? Exprs(x.inputs()) : Exprs(x)) {
      gate_.terms.push_back({before_reshapes(part), weights, column, row});
      row += part.dim(-1);
    }
  }

  Gate& gate_;
  int nodes_ = 0;
};

std::optional<Gate> read_gate(const Activation& activation, Expr sum, int64_t column, int64_t hidden) {
  Gate gate{.activation = activation, .hidden = hidden};
  return SumReader(gate).read(sum, column) ? std::optional(std::move(gate)) : std::nullopt;
}

}  // namespace

std::optional<Gate> Gate::of(Expr y) {
  if (y.rank() == 0) return std::nullopt;
  // One activation may serve several gates.
  Expr activated = before_reshapes(y);
  const std::optional<int64_t> column = first_column(activated);
  if (column) activated = activated.input(0);
  const std::optional<Activation> activation = activation_of(activated);
  return activation ? read_gate(*activation, activated.input(0), column.value_or(0), y.dim(-1)) : of_sum(y);
}

std::optional<Gate> Gate::of_sum(Expr sum) {
  return sum.rank() > 0 ? read_gate({}, sum, 0, sum.dim(-1)) : std::nullopt;
}

std::optional<GateTerm> Gate::take_product_of(Expr input) {
  return take([&](const GateTerm& term) { return term.input == input; });
}

Expr Gate::bias(Builder& builder) const {
  Expr sum = builder.constant(Tensor::zeros(DType::Float32, {hidden}));
  for (const Expr bias : biases) sum = sum + bias;
  return sum;
}

Expr before_reshapes(Expr x) {
  while ((x.is(prim::kReshape) || x.is(prim::kExpandDims) || x.is(prim::kSqueeze)) && x.rank() > 0 &&
         x.input(0).rank() > 0 && x.input(0).dims().back() == x.dim(-1)) {
    x = x.input(0);
  }
  return x;
}

Expr as_rows(Expr x) { return ops::merge_axes(x, 0, x.rank() - 1); }

Expr join_columns(std::span<const GateTerm> terms, int64_t hidden) {
  const auto columns = [](const GateTerm& term, int64_t count) {
    const Expr part = ops::slice(term.source, -1, term.column, term.column + count);
    return term.input ? ops::slice(part, 0, term.row, term.row + term.input.dim(-1)) : as_rows(part);
  };
  bool is_one_run = true;
  int64_t width = 0;
  for (const GateTerm& term : terms) {
    is_one_run &=
        term.source == terms[0].source && term.row == terms[0].row && term.column == terms[0].column + width;
    width += hidden;
  }
  if (is_one_run) return columns(terms[0], width);
  Exprs parts;
  for (const GateTerm& term : terms) parts.push_back(columns(term, hidden));
  return ops::concat(parts, 1);
}

Expr join_gates(std::vector<Gate> gates) {
  const std::vector<GateTerm> wanted = gates[0].terms;
  std::vector<std::vector<GateTerm>> matches(wanted.size());
  for (Gate& gate : gates) {
    if (gate.terms.size() != wanted.size()) return {};
    for (size_t index = 0; index < wanted.size(); ++index) {
      const GateTerm& model = wanted[index];
      const std::optional<GateTerm> term = gate.take([&](const GateTerm& candidate) {
        return candidate.input == model.input && (model.input || candidate.source == model.source);
      });
      if (!term) return {};
      matches[index].push_back(*term);
    }
  }
  Expr sum;
  for (const std::vector<GateTerm>& terms : matches) {
    Expr part = join_columns(terms, gates[0].hidden);
    if (terms[0].input) part = ops::matmul(as_rows(terms[0].input), part);
    sum = sum ? sum + part : part;
  }
  if (!sum) return {};
  Exprs biases;
  for (const Gate& gate : gates) biases.push_back(gate.bias(sum.builder()));
  return sum + ops::concat(biases, 0);
}

}  // namespace weir::rewrites

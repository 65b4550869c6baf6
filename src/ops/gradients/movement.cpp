#include <algorithm>

#include "base/layout.h"
#include "ops/gradients/rules.h"
#include "ops/list.h"
#include "ops/slicing.h"
#include "ops/vocabulary.h"

namespace weir::gradients {
namespace {

using ops::Combine;
using ops::OutOfRange;

/// The given gradients, then null for the other inputs.
Exprs first(const Backward& op, Exprs gradients) {
  gradients.resize(op.inputs().size());
  return gradients;
}

/// 1, 2, 3 and so on, in the shape of `x`.
Expr numbered(Expr x) { return ops::reshape(ops::arange(ops::size_of(x)) + 1.0, ops::shape_of(x)); }

/// Puts `step - 1` zeros after each element along `axis`.
Expr spread(Expr x, int axis, int64_t step) {
  if (step == 1) return x;
  Dims after = Dims::filled(x.rank() + 1, 0);
  after[axis + 1] = step - 1;
  return ops::merge_axes(ops::pad(ops::expand_dims(x, {axis + 1}), Dims::filled(x.rank() + 1, 0), after),
                         axis, axis + 2);
}

Shape row_shape(Expr x) { return x.dims().sub(1, x.rank()); }

}  // namespace

Exprs reshape(const Backward& op) {
  return first(op, ops::reshape(op.gradient(), ops::shape_of(op.input(0))));
}

Exprs transpose(const Backward& op) {
  return ops::transpose(op.gradient(), inverse_permutation(op.attributes().get<Dims>("permutation")));
}

Exprs broadcast(const Backward& op) { return first(op, sum_to_shape_of(op.gradient(), op.input(0))); }

Exprs slice(const Backward& op) {
  const Expr x = op.input(0);
  if (!x.shape().is_static() || !op.input(1).is_constant() || !op.input(2).is_constant())
    return by_positions(op);
  const Box box = Box::of_slice(x.dims(), op.input(1), op.input(2), op.attributes());
  Expr gradient = op.gradient();
  Dims before = box.starts;
  Dims after = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t step = box.steps[axis];
    if (step < 0) {
      gradient = ops::reverse(gradient, {axis});
      before[axis] += (box.counts[axis] - 1) * step;
    }
    gradient = spread(gradient, axis, std::abs(step));
    after[axis] -= before[axis] + gradient.dim(axis);
  }
  return first(op, ops::pad(gradient, before, after));
}

Exprs concat(const Backward& op) {
  const int axis = op.attributes().get<int>("axis");
  Exprs gradients;
  Expr start = op.builder().index(0);
  for (const Expr& part : op.inputs()) {
    const Expr end = start + ops::dim_of(part, axis);
    gradients.push_back(ops::ensure_shape(ops::slice(op.gradient(), {axis}, start, end, {1}), part.shape()));
    start = end;
  }
  return gradients;
}

Exprs pad(const Backward& op) {
  if (op.attributes().object<ops::PadMode>("mode") != ops::PadMode::Constant) return by_positions(op);
  Exprs gradients = first(op, ops::pad(op.gradient(), -op.input(1), -op.input(2)));
  if (op.wants(3)) {
    gradients[3] = ops::all_axes(Reduction::Sum, op.gradient()) - ops::all_axes(Reduction::Sum, gradients[0]);
  }
  return gradients;
}

Exprs by_positions(const Backward& op) {
  const Expr x = op.input(0);
  Exprs inputs = op.inputs();
  inputs[0] = numbered(x);
  if (op.node().primitive == &prim::kPad) inputs[3] = op.builder().index(0);
  const Expr sources = op.builder().apply(*op.node().primitive, inputs, op.attributes());
  // Place 0 collects the gradient of the zeros.
  const Expr zeros = ops::broadcast_to(like(x, 0), ops::size_of(x) + 1.0);
  const Expr totals = ops::scatter_nd(zeros, ops::reshape(sources, Dims{-1, 1}),
                                      ops::reshape(op.gradient(), Dims{-1}), Combine::Add);
  return first(op, ops::reshape(ops::slice(totals, 0, 1, ops::kPastEnd), ops::shape_of(x)));
}

Exprs gather(const Backward& op) {
  const auto out_of_range = op.attributes().object<OutOfRange>("out_of_range");
  if (op.attributes().get<int>("batch_dims") != 0) return by_positions(op);
  const Expr x = op.input(0);
  if (op.node().primitive != &prim::kGather) {
    return first(op,
                 ops::scatter_nd(zero_gradient(x), op.input(1), op.gradient(), Combine::Add, out_of_range));
  }
  const int axis = op.attributes().get<int>("axis");
  const Expr rows = ops::move_axis(ops::merge_axes(op.gradient(), axis, axis + op.input(1).rank()), axis, 0);
  const Expr totals =
      ops::scatter_nd(zero_gradient(ops::move_axis(x, axis, 0)), ops::reshape(op.input(1), Dims{-1, 1}), rows,
                      Combine::Add, out_of_range);
  return first(op, ops::move_axis(totals, 0, axis));
}

Exprs scatter_nd(const Backward& op) {
  const auto combine = op.attributes().object<Combine>("combine");
  const auto out_of_range = op.attributes().object<OutOfRange>("out_of_range");
  const Expr x = op.input(0);
  const Expr updates = op.input(2);
  const Expr dy = op.gradient();
  const auto read = [&](Expr from) { return ops::gather_nd(from, op.input(1), 0, out_of_range); };
  const auto write = [&](Expr to, Expr values, Combine how) {
    return ops::scatter_nd(to, op.input(1), values, how, out_of_range);
  };
  switch (combine) {
    case Combine::Add:
      return {dy, {}, read(dy)};
    case Combine::Subtract:
      return {dy, {}, -read(dy)};
    case Combine::Replace: {
      // Of several updates to one place, the last counts.
      const Expr writers = write(ops::full_like(numbered(x), 0), numbered(updates), combine);
      return {write(dy, zero_gradient(updates), combine),
              {},
              ops::where(ops::equal(read(writers), numbered(updates)), read(dy), like(dy, 0))};
    }
    case Combine::Multiply:
    case Combine::Divide: {
      const Expr share = read(dy * ops::conj(op.output())) / ops::conj(updates);
      return {write(dy, ops::conj(updates), combine), {}, combine == Combine::Multiply ? share : -share};
    }
    default: {
      const Expr kept = ops::cast(ops::equal(x, op.output()), dy.dtype());
      const Expr won = ops::cast(ops::equal(updates, read(op.output())), dy.dtype());
      const Expr share = dy / write(kept, won, Combine::Add);
      return {kept * share, {}, won * read(share)};
    }
  }
}

Exprs top_k(const Backward& op) {
  return first(
      op, ops::put_along_axis(zero_gradient(op.input(0)), op.output(1), op.gradient(), -1, Combine::Add));
}

// The gradient of a list is a list of the same length, in which an item that was never written is zero.

Exprs list_unstack(const Backward& op) { return ops::list_stack(op.gradient(), row_shape(op.input(0))); }

Exprs list_stack(const Backward& op) { return ops::list_unstack(op.gradient()); }

Exprs list_get(const Backward& op) {
  return first(op, ops::list_set(zero_gradient(op.input(0)), op.input(1), op.gradient()));
}

Exprs list_set(const Backward& op) {
  const Expr item = op.input(2);
  Expr rest = op.wants(0) ? ops::list_set(op.gradient(), op.input(1), zero_gradient(item)) : Expr();
  if (rest && op.attributes().get<bool>("grows"))
    rest = ops::list_resize(rest, ops::list_length(op.input(0)));
  return {rest, {}, ops::list_get(op.gradient(), op.input(1), item.shape())};
}

Exprs list_insert(const Backward& op) {
  return {ops::list_erase(op.gradient(), op.input(1)),
          {},
          ops::list_get(op.gradient(), op.input(1), op.input(2).shape())};
}

Exprs list_erase(const Backward& op) {
  return first(op, ops::list_insert(op.gradient(), op.input(1),
                                    zero_gradient(ops::list_get(op.input(0), op.input(1)))));
}

Exprs list_resize(const Backward& op) {
  return first(op, ops::list_resize(op.gradient(), ops::list_length(op.input(0))));
}

Exprs list_concat(const Backward& op) {
  return ops::list_split(op.gradient(), op.output(1), op.attributes().get<int64_t>("axis"));
}

Exprs list_split(const Backward& op) {
  // Zeros of each item's own shape stand where no gradient was written.
  const auto axis = op.attributes().get<int64_t>("axis");
  const Expr zeros = ops::list_split(zero_gradient(op.input(0)), op.input(1), axis);
  return first(op, ops::list_concat(add_gradients(zeros, op.gradient()), axis)[0]);
}

Exprs list_gather(const Backward& op) {
  const Expr dy = op.gradient();
  const Expr shape =
      ops::join_ints({ops::list_length(op.input(0)), ops::slice(ops::shape_of(dy), 0, 1, ops::kPastEnd)});
  const Expr totals = ops::scatter_nd(ops::broadcast_to(like(dy, 0), shape),
                                      ops::expand_dims(op.input(1), {1}), dy, Combine::Add);
  return first(op, ops::list_unstack(totals));
}

Exprs list_scatter(const Backward& op) {
  const Expr positions = op.input(1);
  const Expr rows = op.input(2);
  const Expr rest = ops::list_scatter(op.gradient(), positions, zero_gradient(rows));
  // Of several rows for one position, the last counts.
  const Expr writers = ops::scatter_nd(ops::broadcast_to(like(positions, 0), ops::list_length(op.output())),
                                       ops::expand_dims(positions, {1}), numbered(positions));
  const Expr is_last = ops::equal(ops::gather(writers, positions, 0), numbered(positions));
  const Expr read = ops::list_gather(op.gradient(), positions, row_shape(rows));
  return {ops::list_resize(rest, ops::list_length(op.input(0))),
          {},
          ops::where(ops::expand_dims(is_last, Dims::iota(rows.rank()).sub(1, rows.rank())), read,
                     like(read, 0))};
}

}  // namespace weir::gradients

#include <algorithm>
#include <array>

#include "ops/indexing.h"
#include "ops/vocabulary.h"
#include "transform/export/spellings.h"

namespace weir {
namespace {

using namespace ops;
using Context = const ExportContext&;

Exprs first_input(Context op) { return op[0]; }

Exprs spell_broadcast_shape(Context op) {
  const int64_t rank = std::max(op[0].dim(0), op[1].dim(0));
  const auto widened = [&](Expr shape) {
    return join_ints({op.builder().ints(Dims::filled(static_cast<int>(rank - shape.dim(0)), 1)), shape});
  };
  const Expr first = widened(op[0]);
  return where(equal(first, like(first, 1)), widened(op[1]), first);
}

Exprs spell_sliding_windows(Context op) {
  Builder& builder = op.builder();
  const auto axis = op.attr<int64_t>("axis");
  const Expr size = builder.index(op.attr<int64_t>("size"));
  const Expr step = builder.index(op.attr<int64_t>("step"));
  const Expr count = relu(dim_of(op[0], axis) - size + step) / step;
  return gather(op[0], expand_dims(arange(count) * step, {1}) + arange(size), axis);
}

/// Where each place of a padded axis takes its element from.
Expr padded_positions(PadMode mode, Expr size, Expr before, Expr after) {
  const Expr places = arange(size + before + after) - before;
  if (mode == PadMode::Edge) return clip(places, like(size, 0), size - 1.0);
  if (mode == PadMode::Wrap) return remainder(places, size);
  const Expr period = mode == PadMode::Reflect ? maximum(size * 2.0 - 2.0, like(size, 1)) : size * 2.0;
  const Expr phase = remainder(places, period);
  return where(less(phase, size), phase, period - phase - (mode == PadMode::Reflect ? 0.0 : 1.0));
}

/// Only the modes that copy elements.
Exprs spell_pad(Context op) {
  const auto mode = op.object<PadMode>("mode");
  if (mode == PadMode::Constant) return {};
  Expr x = op[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr before = take(op[1], 0, axis);
    const Expr after = take(op[2], 0, axis);
    if (before.is_all(0) && after.is_all(0)) continue;
    x = gather(x, padded_positions(mode, dim_of(x, axis), before, after), axis);
  }
  return x;
}

/// Only the forms with zeros for an index out of range, or with batch axes.
Exprs spell_gather(Context op) {
  const int axis = op.attr<int>("axis");
  const int batch_dims = op.attr<int>("batch_dims");
  Expr indices = as_indices(op[1]);
  if (op.object<OutOfRange>("out_of_range") == OutOfRange::WrapOrZero) {
    const Expr size = dim_of(op[0], axis);
    Dims after = Dims::filled(op[0].rank(), 0);
    after[axis] = 1;
    const Expr is_inside = bitwise_and(less_equal(-size, indices), less(indices, size));
    return gather(pad(op[0], Dims::filled(op[0].rank(), 0), after),
                  where(is_inside, wrapped_indices(indices, size), size), axis, batch_dims);
  }
  if (batch_dims == 0) return {};
  Expr result = gather_nd(move_axis(op[0], axis, batch_dims), expand_dims(indices, {-1}), batch_dims);
  // The axes between the batch and `axis` go back in front of those of the indices.
  for (int moved = 0; moved < axis - batch_dims; ++moved)
    result = move_axis(result, indices.rank() + moved, batch_dims + moved);
  return result;
}

/// Only the form that skips an index out of range, which lands in a spare row.
Exprs spell_scatter(Context op) {
  const auto combine = op.object<Combine>("combine");
  const auto out_of_range = op.object<OutOfRange>("out_of_range");
  if (combine == Combine::Subtract) return scatter_nd(op[0], op[1], -op[2], Combine::Add, out_of_range);
  if (out_of_range != OutOfRange::WrapOrZero) return {};
  const int64_t depth = op[1].dim(-1);
  const Expr sizes = slice(shape_of(op[0]), 0, 0, depth);
  const Expr is_inside =
      reduce(Reduction::Min, bitwise_and(less_equal(-sizes, op[1]), less(op[1], sizes)), {-1}, true);
  const Expr spare =
      join_ints({dim_of(op[0], 0), op.builder().ints(Dims::filled(static_cast<int>(depth) - 1, 0))});
  Dims after = Dims::filled(op[0].rank(), 0);
  after[0] = 1;
  const Expr padded = pad(op[0], Dims::filled(op[0].rank(), 0), after);
  return slice(scatter_nd(padded, where(is_inside, wrapped_indices(op[1], sizes), spare), op[2], combine), 0,
               0, -1);
}

Exprs spell_search_sorted(Context op) {
  const Expr sorted = op[0].rank() == 1 ? op[0] : expand_dims(op[0], {-2});
  const Expr values = expand_dims(op[1], {-1});
  return sum(
      cast(op.attr<bool>("after_equal") ? less_equal(sorted, values) : less(sorted, values), DType::Int64),
      {-1});
}

/// Only of booleans.
Exprs spell_reduce(Context op) {
  if (op[0].dtype() != DType::Bool) return {};
  const bool is_any = op.object<Reduction>("reduction") == Reduction::Max;
  const Expr count = sum(cast(is_any ? op[0] : invert(op[0]), DType::Int32), op.attr<Dims>("axes"),
                         op.attr<bool>("keep_dims"));
  return is_any ? less(like(count, 0), count) : equal(count, like(count, 0));
}

Exprs spell_find_extreme(Context op) {
  const auto axis = op.attr<int64_t>("axis");
  const bool is_last = op.attr<bool>("last");
  const Expr x = is_last ? reverse(op[0], {axis}) : op[0];
  const Expr place = squeeze(
      top_k(x, op.builder().index(1), axis, op.object<Reduction>("reduction") == Reduction::Max)[1], {axis});
  return is_last ? dim_of(x, axis) - 1.0 - place : place;
}

/// Inputs: x, then for each new place the positions and the weights of its taps.
Exprs spell_resample(Context op) {
  const int axis = op.attr<int>("axis");
  Expr weights = op[2];
  for (int later = axis + 1; later < op[0].rank(); ++later) weights = expand_dims(weights, {-1});
  return sum(gather(op[0], op[1], axis) * weights, {axis + 1});
}

constexpr auto kSpellings = std::to_array<ExportRule>({
    {"ensure_shape", first_input},
    {"assume_type", first_input},
    {"custom_gradient", first_input},
    {"broadcast_shape", spell_broadcast_shape},
    {"sliding_windows", spell_sliding_windows},
    {"pad", spell_pad},
    {"gather", spell_gather},
    {"scatter_nd", spell_scatter},
    {"search_sorted", spell_search_sorted},
    {"reduce", spell_reduce},
    {"find_extreme", spell_find_extreme},
    {"resample", spell_resample},
});

}  // namespace

Expr wrapped_indices(Expr indices, Expr size) {
  const Expr is_negative = less(indices, like(indices, 0));
  return is_negative.is_all(0) ? indices : where(is_negative, indices + cast(size, indices.dtype()), indices);
}

Expr wrapped_nd_indices(Expr indices, Expr x, int first) {
  return wrapped_indices(indices, slice(shape_of(x), 0, first, first + indices.dim(-1)));
}

std::span<const ExportRule> array_spellings() { return kSpellings; }

}  // namespace weir

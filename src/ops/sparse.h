#pragma once

#include "ops/builder.h"

/// Ragged and sparse data. A ragged tensor is its values and the length of each row; a sparse one is its
/// values, their `[count, rank]` coordinates and a shape. Integers may be of any type; those returned are
/// int64.
namespace weir::ops {

/// `[sum of lengths, 2]`: the row of each value of a ragged tensor, and its place within that row.
Expr ragged_coordinates(Expr lengths);
/// Where each row starts, and where the last ends.
Expr row_splits(Expr lengths);
Expr row_lengths(Expr splits);
/// The largest of a vector of sizes, or zero if it is empty.
Expr longest(Expr lengths);
/// One more than the largest of `numbers`, or zero if there are none.
Expr count_covering(Expr numbers);

/// The coordinates in `new_shape`, where one size may be -1, then that shape with the size worked out.
Exprs sparse_reshape(Expr coordinates, Expr shape, Expr new_shape);
/// The stable order that sorts coordinates by row, then column, and so on.
Expr sparse_order(Expr coordinates);
/// Groups entries by row and gives each of the `row_count` rows that has none an entry at its start. Results:
/// the coordinates; which entry each was, or the number of entries for a new one; whether each row was empty;
/// and where each entry went.
Exprs sparse_fill_rows(Expr coordinates, Expr row_count);

/// Row `s` of the result, which has `count` rows, is the sum of the rows `indices[i]` of `x` for which
/// `segments[i]` is `s`. Then, how many rows went into each.
Exprs sum_rows(Expr x, Expr indices, Expr segments, Expr count);

}  // namespace weir::ops

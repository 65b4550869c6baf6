#include "ops/loops.h"

#include <vector>

#include "ops/list.h"
#include "ops/vocabulary.h"

namespace weir::ops {
namespace {

/// Builds a first trip aside, only to see what the items are.
std::vector<ValueType> item_types(Builder& builder, const Exprs& initial, int item_count, LoopBody body) {
  std::vector<ValueType> types(item_count);
  if (item_count == 0) return types;
  const Builder::Checkpoint start = builder.checkpoint();
  try {
    const Builder::Scope scope(builder);
    const Expr trip =
        builder.parameter({.dtype = DType::Int64, .shape = Shape::scalar(), .sources = kOpaqueSource});
    const Exprs items = body(trip, initial).sub(initial.size(), initial.size() + item_count);
    for (int item = 0; item < item_count; ++item) types[item] = items[item].type();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the loop itself raises it, if it runs.
  }
  builder.roll_back(start);
  return types;
}

/// The lists start with `reserved` unwritten items, and grow past that.
Exprs collect(Expr reserved, bool grows, const Exprs& initial, int item_count,
              FunctionRef<Expr(Expr, const Exprs&)> condition, LoopBody body) {
  check(item_count >= 0, "the loop has too few outputs for its {} carried values", initial.size());
  Builder& builder = reserved.builder();
  const size_t carried_end = 1 + initial.size();
  Exprs start = builder.index(0);
  start.append(initial);
  for (const ValueType& type : item_types(builder, initial, item_count, body)) {
    start.push_back(list_reserve(reserved, type.dtype, type.shape));
  }
  const auto goes_on = [&](const Exprs& values) { return condition(values[0], values.sub(1, carried_end)); };
  const auto advance = [&](const Exprs& values) {
    Exprs next = values[0] + 1;
    next.append(body(values[0], values.sub(1, carried_end)));
    check(next.size() == values.size(), "the body gives {} values, but {} are needed", next.size() - 1,
          values.size() - 1);
    for (size_t list = carried_end; list < next.size(); ++list) {
      next[list] = list_set(values[list], values[0], next[list], grows);
    }
    return next;
  };
  return while_loop(start, goes_on, advance).sub(1);
}

}  // namespace

Exprs collect_while(Builder& builder, const Exprs& initial, int item_count,
                    FunctionRef<Expr(Expr, const Exprs&)> condition, LoopBody body) {
  return collect(builder.index(0), true, initial, item_count, condition, body);
}

Exprs collect_for(Expr trips, const Exprs& initial, int item_count, LoopBody body) {
  const auto goes_on = [&](Expr trip, const Exprs& /*carried*/) { return less(trip, trips); };
  return collect(trips, false, initial, item_count, goes_on, body);
}

Exprs scan(const Exprs& initial, const Exprs& sequences, int item_count,
           FunctionRef<Exprs(const Exprs&, const Exprs&)> body) {
  check(!sequences.empty(), "there is nothing to scan");
  const Expr length = dim_of(sequences[0], 0);
  for (const Expr sequence : sequences.sub(1)) {
    assert_that(equal(dim_of(sequence, 0), length), ErrorCode::InvalidArgument,
                "the scanned inputs differ in length", {length, dim_of(sequence, 0)});
  }
  Exprs results = collect_for(length, initial, item_count, [&](Expr trip, const Exprs& carried) {
    Exprs rows;
    for (const Expr sequence : sequences) rows.push_back(gather(sequence, trip, 0));
    return body(carried, rows);
  });
  for (size_t list = initial.size(); list < results.size(); ++list) results[list] = list_stack(results[list]);
  return results;
}

}  // namespace weir::ops

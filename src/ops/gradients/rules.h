#pragma once

#include "ops/gradients/backward.h"

/// The gradient rules that primitives' records name. They are written with the vocabulary, so each can be
/// differentiated again.
namespace weir::gradients {

/// For a result that is piecewise constant, or depends on shapes alone.
Exprs none(const Backward& op);
Exprs elementwise(const Backward& op);

Exprs reshape(const Backward& op);
Exprs transpose(const Backward& op);
Exprs broadcast(const Backward& op);
Exprs slice(const Backward& op);
Exprs concat(const Backward& op);
Exprs pad(const Backward& op);
Exprs gather(const Backward& op);
/// For any op whose result is elements of its first input, or zeros.
Exprs by_positions(const Backward& op);
Exprs scatter_nd(const Backward& op);
Exprs top_k(const Backward& op);

Exprs list_unstack(const Backward& op);
Exprs list_stack(const Backward& op);
Exprs list_get(const Backward& op);
Exprs list_set(const Backward& op);
Exprs list_insert(const Backward& op);
Exprs list_erase(const Backward& op);
Exprs list_resize(const Backward& op);
Exprs list_concat(const Backward& op);
Exprs list_split(const Backward& op);
Exprs list_gather(const Backward& op);
Exprs list_scatter(const Backward& op);

Exprs reduce(const Backward& op);
Exprs accumulate(const Backward& op);
Exprs softmax(const Backward& op);
Exprs normalize(const Backward& op);

Exprs matmul(const Backward& op);
Exprs conv(const Backward& op);
Exprs max_pool(const Backward& op);
Exprs average_pool(const Backward& op);
Exprs fourier(const Backward& op);

}  // namespace weir::gradients

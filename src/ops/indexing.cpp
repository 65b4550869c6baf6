#include "ops/indexing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/dispatch.h"
#include "ops/batching.h"
#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/gradients/rules.h"
#include "ops/primitive.h"

namespace weir {
namespace {

// Arange

template <class T>
int64_t count_steps(T start, T stop, T step) {
  check(step != 0, "the step of a range must not be zero");
  if (step > 0 ? stop <= start : stop >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](T from, T to) {
      return static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
    };
    const uint64_t last = step > 0 ? (distance(start, stop) - 1) / distance(0, step)
                                   : (distance(stop, start) - 1) / distance(step, 0);
    check(last < kMaxTensorBytes, "the range from {} to {} by {} is too long", start, stop, step);
    return static_cast<int64_t>(last) + 1;
  } else {
    const T count = std::ceil((stop - start) / step);
    check(count < static_cast<T>(kMaxTensorBytes), "the range from {} to {} by {} is too long", start, stop,
          step);
    return static_cast<int64_t>(count);
  }
}

void infer_arange(Inference& op) {
  const DType dtype = op.common_dtype();
  bool is_known = true;
  for (int index = 0; index < 3; ++index) {
    const ValueType& bound = op.input(index);
    check(bound.shape.rank() == 0, "a range takes scalars, but got {}", bound);
    is_known = is_known && bound.constant;
  }
  const int64_t count = dispatch(kRealTypes, dtype, [&]<class T>() {
    const auto value = [&](int index) { return *op.input(index).constant.data<T>(); };
    return is_known ? count_steps(value(0), value(1), value(2)) : kUnknownDim;
  });
  op.result(dtype, Dims{count});
}

/// Integer arithmetic happens in an unsigned type, where it wraps.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

Kernel bind_arange(Binding& binding) {
  return dispatch(kRealTypes, binding.output().dtype(),
                  [count = binding.output().size()]<class T>() -> Kernel {
                    return [count](const Buffers& buffers) {
                      const auto start = static_cast<Wrapping<T>>(*buffers.in<T>(0));
                      const auto step = static_cast<Wrapping<T>>(*buffers.in<T>(2));
                      T* out = buffers.out<T>();
                      for (int64_t index = 0; index < count; ++index) {
                        out[index] = static_cast<T>(start + static_cast<Wrapping<T>>(index) * step);
                      }
                    };
                  });
}

// Addressing by rows of indices

/// The shape of what `indices` address in `x`.
Shape addressed_shape(const Shape& x, const Shape& indices, int batch_dims) {
  if (!x.has_rank() || !indices.has_rank()) return {};
  check(batch_dims >= 0 && batch_dims < indices.rank(), "indices of shape {} need more than {} axes", indices,
        batch_dims);
  const int64_t depth = indices.dims().back();
  if (depth == kUnknownDim) return {};
  check(depth <= x.rank() - batch_dims, "indices of shape {} address more axes than shape {} has", indices,
        x);
  Dims shape = indices.dims().sub(0, indices.rank() - 1);
  for (int axis = 0; axis < batch_dims; ++axis)
    shape[axis] = match_dims(shape[axis], x[axis], "a batch axis");
  shape.append(x.dims().sub(batch_dims + static_cast<int>(depth), x.rank()));
  return shape;
}

/// Finds the block of a dense tensor that each row of indices names.
class Addressing {
 public:
  Addressing(const Binding& binding, int batch_dims)
      : out_of_range_(binding.attributes().object<ops::OutOfRange>("out_of_range")) {
    const Dims& x = binding.input(0).shape();
    const Dims& indices = binding.input(1).shape();
    const int first_inner = batch_dims + static_cast<int>(indices.back());
    sizes_ = x.sub(batch_dims, first_inner);
    block_size_ = x.sub(first_inner, x.size()).product();
    batches_ = indices.sub(0, batch_dims).product();
    rows_ = indices.sub(batch_dims, indices.size() - 1).product();
  }

  int64_t block_size() const { return block_size_; }

  /// Calls `visit(row, block)` for each row. `block` is negative where the row is to be skipped.
  template <class Visit>
  void for_each(const int64_t* indices, const Visit& visit) const {
    for (int64_t batch = 0, row = 0; batch < batches_; ++batch) {
      for (const int64_t end = row + rows_; row < end; ++row) {
        visit(row, find_block(batch, indices + row * sizes_.size()));
      }
    }
  }

 private:
  int64_t find_block(int64_t batch, const int64_t* row) const {
    int64_t block = batch;
    for (int axis = 0; axis < sizes_.size(); ++axis) {
      const int64_t size = sizes_[axis];
      const bool wraps = row[axis] < 0 && out_of_range_ != ops::OutOfRange::Error;
      const int64_t index = wraps ? row[axis] + size : row[axis];
      if (index < 0 || index >= size) {
        check(out_of_range_ == ops::OutOfRange::WrapOrZero, "index {} is out of range for an axis of size {}",
              row[axis], size);
        return -1;
      }
      block = block * size + index;
    }
    return block;
  }

  ops::OutOfRange out_of_range_;
  Dims sizes_;
  int64_t block_size_ = 0;
  int64_t batches_ = 0;
  int64_t rows_ = 0;
};

void infer_gather_nd(Inference& op) {
  const int batch_dims = op.attributes().get<int>("batch_dims");
  op.result(op.dtype(0), addressed_shape(op.input(0).shape, op.input(1).shape, batch_dims));
}

Kernel bind_gather_nd(Binding& binding) {
  const Addressing addressing(binding, binding.attributes().get<int>("batch_dims"));
  const auto bytes = addressing.block_size() * static_cast<int64_t>(element_size(binding.output().dtype()));
  return [addressing, bytes](const Buffers& buffers) {
    const auto* x = buffers.in<std::byte>(0);
    auto* out = buffers.out<std::byte>();
    addressing.for_each(buffers.in<int64_t>(1), [&](int64_t row, int64_t block) {
      if (block < 0) {
        std::memset(out + row * bytes, 0, bytes);
      } else {
        std::memcpy(out + row * bytes, x + block * bytes, bytes);
      }
    });
  };
}

// ScatterNd

template <class T>
T combine_elements(ops::Combine combine, T old, T update) {
  const auto a = static_cast<Wrapping<T>>(old);
  const auto b = static_cast<Wrapping<T>>(update);
  if (combine == ops::Combine::Add) return static_cast<T>(a + b);
  if (combine == ops::Combine::Subtract) return static_cast<T>(a - b);
  if (combine == ops::Combine::Multiply) {
    const Wrapping<T> product = a * b;
    return static_cast<T>(product);
  }
  if (combine == ops::Combine::Divide) {
    if constexpr (std::is_integral_v<T>) check(update != 0, "integer division by zero");
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (update == -1) return static_cast<T>(0 - a);
    }
    return static_cast<T>(old / update);
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(update)) return update;
    }
    return combine == ops::Combine::Max ? std::max(old, update) : std::min(old, update);
  } else {
    fail("complex numbers have no order");
  }
}

using BlockCombiner = void (*)(ops::Combine, void* target, const void* updates, int64_t count);

template <class T>
void combine_block(ops::Combine combine, void* target, const void* updates, int64_t count) {
  T* out = static_cast<T*>(target);
  const T* in = static_cast<const T*>(updates);
  for (int64_t index = 0; index < count; ++index)
    out[index] = combine_elements(combine, out[index], in[index]);
}

void infer_scatter_nd(Inference& op) {
  const ValueType& x = op.input(0);
  const ValueType& updates = op.input(2);
  check(x.dtype == updates.dtype, "cannot put {} into {}", updates, x);
  const Shape expected = addressed_shape(x.shape, op.input(1).shape, 0);
  check(updates.shape.is_compatible_with(expected), "expected updates of shape {}, but got {}", expected,
        updates.shape);
  op.result(x.dtype, x.shape);
}

Kernel bind_scatter_nd(Binding& binding) {
  const Addressing addressing(binding, 0);
  const DType dtype = binding.output().dtype();
  const auto combine = binding.attributes().object<ops::Combine>("combine");
  const auto bytes = addressing.block_size() * static_cast<int64_t>(element_size(dtype));
  BlockCombiner combiner = nullptr;
  if (combine != ops::Combine::Replace) {
    combiner = dispatch(kNumberTypes | kBoolType, dtype, []<class T>() { return &combine_block<T>; });
  }
  return [=, total_bytes = binding.output().byte_size()](const Buffers& buffers) {
    const auto* updates = buffers.in<std::byte>(2);
    auto* out = buffers.out<std::byte>();
    std::memcpy(out, buffers.in(0), total_bytes);
    addressing.for_each(buffers.in<int64_t>(1), [&](int64_t row, int64_t block) {
      if (block < 0) return;
      if (combiner == nullptr) {
        std::memcpy(out + block * bytes, updates + row * bytes, bytes);
      } else {
        combiner(combine, out + block * bytes, updates + row * bytes, addressing.block_size());
      }
    });
  };
}

/// `vector` with axes of size one around it, so that it lies along `axis` of `rank` axes.
Expr lay_along(Expr vector, int axis, int rank) {
  Dims others = Dims::iota(rank);
  others.erase(axis);
  return ops::expand_dims(vector, others);
}

/// For each element of `indices`, its own position with the entry for `axis` replaced by its value.
Expr full_positions(Expr x, Expr indices, int64_t axis) {
  const int rank = x.rank();
  check(indices.rank() == rank, "expected indices of rank {}, but got shape {}", rank, indices.shape());
  const int indexed_axis = x.axis(axis);
  Exprs coordinates;
  for (int index = 0; index < rank; ++index) {
    if (index == indexed_axis) {
      coordinates.push_back(ops::as_indices(indices));
    } else {
      const Expr own = lay_along(ops::arange(ops::dim_of(indices, index)), index, rank);
      coordinates.push_back(ops::broadcast_to(own, ops::shape_of(indices)));
    }
  }
  return ops::stack(coordinates, rank);
}

Exprs batch_gather_nd(const Batching& op) {
  const int batch_dims = op.attributes().get<int>("batch_dims");
  if (batch_dims == 0 && !op.is_batched(0)) return op.apply(op.inputs(), op.attributes());
  return op.apply({op.as_batch(0), op.as_batch(1)}, op.attributes().with("batch_dims", batch_dims + 1));
}

}  // namespace

namespace prim {

const Primitive kArange{.name = "arange",
                        .infer = infer_arange,
                        .bind = bind_arange,
                        .value_inputs = 0b111,
                        .computes_in_f32 = true};
const Primitive kGatherNd{.name = "gather_nd",
                          .infer = infer_gather_nd,
                          .bind = bind_gather_nd,
                          .batch = batch_gather_nd,
                          .gradient = gradients::gather};
const Primitive kScatterNd{.name = "scatter_nd",
                           .infer = infer_scatter_nd,
                           .bind = bind_scatter_nd,
                           .computes_in_f32 = true,
                           .gradient = gradients::scatter_nd};

}  // namespace prim

namespace ops {

Expr as_indices(Expr x) {
  check(is_integer(x.dtype()), "expected integers, but got {}", x.type());
  return cast(x, DType::Int64);
}

Expr arange(Expr start, Expr stop, Expr step) {
  // Positions after a growing cache are `past` up to `past + count`, of which the length is known.
  if (stop.type().dtype == DType::Int64 && !start.is_constant() && is(stop, ElementOp::Add)) {
    for (const int side : {0, 1}) {
      if (stop.input(side) == start && stop.input(1 - side).is_constant()) {
        return start + arange(like(start, 0), stop.input(1 - side), step);
      }
    }
  }
  return start.builder().apply(prim::kArange, {start, stop, step});
}

Expr arange(Expr count) {
  return arange(count.builder().index(0), as_indices(count), count.builder().index(1));
}

Expr one_hot(Expr indices, Expr depth, int64_t axis) {
  const int rank = indices.rank() + 1;
  const int new_axis = normalize_axis(axis, rank);
  return equal(expand_dims(as_indices(indices), {new_axis}), lay_along(arange(depth), new_axis, rank));
}

Expr gather_nd(Expr x, Expr indices, int batch_dims, OutOfRange out_of_range) {
  return x.builder().apply(prim::kGatherNd, {x, as_indices(indices)},
                           {{"batch_dims", batch_dims}, {"out_of_range", Attribute::object(out_of_range)}});
}

Expr take_along_axis(Expr x, Expr indices, int64_t axis) {
  return gather_nd(x, full_positions(x, indices, axis));
}

Expr scatter_nd(Expr x, Expr indices, Expr updates, Combine combine, OutOfRange out_of_range) {
  return x.builder().apply(
      prim::kScatterNd, {x, as_indices(indices), updates},
      {{"combine", Attribute::object(combine)}, {"out_of_range", Attribute::object(out_of_range)}});
}

Expr put_along_axis(Expr x, Expr indices, Expr updates, int64_t axis, Combine combine) {
  return scatter_nd(x, full_positions(x, indices, axis), updates, combine);
}

Expr reverse_sequence(Expr x, Expr lengths, int64_t time_axis, int64_t batch_axis) {
  const int time = x.axis(time_axis);
  const int batch = x.axis(batch_axis);
  check(time != batch, "the time and batch axes must differ, but both are {}", time);
  check(lengths.rank() == 1, "expected a vector of lengths, but got shape {}", lengths.shape());
  Dims order{batch, time};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!order.contains(axis)) order.push_back(axis);
  }
  const Expr length = expand_dims(as_indices(lengths), {1});
  const Expr position = arange(dim_of(x, time));
  const Expr source = where(less(position, length), length - position - 1, position);
  return transpose(gather(transpose(x, order), source, 1, 1, OutOfRange::Error), inverse_permutation(order));
}

}  // namespace ops
}  // namespace weir

#pragma once

#include <memory>
#include <vector>

#include "ops/builder.h"

namespace weir {

/// What a tensor of type `List` holds. An item that was never written is null, and reads as zeros.
struct TensorList {
  DType dtype = DType::Unknown;
  /// As declared. It gives the shape of those zeros, and of the stack of an empty list.
  Shape element_shape;
  std::vector<Tensor> items;

  static const TensorList& in(const Tensor& tensor);
  Tensor into_tensor() && {
    return Tensor::holding(DType::List, std::make_shared<TensorList>(std::move(*this)));
  }
};

ListType list_type_of(const TensorList& list);

}  // namespace weir

/// Lists are values: a write gives a new list, in constant time if nothing else needs the old one.
/// Positions and lengths are scalars of any integer type. A negative position is an error.
namespace weir::ops {

/// `length` unwritten items.
Expr list_reserve(Expr length, DType dtype, const Shape& element_shape);
Expr list_of(Builder& builder, const Exprs& items, DType dtype);
/// The rows of `x`.
Expr list_unstack(Expr x);
/// An int64 scalar.
Expr list_length(Expr list);
/// `element_shape` is what else is known of an unwritten item's shape.
Expr list_get(Expr list, Expr position, const Shape& element_shape = {});
/// With `grows`, a position past the end lengthens the list.
Expr list_set(Expr list, Expr position, Expr item, bool grows = false);
/// `position` may equal the length.
Expr list_insert(Expr list, Expr position, Expr item);
Expr list_append(Expr list, Expr item);
Expr list_erase(Expr list, Expr position);
/// Cuts the list, or adds unwritten items.
Expr list_resize(Expr list, Expr length);
/// The items along a new first axis.
Expr list_stack(Expr list, const Shape& element_shape = {});
/// The items joined along `axis`, then each one's size along it as an int64 vector.
Exprs list_concat(Expr list, int64_t axis, const Shape& element_shape = {});
/// `x` cut along `axis` into items of the sizes in the vector `sizes`.
Expr list_split(Expr x, Expr sizes, int64_t axis);
/// The items at the vector `positions`, stacked.
Expr list_gather(Expr list, Expr positions, const Shape& element_shape = {});
/// Writes the rows of `x` to the vector `positions`.
Expr list_scatter(Expr list, Expr positions, Expr x, bool grows = false);

}  // namespace weir::ops

namespace weir::prim {

extern const Primitive kListReserve;
extern const Primitive kListLength;
extern const Primitive kListUnstack;
extern const Primitive kListGet;
extern const Primitive kListSet;
extern const Primitive kListStack;

}  // namespace weir::prim

#include "ops/list.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/check.h"
#include "ops/execute.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"

namespace weir {
namespace {

/// A longer list is refused.
constexpr int64_t kMaxListLength = int64_t{1} << 22;

// Shape rules.

ListType list_type(const ValueType& type) {
  check(type.dtype == DType::List || type.dtype == DType::Unknown, "expected a list, but got {}", type);
  return type.list ? *type.list : ListType{.has_elements = true};
}

void declare_list(Inference& in, const ListType& list) {
  in.result(DType::List, Shape::scalar());
  in.results.back().list = std::make_shared<ListType>(list);
}

int64_t known_count(const ValueType& scalar) {
  return scalar.constant ? std::max(scalar.constant.to_ints()[0], kUnknownDim) : kUnknownDim;
}

ListType with_item(ListType list, DType dtype, const Shape& shape) {
  check(list.dtype == dtype || list.dtype == DType::Unknown || dtype == DType::Unknown,
        "a list of {} cannot hold an item of {}", list.dtype, dtype);
  if (list.dtype == DType::Unknown) list.dtype = dtype;
  list.element_shape = list.has_elements ? list.element_shape.widened_by(shape) : shape;
  list.has_elements = true;
  return list;
}

Shape rows_of(const Shape& shape) {
  check(shape != Shape::scalar(), "a scalar has no rows to put in a list");
  return shape.has_rank() ? Shape(shape.dims().sub(1, shape.rank())) : Shape();
}

Shape stacked(int64_t count, const Shape& element) {
  Dims dims = element.dims();
  dims.insert(0, count);
  return element.has_rank() ? Shape(dims) : Shape();
}

/// `shape`, with anything that `hint` adds.
Shape hinted(const Shape& shape, const Shape& hint) {
  return shape.is_compatible_with(hint) ? shape.refined_by(hint) : shape;
}

Shape item_shape(const Inference& in) {
  return hinted(list_type(in.input(0)).element_shape, in.attributes().get<Shape>("element_shape"));
}

// Kernels.

int64_t position_in(const Tensor& scalar, int64_t limit) {
  const int64_t position = *scalar.data<int64_t>();
  check(position >= 0 && position < limit, "position {} is out of range for a list of {}", position, limit);
  return position;
}

size_t checked_length(int64_t length) {
  check(length >= 0 && length <= kMaxListLength, "a list may have up to {} items, not {}", kMaxListLength,
        length);
  return static_cast<size_t>(length);
}

/// Copies the list first, unless nothing else can see the change.
TensorList& edit(Tensor& list) {
  if (!list.is_unique()) list = TensorList(TensorList::in(list)).into_tensor();
  return const_cast<TensorList&>(TensorList::in(list));
}

void put(TensorList& list, int64_t position, const Tensor& item, bool grows) {
  if (list.dtype == DType::Unknown) list.dtype = item.dtype();
  check(item.dtype() == list.dtype, "a list of {} cannot hold {}", list.dtype, item);
  if (grows && position >= std::ssize(list.items))
    list.items.resize(checked_length(checked_add(position, 1)));
  check(position >= 0 && position < std::ssize(list.items), "position {} is out of range for a list of {}",
        position, list.items.size());
  list.items[position] = item.owned();
}

Shape unwritten_shape(const TensorList& list, const Attributes& attributes) {
  const Shape shape = hinted(attributes.get<Shape>("element_shape"), list.element_shape);
  const auto written =
      std::ranges::find_if(list.items, [](const Tensor& item) { return static_cast<bool>(item); });
  return written == list.items.end() ? shape : hinted(shape, written->shape());
}

Tensor item_at(const TensorList& list, int64_t position, const Attributes& attributes) {
  check(position >= 0 && position < std::ssize(list.items), "position {} is out of range for a list of {}",
        position, list.items.size());
  if (list.items[position]) return list.items[position];
  const Shape shape = unwritten_shape(list, attributes);
  check(shape.is_static(), "item {} of a list was never written, and its shape {} is not known", position,
        shape);
  return Tensor::zeros(list.dtype, shape.dims());
}

/// What joining no items along `axis` gives. A dimension that nothing tells is zero.
Tensor join_nothing(DType dtype, const Shape& shape, int64_t axis) {
  Dims dims = shape.rank() > 0 ? shape.dims() : Dims{0};
  std::ranges::replace(dims, kUnknownDim, 0);
  if (shape.rank() > 0) dims[normalize_axis(axis, dims.size())] = 0;
  return Tensor::empty(dtype, dims);
}

Tensor stack_items(const TensorList& list, std::span<const int64_t> positions, const Attributes& attributes) {
  if (positions.empty()) return join_nothing(list.dtype, stacked(0, unwritten_shape(list, attributes)), 0);
  Tensor result;
  int64_t row = 0;
  for (const int64_t position : positions) {
    const Tensor item = item_at(list, position, attributes);
    if (!result) result = Tensor::empty(item.dtype(), stacked(std::ssize(positions), item.shape()).dims());
    const Tensor place = result.row(row++);
    check(place.shape() == item.shape(), "cannot stack items of shapes {} and {}", place.shape(),
          item.shape());
    place.copy_from(item);
  }
  return list.dtype == DType::String ? result.clone() : result;
}

Tensors evaluate_concat(std::span<Tensor> inputs, const Attributes& attributes) {
  const TensorList& list = TensorList::in(inputs[0]);
  const auto axis = attributes.get<int64_t>("axis");
  Tensors items;
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < std::ssize(list.items); ++i) {
    const Tensor& item = items.emplace_back(item_at(list, i, attributes));
    sizes.push_back(item.shape()[normalize_axis(axis, item.rank())]);
  }
  const Tensor joined =
      items.empty() ? join_nothing(list.dtype, unwritten_shape(list, attributes), axis)
                    : execute(prim::kConcat, items, {{"axis", normalize_axis(axis, items[0].rank())}})[0];
  return {joined, Tensor::vector<int64_t>(sizes)};
}

Tensors evaluate_split(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor x = inputs[0].owned();
  const int axis = normalize_axis(attributes.get<int64_t>("axis"), x.rank());
  TensorList list{x.dtype()};
  Dims shape = x.shape();
  int64_t start = 0;
  for (const int64_t size : inputs[1].values<int64_t>()) {
    check(size >= 0 && size <= x.shape()[axis] - start, "cannot split {} into sizes {}", x,
          inputs[1].to_ints());
    shape[axis] = size;
    list.items.push_back(x.view(shape, x.strides(), start * x.strides()[axis]));
    start += size;
  }
  check(start == x.shape()[axis], "cannot split {} into sizes {}", x, inputs[1].to_ints());
  return {std::move(list).into_tensor()};
}

// A list whose history is known at build time is only a way to name plain values.

/// The value last written to `position`, or null if that cannot be told.
Expr known_item(Expr list, Expr position) {
  for (; list.is(prim::kListSet); list = list.input(0)) {
    if (list.input(1) == position) return list.input(2);
    if (!position.is_constant() || !list.input(1).is_constant()) return {};
    if (list.input(1).to_int() == position.to_int()) return list.input(2);
  }
  if (!list.is(prim::kListUnstack)) return {};
  const Expr rows = list.input(0);
  if (rows.type().dtype == DType::Unknown || !rows.shape().has_rank()) return {};
  return ops::gather(rows, position, 0, 0, ops::OutOfRange::Error);
}

/// All items, or none if some cannot be told.
Exprs known_items(Expr list) {
  constexpr int64_t kMaxItems = 1024;
  const int64_t length = list_type(list.type()).length;
  if (length > kMaxItems) return {};
  Exprs items;
  for (int64_t i = 0; i < length; ++i) {
    items.push_back(known_item(list, list.builder().index(i)));
    if (!items.back() || items.back().type().dtype == DType::Unknown || !items.back().shape().has_rank())
      return {};
  }
  return items;
}

/// Whether `positions` is known to be 0, 1, 2 and so on, `length` of them.
bool counts_up(Expr positions, int64_t length) {
  if (!positions.is_constant() || positions.constant().size() != length) return false;
  int64_t next = 0;
  return std::ranges::all_of(positions.ints(), [&](int64_t position) { return position == next++; });
}

Exprs simplify_scatter(const Application& app) {
  const Expr positions = app.inputs[1];
  const Expr rows = app.inputs[2];
  const int64_t length = list_type(app.inputs[0].type()).length;
  const int64_t count = rows.shape().rank() > 0 ? rows.dims()[0] : kUnknownDim;
  const bool grows = app.attributes.get<bool>("grows");
  if (count <= 0 || length == kUnknownDim || positions.dims()[0] != count) return {};
  if ((count == length || (grows && count > length)) && counts_up(positions, count))
    return ops::list_unstack(rows);
  if (!positions.is_all(0)) return {};
  return ops::list_set(app.inputs[0], app.builder.index(0), ops::take(rows, 0, -1), grows);
}

void infer_set(Inference& in) {
  ListType list = with_item(list_type(in.input(0)), in.dtype(2), in.input(2).shape);
  const int64_t position = known_count(in.input(1));
  if (in.attributes().get<bool>("grows")) {
    const bool is_known = position != kUnknownDim && list.length != kUnknownDim;
    list.length = is_known ? std::max(list.length, checked_add(position, 1)) : kUnknownDim;
  } else if (in.input(1).constant && list.length != kUnknownDim) {
    position_in(in.input(1).constant, list.length);
  }
  declare_list(in, list);
}

/// For an edit that changes the length by `kChange`, and adds input 2 if there is one.
template <int kChange>
void infer_edit(Inference& in) {
  ListType list = list_type(in.input(0));
  if (in.input_count() > 2) list = with_item(list, in.dtype(2), in.input(2).shape);
  if (list.length != kUnknownDim) list.length += kChange;
  declare_list(in, list);
}

const Primitive kListInsert{
    .name = "list_insert",
    .infer = infer_edit<1>,
    .evaluate =
        [](std::span<Tensor> in, const Attributes& /*attributes*/) {
          TensorList& list = edit(in[0]);
          const int64_t position = position_in(in[1], std::ssize(list.items) + 1);
          checked_length(std::ssize(list.items) + 1);
          list.items.emplace(list.items.begin() + position);
          put(list, position, in[2], false);
          return Tensors{std::move(in[0])};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_insert,
};

const Primitive kListErase{
    .name = "list_erase",
    .infer = infer_edit<-1>,
    .evaluate =
        [](std::span<Tensor> in, const Attributes& /*attributes*/) {
          TensorList& list = edit(in[0]);
          list.items.erase(list.items.begin() + position_in(in[1], std::ssize(list.items)));
          return Tensors{std::move(in[0])};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_erase,
};

const Primitive kListResize{
    .name = "list_resize",
    .infer =
        [](Inference& in) {
          ListType list = list_type(in.input(0));
          list.length = known_count(in.input(1));
          declare_list(in, list);
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& /*attributes*/) {
          edit(in[0]).items.resize(checked_length(*in[1].data<int64_t>()));
          return Tensors{std::move(in[0])};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_resize,
};

const Primitive kListConcat{
    .name = "list_concat",
    .infer =
        [](Inference& in) {
          const ListType list = list_type(in.input(0));
          const Shape item = item_shape(in);
          Dims dims = item.dims();
          if (item.has_rank())
            dims[normalize_axis(in.attributes().get<int64_t>("axis"), dims.size())] = kUnknownDim;
          in.result(list.dtype, item.has_rank() ? Shape(dims) : Shape());
          in.result(DType::Int64, Dims{list.length});
        },
    .evaluate = evaluate_concat,
    .takes_unknown_types = true,
    .gradient = gradients::list_concat,
};

const Primitive kListSplit{
    .name = "list_split",
    .infer =
        [](Inference& in) {
          Dims dims = in.dims(0);
          dims[normalize_axis(in.attributes().get<int64_t>("axis"), dims.size())] = kUnknownDim;
          declare_list(in, {in.dtype(0), dims, true, in.dims(1)[0]});
        },
    .evaluate = evaluate_split,
    .gradient = gradients::list_split,
};

const Primitive kListGather{
    .name = "list_gather",
    .infer =
        [](Inference& in) {
          in.result(list_type(in.input(0)).dtype, stacked(in.dims(1)[0], item_shape(in)));
        },
    .simplify =
        [](const Application& app) {
          const Expr list = app.inputs[0];
          const bool takes_all = counts_up(app.inputs[1], list_type(list.type()).length);
          return takes_all ? ops::list_stack(list, app.attributes.get<Shape>("element_shape")) : Exprs{};
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          return Tensors{stack_items(TensorList::in(in[0]), in[1].values<int64_t>(), attributes)};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_gather,
};

const Primitive kListScatter{
    .name = "list_scatter",
    .infer =
        [](Inference& in) {
          ListType list = with_item(list_type(in.input(0)), in.dtype(2), rows_of(in.input(2).shape));
          if (in.attributes().get<bool>("grows")) list.length = kUnknownDim;
          declare_list(in, list);
        },
    .simplify = simplify_scatter,
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          TensorList& list = edit(in[0]);
          const Tensor rows = in[2].owned();
          match_dims(rows.shape()[0], in[1].size(), "the numbers of rows and positions");
          int64_t row = 0;
          for (const int64_t position : in[1].values<int64_t>())
            put(list, position, rows.row(row++), attributes.get<bool>("grows"));
          return Tensors{std::move(in[0])};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_scatter,
};

Expr as_position(Expr scalar) { return ops::reshape(ops::join_ints(scalar), Dims{}); }

Expr as_positions(Expr vector) { return ops::ensure_shape(ops::join_ints(vector), Shape::of_rank(1)); }

/// What is known ahead goes along to the kernel, which may meet a list with nothing written.
Attributes shape_hint(Expr list, const Shape& hint) {
  return {{"element_shape", hinted(list_type(list.type()).element_shape, hint)}};
}

}  // namespace

const TensorList& TensorList::in(const Tensor& tensor) {
  check(tensor.dtype() == DType::List, "expected a list, but got {}", tensor);
  return *tensor.data<TensorList>();
}

ListType list_type_of(const TensorList& list) {
  ListType type{list.dtype, list.element_shape, false, std::ssize(list.items)};
  for (const Tensor& item : list.items) {
    if (item) type = with_item(type, item.dtype(), item.shape());
  }
  return type;
}

namespace prim {

const Primitive kListReserve{
    .name = "list_reserve",
    .infer =
        [](Inference& in) {
          declare_list(in, {in.attributes().get<DType>("dtype"), in.attributes().get<Shape>("element_shape"),
                            false, known_count(in.input(0))});
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          TensorList list{attributes.get<DType>("dtype"), attributes.get<Shape>("element_shape"),
                          Tensors(checked_length(*in[0].data<int64_t>()))};
          return Tensors{std::move(list).into_tensor()};
        },
    .value_inputs = 0b1,
};

const Primitive kListLength{
    .name = "list_length",
    .infer = [](Inference& in) { in.result(DType::Int64, Shape::scalar()); },
    .simplify =
        [](const Application& app) {
          const int64_t length = list_type(app.inputs[0].type()).length;
          return length == kUnknownDim ? Exprs{} : app.builder.index(length);
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& /*attributes*/) {
          return Tensors{Tensor::scalar<int64_t>(std::ssize(TensorList::in(in[0]).items))};
        },
    .takes_unknown_types = true,
};

const Primitive kListUnstack{
    .name = "list_unstack",
    .infer =
        [](Inference& in) {
          const Shape& shape = in.input(0).shape;
          declare_list(in, {in.dtype(0), rows_of(shape), true, shape.has_rank() ? shape[0] : kUnknownDim});
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& /*attributes*/) {
          const Tensor rows = in[0].owned();
          TensorList list{rows.dtype(), rows_of(rows.shape()), Tensors(checked_length(rows.shape()[0]))};
          for (int64_t row = 0; row < rows.shape()[0]; ++row) list.items[row] = rows.row(row);
          return Tensors{std::move(list).into_tensor()};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_unstack,
};

const Primitive kListGet{
    .name = "list_get",
    .infer = [](Inference& in) { in.result(list_type(in.input(0)).dtype, item_shape(in)); },
    .simplify =
        [](const Application& app) {
          const Expr item = known_item(app.inputs[0], app.inputs[1]);
          return item ? Exprs{item} : Exprs{};
        },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          return Tensors{item_at(TensorList::in(in[0]), *in[1].data<int64_t>(), attributes)};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_get,
};

const Primitive kListSet{
    .name = "list_set",
    .infer = infer_set,
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          put(edit(in[0]), *in[1].data<int64_t>(), in[2], attributes.get<bool>("grows"));
          return Tensors{std::move(in[0])};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_set,
};

const Primitive kListStack{
    .name = "list_stack",
    .infer =
        [](Inference& in) {
          const ListType list = list_type(in.input(0));
          in.result(list.dtype, stacked(list.length, item_shape(in)));
        },
    .simplify = [](const Application& app) -> Exprs {
      if (app.inputs[0].is(kListUnstack)) return app.inputs[0].input(0);
      const Exprs items = known_items(app.inputs[0]);
      return items.empty() ? Exprs{} : ops::stack(items, 0);
    },
    .evaluate =
        [](std::span<Tensor> in, const Attributes& attributes) {
          const TensorList& list = TensorList::in(in[0]);
          std::vector<int64_t> positions(list.items.size());
          std::iota(positions.begin(), positions.end(), 0);
          return Tensors{stack_items(list, positions, attributes)};
        },
    .takes_unknown_types = true,
    .gradient = gradients::list_stack,
};

}  // namespace prim

namespace ops {

Expr list_reserve(Expr length, DType dtype, const Shape& element_shape) {
  return length.builder().apply(prim::kListReserve, {as_position(length)},
                                {{"dtype", dtype}, {"element_shape", element_shape}});
}

Expr list_of(Builder& builder, const Exprs& items, DType dtype) {
  Expr list = list_reserve(builder.index(std::ssize(items)), dtype, {});
  for (int64_t i = 0; i < std::ssize(items); ++i) list = list_set(list, builder.index(i), items[i]);
  return list;
}

Expr list_unstack(Expr x) { return x.builder().apply(prim::kListUnstack, {x}); }

Expr list_length(Expr list) { return list.builder().apply(prim::kListLength, {list}); }

Expr list_get(Expr list, Expr position, const Shape& element_shape) {
  return list.builder().apply(prim::kListGet, {list, as_position(position)}, shape_hint(list, element_shape));
}

Expr list_set(Expr list, Expr position, Expr item, bool grows) {
  return list.builder().apply(prim::kListSet, {list, as_position(position), item}, {{"grows", grows}});
}

Expr list_insert(Expr list, Expr position, Expr item) {
  if (position.is_constant() && position.to_int() == list_type(list.type()).length)
    return list_append(list, item);
  return list.builder().apply(kListInsert, {list, as_position(position), item});
}

Expr list_append(Expr list, Expr item) { return list_set(list, list_length(list), item, true); }

Expr list_erase(Expr list, Expr position) {
  return list.builder().apply(kListErase, {list, as_position(position)});
}

Expr list_resize(Expr list, Expr length) {
  return list.builder().apply(kListResize, {list, as_position(length)});
}

Expr list_stack(Expr list, const Shape& element_shape) {
  return list.builder().apply(prim::kListStack, {list}, shape_hint(list, element_shape));
}

Exprs list_concat(Expr list, int64_t axis, const Shape& element_shape) {
  const Exprs items = known_items(list);
  if (items.empty())
    return list.builder().apply_all(kListConcat, {list}, shape_hint(list, element_shape).with("axis", axis));
  Exprs sizes;
  for (const Expr& item : items) sizes.push_back(dim_of(item, axis));
  return {concat(items, axis), join_ints(sizes)};
}

Expr list_split(Expr x, Expr sizes, int64_t axis) {
  if (sizes.is_constant()) return list_of(x.builder(), split(x, axis, sizes.ints()), x.dtype());
  return x.builder().apply(kListSplit, {x, as_positions(sizes)}, {{"axis", axis}});
}

Expr list_gather(Expr list, Expr positions, const Shape& element_shape) {
  return list.builder().apply(kListGather, {list, as_positions(positions)}, shape_hint(list, element_shape));
}

Expr list_scatter(Expr list, Expr positions, Expr x, bool grows) {
  return list.builder().apply(kListScatter, {list, as_positions(positions), x}, {{"grows", grows}});
}

}  // namespace ops
}  // namespace weir

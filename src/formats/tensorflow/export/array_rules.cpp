// Ops that move elements, and ops on positions.

#include <algorithm>
#include <array>

#include "base/check.h"
#include "formats/tensorflow/export/rules.h"
#include "ops/indexing.h"
#include "ops/vocabulary.h"
#include "transform/export/spellings.h"

namespace weir::tensorflow {

namespace {

using namespace ops;
using Context = const ExportContext&;

Expr axis_of(Context op) { return cast(op.builder().index(op.attr<int64_t>("axis")), DType::Int32); }

Exprs export_expand_dims(Context op) {
  Dims axes = op.attr<Dims>("axes");
  for (int64_t& axis : axes) axis = normalize_axis(axis, op[0].rank() + axes.size());
  std::ranges::sort(axes);
  Expr x = op[0];
  for (const int64_t axis : axes) {
    Dims dims = x.dims();
    dims.insert(static_cast<int>(axis), 1);
    x = op.emit_as({x.dtype(), dims}, "ExpandDims", {x, op.builder().index(axis)});
  }
  return x;
}

Exprs export_squeeze(Context op) {
  const Dims axes = op.attr<Dims>("axes");
  return axes.empty() ? op[0] : op.emit("Squeeze", op[0], {{"squeeze_dims", axes}});
}

Exprs export_slice(Context op) {
  return op.emit("StridedSlice", {op[0], op[1], op[2], op.builder().ints(op.attr<Dims>("steps"))});
}

Exprs export_concat(Context op) {
  Exprs inputs = op.inputs();
  if (inputs.size() == 1) return inputs;
  inputs.push_back(axis_of(op));
  return op.emit("ConcatV2", inputs);
}

/// Whether MirrorPad takes the amounts: it goes back over the axis at most once.
bool mirrors_once(Expr x, Expr amounts, PadMode mode) {
  if (!amounts.is_constant()) return false;
  const std::vector<int64_t> values = amounts.ints();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t most = x.dims()[axis] - (mode == PadMode::Reflect ? 1 : 0);
    if (values[axis] < 0 || values[axis] > std::max<int64_t>(most, 0)) return false;
  }
  return true;
}

Exprs export_pad(Context op) {
  constexpr int kMaxMirrorRank = 5;
  const auto mode = op.object<PadMode>("mode");
  const Expr amounts = relu(stack({op[1], op[2]}, 1));
  Expr x = op[0];
  if (mode != PadMode::Constant) {
    const bool mirrors =
        (mode == PadMode::Reflect || mode == PadMode::Symmetric) && x.rank() <= kMaxMirrorRank;
    if (!mirrors || !mirrors_once(x, op[1], mode) || !mirrors_once(x, op[2], mode)) return {};
    return op.emit("MirrorPad", {x, amounts}, {{"mode", mode == PadMode::Reflect ? "REFLECT" : "SYMMETRIC"}});
  }
  const Expr begin = relu(-op[1]);
  const Expr cut = relu(-op[2]);
  if (!amounts.is_all(0))
    x = op.emit_as(pad(x, relu(op[1]), relu(op[2]), mode, op[3]).type().without_value(), "PadV2",
                   {x, amounts, op[3]});
  if (begin.is_all(0) && cut.is_all(0)) return x;
  return slice(x, Dims::iota(x.rank()), begin, shape_of(x) - cut, Dims::filled(x.rank(), 1));
}

Exprs export_gather(Context op) {
  const auto out_of_range = op.object<OutOfRange>("out_of_range");
  if (out_of_range == OutOfRange::WrapOrZero) return {};
  const Expr indices =
      out_of_range == OutOfRange::Wrap ? wrapped_indices(op[1], dim_of(op[0], op.attr<int>("axis"))) : op[1];
  return op.emit("GatherV2", {op[0], indices, axis_of(op)}, {{"batch_dims", op.attr<int64_t>("batch_dims")}});
}

/// `indices` with their own positions along the first `batch_dims` axes put in front.
Expr with_batch_positions(Expr indices, int batch_dims) {
  Exprs parts;
  for (int axis = 0; axis < batch_dims; ++axis) {
    Dims along_axis = Dims::filled(indices.rank(), 1);
    along_axis[axis] = -1;
    parts.push_back(
        broadcast_to(reshape(arange(dim_of(indices, axis)), along_axis), shape_of(slice(indices, -1, 0, 1))));
  }
  parts.push_back(indices);
  return concat(parts, -1);
}

Exprs export_gather_nd(Context op) {
  const auto out_of_range = op.object<OutOfRange>("out_of_range");
  Expr indices = with_batch_positions(as_indices(op[1]), op.attr<int>("batch_dims"));
  if (out_of_range != OutOfRange::Error) indices = wrapped_nd_indices(indices, op[0], 0);
  if (out_of_range != OutOfRange::WrapOrZero) return op.emit("GatherNd", {op[0], indices});
  const Expr zero = like(indices, 0);
  const Expr fits =
      bitwise_and(less_equal(zero, indices), less(indices, slice(shape_of(op[0]), 0, 0, indices.dim(-1))));
  const Expr found = op.emit("GatherNd", {op[0], where(fits, indices, zero)});
  Expr is_inside = reduce(Reduction::Min, fits, {-1});
  while (is_inside.rank() < found.rank()) is_inside = expand_dims(is_inside, {-1});
  return where(is_inside, found, op.builder().constant(Tensor::zeros(found.dtype(), {})));
}

Exprs export_scatter_nd(Context op) {
  // In the order of `Combine`.
  constexpr auto kNames =
      std::to_array<std::string_view>({"TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub", "", "",
                                       "TensorScatterMax", "TensorScatterMin"});
  const std::string_view name = kNames[static_cast<size_t>(op.object<Combine>("combine"))];
  const auto out_of_range = op.object<OutOfRange>("out_of_range");
  if (name.empty() || out_of_range == OutOfRange::WrapOrZero) return {};
  const Expr indices = out_of_range == OutOfRange::Wrap ? wrapped_nd_indices(op[1], op[0], 0) : op[1];
  if (indices.rank() > 1) return op.emit(name, {op[0], indices, op[2]});
  return op.emit(name, {op[0], expand_dims(indices, {0}), expand_dims(op[2], {0})});
}

Exprs export_top_k(Context op) {
  const auto ordered = [&](Expr x) {
    if (op.attr<bool>("largest")) return x;
    return is_float(x.dtype()) ? -x : invert(x);
  };
  const Exprs found = op.emit_all("TopKV2", {ordered(op[0]), cast(reshape(op[1], Dims{}), DType::Int32)}, {},
                                  {op.result(), {DType::Int32, op.result(1).shape}});
  return {ordered(found[0]), cast(found[1], DType::Int64)};
}

Exprs export_arange(Context op) {
  const DType dtype = op[0].dtype();
  if (is_float(dtype) || dtype == DType::Int32 || dtype == DType::Int64) return op.emit("Range", op.inputs());
  return cast(arange(as_indices(op[0]), as_indices(op[1]), as_indices(op[2])), dtype);
}

/// Only in order of appearance.
Exprs export_unique(Context op) {
  if (op.attr<bool>("sorted")) return {};
  Dims distinct = op[0].dims();
  distinct[0] = kUnknownDim;
  const Exprs found = op.emit_all("UniqueWithCountsV2", {op[0], op.builder().ints({0})}, {},
                                  {{op[0].dtype(), distinct}, op.result(1), op.result(2)});
  const Expr firsts =
      op.emit("UnsortedSegmentMin", {arange(dim_of(op[0], 0)), found[1], dim_of(found[2], 0)});
  return {firsts, found[1], found[2]};
}

Exprs export_crop_and_resize(Context op) {
  return op.emit("CropAndResize", {op[0], op[1], cast(op[2], DType::Int32), cast(op[3], DType::Int32)},
                 {{"method", op.attr<bool>("nearest") ? "nearest" : "bilinear"},
                  {"extrapolation_value", op.attr<double>("extrapolation")}});
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"shape_of", "Shape"},
    {"reshape", "Reshape"},
    {"expand_dims", export_expand_dims},
    {"squeeze", export_squeeze},
    {"transpose",
     [](Context op) -> Exprs {
       return op.emit("Transpose", {op[0], int32s(op.builder(), op.attr<Dims>("permutation"))});
     }},
    {"broadcast", "BroadcastTo"},
    {"bitcast", "Bitcast"},
    {"slice", export_slice},
    {"concat", export_concat},
    {"pad", export_pad},
    {"gather", export_gather},
    {"gather_nd", export_gather_nd},
    {"scatter_nd", export_scatter_nd},
    {"top_k", export_top_k},
    {"arange", export_arange},
    {"argwhere", "Where"},
    {"unique", export_unique},
    {"crop_and_resize", export_crop_and_resize},
});

}  // namespace

std::span<const ExportRule> array_rules() { return kRules; }

}  // namespace weir::tensorflow

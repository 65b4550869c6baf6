// Ops that join, split, pad and reorder.

#include <algorithm>
#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/rearrangement.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Exprs split_equally(OpContext& op) {
  expect_outputs_like(op, op[1]);
  return split_evenly(op[1], op[0].to_int(), op.output_count());
}

/// One size may be -1, for whatever is left.
Exprs split_by_sizes(OpContext& op) {
  expect_outputs_like(op, op[0]);
  const int64_t axis = op[2].to_int();
  std::vector<int64_t> sizes = op[1].ints();
  check(std::ssize(sizes) == op.output_count(), "expected {} sizes, but got {}", op.output_count(),
        sizes.size());
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = 0;
    int64_t taken = 0;
    for (const int64_t size : sizes) taken = checked_add(taken, size);
    *rest = op[0].dim(axis) - std::max<int64_t>(taken, 0);
  }
  return split(op[0], axis, sizes);
}

Expr permute(Expr x, Expr permutation) { return transpose(x, constant_dims(permutation)); }

Expr permute_conjugate(Expr x, Expr permutation) {
  return permute(is_complex(x.dtype()) ? conj(x) : x, permutation);
}

Expr invert_permutation(Expr x) {
  const Expr places = cast(arange(dim_of(x, 0)), x.dtype());
  return scatter_nd(places, row_addresses(x), places, Combine::Replace, OutOfRange::Error);
}

Exprs reverse_flagged_axes(OpContext& op) {
  const std::vector<int64_t> flags = op[1].ints();
  Dims axes;
  for (int axis = 0; axis < std::ssize(flags); ++axis) {
    if (flags[axis] != 0) axes.push_back(axis);
  }
  return reverse(op[0], axes);
}

Exprs roll_axes(OpContext& op) {
  expect_outputs_like(op, op[0]);
  return roll(op[0], constant_dims(op[1]), constant_dims(op[2]));
}

/// Where each of the letters that name the axes in one data format stands in another.
Dims letter_places(const std::string& letters, const std::string& format) {
  check(std::ranges::is_permutation(letters, format), "'{}' and '{}' name different axes", letters, format);
  Dims places;
  for (const char letter : letters) places.push_back(static_cast<int64_t>(format.find(letter)));
  return places;
}

Exprs map_axes_between_formats(OpContext& op) {
  const Dims places = letter_places(op.attr<std::string>("src_format"), op.attr<std::string>("dst_format"));
  return gather(cast(op.builder().ints(places), op[0].dtype()), op[0], 0);
}

/// The input has a row for each axis, or for each spatial axis.
Exprs permute_between_formats(OpContext& op) {
  auto source = op.attr<std::string>("src_format");
  auto target = op.attr<std::string>("dst_format");
  if (op[0].dim(0) != std::ssize(source)) {
    const auto is_not_spatial = [](char letter) { return letter == 'N' || letter == 'C'; };
    std::erase_if(source, is_not_spatial);
    std::erase_if(target, is_not_spatial);
  }
  return gather(op[0], op.builder().ints(letter_places(target, source)), 0);
}

Expr pad_by_matrix(Expr x, Expr paddings, PadMode mode, Expr fill = {}) {
  if (paddings.is_constant()) {
    check(std::ranges::all_of(paddings.ints(), [](int64_t size) { return size >= 0; }),
          "paddings must not be negative, but are {}", paddings.ints());
  }
  return pad(x, padding_column(paddings, 0), padding_column(paddings, 1), mode, fill);
}

Exprs pad_with_constant(OpContext& op) { return pad_by_matrix(op[0], op[1], PadMode::Constant, op[2]); }

Expr pad_with_mirror(const OpContext& op, Expr x) {
  const auto mode = op.attr<std::string>("mode");
  check(mode == "REFLECT" || mode == "SYMMETRIC", "mode '{}' is neither REFLECT nor SYMMETRIC", mode);
  return pad_by_matrix(x, op[1], mode == "REFLECT" ? PadMode::Reflect : PadMode::Symmetric);
}

Exprs mirror_gradient(OpContext& op) {
  const Expr shape = shape_of(op[0]) - sum(as_indices(op[1]), {1});
  return backprop_linear(shape, [&](Expr x) { return pad_with_mirror(op, x); }, op[0]);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Concat(concat_dim: int32, values: N*T) -> (output: T) {N: int, T: type}",
     [](OpContext& op) -> Exprs { return concat(op.argument("values"), op[0].to_int()); }},
    {"ConcatV2(values: N*T, axis: Tidx) -> (output: T) {N: int, T: type, Tidx: type = int32}",
     [](OpContext& op) -> Exprs { return concat(op.argument("values"), op.inputs().back().to_int()); }},
    {"ParallelConcat(values: N*T) -> (output: T) {N: int, T: type, shape: shape}",
     [](OpContext& op) -> Exprs { return concat(op.inputs(), 0); }},
    {"Pack(values: N*T) -> (output: T) {N: int, T: type, axis: int = 0}",
     [](OpContext& op) -> Exprs { return stack(op.inputs(), op.attr<int64_t>("axis")); }},
    {"Unpack(value: T) -> (output: num*T) {num: int, T: type, axis: int = 0}",
     [](OpContext& op) { return unstack(op[0], op.attr<int64_t>("axis"), op.output_count()); }},
    {"Split(split_dim: int32, value: T) -> (output: num_split*T) {num_split: int, T: type}", split_equally},
    {"SplitV(value: T, size_splits: Tlen, split_dim: int32) -> (output: num_split*T) {num_split: int, "
     "T: type, Tlen: type = int64}",
     split_by_sizes},
    {"Tile(input: T, multiples: Tmultiples) -> (output: T) {T: type, Tmultiples: type = int32}",
     binary<tile>},
    {"DeepCopy(x: T) -> (y: T) {T: type}", [](OpContext& op) -> Exprs { return op[0]; }},

    {"Transpose(x: T, perm: Tperm) -> (y: T) {T: type, Tperm: type = int32}", binary<permute>},
    {"ConjugateTranspose(x: T, perm: Tperm) -> (y: T) {T: type, Tperm: type = int32}",
     binary<permute_conjugate>},
    {"InvertPermutation(x: T) -> (y: T) {T: type = int32}", unary<invert_permutation>},
    {"Reverse(tensor: T, dims: bool) -> (output: T) {T: type}", reverse_flagged_axes},
    {"ReverseV2(tensor: T, axis: Tidx) -> (output: T) {Tidx: type = int32, T: type}",
     [](OpContext& op) -> Exprs { return reverse(op[0], constant_dims(op[1])); }},
    {"ReverseSequence(input: T, seq_lengths: Tlen) -> (output: T) {seq_dim: int, batch_dim: int = 0, "
     "T: type, Tlen: type = int64}",
     [](OpContext& op) -> Exprs {
       return reverse_sequence(op[0], op[1], op.attr<int64_t>("seq_dim"), op.attr<int64_t>("batch_dim"));
     }},
    {"Roll(input: T, shift: Tshift, axis: Taxis) -> (output: T) {T: type, Tshift: type, Taxis: type}",
     roll_axes},
    {"DataFormatDimMap(x: T) -> (y: T) {T: type = int32, src_format: string = 'NHWC', "
     "dst_format: string = 'NCHW'}",
     map_axes_between_formats},
    {"DataFormatVecPermute(x: T) -> (y: T) {T: type = int32, src_format: string = 'NHWC', "
     "dst_format: string = 'NCHW'}",
     permute_between_formats},

    {"Pad(input: T, paddings: Tpaddings) -> (output: T) {T: type, Tpaddings: type = int32}",
     pad_with_constant},
    {"PadV2(input: T, paddings: Tpaddings, constant_values: T) -> (output: T) {T: type, "
     "Tpaddings: type = int32}",
     pad_with_constant},
    {"MirrorPad(input: T, paddings: Tpaddings) -> (output: T) {T: type, Tpaddings: type = int32, "
     "mode: string}",
     [](OpContext& op) -> Exprs { return pad_with_mirror(op, op[0]); }},
    {"MirrorPadGrad(input: T, paddings: Tpaddings) -> (output: T) {T: type, Tpaddings: type = int32, mode: "
     "string}",
     mirror_gradient},
});

}  // namespace

std::span<const OpDef> array_ops() { return kOps; }

}  // namespace weir::tensorflow

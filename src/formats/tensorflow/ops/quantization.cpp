// Ops that round floats to the levels of a narrow integer, and that convert to and from such integers.

#include <array>
#include <cmath>
#include <limits>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"
#include "transform/choice.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// The integers that stand for floats.
struct Levels {
  double lowest;
  double highest;

  static Levels of(int64_t bits, bool is_signed) {
    check(bits > 0 && bits < 64, "cannot quantise to {} bits", bits);
    const double count = std::ldexp(1.0, static_cast<int>(bits));
    return is_signed ? Levels{-count / 2, count / 2 - 1} : Levels{0, count - 1};
  }
  static Levels of(DType dtype) {
    return of(static_cast<int64_t>(8 * element_size(dtype)), is_signed_integer(dtype));
  }

  Levels narrowed(bool is_narrow) const { return {lowest + (is_narrow ? 1 : 0), highest}; }
  double steps() const { return highest - lowest; }
  Expr clamp(Expr x) const { return clip(x, like(x, lowest), like(x, highest)); }
};

/// The range moves a little, so that zero falls on a level.
Expr fake_quantize(const OpContext& op, Expr low, Expr high) {
  const Levels levels =
      Levels::of(op.attr<int64_t>("num_bits"), false).narrowed(op.attr<bool>("narrow_range"));
  const Expr step = (high - low) / levels.steps();
  const Expr per_unit = levels.steps() / (high - low);
  const Expr zero_level = round_half_away(levels.clamp(levels.lowest - low / step));
  const Expr start = (levels.lowest - zero_level) * step;
  const Expr end = (levels.highest - zero_level) * step;
  const Expr offset = floor(-start * per_unit + 0.5);
  const Expr rounded = floor((clip(op[0], start, end) - start) * per_unit - offset + 0.5) * step;
  const Expr zero = like(low, 0);
  return where(bitwise_and(equal(low, zero), equal(high, zero)), zero, rounded);
}

Exprs fake_quantize_by_inputs(OpContext& op) { return fake_quantize(op, op[1], op[2]); }

/// Input 1 or 2, shaped to go with input 0: with an "axis", it has an entry for each place along that.
Expr bound(const OpContext& op, int index) {
  const auto axis = op.attr<int64_t>("axis");
  return axis == -1 ? reshape(op[index], Dims{}) : along_axis(op[index], op[0], axis);
}

/// How many levels a unit can span if `limit` is to map to no more than `level`.
Expr density_within(Expr limit, double level) {
  return where(greater(limit * level, like(limit, 0)), level / limit,
               like(limit, std::numeric_limits<float>::max()));
}

Expr quantize_and_back(const OpContext& op, int64_t bits, bool rounds_half_up) {
  const bool is_signed = op.attr<bool>("signed_input");
  const Levels levels = Levels::of(bits, is_signed).narrowed(is_signed && op.attr<bool>("narrow_range"));
  const bool has_range = op.attr<bool>("range_given");
  Expr x = widened(op[0]);
  Dims others = Dims::iota(x.rank());
  if (const auto axis = op.attr<int64_t>("axis"); axis != -1) others.erase(x.axis(axis));
  const Expr low = has_range ? widened(bound(op, 1)) : reduce(Reduction::Min, x, others, true);
  const Expr high = has_range ? widened(bound(op, 2)) : reduce(Reduction::Max, x, others, true);
  const Expr low_density = density_within(low, levels.lowest);
  const Expr high_density = density_within(high, levels.highest);
  const Expr low_decides = less(low_density, high_density);
  const Expr step = where(low_decides, low / levels.lowest, high / levels.highest);
  if (has_range) {
    x = clip(x, where(low_decides, low, step * levels.lowest),
             where(low_decides, step * levels.highest, high));
  }
  x = x * minimum(low_density, high_density);
  return cast((rounds_half_up ? floor(x + 0.5) : rint(x)) * step, op[0].dtype());
}

Exprs quantize_and_back_by_attributes(OpContext& op) {
  return quantize_and_back(op, op.attr<int64_t>("num_bits"),
                           choice<bool>(op, "round_mode", {{"HALF_TO_EVEN", false}, {"HALF_UP", true}}));
}

enum class Mode : uint8_t { MinCombined, MinFirst, Scaled };

Mode mode_of(const OpContext& op) {
  return choice<Mode>(
      op, "mode",
      {{"MIN_COMBINED", Mode::MinCombined}, {"MIN_FIRST", Mode::MinFirst}, {"SCALED", Mode::Scaled}});
}

Exprs quantize(OpContext& op) {
  const auto dtype = op.attr<DType>("T");
  const Levels levels = Levels::of(dtype);
  const Expr zero = like(op[0], 0);
  const Expr magnitude = maximum(like(zero, 1), maximum(abs(bound(op, 1)), abs(bound(op, 2))));
  Expr low = minimum(bound(op, 1), zero);
  Expr high = maximum(maximum(bound(op, 2), low + magnitude * op.attr<double>("ensure_minimum_range")), zero);
  Expr density = levels.steps() / (high - low);
  const auto round = choice<Expr (*)(Expr)>(
      op, "round_mode", {{"HALF_AWAY_FROM_ZERO", round_half_away}, {"HALF_TO_EVEN", rint}});
  Expr result;
  switch (mode_of(op)) {
    case Mode::MinCombined:
      result = round((clip(op[0], low, high) - low) * density + levels.lowest);
      break;
    case Mode::MinFirst:
      result = round(op[0] * density) - (round(low * density) - levels.lowest);
      break;
    case Mode::Scaled: {
      const double lowest = levels.narrowed(op.attr<bool>("narrow_range")).lowest;
      density = minimum(density_within(low, lowest), density_within(high, levels.highest));
      low = lowest / density;
      high = levels.highest / density;
      result = round(clip(op[0], low, high) * density);
    }
  }
  return {cast(levels.clamp(cast(result, DType::Float64)), dtype), reshape(low, shape_of(op[1])),
          reshape(high, shape_of(op[2]))};
}

Exprs dequantize(OpContext& op) {
  const Levels levels = Levels::of(op[0].dtype());
  const Expr x = cast(op[0], DType::Float32);
  const Expr low = bound(op, 1);
  const Expr high = bound(op, 2);
  Expr step = (high - low) / levels.steps();
  Expr result;
  switch (mode_of(op)) {
    case Mode::MinCombined:
      result = (x - levels.lowest) * step + low;
      break;
    case Mode::MinFirst:
      result = where(equal(low, high), low, (x - levels.lowest + round_half_away(low / step)) * step);
      break;
    case Mode::Scaled:
      step = high / levels.highest;
      if (levels.lowest < 0)
        step = maximum(step, low / levels.narrowed(op.attr<bool>("narrow_range")).lowest);
      result = x * step;
  }
  return cast(result, op.attr<DType>("dtype"));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"FakeQuantWithMinMaxArgs(inputs: float32) -> (outputs: float32) {min: float = -6.0, max: float = 6.0, "
     "num_bits: int = 8, narrow_range: bool = false}",
     [](OpContext& op) -> Exprs {
       return fake_quantize(op, like(op[0], op.attr<double>("min")), like(op[0], op.attr<double>("max")));
     }},
    {"FakeQuantWithMinMaxVars(inputs: float32, min: float32, max: float32) -> (outputs: float32) {num_bits: "
     "int = 8, narrow_range: bool = false}",
     fake_quantize_by_inputs},
    {"FakeQuantWithMinMaxVarsPerChannel(inputs: float32, min: float32, max: float32) -> (outputs: float32) "
     "{num_bits: int = 8, narrow_range: bool = false}",
     fake_quantize_by_inputs},
    {"QuantizeAndDequantizeV2(input: T, input_min: T, input_max: T) -> (output: T) {signed_input: bool = "
     "true, num_bits: int = 8, range_given: bool = false, T: type, round_mode: string = 'HALF_TO_EVEN', "
     "narrow_range: bool = false, axis: int = -1}",
     quantize_and_back_by_attributes},
    {"QuantizeAndDequantizeV3(input: T, input_min: T, input_max: T, num_bits: int32) -> (output: T) "
     "{signed_input: bool = true, range_given: bool = true, T: type, narrow_range: bool = false, axis: int = "
     "-1}",
     [](OpContext& op) -> Exprs { return quantize_and_back(op, op[3].to_int(), false); }},
    {"QuantizeAndDequantizeV4(input: T, input_min: T, input_max: T) -> (output: T) {signed_input: bool = "
     "true, num_bits: int = 8, range_given: bool = false, T: type, round_mode: string = 'HALF_TO_EVEN', "
     "narrow_range: bool = false, axis: int = -1}",
     quantize_and_back_by_attributes},
    {"QuantizeV2(input: float32, min_range: float32, max_range: float32) -> (output: T, output_min: float32, "
     "output_max: float32) {T: type, mode: string = 'MIN_COMBINED', round_mode: string = "
     "'HALF_AWAY_FROM_ZERO', narrow_range: bool = false, axis: int = -1, ensure_minimum_range: float = 0.01}",
     quantize},
    {"Dequantize(input: T, min_range: float32, max_range: float32) -> (output: dtype) {T: type, mode: string "
     "= 'MIN_COMBINED', narrow_range: bool = false, axis: int = -1, dtype: type = float32}",
     dequantize},
});

}  // namespace

std::span<const OpDef> quantization_ops() { return kOps; }

}  // namespace weir::tensorflow

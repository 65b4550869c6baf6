#include "ops/image.h"
#include "ops/vocabulary.h"

namespace weir::ops {

Expr rgb_to_hsv(Expr rgb) {
  const Exprs channels = unstack(rgb, -1, 3);
  const Expr red = channels[0];
  const Expr green = channels[1];
  const Expr blue = channels[2];
  const Expr zero = like(rgb, 0);
  const Expr value = maximum(maximum(red, green), blue);
  const Expr range = value - minimum(minimum(red, green), blue);
  const Expr sixths = where(equal(red, value), (green - blue) / range,
                            where(equal(green, value), (blue - red) / range + 2, (red - green) / range + 4));
  const Expr hue = where(greater(range, zero), sixths / 6, zero);
  return stack(
      {where(less(hue, zero), hue + 1, hue), where(greater(value, zero), range / value, zero), value}, -1);
}

Expr hsv_to_rgb(Expr hsv) {
  const Exprs channels = unstack(hsv, -1, 3);
  const Expr sixths = channels[0] * 6;
  const Expr saturation = channels[1];
  const auto channel = [&](Expr pure) {
    return (1 - saturation + saturation * clip(pure, like(hsv, 0), like(hsv, 1))) * channels[2];
  };
  return stack({channel(abs(sixths - 3) - 1), channel(2 - abs(sixths - 2)), channel(2 - abs(sixths - 4))},
               -1);
}

}  // namespace weir::ops

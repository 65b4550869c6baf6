#include "kernels/dense/plain.h"

#include <array>
#include <utility>

#include "base/arithmetic.h"

namespace weir::plain {
namespace {

using Place = std::array<int64_t, kMaxSpatialAxes>;

Place place_of(const WindowGeometry& window, int64_t output) {
  Place place{};
  for (int axis = kMaxSpatialAxes; axis-- > 0; output /= window.axes[axis].output) {
    place[axis] = output % window.axes[axis].output;
  }
  return place;
}

/// The first tap of a forward window that lies at or after `position`, or the kernel's size.
int64_t first_tap_from(const WindowAxis& axis, int64_t output, int64_t position) {
  const int64_t distance = position + axis.before - output * axis.stride;
  return distance <= 0 ? 0 : std::min(axis.kernel, divide_up(distance, axis.dilation));
}

void visit_taps(const WindowGeometry& window, const Place& place, int index, int64_t tap, int64_t input,
                FunctionRef<void(int64_t, int64_t)> visit) {
  if (index == kMaxSpatialAxes) {
    visit(tap, input);
    return;
  }
  const WindowAxis& axis = window.axes[index];
  const int64_t output = place[index];
  const int64_t first = window.transposed ? 0 : first_tap_from(axis, output, 0);
  const int64_t end = window.transposed ? axis.kernel : first_tap_from(axis, output, axis.input);
  for (int64_t k = first; k < end; ++k) {
    int64_t position = output * axis.stride + k * axis.dilation - axis.before;
    if (window.transposed) {
      const int64_t spread = output + axis.before - k * axis.dilation;
      position = spread / axis.stride;
      if (spread < 0 || spread % axis.stride != 0 || position >= axis.input) continue;
    }
    visit_taps(window, place, index + 1, tap * axis.kernel + k, input * axis.input + position, visit);
  }
}

}  // namespace

void for_each_tap(const WindowGeometry& window, int64_t output, FunctionRef<void(int64_t, int64_t)> visit) {
  visit_taps(window, place_of(window, output), 0, 0, 0, visit);
}

int64_t padded_taps(const WindowGeometry& window, int64_t output) {
  const Place place = place_of(window, output);
  int64_t taps = 1;
  for (int index = 0; index < kMaxSpatialAxes; ++index) {
    const WindowAxis& axis = window.axes[index];
    taps *= first_tap_from(axis, place[index], axis.input + axis.after);
  }
  return taps;
}

}  // namespace weir::plain

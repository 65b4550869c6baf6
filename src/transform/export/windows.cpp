#include "transform/export/windows.h"

#include <algorithm>

#include "ops/layers.h"
#include "ops/vocabulary.h"
#include "ops/window.h"

namespace weir {

ops::Window resolved_window(const ExportContext& op, const Dims& kernel) {
  const auto& window = op.object<ops::Window>("window");
  if (window.padding == ops::Padding::Explicit) return window;
  ops::Window resolved = window;
  resolved.padding = ops::Padding::Explicit;
  for (int index = 0; index < kernel.size(); ++index) {
    const int64_t size = op[0].dims()[1 + index];
    // With a stride of one, all sizes get the same padding.
    if (size == kUnknownDim && window.strides[index] != 1) return window;
    const WindowAxis axis = window_axis(window, index, std::max<int64_t>(size, 1), kernel[index], false);
    resolved.before[index] = axis.before;
    resolved.after[index] = axis.after;
  }
  return resolved;
}

ValueType channels_first_result(const ExportContext& op) {
  Dims dims = op.result().shape.dims();
  const int64_t channels = dims.back();
  dims.pop_back();
  dims.insert(1, channels);
  return {op.result().dtype, dims};
}

Expr grouped_weights(const ExportContext& op) {
  const int spatial = op[1].rank() - 2;
  // [kernel..., channels of a group, groups, outputs of a group]
  const Expr split = ops::split_axis(op[1], -1, op.attr<int64_t>("groups"), -1);
  Dims order{spatial + 1, spatial + 2, spatial};
  if (op.attr<bool>("transposed")) std::swap(order[1], order[2]);
  order.append(Dims::iota(spatial));
  return ops::transpose(split, order);
}

bool last_windows_start_inside(const ExportContext& op, const ops::Window& window) {
  for (int index = 0; index < window.strides.size(); ++index) {
    const int64_t size = op[0].dims()[1 + index];
    const int64_t last_start = (op.result().shape[1 + index] - 1) * window.strides[index];
    if (size == kUnknownDim || last_start >= size + window.before[index]) return false;
  }
  return true;
}

bool has_negative_padding(const ops::Window& window) {
  const auto is_negative = [](int64_t amount) { return amount < 0; };
  return std::ranges::any_of(window.before, is_negative) || std::ranges::any_of(window.after, is_negative);
}

}  // namespace weir

#pragma once

#include "ops/convolution.h"
#include "transform/export/rules.h"

/// Parts of the export rules of convolutions and pools.
namespace weir {

/// The node's window with explicit padding, wherever the sizes that decide it are known.
ops::Window resolved_window(const ExportContext& op, const Dims& kernel);

/// Only for formats with channels first: the type of the node's result in that order.
ValueType channels_first_result(const ExportContext& op);

/// A convolution's weights as `[groups, outputs of a group, channels of a group, kernel...]`, or for a
/// transposed one as `[groups, channels of a group, outputs of a group, kernel...]`.
Expr grouped_weights(const ExportContext& op);

/// Whether each last window of a pool is known to start before the padding that follows the image.
bool last_windows_start_inside(const ExportContext& op, const ops::Window& window);

/// Whether explicit padding has a negative entry, which formats do not allow. Spelling out removes it.
bool has_negative_padding(const ops::Window& window);

}  // namespace weir

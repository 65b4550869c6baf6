#pragma once

#include <span>

#include "api/model_impl.h"
#include "formats/writer.h"
#include "weir/convert.h"

namespace weir {

/// Traces the model's step on its declared shapes, and applies the target's rules. `state` is a stream's.
/// Unless the file `has_variables`, the result's state starts at zero whatever `state` holds.
ExportedModel export_step(Model::Impl& model, std::span<const Tensor> state, const SaveOptions& options,
                          const ExportTarget& target, bool has_variables);

}  // namespace weir

#pragma once

#include <optional>

#include "kernels/dense/recurrence.h"
#include "transform/export/rules.h"

/// A primitive's operands in the forms that formats take, for their export rules.
namespace weir {

/// Of a slice, int64 vectors with an entry for each axis that it does not take whole.
struct SliceOperands {
  explicit SliceOperands(const ExportContext& op);

  Expr begin;
  Expr end;
  Expr steps;
  Expr axes;
};

/// Whether a pad is known to crop nothing, and to add less than each axis holds.
bool pads_by_less_than_size(const ExportContext& op);

/// What a float32 maximum compares with a scalar zero, which makes it a ReLU. Otherwise null.
Expr relu_operand(const ExportContext& op);

/// A recurrence with its input product taken back in. The gates keep their order.
struct RecurrentOperands {
  /// Nothing unless the cell has the usual activations, and all rows have the full length.
  static std::optional<RecurrentOperands> of(const ExportContext& op);

  Cell cell;
  int64_t hidden = 0;
  Expr x;                  ///< `[time, batch, inputs]`
  Expr input_weights;      ///< `[gates * hidden, inputs]`
  Expr recurrent_weights;  ///< `[gates * hidden, hidden]`
  Expr bias;               ///< `[gates * hidden]`
  /// h, then c for an LSTM: each `[batch, hidden]`.
  Exprs state;
  /// For `GruResetAfter`.
  Expr candidate_bias;
};

/// `type` with an axis of size one at `axis`.
ValueType with_unit_axis(const ValueType& type, int axis);

}  // namespace weir

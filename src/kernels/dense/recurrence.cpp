#include "kernels/dense/recurrence.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/check.h"

namespace weir {
namespace {

/// Copies rows of `width`, and fills the rest of each row of `to` with zeros.
void copy_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t width) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    std::fill(std::copy_n(from, width, to), to + to_stride, 0.0F);
  }
}

}  // namespace

Recurrence::Recurrence(const RecurrenceShape& shape)
    : shape_(shape),
      functions_(cell_functions(shape.cell)),
      padded_hidden_(round_up(shape.hidden, vector_lanes())),
      first_gates_(shape.cell.kind == CellKind::Gru ? 2 : gate_count(shape.cell.kind)),
      product_(make_product(first_gates_)) {
  if (shape.cell.kind == CellKind::Gru) candidate_product_ = make_product(1);
}

TiledProduct Recurrence::make_product(int64_t gates) const {
  const RowAxis rows{
      .size = shape_.batch, .a = padded_hidden_, .c = gate_count(shape_.cell.kind) * padded_hidden_};
  const Segment segment{.length = shape_.hidden};
  return TiledProduct({.kind = shape_.has_half_weights ? TileKind::HalfPanels : TileKind::Panels,
                       .rows = std::span(&rows, 1),
                       .segments = std::span(&segment, 1),
                       .columns = gates * padded_hidden_,
                       .b_stride = shape_.hidden});
}

int64_t Recurrence::packed_bytes() const {
  return checked_multiply(shape_.hidden,
                          gate_count(shape_.cell.kind) * padded_hidden_ * int64_t{sizeof(float)});
}

void Recurrence::pack(const float* weights, int64_t row_stride, int64_t column_stride, float* packed) const {
  const int64_t hidden = shape_.hidden;
  pack_panels({hidden, first_gates_ * hidden, row_stride, column_stride}, weights, packed, first_gates_);
  if (!candidate_product_) return;
  pack_panels({hidden, hidden, row_stride, column_stride}, weights + first_gates_ * hidden * column_stride,
              packed + first_gates_ * hidden * padded_hidden_);
}

int64_t Recurrence::scratch_bytes() const {
  return checked_multiply(shape_.batch,
                          (gate_count(shape_.cell.kind) + 2) * padded_hidden_ * int64_t{sizeof(float)});
}

void Recurrence::apply(void (*function)(const CellStep&), const CellStep& step, const int64_t* lengths,
                       int64_t time) const {
  if (lengths == nullptr) {
    function(step);
    return;
  }
  CellStep one = step;
  one.rows = 1;
  for (int64_t row = 0; row < step.rows; ++row) {
    if (time < lengths[row]) {
      function(one);
    } else {
      std::fill_n(one.y, shape_.hidden, 0.0F);
    }
    one.projected += shape_.projected.batch;
    one.product += gate_count(shape_.cell.kind) * padded_hidden_;
    one.old_h = one.h += padded_hidden_;
    one.old_c = one.c += padded_hidden_;
    one.y += shape_.y.batch;
  }
}

void Recurrence::run(const RecurrenceOperands& operands, float* scratch, const Workers& workers) const {
  const int64_t batch = shape_.batch;
  const int64_t hidden = shape_.hidden;
  const bool is_lstm = shape_.cell.kind == CellKind::Lstm;
  CellStep step{.shape = &shape_,
                .padded_hidden = padded_hidden_,
                .rows = batch,
                .product = scratch + 2 * batch * padded_hidden_,
                .h = scratch,
                .c = scratch + batch * padded_hidden_,
                .candidate_bias = operands.extra};
  // States that need no padding, and that the first step is sure to replace, are never copied.
  const bool is_in_place = hidden == padded_hidden_ && shape_.time > 0 && operands.lengths == nullptr;
  if (is_in_place) {
    step.h = operands.last_h;
    if (is_lstm) step.c = operands.last_c;
  } else {
    copy_rows(operands.h, hidden, step.h, padded_hidden_, batch, hidden);
    if (is_lstm) copy_rows(operands.extra, hidden, step.c, padded_hidden_, batch, hidden);
  }
  step.old_h = is_in_place ? operands.h : step.h;
  step.old_c = is_in_place && is_lstm ? operands.extra : step.c;
  if (candidate_product_ && operands.lengths != nullptr) std::fill_n(step.c, batch * padded_hidden_, 0.0F);

  for (int64_t count = 0; count < shape_.time; ++count) {
    const int64_t time = shape_.cell.reverse ? shape_.time - 1 - count : count;
    step.projected = operands.projected + time * shape_.projected.time;
    step.y = operands.y + time * shape_.y.time;
    product_.run({.a = step.old_h, .b = operands.weights, .c = step.product}, workers, count % 2 == 1);
    if (candidate_product_) {
      apply(functions_.reset, step, operands.lengths, time);
      const int64_t column = first_gates_ * padded_hidden_;
      const float* weights = operands.weights + column * hidden / (shape_.has_half_weights ? 2 : 1);
      candidate_product_->run({.a = step.c, .b = weights, .c = step.product + column}, workers);
    }
    apply(functions_.update, step, operands.lengths, time);
    step.old_h = step.h;
    step.old_c = step.c;
  }

  if (is_in_place) return;
  copy_rows(step.h, padded_hidden_, operands.last_h, hidden, batch, hidden);
  if (is_lstm) copy_rows(step.c, padded_hidden_, operands.last_c, hidden, batch, hidden);
}

}  // namespace weir

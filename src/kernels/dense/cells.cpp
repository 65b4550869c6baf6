#include <algorithm>

#include "kernels/dense/recurrence.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/cells.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

/// One vector of hidden units in one row. With `kUsual` the activations are sigmoid and tanh, and inline.
template <bool kUsual>
struct Units {
  const Cell& cell;
  int64_t hidden;
  int64_t padded_hidden;
  int64_t lanes;
  const float* projected;
  const float* product;

  HWY_INLINE Vector from_input(int gate) const { return load_up_to(projected + gate * hidden, lanes); }
  HWY_INLINE Vector from_state(int gate) const { return hn::LoadU(Tag(), product + gate * padded_hidden); }
  HWY_INLINE Vector sum(int gate) const { return from_input(gate) + from_state(gate); }
  HWY_INLINE Vector gate(int index) const {
    return kUsual ? math::sigmoid(sum(index)) : activate(cell.gate, sum(index));
  }
  HWY_INLINE Vector squash(Vector x) const { return kUsual ? math::tanh(x) : activate(cell.candidate, x); }
};

enum class Stage : uint8_t { Reset, Update };

template <CellKind kKind, bool kUsual>
HWY_INLINE Vector next_state(const Units<kUsual>& units, const CellStep& step, int64_t place,
                             const float* bias) {
  const Tag tag;
  if constexpr (kKind == CellKind::Rnn) {
    return units.squash(units.sum(0));
  } else if constexpr (kKind == CellKind::Lstm) {
    const Vector cell = hn::MulAdd(units.gate(0), units.squash(units.sum(2)),
                                   units.gate(1) * hn::LoadU(tag, step.old_c + place));
    hn::StoreU(cell, tag, step.c + place);
    return units.gate(3) * units.squash(cell);
  } else {
    Vector sum;
    if constexpr (kKind == CellKind::Gru) {
      sum = units.sum(2);
    } else {
      sum =
          hn::MulAdd(units.gate(1), units.from_state(2) + load_up_to(bias, units.lanes), units.from_input(2));
    }
    const Vector update = units.gate(0);
    return hn::MulAdd(hn::Set(tag, 1.0F) - update, units.squash(sum),
                      update * hn::LoadU(tag, step.old_h + place));
  }
}

template <CellKind kKind, bool kUsual, Stage kStage>
void step_cells(const CellStep& given) {
  const CellStep step = given;  // A copy, which no store can change.
  const Tag tag;
  const RecurrenceShape& shape = *step.shape;
  const int64_t hidden = shape.hidden;
  const int64_t padded = step.padded_hidden;
  for (int64_t row = 0; row < step.rows; ++row) {
    const float* projected = step.projected + row * shape.projected.batch;
    const float* product = step.product + row * gate_count(kKind) * padded;
    float* y = step.y + row * shape.y.batch;
    for (int64_t unit = 0; unit < hidden; unit += kLanes) {
      const int64_t place = row * padded + unit;
      const int64_t lanes = std::min(kLanes, hidden - unit);
      const Units<kUsual> units{shape.cell, hidden, padded, lanes, projected + unit, product + unit};
      if constexpr (kStage == Stage::Reset) {
        hn::StoreU(units.gate(1) * hn::LoadU(tag, step.old_h + place), tag, step.c + place);
      } else {
        const float* bias = kKind == CellKind::GruResetAfter ? step.candidate_bias + unit : nullptr;
        const Vector state = next_state<kKind>(units, step, place, bias);
        hn::StoreU(state, tag, step.h + place);
        store_up_to(state, y + unit, lanes);
      }
    }
  }
}

template <bool kUsual>
CellFunctions functions_of(CellKind kind) {
  if (kind == CellKind::Rnn) return {nullptr, step_cells<CellKind::Rnn, kUsual, Stage::Update>};
  if (kind == CellKind::Lstm) return {nullptr, step_cells<CellKind::Lstm, kUsual, Stage::Update>};
  if (kind == CellKind::GruResetAfter)
    return {nullptr, step_cells<CellKind::GruResetAfter, kUsual, Stage::Update>};
  return {step_cells<CellKind::Gru, kUsual, Stage::Reset>, step_cells<CellKind::Gru, kUsual, Stage::Update>};
}

}  // namespace

CellFunctions choose_cell_functions(const Cell& cell) {
  const bool is_usual =
      cell.gate.kind == Activation::Kind::Sigmoid && cell.candidate.kind == Activation::Kind::Tanh;
  return is_usual ? functions_of<true>(cell.kind) : functions_of<false>(cell.kind);
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

CellFunctions cell_functions(const Cell& cell) {
  return WEIR_SIMD_FUNCTION(dense::choose_cell_functions)(cell);
}

}  // namespace weir
#endif

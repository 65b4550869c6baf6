#include "kernels/dense/recurrence.h"

#include "kernels/dense_testing.h"
#include "kernels/every_target.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Recurrences);

using Values = std::vector<float>;

/// One step of one row, by the definition. `extra` is the cell state or the candidate's bias.
void plain_step(const Cell& cell, int64_t hidden, const float* projected, const Values& weights, float* h,
                float* extra) {
  const Values state(h, h + hidden);
  const auto product = [&](const Values& from, int64_t gate, int64_t unit) {
    float sum = 0;
    for (int64_t k = 0; k < hidden; ++k)
      sum += from[k] * weights[(k * gate_count(cell.kind) + gate) * hidden + unit];
    return sum;
  };
  const auto sum = [&](int64_t gate, int64_t unit) {
    return projected[gate * hidden + unit] + product(state, gate, unit);
  };
  const auto gate = [&](int64_t index, int64_t unit) { return activated(cell.gate, sum(index, unit)); };
  Values reset = state;
  for (int64_t unit = 0; unit < hidden && cell.kind == CellKind::Gru; ++unit) reset[unit] *= gate(1, unit);
  for (int64_t unit = 0; unit < hidden; ++unit) {
    if (cell.kind == CellKind::Rnn) {
      h[unit] = activated(cell.candidate, sum(0, unit));
    } else if (cell.kind == CellKind::Lstm) {
      extra[unit] = gate(1, unit) * extra[unit] + gate(0, unit) * activated(cell.candidate, sum(2, unit));
      h[unit] = gate(3, unit) * activated(cell.candidate, extra[unit]);
    } else {
      float recurrent = product(reset, 2, unit);
      if (cell.kind == CellKind::GruResetAfter) recurrent = gate(1, unit) * (recurrent + extra[unit]);
      const float candidate = activated(cell.candidate, projected[2 * hidden + unit] + recurrent);
      h[unit] = gate(0, unit) * state[unit] + (1 - gate(0, unit)) * candidate;
    }
  }
}

TEST_P(Recurrences, FollowTheirDefinitions) {
  Dice dice;
  for (int trial = 0; trial < 120; ++trial) {
    Cell cell{.kind = static_cast<CellKind>(trial % 4), .reverse = dice.toss()};
    if (dice.between(0, 3) == 0) cell.gate = {Activation::Kind::HardSigmoid, 0.2F, 0.5F};
    if (dice.between(0, 3) == 0) cell.candidate = dice.activation();
    const int64_t time = dice.between(0, 4);
    const int64_t batch = dice.one_of({1, 1, 3, 9});
    const int64_t hidden = dice.one_of({1, 4, 16, 20, 48, 67});
    const int64_t width = gate_count(cell.kind) * hidden;
    const bool is_lstm = cell.kind == CellKind::Lstm;
    const Values projected = dice.values(time * batch * width);
    const Values weights = dice.values(hidden * width, 0.2F);
    const Values first_h = dice.values(batch * hidden);
    const Values extra = dice.values(batch * hidden);
    std::vector<int64_t> lengths(batch, time);
    const bool has_lengths = dice.toss();
    for (int64_t row = 0; row < batch && has_lengths; ++row) lengths[row] = dice.between(0, time);

    Values want_y(time * batch * hidden);
    Values want_h = first_h;
    Values want_c = extra;
    for (int64_t row = 0; row < batch; ++row) {
      for (int64_t count = 0; count < lengths[row]; ++count) {
        const int64_t place = (cell.reverse ? lengths[row] - 1 - count : count) * batch + row;
        plain_step(cell, hidden, &projected[place * width], weights, &want_h[row * hidden],
                   &want_c[is_lstm ? row * hidden : 0]);
        std::copy_n(&want_h[row * hidden], hidden, &want_y[place * hidden]);
      }
    }

    const Recurrence recurrence(
        {cell, time, batch, hidden, {batch * width, width}, {batch * hidden, hidden}});
    Values packed(recurrence.packed_bytes() / sizeof(float));
    recurrence.pack(weights.data(), width, 1, packed.data());
    Values scratch(recurrence.scratch_bytes() / sizeof(float), NAN);
    Values y(want_y.size(), NAN);
    Values h(want_h.size());
    Values c = extra;
    recurrence.run({projected.data(), packed.data(), first_h.data(), extra.data(),
                    has_lengths ? lengths.data() : nullptr, y.data(), h.data(), c.data()},
                   scratch.data(), Workers::caller_only());
    ASSERT_TRUE(all_near(y, want_y, 1e-5F)) << trial;
    ASSERT_TRUE(all_near(h, want_h, 1e-5F)) << trial;
    ASSERT_TRUE(all_near(c, want_c, 1e-5F)) << trial;
  }
}

}  // namespace
}  // namespace weir

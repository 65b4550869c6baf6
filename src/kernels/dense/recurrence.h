#pragma once

#include <cstdint>
#include <optional>

#include "kernels/dense/packing.h"
#include "kernels/dense/tiled_product.h"

namespace weir {

enum class CellKind : uint8_t {
  Rnn,
  Lstm,           ///< Gates: input, forget, cell, output.
  Gru,            ///< Gates: update, reset, candidate.
  GruResetAfter,  ///< The reset gate scales the candidate's recurrent product, not the state.
};

constexpr int64_t gate_count(CellKind kind) {
  if (kind == CellKind::Rnn) return 1;
  return kind == CellKind::Lstm ? 4 : 3;
}

struct Cell {
  CellKind kind = CellKind::Lstm;
  Activation gate{Activation::Kind::Sigmoid};
  /// Of the candidate, and of an LSTM's output.
  Activation candidate{Activation::Kind::Tanh};
  bool reverse = false;

  friend bool operator==(const Cell&, const Cell&) = default;
};

/// Of `[time, batch, features]`, with dense features.
struct SequenceStrides {
  int64_t time = 0;
  int64_t batch = 0;
};

struct RecurrenceShape {
  Cell cell;
  int64_t time = 0;
  int64_t batch = 0;
  int64_t hidden = 0;
  SequenceStrides projected;
  SequenceStrides y;
  /// The packed weights have been through `narrow_to_halves`.
  bool has_half_weights = false;
};

struct RecurrenceOperands {
  /// `[time, batch, gates * hidden]`: the inputs times their weights, plus the bias.
  const float* projected = nullptr;
  /// What `Recurrence::pack` wrote.
  const float* weights = nullptr;
  /// `[batch, hidden]`, dense.
  const float* h = nullptr;
  /// An LSTM's `[batch, hidden]` cell state, or the `[hidden]` bias of a `GruResetAfter` candidate.
  const float* extra = nullptr;
  /// `[batch]`, or null. Past its length a row's state stays as it is and its outputs are zero.
  const int64_t* lengths = nullptr;
  float* y = nullptr;
  float* last_h = nullptr;
  float* last_c = nullptr;
};

/// One time step of some rows. In `product` and the states, each gate is padded to whole vectors.
struct CellStep {
  const RecurrenceShape* shape;
  int64_t padded_hidden;
  int64_t rows;
  const float* projected;
  float* product;
  /// The states before the step. They may be `h` and `c`.
  const float* old_h;
  const float* old_c;
  float* h;
  /// An LSTM's cell state, or a GRU's state after its reset gate.
  float* c;
  const float* candidate_bias;
  float* y;
};

struct CellFunctions {
  /// Null unless the cell needs a second product, which this prepares.
  void (*reset)(const CellStep&);
  void (*update)(const CellStep&);
};

CellFunctions cell_functions(const Cell& cell);

/// The part of a recurrent layer that must go step by step, in f32.
class Recurrence {
 public:
  explicit Recurrence(const RecurrenceShape& shape);

  int64_t packed_bytes() const;
  /// `weights` is `[hidden, gates * hidden]`.
  void pack(const float* weights, int64_t row_stride, int64_t column_stride, float* packed) const;

  int64_t scratch_bytes() const;
  void run(const RecurrenceOperands& operands, float* scratch, const Workers& workers) const;

 private:
  TiledProduct make_product(int64_t gates) const;
  void apply(void (*function)(const CellStep&), const CellStep& step, const int64_t* lengths,
             int64_t time) const;

  RecurrenceShape shape_;
  CellFunctions functions_;
  int64_t padded_hidden_;
  /// The gates whose product takes the state as it is.
  int64_t first_gates_;
  TiledProduct product_;
  std::optional<TiledProduct> candidate_product_;
};

}  // namespace weir

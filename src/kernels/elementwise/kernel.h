#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/workers.h"
#include "kernels/elementwise/program.h"
#include "kernels/elementwise/row.h"
#include "kernels/elementwise/tile_copy.h"
#include "weir/shape.h"

namespace weir {

/// Runs a program in one pass, a tile at a time. A tile is a piece of a long row, or several short rows.
/// Every instruction sees it as one dense row: an operand that is laid out otherwise passes through a buffer
/// on the stack, where the values between instructions also stay.
class ElementwiseKernel {
 public:
  /// `strides` has an entry for each input and then one for the output, in elements, with 0 to broadcast.
  ElementwiseKernel(const ElementwiseProgram& program, const Dims& shape, std::vector<Dims> strides);

  /// `operands` are the inputs and then the output, which may be an input with the same strides and element
  /// size. Throws if an integer is divided by zero.
  void operator()(void* const* operands, const Workers& workers = Workers::caller_only()) const {
    if (!(is_one_row_ ? steps_.front().run(operands, columns_.usual * rows_.usual)
                      : run(operands, workers))) {
      refuse_division();
    }
  }

 private:
  // A slot holds a tile's address. Those of the operands come first, then those of the buffers.
  struct Step {
    RowFunction row;
    RowParameters parameters;
    uint8_t out;
    std::array<uint8_t, 3> in;

    bool run(void* const* slots, int64_t count) const {
      return row(parameters, slots[out], slots[in[0]], slots[in[1]], slots[in[2]], count);
    }
  };

  /// A copy between an operand and its buffer.
  struct Staging {
    TileCopy copy = nullptr;
    TileStrides strides;
    uint8_t operand = 0;
    uint8_t buffer = 0;
  };

  /// How one of the two innermost axes is cut.
  struct Blocks {
    int64_t count = 0;
    int64_t usual = 0;
    int64_t last = 0;

    static Blocks of(int64_t size, int64_t most);
  };

  struct Walk;
  void plan_steps(const ElementwiseProgram& program, const Walk& walk);
  void plan_tiles(const ElementwiseProgram& program, const Walk& walk);

  // These return false if an integer is divided by zero.
  bool run(void* const* operands, const Workers& workers) const;
  bool run_tiles(void* const* operands, int64_t first, int64_t last) const;
  [[noreturn]] static void refuse_division();

  /// Whether one call of the only step does everything.
  bool is_one_row_ = false;
  int operand_count_ = 0;
  int buffer_count_ = 0;
  int64_t buffer_bytes_ = 0;
  int64_t tile_count_ = 0;
  /// How many parts are worth a thread each.
  int64_t max_parts_ = 1;
  Blocks rows_;
  Blocks columns_;
  std::vector<Step> steps_;
  std::vector<Staging> gathers_;
  Staging scatter_;

  /// The loops over tiles: any outer axes, then blocks of rows, then blocks of columns.
  Dims loops_;
  /// For each loop and operand, the bytes from one tile to the next where that loop is the one that advances.
  std::vector<int64_t> jumps_;
};

}  // namespace weir

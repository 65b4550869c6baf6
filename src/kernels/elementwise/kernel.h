#pragma once

#include <cstdint>
#include <span>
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
  /// `strides` has an entry for each input and then for each output, in elements, with 0 to broadcast.
  ElementwiseKernel(const ElementwiseProgram& program, const Dims& shape, std::vector<Dims> strides);

  /// The output of the last instruction may be an input with the same strides and element size.
  /// Throws if an integer is divided by zero.
  void operator()(const void* const* inputs, void* const* outputs,
                  const Workers& workers = Workers::caller_only()) const;

 private:
  // A slot holds a tile's address. Those of the inputs and outputs come first, then those of the buffers.
  struct Step {
    RowFunction row;
    RowParameters parameters;
    uint8_t out;
    std::array<uint8_t, 3> in;
  };

  /// A copy between an input or output and its buffer.
  struct Staging {
    TileCopy copy;
    TileStrides strides;
    uint8_t operand;
    uint8_t buffer;
    /// Whether all blocks of a run of rows hold the same elements.
    bool repeats = false;
  };

  struct Tiling;
  void plan_steps(const ElementwiseProgram& program, const Tiling& tiling);
  void plan_tiles(const ElementwiseProgram& program, const Tiling& tiling);
  bool run_tiles(const void* const* inputs, void* const* outputs, int64_t first, int64_t last) const;

  std::vector<Step> steps_;
  std::vector<Staging> gathers_;
  std::vector<Staging> scatters_;
  int input_count_ = 0;
  int operand_count_ = 0;
  int buffer_count_ = 0;
  int64_t buffer_bytes_ = 0;

  /// Whether one call of the only step does everything.
  bool is_one_row_ = false;
  /// How many parts are worth a thread each.
  int64_t max_parts_ = 1;
  int64_t tile_count_ = 0;
  /// Of every block but the last of its run, and of that one.
  std::array<int64_t, 2> rows_{};
  std::array<int64_t, 2> columns_{};
  /// The loops over tiles. The innermost goes over the blocks of one axis.
  Dims loops_;
  /// For each loop and operand, the bytes from one tile to the next where that loop is the one that advances.
  std::vector<int64_t> jumps_;
};

}  // namespace weir

#include "kernels/elementwise/kernel.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <span>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/layout.h"
#include "base/memory.h"

namespace weir {
namespace {

using Program = ElementwiseProgram;

constexpr int kMaxValues = Program::kMaxInputs + Program::kMaxInstructions;
constexpr int64_t kBufferSpace = int64_t{24} * 1024;
constexpr int64_t kMaxTile = 1024;
/// Rows of this length pay for a round of calls of their own.
constexpr int64_t kLongRow = 128;
/// Elements times instructions.
constexpr int64_t kWorkOfThread = 100'000;

void move_axis(int from, int to, Dims& shape, std::span<Dims> strides) {
  const auto move = [&](Dims& dims) {
    const int64_t entry = dims[from];
    dims.erase(from);
    dims.insert(to, entry);
  };
  move(shape);
  std::ranges::for_each(strides, move);
}

/// Puts the axes in the order in which the last operand lies in memory, and merges those that allow it.
void order_axes(Dims& shape, std::span<Dims> strides) {
  collapse_axes(shape, strides);
  if (shape.size() == 1) return;
  const Dims& leading = strides.back();
  for (int axis = 1; axis < shape.size(); ++axis) {
    int place = axis;
    while (place > 0 && std::abs(leading[place - 1]) < std::abs(leading[axis])) --place;
    if (place != axis) move_axis(axis, place, shape, strides);
  }
  collapse_axes(shape, strides);
}

/// The outer axis along which some operand is dense, although its rows are not; or -1.
int transposed_axis(std::span<const Dims> strides) {
  for (const Dims& operand : strides) {
    if (std::abs(operand.back()) <= 2) continue;
    const int64_t* dense = std::ranges::find(operand, 1);
    if (dense != operand.end()) return static_cast<int>(dense - operand.begin());
  }
  return -1;
}

/// Of an input or, after those, of the output.
int64_t operand_size(const Program& program, int operand) {
  const bool is_input = operand < std::ssize(program.inputs);
  return static_cast<int64_t>(element_size(is_input ? program.inputs[operand] : program.result()));
}

}  // namespace

/// The order in which elements are visited. It has at least two axes.
struct ElementwiseKernel::Walk {
  Dims shape;
  std::vector<Dims> strides;
  /// The length of each of a tile's rows, or 0 if a tile lies within one row.
  int64_t width = 0;

  Walk(const Dims& full_shape, std::vector<Dims> operands) : shape(full_shape), strides(std::move(operands)) {
    order_axes(shape, strides);
    if (shape.size() == 1) {
      shape.insert(0, 1);
      for (Dims& operand : strides) operand.insert(0, 0);
      return;
    }
    const int row_axis = shape.size() - 2;
    if (shape.back() < kLongRow) width = shape.back();
    if (const int axis = transposed_axis(strides); axis >= 0 && shape[axis] >= 4) {
      move_axis(axis, row_axis, shape, strides);
      if (width == 0) width = kLongRow / 2;
    }
    if (width != 0 && shape[row_axis] * width < kLongRow / 2) {
      const int64_t* longest = std::max_element(shape.begin(), shape.end() - 1);
      move_axis(static_cast<int>(longest - shape.begin()), row_axis, shape, strides);
    }
  }

  TileStrides tile_strides(int operand) const {
    const Dims& steps = strides[operand];
    return {width == 0 ? 0 : steps[steps.size() - 2], steps.back()};
  }
};

ElementwiseKernel::Blocks ElementwiseKernel::Blocks::of(int64_t size, int64_t most) {
  if (size <= most) return {1, size, size};
  const int64_t count = divide_up(size, most);
  return {count, most, size - (count - 1) * most};
}

ElementwiseKernel::ElementwiseKernel(const Program& program, const Dims& shape, std::vector<Dims> strides)
    : operand_count_(static_cast<int>(strides.size())) {
  check(program.inputs.size() <= Program::kMaxInputs &&
            program.instructions.size() <= Program::kMaxInstructions,
        "an element-wise program is too long");
  if (shape.contains(0)) return;
  const Walk walk(shape, std::move(strides));
  plan_steps(program, walk);
  plan_tiles(program, walk);
}

void ElementwiseKernel::plan_steps(const Program& program, const Walk& walk) {
  const int input_count = operand_count_ - 1;
  const int result = program.value_count() - 1;
  std::array<uint8_t, kMaxValues> slot_of{};
  std::array<bool, kMaxValues> is_single{};
  const auto new_buffer = [&] { return static_cast<uint8_t>(operand_count_ + buffer_count_++); };

  for (int operand = 0; operand < operand_count_; ++operand) {
    const bool is_input = operand < input_count;
    const int value = is_input ? operand : result;
    const TileStrides strides = walk.tile_strides(operand);
    is_single[value] = is_input && strides.row == 0 && strides.column == 0;
    slot_of[value] = static_cast<uint8_t>(operand);
    const bool rows_adjoin =
        walk.width == 0 || (walk.width == walk.shape.back() && strides.row == walk.width);
    if (is_single[value] || (strides.column == 1 && rows_adjoin)) continue;
    slot_of[value] = new_buffer();
    (is_input ? gathers_.emplace_back() : scatter_) = {tile_copy_for(operand_size(program, operand)), strides,
                                                       static_cast<uint8_t>(operand), slot_of[value]};
  }

  std::array<uint8_t, kMaxValues> uses_left{};
  for (const Program::Instruction& instruction : program.instructions) {
    for (int i = 0; i < operand_count(instruction.op); ++i) ++uses_left[instruction.operands[i]];
  }
  std::array<uint8_t, kMaxValues> free_buffers{};
  int free_count = 0;
  steps_.reserve(program.instructions.size());
  for (int value = input_count; value <= result; ++value) {
    const Program::Instruction& instruction = program.instructions[value - input_count];
    const int count = operand_count(instruction.op);
    const DType dtype = program.dtype_of(instruction.operands[count - 1]);
    const RowFunction row = find_row(instruction.op, dtype, instruction.result, instruction.activation.kind);
    if (row == nullptr) unsupported("element type {}", dtype);
    if (value != result) slot_of[value] = free_count > 0 ? free_buffers[--free_count] : new_buffer();
    Step& step = steps_.emplace_back(Step{row, {.activation = instruction.activation}, slot_of[value], {}});
    for (int i = 0; i < count; ++i) {
      const int operand = instruction.operands[i];
      step.in[i] = slot_of[operand];
      step.parameters.steps[i] = is_single[operand] ? 0 : 1;
      if (--uses_left[operand] == 0 && operand >= input_count) free_buffers[free_count++] = slot_of[operand];
    }
  }
}

void ElementwiseKernel::plan_tiles(const Program& program, const Walk& walk) {
  int64_t widest = 1;
  for (int value = 0; value < program.value_count(); ++value) {
    widest = std::max(widest, static_cast<int64_t>(element_size(program.dtype_of(value))));
  }
  const bool is_one_call = buffer_count_ == 0 && steps_.size() == 1;
  const int64_t room = kBufferSpace / std::max(buffer_count_, 1) / kAlignment * kAlignment;
  const int64_t tile = is_one_call ? 8 * kMaxTile : std::min(kMaxTile, room / widest);

  const Dims& shape = walk.shape;
  const int row_axis = shape.size() - 2;
  const bool spans_rows = walk.width != 0 && walk.width <= tile;
  // Whole vectors of rows keep every tile as well aligned as the first.
  const int64_t rows = spans_rows ? tile / walk.width : 1;
  rows_ = Blocks::of(shape[row_axis], rows < 16 || rows >= shape[row_axis] ? rows : rows / 16 * 16);
  columns_ = Blocks::of(shape.back(), spans_rows ? walk.width : tile);
  buffer_bytes_ = round_up(rows_.usual * columns_.usual * widest, kAlignment);

  loops_ = shape;
  loops_[row_axis] = rows_.count;
  loops_.back() = columns_.count;
  tile_count_ = loops_.product();
  is_one_row_ = tile_count_ == 1 && is_one_call;
  if (tile_count_ == 1) return;

  max_parts_ = std::min(tile_count_, shape.product() * std::ssize(steps_) / kWorkOfThread);
  jumps_.resize(static_cast<size_t>(loops_.size()) * operand_count_);
  for (int operand = 0; operand < operand_count_; ++operand) {
    Dims steps = walk.strides[operand];
    steps[row_axis] *= rows_.usual;
    steps.back() *= columns_.usual;
    int64_t inner_travel = 0;
    for (int loop = loops_.size() - 1; loop >= 0; --loop) {
      jumps_[loop * operand_count_ + operand] = (steps[loop] - inner_travel) * operand_size(program, operand);
      inner_travel += steps[loop] * (loops_[loop] - 1);
    }
  }
}

bool ElementwiseKernel::run_tiles(void* const* operands, int64_t first, int64_t last) const {
  // Clearing these would cost more than a small program.
  alignas(kAlignment) std::array<std::byte, kBufferSpace> buffers;
  std::array<void*, 2 * size_t{kMaxValues}> slots;
  for (int operand = 0; operand < operand_count_; ++operand) slots[operand] = operands[operand];
  for (int buffer = 0; buffer < buffer_count_; ++buffer) {
    slots[operand_count_ + buffer] = &buffers[buffer * buffer_bytes_];
  }

  const auto run_tile = [&](int64_t rows, int64_t columns, bool is_below_previous) {
    for (const Staging& gather : gathers_) {
      if (is_below_previous && gather.strides.row == 0) continue;  // Its buffer still holds the same rows.
      gather.copy(slots[gather.operand], gather.strides, slots[gather.buffer], {columns, 1}, rows, columns);
    }
    for (const Step& step : steps_) {
      if (!step.run(slots.data(), rows * columns)) return false;
    }
    if (scatter_.copy != nullptr) {
      scatter_.copy(slots[scatter_.buffer], {columns, 1}, slots[scatter_.operand], scatter_.strides, rows,
                    columns);
    }
    return true;
  };
  if (tile_count_ == 1) return run_tile(rows_.usual, columns_.usual, false);

  const int row_loop = loops_.size() - 2;
  const bool stacks_rows = rows_.usual > 1 && columns_.count == 1;
  std::array<int64_t, kMaxRank> index{};
  for (int64_t tile = 0;; ++tile) {
    const int64_t rows = index[row_loop] + 1 == rows_.count ? rows_.last : rows_.usual;
    const int64_t columns = index[row_loop + 1] + 1 == columns_.count ? columns_.last : columns_.usual;
    const bool is_below_previous = stacks_rows && index[row_loop] != 0 && tile != first;
    if (tile >= first && !run_tile(rows, columns, is_below_previous)) return false;
    if (tile + 1 == last) return true;
    int loop = row_loop + 1;
    for (; ++index[loop] == loops_[loop]; --loop) index[loop] = 0;
    const int64_t* jumps = &jumps_[static_cast<size_t>(loop) * operand_count_];
    for (int operand = 0; operand < operand_count_; ++operand) {
      slots[operand] = static_cast<std::byte*>(slots[operand]) + jumps[operand];
    }
  }
}

bool ElementwiseKernel::run(void* const* operands, const Workers& workers) const {
  if (max_parts_ <= 1 || workers.count() == 1) return tile_count_ == 0 || run_tiles(operands, 0, tile_count_);
  const int64_t parts = std::min<int64_t>(max_parts_, workers.count());
  std::atomic<bool> succeeded = true;
  workers.run(static_cast<int>(parts), [&](int part) {
    if (!run_tiles(operands, tile_count_ * part / parts, tile_count_ * (part + 1) / parts)) succeeded = false;
  });
  return succeeded;
}

void ElementwiseKernel::refuse_division() { fail("integer division by zero"); }

}  // namespace weir

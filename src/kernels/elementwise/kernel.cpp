#include "kernels/elementwise/kernel.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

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

[[noreturn]] void refuse_division() { fail("integer division by zero"); }

}  // namespace

struct ElementwiseKernel::Tiling {
  Dims shape;
  std::vector<Dims> strides;
  /// Whether a tile is several whole rows.
  bool spans_rows = false;

  Tiling(const Dims& full_shape, std::vector<Dims> operands)
      : shape(full_shape), strides(std::move(operands)) {
    order_axes(shape, strides);
    const int row_axis = shape.size() - 2;
    spans_rows = row_axis >= 0 && shape.back() < kLongRow;
    if (!spans_rows) return;
    if (const int axis = transposed_axis(strides); axis >= 0 && shape[axis] >= 4) {
      move_axis(axis, row_axis, shape, strides);
    }
    if (shape[row_axis] * shape.back() < kLongRow / 2) {
      const int64_t* longest = std::max_element(shape.begin(), shape.end() - 1);
      move_axis(static_cast<int>(longest - shape.begin()), row_axis, shape, strides);
    }
  }

  TileStrides tile_strides(int operand) const {
    const Dims& steps = strides[operand];
    return {spans_rows ? steps[steps.size() - 2] : steps.back() * shape.back(), steps.back()};
  }
};

ElementwiseKernel::ElementwiseKernel(const Program& program, const Dims& shape, std::vector<Dims> strides)
    : input_count_(static_cast<int>(program.inputs.size())),
      operand_count_(static_cast<int>(strides.size())) {
  check(input_count_ <= Program::kMaxInputs && program.instructions.size() <= Program::kMaxInstructions,
        "an element-wise program is too long");
  if (shape.contains(0)) return;
  const Tiling tiling(shape, std::move(strides));
  plan_steps(program, tiling);
  plan_tiles(program, tiling);
}

void ElementwiseKernel::plan_steps(const Program& program, const Tiling& tiling) {
  std::array<uint8_t, kMaxValues> slot_of{};
  std::array<bool, kMaxValues> is_single{};
  std::array<int, kMaxValues> last_use{};
  std::array<bool, kMaxValues> is_temporary{};
  const auto new_buffer = [&] { return static_cast<uint8_t>(operand_count_ + buffer_count_++); };

  std::fill(is_temporary.begin() + input_count_, is_temporary.end(), true);
  for (int operand = 0; operand < operand_count_; ++operand) {
    const bool is_input = operand < input_count_;
    const int value = is_input ? operand : program.outputs[operand - input_count_];
    const TileStrides strides = tiling.tile_strides(operand);
    is_temporary[value] = false;
    is_single[value] = is_input && strides.row == 0 && strides.column == 0;
    slot_of[value] = static_cast<uint8_t>(operand);
    if (is_single[value] || (strides.column == 1 && strides.row == tiling.shape.back())) continue;
    slot_of[value] = new_buffer();
    (is_input ? gathers_ : scatters_)
        .push_back({tile_copy_for(element_size(program.dtype_of(value))), strides,
                    static_cast<uint8_t>(operand), slot_of[value]});
  }

  const auto operands_of = [&](int value) {
    const Program::Instruction& instruction = program.instructions[value - input_count_];
    return std::span(instruction.operands).first(operand_count(instruction.op));
  };
  for (int value = input_count_; value < program.value_count(); ++value) {
    for (const int operand : operands_of(value)) last_use[operand] = value;
  }

  std::vector<uint8_t> free_buffers;
  steps_.reserve(program.instructions.size());
  for (int value = input_count_; value < program.value_count(); ++value) {
    const Program::Instruction& instruction = program.instructions[value - input_count_];
    const auto operands = operands_of(value);
    const DType dtype = program.dtype_of(operands.back());
    const RowFunction row = find_row(instruction.op, dtype, instruction.result, instruction.activation.kind);
    if (row == nullptr) unsupported("element type {}", dtype);
    if (is_temporary[value]) {
      if (free_buffers.empty()) free_buffers.push_back(new_buffer());
      slot_of[value] = free_buffers.back();
      free_buffers.pop_back();
    }
    Step& step = steps_.emplace_back(Step{row, {.activation = instruction.activation}, slot_of[value], {}});
    for (size_t i = 0; i < operands.size(); ++i) {
      step.in[i] = slot_of[operands[i]];
      step.parameters.steps[i] = is_single[operands[i]] ? 0 : 1;
      if (is_temporary[operands[i]] && last_use[operands[i]] == value) {
        free_buffers.push_back(step.in[i]);
        is_temporary[operands[i]] = false;
      }
    }
  }
}

void ElementwiseKernel::plan_tiles(const Program& program, const Tiling& tiling) {
  int64_t widest = 1;
  for (int value = 0; value < program.value_count(); ++value) {
    widest = std::max(widest, static_cast<int64_t>(element_size(program.dtype_of(value))));
  }
  const int64_t room = kBufferSpace / std::max(buffer_count_, 1) / kAlignment * kAlignment;
  const int64_t tile =
      std::min(buffer_count_ == 0 && steps_.size() == 1 ? 8 * kMaxTile : kMaxTile, room / widest);

  const Dims& shape = tiling.shape;
  const bool spans_rows = tiling.spans_rows && shape.back() <= tile;
  const int blocked = shape.size() - (spans_rows ? 2 : 1);
  const int64_t unit = spans_rows ? shape.back() : 1;
  // A little more than a whole number of blocks is shared out evenly.
  const int64_t blocks = divide_up(shape[blocked], tile / unit);
  const int64_t block =
      std::min({round_up(divide_up(shape[blocked], blocks), 16), tile / unit, shape[blocked]});
  const std::array<int64_t, 2> sizes = {block, shape[blocked] - (blocks - 1) * block};
  rows_ = spans_rows ? sizes : std::array<int64_t, 2>{1, 1};
  columns_ = spans_rows ? std::array<int64_t, 2>{unit, unit} : sizes;
  buffer_bytes_ = round_up(block * unit * widest, kAlignment);

  loops_ = shape.sub(0, blocked);
  loops_.push_back(blocks);
  tile_count_ = loops_.product();
  max_parts_ = std::min(tile_count_, shape.product() * std::ssize(steps_) / kWorkOfThread);
  is_one_row_ = tile_count_ == 1 && steps_.size() == 1 && buffer_count_ == 0;
  if (tile_count_ == 1) return;

  jumps_.resize(static_cast<size_t>(loops_.size()) * operand_count_);
  for (int operand = 0; operand < operand_count_; ++operand) {
    const int value = operand < input_count_ ? operand : program.outputs[operand - input_count_];
    const auto size = static_cast<int64_t>(element_size(program.dtype_of(value)));
    int64_t inner_travel = 0;
    for (int loop = blocked; loop >= 0; --loop) {
      const int64_t step = tiling.strides[operand][loop] * size * (loop == blocked ? block : 1);
      jumps_[loop * operand_count_ + operand] = step - inner_travel;
      inner_travel += step * (loops_[loop] - 1);
    }
  }
  for (Staging& gather : gathers_) gather.repeats = tiling.strides[gather.operand][blocked] == 0;
}

bool ElementwiseKernel::run_tiles(const void* const* inputs, void* const* outputs, int64_t first,
                                  int64_t last) const {
  // Clearing these would cost more than a small program.
  alignas(kAlignment) std::array<std::byte, kBufferSpace> buffers;
  std::array<std::byte*, 2 * size_t{kMaxValues}> slots;
  std::array<int64_t, kMaxRank> index;
  for (int operand = 0; operand < operand_count_; ++operand) {
    slots[operand] = static_cast<std::byte*>(operand < input_count_ ? const_cast<void*>(inputs[operand])
                                                                    : outputs[operand - input_count_]);
  }
  for (int buffer = 0; buffer < buffer_count_; ++buffer) {
    slots[operand_count_ + buffer] = &buffers[buffer * buffer_bytes_];
  }
  const int inner = loops_.size() - 1;
  const auto advance = [&] {
    int loop = inner;
    for (; ++index[loop] == loops_[loop]; --loop) index[loop] = 0;
    const int64_t* jumps = &jumps_[static_cast<size_t>(loop) * operand_count_];
    for (int operand = 0; operand < operand_count_; ++operand) slots[operand] += jumps[operand];
  };
  index.fill(0);
  for (int64_t tile = 0; tile < first; ++tile) advance();

  for (int64_t tile = first;; advance()) {
    const size_t kind = index[inner] + 1 == loops_[inner] ? 1 : 0;
    const int64_t rows = rows_[kind];
    const int64_t columns = columns_[kind];
    for (const Staging& gather : gathers_) {
      if (gather.repeats && index[inner] != 0 && tile != first) continue;
      gather.copy(slots[gather.operand], gather.strides, slots[gather.buffer], {columns, 1}, rows, columns);
    }
    for (const Step& step : steps_) {
      if (!step.row(step.parameters, slots[step.out], slots[step.in[0]], slots[step.in[1]], slots[step.in[2]],
                    rows * columns)) {
        return false;
      }
    }
    for (const Staging& scatter : scatters_) {
      scatter.copy(slots[scatter.buffer], {columns, 1}, slots[scatter.operand], scatter.strides, rows,
                   columns);
    }
    if (++tile == last) return true;
  }
}

void ElementwiseKernel::operator()(const void* const* inputs, void* const* outputs,
                                   const Workers& workers) const {
  if (is_one_row_) {
    const Step& step = steps_.front();
    if (!step.row(step.parameters, outputs[0], inputs[step.in[0]], inputs[step.in[1]], inputs[step.in[2]],
                  rows_[0] * columns_[0])) {
      refuse_division();
    }
  } else if (max_parts_ <= 1 || workers.count() == 1) {
    if (tile_count_ > 0 && !run_tiles(inputs, outputs, 0, tile_count_)) refuse_division();
  } else {
    const int64_t parts = std::min<int64_t>(max_parts_, workers.count());
    std::atomic<bool> failed = false;
    workers.run(static_cast<int>(parts), [&](int part) {
      if (!run_tiles(inputs, outputs, tile_count_ * part / parts, tile_count_ * (part + 1) / parts)) {
        failed = true;
      }
    });
    if (failed) refuse_division();
  }
}

}  // namespace weir

#include "kernels/attention.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/memory.h"

namespace weir {
namespace {

using Layouts = AttentionKernel::Layouts;
using Mask = Scoring::Mask;

constexpr int64_t kScoresOfBlock = 16'384;
/// A multiple of the heights of the products' tiles.
constexpr int64_t kRowGroup = 24;
constexpr int64_t kScoresOfThread = 8'192;

int64_t rows_of(const Layout& layout) { return layout.shape[layout.rank() - 2]; }
int64_t row_stride_of(const Layout& layout) { return layout.strides[layout.rank() - 2]; }

Layout matrix_of(const Layout& layout, int64_t rows) {
  return {{rows, layout.shape.back()}, {row_stride_of(layout), layout.strides.back()}};
}

/// Single queries that share keys and values, as a decoder's groups of heads do, become rows of one matrix.
Layouts with_shared_heads_as_rows(Layouts layouts) {
  const int row_axis = layouts.out.rank() - 2;
  for (int axis = 0; axis < row_axis && rows_of(layouts.out) == 1; ++axis) {
    if (layouts.keys.strides[axis] != 0 || layouts.values.strides[axis] != 0) continue;
    for (Layout* layout : {&layouts.queries, &layouts.mask, &layouts.out}) {
      std::swap(layout->shape[axis], layout->shape[row_axis]);
      std::swap(layout->strides[axis], layout->strides[row_axis]);
    }
  }
  return layouts;
}

int64_t block_rows(const Layouts& layouts) {
  const int64_t fitting = kScoresOfBlock / std::max<int64_t>(layouts.keys.shape.back(), 1);
  return fitting >= rows_of(layouts.out) ? rows_of(layouts.out)
                                         : std::min(round_up(fitting + 1, kRowGroup), rows_of(layouts.out));
}

int64_t aligned_floats(int64_t bytes) { return round_up(bytes, kAlignment) / int64_t{sizeof(float)}; }

RowFunction f32_row(ElementOp op) { return find_row(op, DType::Float32, DType::Float32, {}); }

}  // namespace

AttentionKernel::Block::Block(const Layouts& layouts, int64_t rows, bool packs)
    : rows(rows),
      score({matrix_of(layouts.queries, rows), matrix_of(layouts.keys, rows_of(layouts.keys)),
             Layout::dense({rows, layouts.keys.shape.back()})},
            {}, {}, packs ? Packing::Ahead : Packing::None),
      softmax(Normalization::Softmax, {rows, layouts.keys.shape.back()}),
      mix({Layout::dense({rows, layouts.keys.shape.back()}),
           matrix_of(layouts.values, rows_of(layouts.values)), matrix_of(layouts.out, rows)},
          {}, {}, packs ? Packing::Ahead : Packing::None) {}

AttentionKernel::AttentionKernel(const Layouts& layouts, const Scoring& scoring, int threads)
    : layouts_(with_shared_heads_as_rows(layouts)),
      scoring_(scoring),
      packs_(block_rows(layouts_) < rows_of(layouts_.out)),
      usual_(layouts_, block_rows(layouts_), packs_),
      scale_(f32_row(ElementOp::Multiply)),
      apply_mask_(f32_row(scoring.mask == Mask::Adds ? ElementOp::MultiplyAdd : ElementOp::Select)),
      mask_size_(scoring.mask == Mask::Adds ? sizeof(float) : sizeof(bool)),
      matrices_(layouts_.out.shape.sub(0, layouts_.out.rank() - 2).product()),
      parts_(std::clamp<int64_t>(layouts_.mask.shape.product() / kScoresOfThread, 1,
                                 std::min<int64_t>(threads, matrices_))) {
  if (const int64_t rest = rows_of(layouts_.out) % usual_.rows; rest != 0)
    last_.emplace(layouts_, rest, packs_);
  const auto room_for = [&](const MatrixProduct& product) {
    return aligned_floats(packs_ ? product.packed_bytes() : product.scratch_bytes(1));
  };
  keys_at_ =
      aligned_floats(checked_multiply(usual_.rows * int64_t{sizeof(float)}, layouts_.keys.shape.back()));
  values_at_ = keys_at_ + room_for(usual_.score);
  part_size_ = values_at_ + room_for(usual_.mix);
}

int64_t AttentionKernel::scratch_bytes() const { return parts_ * part_size_ * int64_t{sizeof(float)}; }

void AttentionKernel::adjust_scores(float* scores, int64_t rows, const std::byte* mask) const {
  const int64_t length = layouts_.keys.shape.back();
  if (scoring_.scale != 1 && scoring_.mask != Mask::Adds) {
    scale_({.steps = {1, 0}}, scores, scores, &scoring_.scale, nullptr, rows * length);
  }
  if (scoring_.mask == Mask::None) return;
  const uint8_t step = length > 1 && layouts_.mask.strides.back() != 0 ? 1 : 0;
  for (int64_t row = 0; row < rows; ++row, scores += length) {
    const std::byte* entries = mask + row * row_stride_of(layouts_.mask) * mask_size_;
    if (scoring_.mask == Mask::Adds) {
      apply_mask_({.steps = {1, 0, step}}, scores, scores, &scoring_.scale, entries, length);
    } else if (scoring_.mask == Mask::Keeps) {
      apply_mask_({.steps = {step, 1, 0}}, scores, entries, scores, &scoring_.fill, length);
    } else {
      apply_mask_({.steps = {step, 0, 1}}, scores, entries, &scoring_.fill, scores, length);
    }
  }
}

void AttentionKernel::run_matrix(int64_t index, Operands operands, float* scratch) const {
  const auto* mask = static_cast<const std::byte*>(operands.mask);
  for (int axis = layouts_.out.rank() - 3; index != 0; index /= layouts_.out.shape[axis--]) {
    const int64_t place = index % layouts_.out.shape[axis];
    operands.queries += place * layouts_.queries.strides[axis];
    operands.keys += place * layouts_.keys.strides[axis];
    operands.values += place * layouts_.values.strides[axis];
    operands.out += place * layouts_.out.strides[axis];
    mask += place * layouts_.mask.strides[axis] * mask_size_;
  }
  if (packs_) {
    usual_.score.pack(std::exchange(operands.keys, scratch + keys_at_), scratch + keys_at_);
    usual_.mix.pack(std::exchange(operands.values, scratch + values_at_), scratch + values_at_);
  }
  const Workers& alone = Workers::caller_only();
  const int64_t rows = rows_of(layouts_.out);
  for (int64_t row = 0; row < rows; row += usual_.rows) {
    const Block& block = last_ && row + usual_.rows > rows ? *last_ : usual_;
    if (layouts_.keys.shape.back() > 0) {
      block.score.run(
          {.a = operands.queries + row * row_stride_of(layouts_.queries), .b = operands.keys, .c = scratch},
          scratch + keys_at_, alone);
      adjust_scores(scratch, block.rows, mask + row * row_stride_of(layouts_.mask) * mask_size_);
      block.softmax({scratch, scratch});
    }
    block.mix.run({.a = scratch, .b = operands.values, .c = operands.out + row * row_stride_of(layouts_.out)},
                  scratch + values_at_, alone);
  }
}

void AttentionKernel::operator()(const Operands& operands, float* scratch, const Workers& workers) const {
  const auto run_part = [&](int part) {
    for (int64_t index = part; index < matrices_; index += parts_) {
      run_matrix(index, operands, scratch + part * part_size_);
    }
  };
  if (parts_ == 1) return run_part(0);
  workers.run(static_cast<int>(parts_), run_part);
}

}  // namespace weir

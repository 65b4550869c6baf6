#pragma once

#include <cstdint>
#include <span>

namespace weir {

/// The f32 lanes of a vector of the current target.
int64_t vector_lanes();
/// The columns of one panel: as many as the widest register tile covers.
int64_t panel_width();

/// The right operand of a product. Strides count elements.
struct MatrixLayout {
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// The elements that `pack_panels` writes.
int64_t packed_size(const MatrixLayout& matrix, int64_t blocks = 1);

/// Cuts a matrix into panels and stores each row by row, so that a product reads memory from front to back.
/// The columns form `blocks` equal blocks, each of which is padded with zeros to whole vectors.
void pack_panels(const MatrixLayout& matrix, const float* from, float* to, int64_t blocks = 1);

/// Rounds packed weights to f16, which halves the time that it takes to read them.
void narrow_to_halves(std::span<const float> packed, void* halves);

}  // namespace weir

#pragma once

#include <cstddef>
#include <cstdint>

namespace weir {

/// Where the elements of a tile lie. Both count elements.
struct TileStrides {
  int64_t row = 0;
  int64_t column = 0;
};

using TileCopy = void (*)(const void* from, TileStrides from_strides, void* to, TileStrides to_strides,
                          int64_t rows, int64_t columns);

/// Brings a strided or broadcast tile into a row-major buffer, or takes it back out.
TileCopy tile_copy_for(size_t element_size);

}  // namespace weir

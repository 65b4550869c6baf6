#pragma once

#include <cstddef>
#include <cstdint>

#include "weir/shape.h"

namespace weir {

/// A copy between two strided views that do not overlap, worked out once and run many times.
class StridedCopy {
 public:
  /// The two innermost loops. Strides count bytes.
  struct Plane {
    int64_t rows, columns;
    int64_t from_row, from_column;
    int64_t to_row, to_column;
  };

  /// Strides count elements.
  StridedCopy(size_t element_size, const Dims& shape, const Dims& from_strides, const Dims& to_strides);

  void operator()(const void* from, void* to) const {
    if (outer_.empty()) {
      copy_plane_(plane_, static_cast<const std::byte*>(from), static_cast<std::byte*>(to));
    } else {
      copy_from_axis(0, static_cast<const std::byte*>(from), static_cast<std::byte*>(to));
    }
  }

 private:
  void copy_from_axis(int axis, const std::byte* from, std::byte* to) const;

  void (*copy_plane_)(const Plane&, const std::byte*, std::byte*) = nullptr;
  Plane plane_{};
  Dims outer_;
  Dims outer_from_;
  Dims outer_to_;
};

}  // namespace weir

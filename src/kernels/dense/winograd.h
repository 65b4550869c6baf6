#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/dense/convolution.h"
#include "kernels/dense/winograd_transforms.h"

namespace weir {

/// A `Convolution` with up to four times fewer multiplications, for small kernels and many channels. Its
/// rounding errors are a few times larger, and an infinity in the input turns its whole tile into NaN.
class WinogradConvolution {
 public:
  /// The entry of `kWinogradForms` that suits the convolution best, if any is quicker than a `Convolution`.
  static std::optional<int> choose_form(const ConvolutionShape& shape, const WindowStrides& strides);

  WinogradConvolution(int form, const ConvolutionShape& shape, const WindowStrides& strides,
                      const Activation& activation);

  std::string packing() const;
  int64_t packed_bytes() const;
  void pack(const float* weights, float* packed) const;

  int64_t scratch_bytes(int threads) const;
  void run(const ProductOperands& operands, float* scratch, const Workers& workers) const;

 private:
  /// Some tiles, with the scratch that they go through.
  struct Block {
    int64_t first_tile;
    int64_t tiles;
    const float* zeros;
    /// `[point][tile][channel]`, before and after the products.
    float* inputs;
    float* sums;
  };
  /// Where a tile's first output is.
  struct Corner {
    int64_t image, y, x;
  };

  int64_t point_stride(int64_t width) const;
  int64_t zero_count() const;
  int64_t block_size() const;
  int block_parts(int threads) const;
  Corner corner_of(int64_t tile) const;
  void transform_input(const float* x, const Block& block, int64_t tile) const;
  void multiply(const float* weights, const Block& block, int point) const;
  void transform_output(const ProductOperands& operands, const Block& block, int64_t tile) const;
  void run_block(const ProductOperands& operands, const Block& block, const Workers& workers) const;

  int form_index_;
  WinogradForm form_;
  WinogradTransforms transforms_;
  TileFunction multiply_rows_;
  ConvolutionShape shape_;
  WindowStrides strides_;
  Activation activation_;
  /// Null for none or a clamp.
  InPlaceActivation activate_ = nullptr;
  int64_t tiles_down_;
  int64_t tiles_across_;
  int64_t tiles_;
  int64_t block_tiles_;
};

}  // namespace weir

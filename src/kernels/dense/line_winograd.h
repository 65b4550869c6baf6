#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/dense/convolution.h"
#include "kernels/dense/winograd_transforms.h"

namespace weir {

/// Winograd's algorithm down an image only. It mixes whole lines and convolves each mixture along its length,
/// so it suits any number of channels and any kernel width, and halves the multiplications.
class LineWinogradConvolution {
 public:
  /// As for `WinogradConvolution`.
  static std::optional<int> choose_form(const ConvolutionShape& shape, const WindowStrides& strides);

  LineWinogradConvolution(int form, const ConvolutionShape& shape, const WindowStrides& strides,
                          const Activation& activation);

  std::string packing() const;
  int64_t packed_bytes() const;
  /// Allocates, so it is for constant weights.
  void pack(const float* weights, float* packed) const;

  int64_t scratch_bytes(int threads) const;
  void run(const ProductOperands& operands, float* scratch, const Workers& workers) const;

 private:
  /// The scratch of one thread, after two lines that all share.
  struct Lines {
    const float* zeros;
    /// Repeated for each pixel, or null.
    const float* bias;
    float* own;
  };

  int64_t point_weights() const;
  int64_t own_size() const;
  void run_band(const ProductOperands& operands, const Lines& lines, int64_t band) const;

  Filtering filtering_;
  WinogradTransforms transforms_;
  ConvolutionShape shape_;
  WindowStrides strides_;
  Activation activation_;
  InPlaceActivation activate_;
  Convolution along_line_;
  /// In elements.
  int64_t input_line_;
  int64_t output_line_;
  int64_t line_stride_;
  /// Runs of `filtering_.outputs` lines in one image.
  int64_t bands_;
};

}  // namespace weir

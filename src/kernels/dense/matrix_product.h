#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/layout.h"
#include "kernels/dense/packing.h"
#include "kernels/dense/tiled_product.h"

namespace weir {

/// Batches of matrix products. The layouts have one rank and the same batch axes, with a stride of zero where
/// an operand is broadcast. Their offsets are not used.
struct ProductLayouts {
  Layout a;  ///< `[batch..., rows, depth]`
  Layout b;  ///< `[batch..., depth, columns]`
  Layout c;  ///< `[batch..., rows, columns]`
};

/// What the caller of a `MatrixProduct` gives it as `b`.
enum class Packing : uint8_t {
  None,
  Ahead,     ///< What `pack` wrote.
  AsHalves,  ///< That, after `narrow_to_halves`. `b` must be a single matrix.
};

/// `c = activation(a b + bias + addend)` in f32. `c` and the addend have dense rows.
class MatrixProduct {
 public:
  /// `addend_strides` go with the shape of `c`, and are empty if there is no addend.
  MatrixProduct(const ProductLayouts& layouts, const Dims& addend_strides, const Activation& activation,
                Packing packing);

  /// Names the order that `pack` writes.
  std::string_view packing() const { return kind_ == TileKind::Columns ? "columns" : "panels"; }
  int64_t packed_bytes() const;
  void pack(const float* b, float* packed) const;

  int64_t scratch_bytes(int threads) const;
  void run(const ProductOperands& operands, float* scratch, const Workers& workers) const {
    if (is_direct_) {
      product_.run(operands, workers);
    } else {
      run_batches(operands, scratch, workers);
    }
  }

 private:
  /// A loop over different matrices of `b`. Batch axes that share one matrix just add rows.
  struct BatchAxis {
    RowAxis rows;
    int64_t b = 0;
  };
  struct Plan;

  explicit MatrixProduct(Plan&& plan);
  static Plan plan(const ProductLayouts& layouts, const Dims& addend_strides, const Activation& activation,
                   Packing packing);
  int64_t matrix_size() const;
  void pack_matrix(const float* b, float* packed) const;
  /// The operands of one product of the batch, with `b` as the caller has it.
  ProductOperands locate(ProductOperands operands, int64_t index) const;
  void run_batches(const ProductOperands& operands, float* scratch, const Workers& workers) const;

  bool is_direct_;
  TiledProduct product_;
  TileKind kind_;
  bool packs_ahead_;
  MatrixLayout matrix_;
  /// Innermost first.
  std::vector<BatchAxis> batches_;
  int64_t batch_count_;
  bool splits_batches_;
};

}  // namespace weir

#pragma once

#include <cstdint>
#include <optional>

#include "base/layout.h"
#include "kernels/dense/matrix_product.h"
#include "kernels/elementwise/row.h"
#include "kernels/reduction/normalize.h"

namespace weir {

/// What happens to the products of queries and keys before the softmax.
struct Scoring {
  enum class Mask : uint8_t {
    None,
    Adds,      ///< An f32 mask is added.
    Keeps,     ///< A score becomes `fill` where a bool mask is false.
    Replaces,  ///< A score becomes `fill` where a bool mask is true.
  };

  /// Comes before the mask.
  float scale = 1;
  Mask mask = Mask::None;
  float fill = 0;

  friend bool operator==(const Scoring&, const Scoring&) = default;
};

/// `softmax(scoring(queries keys)) values` in f32, a block of rows at a time, so that the scores never leave
/// the cache.
class AttentionKernel {
 public:
  /// All have the same batch axes, with a stride of zero where they are broadcast.
  struct Layouts {
    Layout queries;  ///< `[batch..., rows, depth]`
    Layout keys;     ///< `[batch..., depth, length]`
    Layout values;   ///< `[batch..., length, width]`
    Layout mask;     ///< `[batch..., rows, length]`, with dense or constant rows.
    Layout out;      ///< `[batch..., rows, width]`, with dense rows.
  };
  struct Operands {
    const float* queries;
    const float* keys;
    const float* values;
    const void* mask;
    float* out;
  };

  AttentionKernel(const Layouts& layouts, const Scoring& scoring, int threads);

  int64_t scratch_bytes() const;
  void operator()(const Operands& operands, float* scratch, const Workers& workers) const;

 private:
  /// The kernels for some rows of one matrix of the batch.
  struct Block {
    Block(const Layouts& layouts, int64_t rows, bool packs);

    int64_t rows;
    MatrixProduct score;
    NormalizeKernel softmax;
    MatrixProduct mix;
  };

  void run_matrix(int64_t index, Operands operands, float* scratch) const;
  void adjust_scores(float* scores, int64_t rows, const std::byte* mask) const;

  Layouts layouts_;
  Scoring scoring_;
  /// With several blocks, the keys and values are packed once for all.
  bool packs_;
  Block usual_;
  std::optional<Block> last_;
  RowFunction scale_;
  RowFunction apply_mask_;
  int64_t mask_size_;
  int64_t matrices_;
  int64_t parts_;
  // A part's scratch holds the scores, and then packed keys and values. These count floats.
  int64_t keys_at_;
  int64_t values_at_;
  int64_t part_size_;
};

}  // namespace weir

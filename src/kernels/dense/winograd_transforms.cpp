#include "kernels/dense/winograd_transforms.h"

#include <algorithm>
#include <array>

#include "kernels/dense/toom_cook.h"
#include "kernels/target.h"

#define HWY_TARGET_INCLUDE "kernels/dense/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dense/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {
namespace {

using MatrixMaker = toom_cook::Matrix (*)(Filtering);

template <MatrixMaker kMake, Filtering kFiltering>
struct Transform {
  static constexpr toom_cook::Matrix kMatrix = kMake(kFiltering);
  static constexpr int kFrom = kMatrix.columns;
  static constexpr int kTo = kMatrix.rows;

  /// Once unrolled, the entries are constants, and those that are zero cost nothing.
  static HWY_INLINE std::array<Vector, kTo> apply(const std::array<Vector, kFrom>& from) {
    std::array<Vector, kTo> to;
    WEIR_UNROLLED for (int row = 0; row < kTo; ++row) {
      bool is_first = true;
      WEIR_UNROLLED for (int column = kFrom - 1; column >= 0; --column) {
        if (kMatrix.at[row][column] == 0) continue;
        const Vector factor = hn::Set(Tag(), static_cast<float>(kMatrix.at[row][column]));
        to[row] = is_first ? factor * from[column] : hn::MulAdd(factor, from[column], to[row]);
        is_first = false;
      }
    }
    return to;
  }
};

HWY_INLINE Vector finished(Vector value, const WinogradEpilogue& epilogue, int place, int64_t at) {
  if (epilogue.bias != nullptr) value += hn::LoadU(Tag(), epilogue.bias + at);
  if (epilogue.addends != nullptr) value += hn::LoadU(Tag(), epilogue.addends[place] + at);
  if (epilogue.clamp.kind != Activation::Kind::Clamp) return value;
  return math::clamp(value, epilogue.clamp.alpha, epilogue.clamp.beta);
}

template <MatrixMaker kMake, int kForm, bool kFinishes = false>
void transform_grid(const float* const* from, float* const* to, int64_t count,
                    const WinogradEpilogue& given) {
  using Down = Transform<kMake, kWinogradForms[kForm].down>;
  using Across = Transform<kMake, kWinogradForms[kForm].across>;
  const WinogradEpilogue epilogue = given;
  for (int64_t start = 0; start < count; start += kLanes) {
    // The last vector may overlap the one before.
    const int64_t at = std::min(start, count - kLanes);
    Tile<Down::kTo, Across::kFrom> halfway;
    for (int x = 0; x < Across::kFrom; ++x) {
      std::array<Vector, Down::kFrom> column;
      WEIR_UNROLLED for (int y = 0; y < Down::kFrom; ++y) column[y] =
          hn::LoadU(Tag(), from[y * Across::kFrom + x] + at);
      const std::array<Vector, Down::kTo> mixed = Down::apply(column);
      WEIR_UNROLLED for (int y = 0; y < Down::kTo; ++y) halfway[y][x] = mixed[y];
    }
    for (int y = 0; y < Down::kTo; ++y) {
      const std::array<Vector, Across::kTo> line = Across::apply(halfway[y]);
      WEIR_UNROLLED for (int x = 0; x < Across::kTo; ++x) {
        const int place = y * Across::kTo + x;
        hn::StoreU(kFinishes ? finished(line[x], epilogue, place, at) : line[x], Tag(), to[place] + at);
      }
    }
  }
}

}  // namespace

template <int kForm = 0>
WinogradTransforms choose_transforms(int form) {
  if constexpr (kForm + 1 < kWinogradForms.size()) {
    if (form != kForm) return choose_transforms<kForm + 1>(form);
  }
  return {transform_grid<toom_cook::weight_matrix, kForm>, transform_grid<toom_cook::input_matrix, kForm>,
          transform_grid<toom_cook::output_matrix, kForm, true>};
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weir {

WinogradTransforms winograd_transforms(int form) {
  return WEIR_SIMD_FUNCTION(dense::choose_transforms<0>)(form);
}

}  // namespace weir
#endif

// What the tile loops share. Compiled once for each Highway target.

#if defined(WEIR_KERNELS_DENSE_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_DENSE_TILES_INL_H_
#undef WEIR_KERNELS_DENSE_TILES_INL_H_
#else
#define WEIR_KERNELS_DENSE_TILES_INL_H_
#endif

#include <array>

#include "kernels/activation-inl.h"
#include "kernels/dense/tiles.h"
#include "kernels/lanes-inl.h"

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define WEIR_UNROLLED _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE::dense {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

inline constexpr int64_t kLanes = kLanesOf<Tag>;
inline constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
inline constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

template <int kRows, int kVectors>
using Tile = std::array<std::array<Vector, kVectors>, kRows>;

/// A whole vector, or with `kRagged` the first `count` lanes.
template <bool kRagged>
HWY_INLINE Vector load(const float* from, int64_t count) {
  return kRagged ? load_first(Tag(), from, count) : hn::LoadU(Tag(), from);
}

/// `count` is at most `kLanes`.
HWY_INLINE Vector load_up_to(const float* from, int64_t count) {
  return count == kLanes ? hn::LoadU(Tag(), from) : load_first(Tag(), from, count);
}

HWY_INLINE void store_up_to(Vector value, float* to, int64_t count) {
  if (count == kLanes) {
    hn::StoreU(value, Tag(), to);
  } else {
    store_first(value, Tag(), to, count);
  }
}

/// Fills each row with the bias at `column`. The last vector has `tail` lanes.
template <int kRows, int kVectors>
HWY_INLINE void start_tile(Tile<kRows, kVectors>& tile, const float* bias, int64_t column, int64_t tail) {
  WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
    const int64_t count = v + 1 < kVectors ? kLanes : tail;
    const Vector first = bias != nullptr ? load_up_to(bias + column + v * kLanes, count) : hn::Zero(Tag());
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) tile[r][v] = first;
  }
}

/// Adds the addend, clamps and stores.
template <int kRows, int kVectors>
HWY_INLINE void finish_tile(Tile<kRows, kVectors>& tile, const TileJob& job, const TileRow* rows,
                            int64_t column, int64_t tail) {
  if (rows[0].addend != nullptr) {
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
      const float* addend = rows[r].addend + column;
      WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
        tile[r][v] += load_up_to(addend + v * kLanes, v + 1 < kVectors ? kLanes : tail);
      }
    }
  }
  if (job.clamp.kind == Activation::Kind::Clamp) {
    WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
      WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = math::clamp(tile[r][v], job.clamp.alpha, job.clamp.beta);
      }
    }
  }
  WEIR_UNROLLED for (int r = 0; r < kRows; ++r) {
    float* c = rows[r].c + column;
    WEIR_UNROLLED for (int v = 0; v < kVectors; ++v) {
      store_up_to(tile[r][v], c + v * kLanes, v + 1 < kVectors ? kLanes : tail);
    }
  }
}

}  // namespace weir::HWY_NAMESPACE::dense
HWY_AFTER_NAMESPACE();

#endif

#pragma once

#include <array>
#include <cstdint>

#include "kernels/activation.h"

namespace weir {

/// Toom-Cook's way to get `outputs` neighbouring results of a kernel of `taps` from `points()` products.
struct Filtering {
  int outputs = 1;
  int taps = 1;

  constexpr int points() const { return outputs + taps - 1; }
};

/// What the output transform does before it stores. `bias` and `addends` may be null.
struct WinogradEpilogue {
  const float* bias = nullptr;
  /// One for each output.
  const float* const* addends = nullptr;
  /// Any other kind is left to the caller.
  Activation clamp;
};

/// Each maps a small row-major grid of rows to another. A row has `count` elements: at least a vector, and
/// whole vectors if the grids overlap.
struct WinogradTransforms {
  using Transform = void (*)(const float* const* from, float* const* to, int64_t count,
                             const WinogradEpilogue&);

  Transform weights;
  Transform input;
  Transform output;
};

/// A way to filter down and across.
struct WinogradForm {
  Filtering down;
  Filtering across;

  constexpr int points() const { return down.points() * across.points(); }
};

/// Larger tiles would lose too many digits.
inline constexpr std::array<WinogradForm, 4> kWinogradForms = {
    {{{2, 3}, {2, 3}}, {{4, 3}, {4, 3}}, {{1, 1}, {4, 3}}, {{1, 1}, {4, 5}}}};
inline constexpr int kMostWinogradPoints = 36;

/// For an entry of `kWinogradForms`.
WinogradTransforms winograd_transforms(int form);

}  // namespace weir

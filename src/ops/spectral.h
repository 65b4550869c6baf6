#pragma once

#include <cstdint>

#include "ops/builder.h"

/// Fourier transforms of any length along the last axis, scaled as in NumPy. The axis is first cut or
/// padded with zeros to fit `length`.
namespace weir::ops {

Expr fft(Expr x, int64_t length);
Expr ifft(Expr x, int64_t length);
/// `length` reals to `length / 2 + 1` complex numbers.
Expr rfft(Expr x, int64_t length);
/// `length / 2 + 1` complex numbers to `length` reals.
Expr irfft(Expr x, int64_t length);

}  // namespace weir::ops

namespace weir::prim {

/// Attributes: "kind", a `FourierKind` object; "length".
extern const Primitive kFourier;

}  // namespace weir::prim

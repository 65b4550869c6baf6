#pragma once

#include "ops/primitive.h"

/// Each takes float64 or complex128 matrices whose shapes the vocabulary of `ops/linalg.h` has checked.
namespace weir::prim {

extern const Primitive kCholesky;
/// Results: the factors, the row order and its sign. Attribute: "refuses_singular".
extern const Primitive kLu;
/// Inputs: a and b, with the same leading axes. Attributes: "lower" and "unit_diagonal".
extern const Primitive kSolveTriangular;
/// Attribute: "full".
extern const Primitive kQr;
/// Attributes: "vectors" and "full".
extern const Primitive kSvd;
extern const Primitive kEigh;

}  // namespace weir::prim

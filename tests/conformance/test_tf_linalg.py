"""Decompositions, systems of equations and diagonals."""

import numpy as np
import tensorflow as tf
from tf_harness import COMPLEX, WIDE_FLOATS, Row, check_row, each, rows

ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


def batch(draw):
    return draw.integers(draw.integer(0, 2), 0 if draw.chance(0.2) else 1, 3)


def matrices(draw):
    return draw.tensor([*batch(draw), *draw.integers(2, 1, 6)])


def any_matrices(draw):
    return draw.tensor([*batch(draw), *draw.integers(2, 0, 6)])


def well_conditioned(draw, *, shuffled=True):
    size = draw.integer(0, 6)
    x = draw.tensor([*batch(draw), size, size], None, -1, 1)
    x = (x + 4 * np.eye(size)).astype(x.dtype)
    return x[..., draw.rng.permutation(size), :] if shuffled else x


def square(draw):
    return dict(input=well_conditioned(draw))


def positive_definite(draw):
    x = well_conditioned(draw)
    return dict(input=(x @ x.conj().swapaxes(-1, -2)).astype(x.dtype))


def system(draw):
    a = well_conditioned(draw)
    return dict(matrix=a, rhs=draw.tensor([*a.shape[:-1], draw.integer(1, 3)]), adjoint=draw.chance())


def triangular_system(draw):
    a = well_conditioned(draw, shuffled=False)
    b = draw.tensor([*draw.broadcastable(list(a.shape[:-2])), a.shape[-1], draw.integer(1, 3)])
    return dict(matrix=a, rhs=b, lower=draw.chance(), adjoint=draw.chance())


def least_squares(draw):
    a = matrices(draw) / 4
    a += 3 * np.eye(*a.shape[-2:])
    b = draw.tensor([*a.shape[:-1], draw.integer(1, 3)])
    return dict(matrix=a, rhs=b, l2_regularizer=np.float64(draw.choice([0, 0.5])), fast=draw.chance())


def magnitudes(factors):
    """A singular vector or an eigenvector has no sign of its own."""
    return [tf.abs(factor) for factor in factors]


def band(draw):
    """Matrices, a range of their diagonals, and the shape of those when packed."""
    x = matrices(draw)
    height, width = x.shape[-2:]
    low, high = sorted(draw.integers(2, 1 - height, width - 1))
    length = min(height + min(high, 0), width - max(low, 0))
    packed = [*x.shape[:-2], *([high - low + 1] if high > low else []), length]
    return x, draw.index(low if low == high else [low, high], "int32"), packed


def make_matrices(draw):
    x, diagonals, packed = band(draw)
    height, width = draw.choice([x.shape[-2:], (-1, -1), (x.shape[-2], -1)])
    return dict(
        diagonal=draw.tensor(packed),
        k=diagonals,
        num_rows=height,
        num_cols=width,
        padding_value=draw.tensor([]),
    )


def read_band(draw):
    x, diagonals, _ = band(draw)
    return dict(input=x, k=diagonals, padding_value=draw.tensor([]))


def write_band(draw):
    x, diagonals, packed = band(draw)
    return dict(input=x, diagonal=draw.tensor(packed), k=diagonals)


def aligned(arguments):
    return lambda draw: dict(arguments(draw), align=draw.choice(ALIGNMENTS))


def write_diagonal(draw):
    x = any_matrices(draw)
    return dict(input=x, diagonal=draw.tensor([*x.shape[:-2], min(x.shape[-2:])]))


def band_part(draw):
    x = any_matrices(draw)
    lower, upper = (draw.index(draw.integer(-1, size)) for size in x.shape[-2:])
    return dict(input=x, num_lower=lower, num_upper=upper)


def cross(draw):
    shape = [*batch(draw), 3]
    return dict(a=draw.tensor(shape), b=draw.tensor(shape))


DECOMPOSABLE = WIDE_FLOATS + COMPLEX

ROWS = [
    Row("Cholesky", positive_definite),
    Row("Lu", lambda draw: dict(square(draw), output_idx_type=draw.index_type)),
    Row("Qr", lambda draw: dict(input=any_matrices(draw), full_matrices=draw.chance()), slack=10),
    Row("Svd", lambda draw: dict(input=any_matrices(draw)), DECOMPOSABLE, slack=30, observe=magnitudes),
    Row(
        "Svd",
        lambda draw: dict(input=any_matrices(draw), full_matrices=True),
        WIDE_FLOATS,
        slack=30,
        label="full",
    ),
    Row(
        "Svd",
        lambda draw: dict(input=any_matrices(draw), compute_uv=False),
        observe=lambda all: all[:1],
        label="values",
    ),
    Row("SelfAdjointEigV2", positive_definite, DECOMPOSABLE, slack=30, observe=magnitudes),
    *rows("MatrixDeterminant LogMatrixDeterminant", square),
    Row("MatrixInverse", lambda draw: dict(square(draw), adjoint=draw.chance())),
    Row("MatrixSolve", system),
    Row("MatrixTriangularSolve", triangular_system),
    Row("MatrixSolveLs", least_squares, DECOMPOSABLE),
    Row("Cross", cross),
    Row("Diag", lambda draw: dict(diagonal=draw.tensor(draw.integers(draw.integer(1, 3), 0, 4)))),
    Row("DiagPart", lambda draw: dict(input=draw.tensor(draw.integers(draw.integer(1, 3), 0, 4) * 2))),
    Row("MatrixDiag", lambda draw: dict(diagonal=draw.tensor(draw.shape(1)))),
    Row("MatrixDiagV2", make_matrices),
    Row("MatrixDiagV3", aligned(make_matrices)),
    Row("MatrixDiagPart", lambda draw: dict(input=draw.tensor(draw.shape(2)))),
    Row("MatrixDiagPartV2", read_band),
    Row("MatrixDiagPartV3", aligned(read_band)),
    Row("MatrixSetDiag", write_diagonal),
    Row("MatrixSetDiagV2", write_band),
    Row("MatrixSetDiagV3", aligned(write_band)),
    Row("MatrixBandPart", band_part),
]


@each(ROWS)
def test_op(row):
    check_row(row)

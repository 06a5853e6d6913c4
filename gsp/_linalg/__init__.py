"""Sparse linear algebra that needs no `Graph`. Its callers have checked their input."""

from gsp._linalg._chebyshev import apply_each_series, sum_of_series
from gsp._linalg._dense_eigenpairs import (
    HALF_PRECISION,
    ROUNDING,
    Pairs,
    laplacian_pairs,
    rounding_of_entries,
    semi_definite_pairs,
    within_bounds,
)
from gsp._linalg._extremal import ScaledMatrix, lowest_eigenvectors
from gsp._linalg._factors import DenseFactorError
from gsp._linalg._krylov import (
    LinearMap,
    conjugate_gradient_iterates,
    conjugate_gradients,
    minimal_residual,
)
from gsp._linalg._lanczos import Step, diagonalize, gauss_rule, recurrence, tridiagonalize
from gsp._linalg._orderings import (
    Reordered,
    breadth_first_order,
    channel_blocks,
    permuted,
    reordered,
)
from gsp._linalg._partitions import metis_partitions
from gsp._linalg._patterns import EdgeList, mirror_entries, on_kernels, rows_of_entries
from gsp._linalg._solver import EXACT, FACTOR_ROUNDING, ROUGH, laplacian_solver
from gsp._linalg._system import LaplacianRows, LaplacianSystem, outflow_and_power
from gsp._linalg._tiny_degrees import has_wide_range, refined_eigenvectors

__all__ = [
    "EXACT",
    "FACTOR_ROUNDING",
    "HALF_PRECISION",
    "ROUGH",
    "ROUNDING",
    "DenseFactorError",
    "EdgeList",
    "LaplacianRows",
    "LaplacianSystem",
    "LinearMap",
    "Pairs",
    "Reordered",
    "ScaledMatrix",
    "Step",
    "apply_each_series",
    "breadth_first_order",
    "channel_blocks",
    "conjugate_gradient_iterates",
    "conjugate_gradients",
    "diagonalize",
    "gauss_rule",
    "has_wide_range",
    "laplacian_pairs",
    "laplacian_solver",
    "lowest_eigenvectors",
    "metis_partitions",
    "minimal_residual",
    "mirror_entries",
    "on_kernels",
    "outflow_and_power",
    "permuted",
    "recurrence",
    "refined_eigenvectors",
    "reordered",
    "rounding_of_entries",
    "rows_of_entries",
    "semi_definite_pairs",
    "sum_of_series",
    "tridiagonalize",
    "within_bounds",
]

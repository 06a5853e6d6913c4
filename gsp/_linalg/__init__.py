"""Sparse linear algebra that needs no `Graph`. Its callers have checked their input."""

from gsp._linalg._chebyshev import apply_each_series, series_diagonals, sum_of_series
from gsp._linalg._cholesky import DenseFactorError
from gsp._linalg._eigen._extremal import highest_eigenvectors, lowest_eigenvectors
from gsp._linalg._eigen._graded import graded_eigenpairs
from gsp._linalg._eigen._light_rows import is_uneven, resolve_light_rows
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

__all__ = [
    "EXACT",
    "FACTOR_ROUNDING",
    "ROUGH",
    "DenseFactorError",
    "EdgeList",
    "LaplacianRows",
    "LaplacianSystem",
    "LinearMap",
    "Reordered",
    "Step",
    "apply_each_series",
    "breadth_first_order",
    "channel_blocks",
    "conjugate_gradient_iterates",
    "conjugate_gradients",
    "diagonalize",
    "gauss_rule",
    "graded_eigenpairs",
    "highest_eigenvectors",
    "is_uneven",
    "laplacian_solver",
    "lowest_eigenvectors",
    "metis_partitions",
    "minimal_residual",
    "mirror_entries",
    "on_kernels",
    "outflow_and_power",
    "permuted",
    "recurrence",
    "reordered",
    "resolve_light_rows",
    "rows_of_entries",
    "series_diagonals",
    "sum_of_series",
    "tridiagonalize",
]

"""Gradient, divergence, Laplacians, Δ_p and S_p, and the `Operator` that can stand in for L."""

from gsp._util.pickles import publish as _publish
from gsp.calculus import _fused
from gsp.calculus._cotangent import Areas as Areas
from gsp.calculus._directed import Matrix as Matrix
from gsp.calculus._directed import SparseMinusRankTwo as SparseMinusRankTwo
from gsp.calculus._edges import LEAST_CAPACITY as LEAST_CAPACITY
from gsp.calculus._edges import Edges as Edges
from gsp.calculus._edges import check_solver_p as check_solver_p
from gsp.calculus._edges import conjugate as conjugate
from gsp.calculus._edges import cut_exponent as cut_exponent
from gsp.calculus._edges import dots as dots
from gsp.calculus._edges import log_cut_weights as log_cut_weights
from gsp.calculus._edges import phi as phi
from gsp.calculus._forms import eigenvalue_ceiling as eigenvalue_ceiling
from gsp.calculus._forms import form_of as form_of
from gsp.calculus._forms import is_laplacian as is_laplacian
from gsp.calculus._forms import matrix_of as matrix_of
from gsp.calculus._forms import measure_of as measure_of
from gsp.calculus._forms import n_entries as n_entries
from gsp.calculus._forms import root_masses as root_masses
from gsp.calculus._fused import least_gradient as least_gradient
from gsp.calculus._fused import unit_of as unit_of
from gsp.calculus._matrices import affinity, laplacian
from gsp.calculus._normalization import check_normalization as check_normalization
from gsp.calculus._normalization import has_tiny_measure as has_tiny_measure
from gsp.calculus._normalization import incidence as incidence
from gsp.calculus._normalization import meaning_of as meaning_of
from gsp.calculus._normalization import network_of as network_of
from gsp.calculus._normalization import node_measure as node_measure
from gsp.calculus._normalization import node_scaling as node_scaling
from gsp.calculus._normalization import rounding_level as rounding_level
from gsp.calculus._normalization import safe_degrees as safe_degrees
from gsp.calculus._normalization import stencil_of as stencil_of
from gsp.calculus._normalization import symmetric_form as symmetric_form
from gsp.calculus._operators import check_flow_shape as check_flow_shape
from gsp.calculus._operators import divergence, gradient, local_variation, p_laplacian, variation
from gsp.calculus._symmetric_operator import Operator
from gsp.calculus._symmetric_operator import couplings as couplings

fused = _fused  # the operators on checked arrays, for the rest of gsp

__all__ = [
    "Operator",
    "affinity",
    "divergence",
    "gradient",
    "laplacian",
    "local_variation",
    "p_laplacian",
    "variation",
]
_publish(__name__)

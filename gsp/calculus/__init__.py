"""Gradient, divergence, Laplacians, Δ_p and S_p."""

from gsp.calculus import _fused
from gsp.calculus._fused import least_gradient as least_gradient
from gsp.calculus._fused import unit_of as unit_of
from gsp.calculus._matrices import affinity, laplacian
from gsp.calculus._normalization import check_normalization as check_normalization
from gsp.calculus._normalization import incidence as incidence
from gsp.calculus._normalization import light_nodes as light_nodes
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

fused = _fused  # the operators on checked arrays, for the rest of gsp

__all__ = [
    "affinity",
    "divergence",
    "gradient",
    "laplacian",
    "local_variation",
    "p_laplacian",
    "variation",
]

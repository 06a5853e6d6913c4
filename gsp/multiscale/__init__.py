"""Graphs at several scales: with fewer nodes, with fewer edges, and as a pyramid for a signal."""

from gsp._util.pickles import publish as _publish
from gsp.multiscale._coarsening import Coarsening, coarsen
from gsp.multiscale._coarsening import merger_rises as merger_rises
from gsp.multiscale._coarsening import merging_rounds as merging_rounds
from gsp.multiscale._pyramid import Pyramid, pyramid
from gsp.multiscale._sparsification import GroundedLaplacian as GroundedLaplacian
from gsp.multiscale._sparsification import sparsify

__all__ = ["Coarsening", "Pyramid", "coarsen", "pyramid", "sparsify"]
_publish(__name__)

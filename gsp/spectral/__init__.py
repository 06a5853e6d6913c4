"""Eigenpairs, the graph Fourier transform, Lanczos, spectral density and resistances."""

from gsp._util.pickles import publish as _publish
from gsp.spectral._bound import largest_eigenvalue as largest_eigenvalue
from gsp.spectral._bound import reordered_laplacian as reordered_laplacian
from gsp.spectral._bound import spectral_bound
from gsp.spectral._by_component import Batch as Batch
from gsp.spectral._by_component import at_every_node as at_every_node
from gsp.spectral._by_component import component_pairs as component_pairs
from gsp.spectral._density import Density, spectral_density
from gsp.spectral._eigenpairs import eigenpairs
from gsp.spectral._eigenpairs import solve_eigenpairs as solve_eigenpairs
from gsp.spectral._electrical import effective_resistance, kron_reduction
from gsp.spectral._lanczos import Lanczos, lanczos
from gsp.spectral._spectrum import BAND_EDGE as BAND_EDGE
from gsp.spectral._spectrum import Response as Response
from gsp.spectral._spectrum import Spectrum
from gsp.spectral._spectrum import cancellation as cancellation
from gsp.spectral._spectrum import filtering_basis as filtering_basis
from gsp.spectral._spectrum import gains as gains
from gsp.spectral._spectrum import in_dtype as in_dtype
from gsp.spectral._spectrum import is_network_layer as is_network_layer
from gsp.spectral._spectrum import spectrum_signal as spectrum_signal
from gsp.spectral._spectrum import with_fixed_signs as with_fixed_signs

__all__ = [
    "Density",
    "Lanczos",
    "Spectrum",
    "effective_resistance",
    "eigenpairs",
    "kron_reduction",
    "lanczos",
    "spectral_bound",
    "spectral_density",
]
_publish(__name__)

"""A layer that learns a polynomial frequency response for each channel."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebinterpolate, chebval
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gsp._util.checks import check_choice, check_count, check_number, finite_array
from gsp._util.typing import Array
from gsp.calculus import Operator
from gsp.graphs import Graph, Symmetrize
from gsp.spectral import spectral_bound
from gsp.torch.models._modules import check_model_size, check_symmetrize, given_graph, is_batch
from gsp.torch.operators import (
    GraphLike,
    as_domain,
    as_features,
    as_matrix,
    shifted_laplacian,
    values_of,
    widened,
)

Basis: TypeAlias = Literal["chebyshev", "bernstein"]
Walk: TypeAlias = Literal["random_walk", "symmetric"]

_MOST_ORDER = 1000  # beyond it, Bernstein's binomial coefficients overflow


class SpectralConv(nn.Module):
    r"""A linear map of the channels, followed by a learned filter on each.

    .. math:: Y_{:, c} = g_c(L) \, (X W)_{:, c} + b_c, \qquad
              g_c(\lambda) = \sum_{k=0}^{K} \theta_{kc} \, P_k(\lambda / \lambda_{\max})

    On a graph, λ_max is 2. On an `Operator`, such as the Laplacian of a mesh, it is
    `gsp.spectral_bound`. Each response starts as the low-pass filter 1 - λ/λ_max.

    Parameters
    ----------
    in_channels, out_channels : int
    order : int
        K, the degree of the polynomials, and so the number of hops that the layer reaches.
    basis : {"chebyshev", "bernstein"}
        P_k(u) is T_k(2u - 1), or C(K, k) uᵏ (1 - u)^(K-k). Both span the same responses. In
        Bernstein's basis θ_k is roughly the gain at u = k/K, and the response stays between the
        least and the greatest θ.
    normalization : {"random_walk", "symmetric"}
        A graph's Laplacian. Under the first, a constant signal stays constant. The second is
        that of PyTorch Geometric's ``ChebConv``. An `Operator` is used as it is.
    symmetrize : {None, "mean", "max"}
        As for `PLaplacianPropagation`.

    Attributes
    ----------
    weight : (in_channels, out_channels) Parameter
    coefficients : (order + 1, out_channels) Parameter
    bias : (out_channels,) Parameter

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import SpectralConv
    >>> layer = SpectralConv(34, 8, order=10)
    >>> layer(torch.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 8])
    """

    to_chebyshev: Tensor | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        order: int,
        basis: Basis = "chebyshev",
        normalization: Walk = "random_walk",
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        self.in_channels = check_count("in_channels", in_channels, least=1)
        self.out_channels = check_count("out_channels", out_channels, least=1)
        self.order = int(check_number("order", check_count("order", order), most=_MOST_ORDER))
        self.basis = check_choice("basis", basis, get_args(Basis))
        self.normalization = check_choice("normalization", normalization, get_args(Walk))
        self.symmetrize = check_symmetrize(symmetrize)
        check_model_size((self.in_channels + self.order + 2) * self.out_channels)
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.coefficients = nn.Parameter(torch.empty(order + 1, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        # Not a buffer, which a cast of the layer would round.
        is_bernstein = basis == "bernstein"
        self.to_chebyshev = _bernstein_to_chebyshev(self.order) if is_bernstein else None
        self.reset_parameters()

    def forward(
        self,
        x: Any,
        graph: GraphLike | Operator | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Return the (n, out_channels) output.

        The arguments are those of `PGNN.forward`, but the graph may also be an `Operator`.
        """
        graph = given_graph(graph, edge_index)  # type: ignore[arg-type]
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight) for each in x])
        x = as_features(x, self.weight, self.in_channels, graph)
        domain = as_domain(graph, len(x), x.device, edge_weight, self.symmetrize)
        mixed = as_matrix(x) @ self.weight
        signal = widened(mixed)
        laplacian = shifted_laplacian(domain, self.normalization, _bound_of(domain), signal)
        [filtered] = laplacian.series(self._chebyshev_coefficients()[:, None], signal)
        return filtered.to(mixed.dtype) + self.bias

    def response(self, graph: Graph | Operator | None = None) -> list["_ChannelResponse"]:
        """Return each output channel's gain as a function of λ: a bank, for `gsp.plot.response`.

        The functions take and return NumPy arrays, and do not change with further training. Pass
        an `Operator` to get them in the units of its eigenvalues.

        Examples
        --------
        >>> from gsp.torch import SpectralConv
        >>> SpectralConv(3, 2, order=4).response()[0]([0, 1, 2])
        array([1. , 0.5, 0. ])
        """
        table = values_of(self._chebyshev_coefficients()).astype(np.float64)
        return [_ChannelResponse(c, _bound_of(graph), i) for i, c in enumerate(table.T)]

    def reset_parameters(self) -> None:
        """Draw new initial weights, and put each response back to 1 - λ/λ_max."""
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)
        if self.basis == "bernstein" or self.order == 0:  # of order 0, it is the constant 1
            start = np.linspace(1, 0, self.order + 1)
        else:
            start = np.pad([0.5, -0.5], (0, self.order - 1))
        with torch.no_grad():
            self.coefficients.copy_(self.coefficients.new_tensor(start[:, None]))

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a layer like this one."""
        names = "in_channels", "out_channels", "order", "basis", "normalization", "symmetrize"
        return {name: getattr(self, name) for name in names}

    def extra_repr(self) -> str:
        """The settings."""
        return (
            f"{self.in_channels}, {self.out_channels}, order={self.order}, basis={self.basis!r}, "
            f"normalization={self.normalization!r}"
        )

    def _chebyshev_coefficients(self) -> Tensor:
        theta = widened(self.coefficients)
        if self.to_chebyshev is None:
            return theta
        # A sum of products, since autocast would round a matrix product to 16 bits.
        return (self.to_chebyshev.to(theta)[:, :, None] * theta).sum(1)


@dataclass(frozen=True, eq=False, repr=False)
class _ChannelResponse:
    """The gain of one channel, as a function of frequency."""

    coefficients: Array
    bound: float
    channel: int

    def __call__(self, frequencies: ArrayLike) -> Array:
        shifted = 2 * finite_array("frequencies", frequencies) / self.bound - 1
        return np.asarray(chebval(shifted, self.coefficients))

    def __repr__(self) -> str:
        return f"channel {self.channel}"


def _bound_of(domain: object) -> float:
    """λ_max. A graph's does not depend on its weights, or on the other graphs of a batch."""
    return (spectral_bound(domain) or 1.0) if isinstance(domain, Operator) else 2.0


def _bernstein_to_chebyshev(order: int) -> Tensor:
    """The matrix whose column k holds the Chebyshev coefficients of Bernstein's polynomial k."""
    k = np.arange(order + 1)
    binomials = np.array([math.comb(order, i) for i in k], float)

    def polynomials(shifted: Array) -> Array:
        u = (shifted[:, None] + 1) / 2
        return binomials * u**k * (1 - u) ** (order - k)

    with np.errstate(under="ignore"):
        return torch.tensor(chebinterpolate(polynomials, order), device="cpu")


NESTED_CLASSES: list[type] = [_ChannelResponse]

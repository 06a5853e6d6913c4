"""What LanczosNet and AdaLanczosNet share: the multi-scale convolution, and its stack of layers."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gsp._checks import check_count
from gsp.torch._features import dropout
from gsp.torch._sparse import Sparse, SparseFeatures

_NARROW = 4  # an output this many times narrower than the input is cheaper to work on


class MultiScale(nn.Module):
    """Σ_t Sᵗ X W_t + Σ_l B f_l Bᵀ X W_l + Σ_b S_b X W_b + bias, with no n × n matrix formed.

    `weight` stacks the W: the short scales', then the long scales', then the edge types'.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        short_scales: Iterable[int],
        long_scales: Iterable[int],
        n_edge_types: int,
    ) -> None:
        super().__init__()
        self.in_channels = check_count("in_channels", in_channels, least=1)
        self.out_channels = check_count("out_channels", out_channels, least=1)
        self.short_scales = _scales("short_scales", short_scales)
        self.long_scales = _scales("long_scales", long_scales)
        self.n_edge_types = check_count("n_edge_types", n_edge_types)
        n_terms = len(self.short_scales) + len(self.long_scales) + n_edge_types
        if not n_terms:
            raise ValueError(
                "short_scales and long_scales are both empty. Give at least one scale."
            )
        self.weight = nn.Parameter(torch.empty(n_terms, in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        # Glorot's rule for the concatenation of all the terms.
        bound = math.sqrt(6 / (len(self.weight) * self.in_channels + self.out_channels))
        nn.init.uniform_(self.weight, -bound, bound)
        nn.init.zeros_(self.bias)
        for child in self.children():
            reset_all(child)

    def extra_repr(self) -> str:
        """The settings."""
        return (
            f"{self.in_channels}, {self.out_channels}, short_scales={self.short_scales}, "
            f"long_scales={self.long_scales}, n_edge_types={self.n_edge_types}"
        )

    def _convolve(
        self,
        x: Tensor,
        matrices: Sequence[Sparse],
        basis: Sparse | None,
        filtered: Callable[[list[Tensor]], Tensor],
    ) -> Tensor:
        """`matrices` is S and then each S_b. `filtered` takes each Bᵀ X W_l to Σ_l f_l Bᵀ X W_l."""
        # Weights first: their products are narrow and dense, where X may be wide and sparse.
        terms, (s, *typed) = _Terms(x, self.weight), matrices
        long = range(len(self.short_scales), len(self.weight) - len(typed))
        outputs = [matrix @ terms[i] for i, matrix in enumerate(typed, long.stop)]
        if self.short_scales:
            outputs.append(s.polynomial({t: terms[i] for i, t in enumerate(self.short_scales)}))
        if basis is not None:
            b = basis.dense_if_full()
            outputs.append(b @ filtered(terms.projected(b, long)))
        return sum(outputs, self.bias)


class _Terms:
    """The products X W_i, in the order of operations that suits the shapes."""

    def __init__(self, x: Tensor, weight: Tensor) -> None:
        self.x = x if x.layout == torch.strided else SparseFeatures(x)
        self.weights, self.width = weight.unbind(), weight.shape[2]
        self.narrow: Sequence[Tensor] = ()
        if self.x is x and _NARROW * self.width <= x.shape[1]:  # one product, which reads X once
            self.narrow = (x @ weight.transpose(0, 1).flatten(1)).split(self.width, 1)

    def __getitem__(self, i: int) -> Tensor:
        return self.narrow[i] if self.narrow else self.x @ self.weights[i]

    def projected(self, basis: Tensor | Sparse, chosen: range) -> list[Tensor]:
        """Bᵀ X W_i for each chosen i."""
        if self.narrow:
            return list((basis.T @ torch.cat([self[i] for i in chosen], 1)).split(self.width, 1))
        if isinstance(self.x, Tensor):
            coefficients = basis.T @ self.x
        elif isinstance(basis, Tensor):
            coefficients = self.x.coefficients(basis)
        else:  # with many components, Bᵀ X would be far larger than a sparse X
            return [basis.T @ self[i] for i in chosen]
        return [coefficients @ self.weights[i] for i in chosen]


def layer_sizes(
    in_channels: int, hidden_channels: int, out_channels: int, n_layers: int
) -> Iterable[tuple[int, int]]:
    """The input and output width of each layer."""
    hidden = [check_count("hidden_channels", hidden_channels, least=1)]
    return pairwise(
        [in_channels, *hidden * (check_count("n_layers", n_layers, least=1) - 1), out_channels]
    )


def through_layers(
    layers: nn.ModuleList, x: Tensor, rate: float, *args: Any, **options: Any
) -> Tensor:
    """Dropout before each layer, and a ReLU between them."""
    for depth, layer in enumerate(layers):
        x = layer(dropout(x.relu() if depth else x, rate, layers.training), *args, **options)
    return x


def perceptron(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    """An MLP with one hidden layer."""
    return nn.Sequential(
        nn.Linear(in_channels, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, out_channels)
    )


def reset_all(module: Any) -> None:
    """Reset a module, or each member of a container."""
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    else:
        for child in module.children():
            reset_all(child)


def _scales(name: str, scales: Iterable[int]) -> tuple[int, ...]:
    checked = tuple(check_count(f"Each of {name}", scale) for scale in scales)
    if len(set(checked)) < len(checked):
        raise ValueError(f"{name} must not repeat a scale, got {checked}.")
    return checked

"""What LanczosNet and AdaLanczosNet share: the multi-scale convolution."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, cast

import torch
from torch import Tensor, nn

from gsp._util.checks import check_count
from gsp.torch.models._modules import check_model_size, reset_all
from gsp.torch.operators import Sparse, as_matrix, check_host_memory

FILTER_CHANNELS = 128  # the hidden width of the MLP that learns a filter, as in the paper

# It applies each f_l to (columns of B, long scales, channels) coefficients, which may be the same
# for all scales: their middle axis then has the length 1.
Filter: TypeAlias = Callable[[Tensor], Tensor]


class Operators(NamedTuple):
    """What a layer applies along the nodes. Without long scales there is no B."""

    affinity: Sparse  # S
    by_type: Sequence[Sparse]  # each S_b
    basis: Tensor | Sparse | None = None  # B
    # The projection P onto the eigenvalue 1 of S. With it, a long scale adds (Sˡ - P) X W_l.
    mean_of: Callable[[Tensor], Tensor] | None = None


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
        n_terms = count_terms(self.short_scales, self.long_scales, n_edge_types)
        if not n_terms:
            raise ValueError(
                "short_scales and long_scales are both empty. Give at least one scale."
            )
        check_model_size(n_terms * self.in_channels * self.out_channels)
        self.weight = nn.Parameter(torch.empty(n_terms, in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a layer like this one."""
        names = ("in_channels", "out_channels", "short_scales", "long_scales", "n_edge_types")
        return {name: getattr(self, name) for name in names}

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

    def _convolve(self, x: Tensor, operators: Operators, filtered: Filter | None = None) -> Tensor:
        """The layer's output. As S (X W) = (S X) W, the graph acts on the fewer channels."""
        n_bytes = len(self.weight) * len(x) * self.out_channels * x.element_size()
        check_host_memory(n_bytes, x.device, "A layer's terms", "Use fewer channels or scales.")
        is_narrow = x.layout == torch.strided and self.in_channels <= self.out_channels
        in_order = self._operators_first if is_narrow else self._weights_first
        return self.bias + in_order(x, operators, filtered)

    def _operators_first(self, x: Tensor, operators: Operators, filtered: Filter | None) -> Tensor:
        affinity, by_type, basis, mean_of = operators
        short, long, of_types = self._by_kind(self.weight)
        parts = []
        if by_type:
            parts.append(torch.cat([matrix @ x for matrix in by_type], 1) @ of_types.flatten(0, 1))
        if mean_of is not None:
            powers = affinity.powers(self.short_scales + self.long_scales, x)
            parts.append(powers @ torch.cat([short, long]).flatten(0, 1) - mean_of(x) @ long.sum(0))
        elif self.short_scales:
            parts.append(affinity.powers(self.short_scales, x) @ short.flatten(0, 1))
        if basis is not None and filtered is not None:
            vectors = basis.to(x.dtype)
            coefficients = filtered((vectors.T @ x)[:, None])
            parts.append(vectors @ (coefficients.flatten(1) @ long.flatten(0, 1)))
        return reduce(torch.add, parts)

    def _weights_first(self, x: Tensor, operators: Operators, filtered: Filter | None) -> Tensor:
        affinity, by_type, basis, mean_of = operators
        matrix = as_matrix(x)
        if isinstance(matrix, Sparse):
            matrix = matrix.without_zeros()  # dropout leaves many
        terms = matrix @ self.weight.transpose(0, 1).flatten(1)  # one product reads X once
        short, long, of_types = self._by_kind(terms.unflatten(1, (len(self.weight), -1)), axis=1)
        parts = [each @ term for each, term in zip(by_type, of_types.unbind(1), strict=True)]
        by_scale = dict(zip(self.short_scales, short.unbind(1), strict=True))
        if mean_of is not None:
            parts.append(-mean_of(long.sum(1)))
            for t, term in zip(self.long_scales, long.unbind(1), strict=True):
                by_scale[t] = by_scale[t] + term if t in by_scale else term
        if by_scale:
            parts.append(affinity.polynomial(by_scale))
        if basis is not None and filtered is not None:
            vectors = basis.to(x.dtype)
            coefficients = (vectors.T @ long.flatten(1)).unflatten(1, long.shape[1:])
            parts.append(vectors @ filtered(coefficients).sum(1))
        return reduce(torch.add, parts)

    def _by_kind(self, stacked: Tensor, axis: int = 0) -> Sequence[Tensor]:
        """The parts for the short scales, the long scales and the types of edge."""
        counts = [len(self.short_scales), len(self.long_scales), self.n_edge_types]
        return stacked.split(counts, axis)


def arguments_of_stack(layers: nn.ModuleList) -> dict[str, Any]:
    """The arguments of a network that its multi-scale layers determine."""
    first, last = cast(MultiScale, layers[0]), cast(MultiScale, layers[-1])
    return first.arguments() | {
        "hidden_channels": first.out_channels,
        "out_channels": last.out_channels,
        "n_layers": len(layers),
        "learn_filters": not isinstance(first.filter, nn.Identity),
    }


def count_terms(short_scales: Sequence[int], long_scales: Sequence[int], n_edge_types: int) -> int:
    """How many matrices of weights a layer has."""
    return len(short_scales) + len(long_scales) + check_count("n_edge_types", n_edge_types)


def _scales(name: str, scales: Iterable[int]) -> tuple[int, ...]:
    checked = tuple(check_count(f"Each of {name}", scale) for scale in scales)
    if len(set(checked)) < len(checked):
        raise ValueError(f"{name} must not repeat a scale, got {checked}.")
    return checked

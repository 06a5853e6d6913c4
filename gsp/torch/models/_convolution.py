"""What LanczosNet and AdaLanczosNet share: the multi-scale convolution."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from gsp._util.checks import check_count
from gsp.torch.models._modules import check_model_size, reset_all
from gsp.torch.operators import Sparse, as_matrix, check_host_memory

FILTER_CHANNELS = 128  # the hidden width of the MLP that learns a filter, as in the paper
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

    def _convolve(
        self,
        x: Tensor,
        affinity: Sparse,
        by_type: Sequence[Sparse],
        basis: Tensor | Sparse | None,
        filtered: Callable[[list[Tensor]], Tensor] | None,
        mean_of: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """The layer's output for S, each S_b and B. Without long scales there is no B.

        `filtered` takes the coefficients Bᵀ X W_l of all the long scales to Σ_l f_l Bᵀ X W_l.
        If `mean_of` is given, each long scale also adds Sˡ (X W_l - mean_of(X W_l)). It projects
        onto the eigenvalue 1 of S, so its result is the same before and after any power of S.
        """
        n_bytes = len(self.weight) * len(x) * self.out_channels * x.element_size()
        check_host_memory(n_bytes, x.device, "A layer's terms", "Use fewer channels or scales.")
        first_long = len(self.short_scales)
        first_type = first_long + len(self.long_scales)
        # Weights first: their products are narrow and dense, where X may be wide and sparse.
        terms = _Terms(x, self.weight)
        output: Tensor = self.bias
        for b, matrix in enumerate(by_type):
            output = output + matrix @ terms[first_type + b]
        by_scale = {t: terms[i] for i, t in enumerate(self.short_scales)}
        if mean_of is not None:
            long_terms = [terms[i] for i in range(first_long, first_type)]
            output = output - mean_of(torch.stack(long_terms).sum(0))
            for t, term in zip(self.long_scales, long_terms, strict=True):
                by_scale[t] = by_scale[t] + term if t in by_scale else term
        if by_scale:
            output = output + affinity.polynomial(by_scale)
        if basis is not None and filtered is not None:
            vectors = basis.to(x.dtype)
            coefficients = terms.projected(vectors, range(first_long, first_type))
            output = output + vectors @ filtered(coefficients)
        return output


class _Terms:
    """The products X W_i, in the order of operations that suits the shapes."""

    def __init__(self, x: Tensor, weight: Tensor) -> None:
        _, in_channels, self.width = weight.shape
        self.weights = weight.unbind()
        self.x = as_matrix(x)
        self.products: Sequence[Tensor] = ()
        if isinstance(self.x, Sparse):
            self.x = self.x.without_zeros()  # dropout leaves many, and X is read for each term
        elif _NARROW * self.width <= in_channels:  # one product for all, which reads X once
            side_by_side = weight.transpose(0, 1).flatten(1)
            self.products = (x @ side_by_side).split(self.width, 1)

    def __getitem__(self, i: int) -> Tensor:
        return self.products[i] if self.products else self.x @ self.weights[i]

    def projected(self, basis: Tensor | Sparse, chosen: range) -> list[Tensor]:
        """Bᵀ X W_i for each chosen i."""
        if self.products:
            side_by_side = torch.cat([self[i] for i in chosen], 1)
            return list((basis.T @ side_by_side).split(self.width, 1))
        if isinstance(self.x, Tensor):
            coefficients = basis.T @ self.x
        elif isinstance(basis, Tensor):
            coefficients = (self.x.T @ basis).T
        else:  # with many components, Bᵀ X would be far larger than a sparse X
            return [basis.T @ self[i] for i in chosen]
        return [coefficients @ self.weights[i] for i in chosen]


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

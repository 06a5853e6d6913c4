"""The layer of p-Laplacian message passing, whose p and μ may be learned."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gsp._util.checks import check_choice
from gsp.graphs import Symmetrize
from gsp.torch.implicit import regularize
from gsp.torch.models._modules import check_symmetrize, given_graph, is_batch
from gsp.torch.operators import (
    GraphLike,
    as_columns,
    as_tensor_graph,
    check_propagation,
    message_passing,
    widened,
)

_MOST_P = 8.0  # limits a learned p, so that a gradient norm to the power p - 2 fits in float32
_LEAST_START_OF_P = 1.01  # p - 1 is learned by its logarithm, so it could never leave zero
_MOST_LOG_SCALE = 20.0  # so that no step of an optimiser can take μ to zero or to infinity


class PLaplacianPropagation(nn.Module):
    r"""K steps of p-Laplacian message passing.

    .. math:: F^{k+1} = \alpha^k D^{-1/2} M^k D^{-1/2} F^k + \beta^k X, \qquad F^0 = X

    It agrees with `gsp.message_passing`, and takes the place of PyTorch Geometric's ``APPNP``.
    No self-loops are added, and an isolated node keeps its features.

    Parameters
    ----------
    p : float
        At least 1.
    mu : float
        Positive. A larger μ keeps F closer to X.
    steps : int or None
        K. With None the layer returns the limit of the steps, by `functional.regularize`, and its
        memory does not grow with the depth.
    eps : float
        The smoothing of the gradient norms, in the units of x. Positive if p < 2.
    learn : tuple of {"p", "mu"}
        The settings that are trained, from the given values. Otherwise there are no parameters.
    symmetrize : {None, "mean", "max"}
        What to do if the two directions of an edge differ in weight, or one is missing and so
        weighs 0. By default that is an error.

    Attributes
    ----------
    p, mu : float
        Their values now.

    Notes
    -----
    Learned values are p = 1 + (p₀ - 1) eᵃ, up to 8, and μ = μ₀ eᵇ. The parameters a and b start at
    zero, so weight decay draws p and μ back to where they began. A p₀ below 1.01 is raised to that.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PLaplacianPropagation
    >>> layer = PLaplacianPropagation(p=2, mu=1, steps=1)
    >>> layer(torch.tensor([[1.0], [0.0]]), torch.tensor([[0, 1], [1, 0]]))
    tensor([[0.5000],
            [0.5000]])
    >>> layer = PLaplacianPropagation(p=1.5, mu=0.5, steps=2, learn=("p", "mu"))
    >>> layer.p, layer.mu, len(list(layer.parameters()))
    (1.5, 0.5, 2)
    """

    # Older pickles have neither of these.
    learn: tuple[str, ...] = ()
    symmetrize: Symmetrize = None

    def __init__(
        self,
        *,
        p: float,
        mu: float,
        steps: int | None,
        eps: float = 1e-4,
        learn: Iterable[str] = (),
        symmetrize: Symmetrize = None,
    ) -> None:
        super().__init__()
        p, mu, n_steps, eps = check_propagation(p, mu, 0 if steps is None else steps, eps)
        self.steps = None if steps is None else n_steps
        self.symmetrize = check_symmetrize(symmetrize)
        if learned := _check_learn(learn, p, eps):
            self.learn = learned
        for name in learned:
            self.register_parameter(f"{name}_log_scale", nn.Parameter(torch.empty(())))
            self.register_buffer(f"{name}_start", torch.empty(()))
        self.p, self.mu, self.eps = p, mu, eps

    @property
    def p(self) -> float:
        """The exponent. Setting a learned one starts it afresh."""
        return _as_number(self._setting("p"))

    @p.setter
    def p(self, value: float) -> None:
        self._start_from("p", value)

    @property
    def mu(self) -> float:
        """The weight of the input. Setting a learned one starts it afresh."""
        return _as_number(self._setting("mu"))

    @mu.setter
    def mu(self, value: float) -> None:
        self._start_from("mu", value)

    def forward(
        self,
        x: Tensor,
        graph: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        edge_index: GraphLike | None = None,
    ) -> Tensor:
        """Propagate a dense tensor. The arguments are otherwise those of `PGNN.forward`."""
        graph = given_graph(graph, edge_index)
        if is_batch(x):
            return torch.stack([self(each, graph, edge_weight) for each in x])
        n_nodes = len(as_columns(x))
        graph = as_tensor_graph(graph, n_nodes, x.device, edge_weight, self.symmetrize)
        p, mu = self._setting("p"), self._setting("mu")
        try:
            if self.steps is None:
                return regularize(graph, x, p=p, mu=mu, eps=self.eps)
            return message_passing(graph, x, p=p, mu=mu, steps=self.steps, eps=self.eps)
        except ValueError:
            if self.learn and math.isnan(self.p + self.mu):
                raise FloatingPointError(
                    "Training diverged: a gradient overflowed, and the weights are now NaN. "
                    "Scale the features to about 1, or lower the learning rate."
                ) from None
            raise

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that build a layer like this one."""
        names = ("p", "mu", "steps", "eps", "learn", "symmetrize")
        # A learned p or μ is stored under its name as it was given.
        return {name: vars(self).get(name, getattr(self, name)) for name in names}

    def reset_parameters(self) -> None:
        """Put a learned p or μ back to its given value."""
        for name in self.learn:
            self._start_from(name, self.__dict__[name])

    def extra_repr(self) -> str:
        """The settings as they were given, so that training does not change the ``repr``."""
        given = self.__dict__
        settings = f"p={given['p']:g}, mu={given['mu']:g}, steps={self.steps}, eps={self.eps:g}"
        if self.learn:
            settings += f", learn={self.learn}"
        if self.symmetrize:
            settings += f", symmetrize={self.symmetrize!r}"
        return settings

    def _start_from(self, name: str, value: float) -> None:
        self.__dict__[name] = value  # where pickles have always kept it
        if name in self.learn:
            start = max(value, _LEAST_START_OF_P) if name == "p" else value
            nn.init.constant_(getattr(self, f"{name}_start"), start)
            nn.init.zeros_(getattr(self, f"{name}_log_scale"))

    def _setting(self, name: str) -> float | Tensor:
        """The value of p or μ, as a tensor if it is learned."""
        if name not in self.learn:
            return self.__dict__[name]
        start, log_scale = getattr(self, f"{name}_start"), getattr(self, f"{name}_log_scale")
        scale = widened(log_scale).clamp(-_MOST_LOG_SCALE, _MOST_LOG_SCALE).exp()
        return (1 + (start - 1) * scale).clamp(max=_MOST_P) if name == "p" else start * scale


def _check_learn(learn: Iterable[str], p: float, eps: float) -> tuple[str, ...]:
    """The names of the learned settings, once each and in one order."""
    if not isinstance(learn, Iterable):
        raise TypeError(f'learn must name settings, as in learn=("p", "mu"); got {learn!r}.')
    names = [learn] if isinstance(learn, str) else list(learn)
    for name in names:
        check_choice("Each of learn", name, ("p", "mu"))
    if "p" in names and p > _MOST_P:
        raise ValueError(f"A learned p stays between 1 and {_MOST_P:g}, so it cannot start at {p}.")
    if "p" in names and eps == 0:
        raise ValueError("eps must be positive for a learned p, which may fall below 2.")
    return tuple(name for name in ("p", "mu") if name in names)


def _as_number(setting: float | Tensor) -> float:
    return setting.item() if isinstance(setting, Tensor) else setting

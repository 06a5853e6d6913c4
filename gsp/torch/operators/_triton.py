# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"
"""Message passing and Δ_p on a GPU, as Triton kernels. Only `_gpu` imports this, on first use.

Both operators sum M (h_j - h_i) over each row, where M = w r^((p-2)/2) and r = u ‖h_j - h_i‖² + ε².
The factor u is w if the gradient `IS_SCALED` by it, and otherwise 1. For Δ_p that sum is the
result. A step of message passing goes on to the weighted mean

    out_i = h_i + γ_i (Σ_j M (h_j - h_i) + φ_i (y_i - h_i)),    γ_i = 1 / (Σ_j M + φ_i).

Let t be the gradient for the sum, and s_i = ⟨t_i, h_i - out_i⟩ for a step and 0 for Δ_p. Then

    ∂loss/∂M = ⟨t_i - t_j, h_j - h_i⟩ + s_i + s_j,

and the other gradients follow as in `gsp._kernels.message`. M is computed again rather than kept.

A program owns a few rows, and adds their entries in a fixed order. So no write is atomic, and
results repeat exactly. Short rows go many to a program, and a long row has a program to itself.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from gsp.graphs import stored_adjacency
from gsp.torch.operators._autograd import Fused, Wanted
from gsp.torch.operators._differences import pattern_of
from gsp.torch.operators._tensor_graph import TensorGraph, per_pattern

# These three have not been tuned on a GPU.
_TILE = 2048  # numbers that a program's four warps load at a time
_MOST_LANES = 512  # channels in a program. A wider signal is split among several
_LONG_ROW = 64  # entries


@dataclass
class Step(Fused):
    """One step of message passing."""

    takes_tensors: ClassVar[bool] = True
    graph: TensorGraph
    eps: float

    def forward(
        self, _: Wanted, h: Tensor, p: Tensor, weights: Tensor, y: Tensor, fidelity: Tensor
    ) -> list[Tensor]:
        out, gamma = h.new_empty(h.shape), h.new_empty(len(h))
        arrays = weights, _settings(h, p, self.eps, 0), h, y, fidelity.to(h.dtype), out, gamma
        _launch(forward_kernel, self.graph, h, arrays, IS_STEP=True, IS_SCALED=True)
        return [out, out.detach(), gamma]

    def backward(self, wanted: Wanted, grad: Tensor, *saved: Tensor) -> list[Tensor | None]:
        h, p, weights, y, fidelity, out, gamma = saved
        t = gamma[:, None] * grad
        s = torch.linalg.vecdot(t, h - out)
        settings = _settings(h, p, self.eps, 0)
        found = _backward(self.graph, weights, settings, h, t, s, IS_STEP=True, IS_SCALED=True)
        for_y = fidelity.to(h.dtype)[:, None] * t if wanted[3] else None
        for_fidelity = torch.linalg.vecdot(t, y - out) if wanted[4] else None
        return [*found, for_y, for_fidelity]


@dataclass
class FlowSums(Fused):
    """Σ_j M (h_j - h_i), which is -Δ_p but for a factor at each node."""

    takes_tensors: ClassVar[bool] = True
    graph: TensorGraph
    is_scaled: bool
    rounding: float

    def forward(self, _: Wanted, h: Tensor, p: Tensor, weights: Tensor) -> list[Tensor]:
        out = h.new_empty(h.shape)
        arrays = weights, _settings(h, p, 0, self.rounding), h, None, None, out, None
        _launch(forward_kernel, self.graph, h, arrays, IS_STEP=False, IS_SCALED=self.is_scaled)
        return [out]

    def backward(self, _: Wanted, t: Tensor, h: Tensor, p: Tensor, weights: Tensor) -> list[Tensor]:
        arrays = weights, _settings(h, p, 0, self.rounding), h, t, None
        return _backward(self.graph, *arrays, IS_STEP=False, IS_SCALED=self.is_scaled)


def tile_for(channels: int, are_long: bool) -> dict[str, int]:
    """The rows, entries of each, and channels that a program takes at a time."""
    lanes = min(triton.next_power_of_2(channels), _MOST_LANES)
    entries = min(_TILE // lanes, 512)
    rows = 1 if are_long else entries // 4
    return {"ROWS": rows, "ENTRIES": entries // rows, "LANES": lanes, "CHANNELS": channels}


def _settings(h: Tensor, p: Tensor, eps: float, rounding: float) -> Tensor:
    """These go by pointer: a Python number would be float32, and reading p would stall the GPU."""
    numbers = eps**2, rounding, torch.finfo(h.dtype).tiny
    return torch.stack([p.to(h.dtype), *(h.new_full((), number) for number in numbers)])


def _backward(
    graph: TensorGraph,
    weights: Tensor,
    settings: Tensor,
    h: Tensor,
    t: Tensor,
    s: Tensor | None,
    **kind: bool,
) -> list[Tensor]:
    """The gradients for h, p and the weights."""
    for_h, p_terms, for_weights = (
        h.new_empty(h.shape),
        h.new_empty(len(h)),
        h.new_empty(len(weights)),
    )
    arrays = weights, settings, h, t, s, for_h, p_terms, for_weights
    _launch(backward_kernel, graph, h, arrays, **kind)
    return [for_h, p_terms.sum() / 4, for_weights]


def _launch(
    kernel: Any, graph: TensorGraph, h: Tensor, arrays: tuple[Tensor | None, ...], **kind: bool
) -> None:
    indptr, indices, _ = pattern_of(graph)
    arrays = tuple(None if x is None else x.contiguous() for x in arrays)
    for are_long, rows in _rows_by_length(graph).items():
        tile = tile_for(h.shape[1], are_long)
        grid = triton.cdiv(len(rows), tile["ROWS"]), triton.cdiv(h.shape[1], tile["LANES"])
        with torch.cuda.device_of(h):
            kernel[grid](rows, len(rows), indptr, indices, *arrays, **kind, **tile)


@per_pattern
def _rows_by_length(graph: TensorGraph) -> dict[bool, Tensor]:
    """The long rows and the short ones. Sorted, the rows of one program are about equally long."""
    lengths = np.diff(stored_adjacency(graph.graph).indptr)
    order = np.argsort(-lengths, kind="stable")
    long, short = np.split(order, [np.count_nonzero(lengths > _LONG_ROW)])
    groups = {True: long, False: short}
    return {
        key: torch.tensor(rows, device=graph.device) for key, rows in groups.items() if len(rows)
    }


@triton.jit
def _own_rows(rows, n_rows, indptr, ROWS: tl.constexpr):
    """Which of this program's places hold a row, and each one's node, first entry and length."""
    places = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    is_row = places < n_rows
    i = tl.load(rows + places, is_row, 0)
    start = tl.load(indptr + i).to(tl.int64)
    length = tl.where(is_row, tl.load(indptr + i + 1) - start, 0)
    return is_row, i, start, length


@triton.jit
def _channels(shift, LANES: tl.constexpr):
    """The program's block of channels, or the one that lies `shift` blocks after it."""
    return (tl.program_id(1) + shift) % tl.num_programs(1) * LANES + tl.arange(0, LANES)


@triton.jit
def _ends(x, i, j, c, CHANNELS: tl.constexpr):
    """x_i of shape (rows, 1, lanes) and x_j of shape (rows, entries, lanes), in the channels c."""
    c = c[None, None, :]
    x_i = tl.load(x + i[:, None, None] * CHANNELS + c, c < CHANNELS, 0.0)
    x_j = tl.load(x + j[:, :, None] * CHANNELS + c, c < CHANNELS, 0.0)
    return x_i, x_j


@triton.jit
def _difference(h, i, j, c, settings, IS_STEP: tl.constexpr, CHANNELS: tl.constexpr):
    """h_j - h_i. Without the ε of a step, a difference that is only rounding must count as zero."""
    h_i, h_j = _ends(h, i, j, c, CHANNELS)
    g = h_j - h_i
    if not IS_STEP:
        g = tl.where(tl.abs(g) < tl.load(settings + 2) * tl.abs(h_j + h_i), 0.0, g)
    return g


@triton.jit
def _powers(squares, settings):
    """R and r^((p-2)/2), given u ‖h_j - h_i‖². Where r is zero, they are 1 and 0 unless p = 2."""
    p, r = tl.load(settings), squares + tl.load(settings + 1)
    is_flat = r < tl.load(settings + 3)
    r = tl.where(is_flat, 1.0, r)
    return r, tl.where(is_flat, (p == 2).to(r.dtype), tl.exp2((p / 2 - 1) * tl.log2(r)))


@triton.jit(do_not_specialize=["n_rows"])
def forward_kernel(
    rows, n_rows, indptr, indices, weights, settings, h, y, fidelity, out, gamma,
    IS_STEP: tl.constexpr, IS_SCALED: tl.constexpr,
    ROWS: tl.constexpr, ENTRIES: tl.constexpr, LANES: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Write `out`, and for a step γ."""
    is_row, i, start, length = _own_rows(rows, n_rows, indptr, ROWS)
    c = _channels(0, LANES)
    sums = tl.zeros((ROWS, LANES), h.dtype.element_ty)
    m_sums = tl.zeros((ROWS,), h.dtype.element_ty)
    longest, done = tl.max(length), 0
    while done < longest:  # the interpreter takes no loaded bound in a range
        offsets = (done + tl.arange(0, ENTRIES))[None, :]
        k, is_entry = start[:, None] + offsets, offsets < length[:, None]
        # Past its end, a row has self-loops of weight zero.
        j = tl.where(is_entry, tl.load(indices + k, is_entry, 0), i[:, None])
        w = tl.load(weights + k, is_entry, 0.0)
        g = _difference(h, i, j, c, settings, IS_STEP, CHANNELS)
        squares = tl.sum(g * g, 2)
        for shift in range(1, (CHANNELS + LANES - 1) // LANES):
            other = _difference(h, i, j, _channels(shift, LANES), settings, IS_STEP, CHANNELS)
            squares += tl.sum(other * other, 2)
        if IS_SCALED:
            squares *= w
        _, power = _powers(squares, settings)
        sums += tl.sum((w * power)[:, :, None] * g, 1)
        m_sums += tl.sum(w * power, 1)
        done += ENTRIES

    own, is_own = i[:, None] * CHANNELS + c[None, :], is_row[:, None] & (c < CHANNELS)[None, :]
    if IS_STEP:
        phi, h_i = tl.load(fidelity + i), tl.load(h + own, is_own, 0.0)
        gamma_i = 1 / (m_sums + phi)
        towards_y = (gamma_i * phi)[:, None] * (tl.load(y + own, is_own, 0.0) - h_i)
        sums = h_i + gamma_i[:, None] * sums + towards_y
        tl.store(gamma + i, gamma_i, is_row & (tl.program_id(1) == 0))
    tl.store(out + own, sums, is_own)


@triton.jit(do_not_specialize=["n_rows"])
def backward_kernel(
    rows, n_rows, indptr, indices, weights, settings, h, t, s, for_h, p_terms, for_weights,
    IS_STEP: tl.constexpr, IS_SCALED: tl.constexpr,
    ROWS: tl.constexpr, ENTRIES: tl.constexpr, LANES: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Write the gradients for h and the weights, and each node's term of that for p."""
    is_row, i, start, length = _own_rows(rows, n_rows, indptr, ROWS)
    c, exponent = _channels(0, LANES), tl.load(settings) / 2 - 1
    is_first_block = tl.program_id(1) == 0
    sums = tl.zeros((ROWS, LANES), h.dtype.element_ty)
    p_sums = tl.zeros((ROWS,), h.dtype.element_ty)
    longest, done = tl.max(length), 0
    while done < longest:
        offsets = (done + tl.arange(0, ENTRIES))[None, :]
        k, is_entry = start[:, None] + offsets, offsets < length[:, None]
        j = tl.where(is_entry, tl.load(indices + k, is_entry, 0), i[:, None])
        w = tl.load(weights + k, is_entry, 0.0)
        g = _difference(h, i, j, c, settings, IS_STEP, CHANNELS)
        t_i, t_j = _ends(t, i, j, c, CHANNELS)
        squares, for_m = tl.sum(g * g, 2), tl.sum((t_i - t_j) * g, 2)
        for shift in range(1, (CHANNELS + LANES - 1) // LANES):
            other = _difference(h, i, j, _channels(shift, LANES), settings, IS_STEP, CHANNELS)
            other_i, other_j = _ends(t, i, j, _channels(shift, LANES), CHANNELS)
            squares += tl.sum(other * other, 2)
            for_m += tl.sum((other_i - other_j) * other, 2)
        if IS_STEP:
            for_m += tl.load(s + i)[:, None] + tl.load(s + j)
        else:
            t_j -= t_i

        if IS_SCALED:
            r, power = _powers(w * squares, settings)
            rate, m_slope = w / r, power * (1 + exponent * (w * squares / r))
        else:
            r, power = _powers(squares, settings)
            rate, m_slope = 1 / r, power
        m = w * power
        pull = -2 * exponent * m * for_m * rate  # in this order, because M/r alone may overflow
        sums += tl.sum(m[:, :, None] * t_j + pull[:, :, None] * g, 1)
        p_sums += tl.sum(m * for_m * tl.log(r), 1)
        tl.store(for_weights + k, for_m * m_slope / 2, is_entry & is_first_block)
        done += ENTRIES

    own, is_own = i[:, None] * CHANNELS + c[None, :], is_row[:, None] & (c < CHANNELS)[None, :]
    tl.store(for_h + own, sums, is_own)
    tl.store(p_terms + i, p_sums, is_row & is_first_block)

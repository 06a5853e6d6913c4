"""Meshes and operators that many tests share, and their dense answers."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.spatial import ConvexHull, Delaunay

import gsp


def sphere(n, seed=0):
    """Random points on the unit sphere, three times as dense at one pole as at the other."""
    rng = np.random.default_rng(seed)
    z = np.sqrt(1 + 8 * rng.random(n)) - 2
    angle, radius = rng.uniform(0, 2 * np.pi, n), np.sqrt(1 - z**2)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])
    return points, ConvexHull(points).simplices


def terrain(n, seed=0):
    """A hilly patch with a boundary, and with obtuse triangles."""
    points = np.random.default_rng(seed).random((n, 2))
    heights = 0.3 * np.sin(6 * points[:, 0]) * points[:, 1]
    return np.column_stack([points * [2, 1], heights]), Delaunay(points).simplices


def graded_disc(rings, ratio, spokes=8):
    """A disc of well-shaped triangles that shrink by a ratio from each ring to the next."""
    ring, spoke = np.divmod(np.arange(rings * spokes), spokes)
    points = ratio**ring * np.exp(2j * np.pi * (spoke + 0.3 * ring) / spokes)
    here = np.arange((rings - 1) * spokes)
    beside = here - spoke[here] + (spoke[here] + 1) % spokes
    faces = [[here, beside, here + spokes], [beside, beside + spokes, here + spokes]]
    return np.column_stack([points.real, points.imag]), np.hstack(faces).T


def random_arcs(n, per_node, seed=0):
    rng = np.random.default_rng(seed)
    ends = rng.integers(n, size=(2, int(per_node * n)))
    return sp.csr_array((rng.uniform(0.5, 2, ends.shape[1]), tuple(ends)), shape=(n, n))


def cycle(n):
    return sp.csr_array(sp.eye_array(n, k=1) + sp.eye_array(n, k=1 - n))


def random_signs(n, seed=0):
    upper = sp.triu(random_arcs(n, 6, seed), 1)
    upper.data *= np.random.default_rng(seed).choice([-1, 1], upper.nnz)
    return upper + upper.T


def gram(n, seed=0):
    """Semi-definite, with no dominant diagonal and with several null vectors."""
    rows = random_arcs(n, 4, seed)[: n - 3] + sp.eye_array(n - 3, n)
    return rows.T @ rows


KINDS = {
    "mesh": lambda n: gsp.Operator.from_mesh(*terrain(n)),
    "signed": lambda n: gsp.Operator.from_signed(random_signs(n)),
    "strong": lambda n: gsp.Operator.from_directed(random_arcs(n, 2) + cycle(n)),
    "teleporting": lambda n: gsp.Operator.from_directed(
        random_arcs(n, 2), normalization="symmetric"
    ),
    "teleporting with masses": lambda n: gsp.Operator.from_directed(random_arcs(n, 2)),
    "gram": lambda n: gsp.Operator(gram(n), mass=np.linspace(1, 3, n)),
}


def dense_pairs(operator):
    return scipy.linalg.eigh(operator.matrix.toarray(), np.diag(operator.mass))


def dense_filter(operator, response):
    values, vectors = dense_pairs(operator)
    return (vectors * response(np.maximum(values, 0))) @ (vectors.T * operator.mass)

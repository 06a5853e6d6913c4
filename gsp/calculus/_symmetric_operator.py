"""The `Operator`: a matrix that stands in for a graph's Laplacian."""

# ruff: noqa: SLF001

from collections.abc import Iterable, Sequence
from typing import Any, Self, get_args

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gsp._util.checks import check_choice, check_no_overflow, ignoring_underflow
from gsp._util.typing import Array, Node, Normalization, Signal
from gsp.calculus._cotangent import Areas, checked_mesh, stiffness_and_mass
from gsp.calculus._definiteness import semi_definite
from gsp.calculus._directed import Matrix, SparseMinusRankTwo, chung_laplacian, scaled_matrix
from gsp.calculus._matrices import signed_laplacian
from gsp.calculus._normalization import meaning_of
from gsp.graphs import (
    Components,
    Domain,
    NodeIndex,
    checked_coords,
    checked_symmetric,
    counted,
    frozen_rows,
    networkx_entries,
    square_entries,
    summed,
)

_FORMAT = 1  # of a pickle


class Operator(Domain):
    """A symmetric, positive semi-definite matrix A, with a mass at each node. It never changes.

    Its eigenpairs solve A v = λ M v, for M = diag(mass), and a filter is g(M⁻¹A). `eigenpairs`,
    `embed`, `spectral_bound`, `spectral_density`, the filters and the plots take it in place of a
    graph. They use it as it is, so leave out their ``normalization``. Norms and inner products are
    weighted by the masses, as they are by the degrees under ``"random_walk"``.

    Parameters
    ----------
    matrix : (n, n) sparse or dense matrix, or DataFrame
        A. A DataFrame's labels are the node ids. Unless its diagonal dominates, semi-definiteness
        is checked by all eigenvalues, or beyond 1,000 nodes by 1,000 Lanczos steps.
    mass : (n,) signal or sparse diagonal matrix, optional
        Positive. By default 1.
    nodes, coords
        As for `Graph`.

    Examples
    --------
    A spring between two masses:

    >>> spring = gsp.Operator([[1, -1], [-1, 1]], mass=[1, 4])
    >>> gsp.eigenpairs(spring).values
    array([0.  , 1.25])
    """

    __slots__ = ("_faces", "_mass", "_pair")

    @ignoring_underflow
    def __init__(
        self,
        matrix: Any,
        *,
        mass: Signal | None = None,
        nodes: Iterable[Node] | None = None,
        coords: Signal | None = None,
    ) -> None:
        entries, ids = square_entries("matrix", matrix, nodes)
        mass, coords = _checked_mass(mass, ids), checked_coords(coords, ids)
        advice = "For the weights of a directed graph, use Operator.from_directed."
        matrix = summed(entries, ids, signed=True)
        matrix = checked_symmetric("matrix", matrix, entries.dtype, ids, advice)
        self._assemble(semi_definite(matrix, entries.dtype, ids), mass, ids, coords)

    def _assemble(
        self,
        matrix: Matrix,
        mass: Array | None,
        ids: Sequence[Any],
        coords: Array | None,
        faces: Array | None = None,
    ) -> Self:
        """Take ownership of checked parts."""
        sparse, pair = (matrix, None) if sp.issparse(matrix) else (matrix.sparse, matrix.pair)
        with np.errstate(over="ignore"):
            sizes = abs(sparse).sum(axis=1) / (1 if mass is None else mass)
        check_no_overflow("A row of the matrix, over its mass,", sizes)
        rows = self._take(sparse, ids, coords)
        self._pair = frozen_rows(pair, rows)
        self._mass = frozen_rows(mass, rows)
        self._faces = frozen_rows(faces, slice(None))
        return self

    @classmethod
    @ignoring_underflow
    def from_mesh(
        cls, vertices: ArrayLike, faces: ArrayLike, *, areas: Areas = "barycentric"
    ) -> Self:
        r"""Build the Laplace-Beltrami operator of a surface: cotangent weights and lumped masses.

        .. math:: x^T A x = \tfrac12 \sum_{ij} (\cot \alpha_{ij} + \cot \beta_{ij}) (x_i - x_j)^2

        The sum is over the edges, and α and β are the angles that face each. The spectrum belongs
        to the surface, however unevenly it is sampled. No heat flows across a boundary.

        A triangle whose height is under 10⁻⁸ of its longest side has no area, and adds nothing. A
        vertex without any other triangle keeps its row, as an isolated node of average mass, and
        adds an eigenvalue of zero. `largest_component` drops such vertices.

        Parameters
        ----------
        vertices : (n, 3) or (n, 2) array
            They become the coords.
        faces : (triangles, 3) array of int
            The corners of each triangle, counted from 0, in either direction.
        areas : {"barycentric", "voronoi"}
            A vertex's mass is a third of its triangles, or the part of them that is nearest to it
            (Meyer et al., 2003), which is libigl's default.

        Examples
        --------
        >>> corners = [[0, 0], [1, 0], [1, 1], [0, 1]]
        >>> square = gsp.Operator.from_mesh(corners, [[0, 1, 2], [0, 2, 3]])
        >>> square.matrix.toarray()[0], square.mass
        (array([ 1. , -0.5,  0. , -0.5]), array([0.3333, 0.1667, 0.3333, 0.1667]))
        """
        check_choice("areas", areas, get_args(Areas))
        points, triangles = checked_mesh(vertices, faces)
        stiffness, mass = stiffness_and_mass(points, triangles, areas)
        return cls.__new__(cls)._assemble(stiffness, mass, range(len(points)), points, triangles)

    @classmethod
    @ignoring_underflow
    def from_signed(
        cls,
        weights: Any,
        *,
        normalization: Normalization = "none",
        nodes: Iterable[Node] | None = None,
        coords: Signal | None = None,
    ) -> Self:
        r"""Build the signed Laplacian D - W, where d_i = Σ_j abs(w_ij) (Kunegis et al., 2010).

        .. math:: x^T A x = \sum_{i < j} |w_{ij}| \, (x_i - \operatorname{sign}(w_{ij}) \, x_j)^2

        A smooth signal agrees across positive edges, and changes sign across negative ones. A
        connected graph has the eigenvalue zero exactly if it is balanced: if it has two camps,
        with negative edges between them and positive ones within. The vector's signs show them.

        Parameters
        ----------
        weights : (n, n) sparse or dense matrix, DataFrame, or NetworkX graph
            Symmetric, and of any sign. The diagonal is ignored, so a correlation matrix gets no
            self-loops.
        normalization : {"none", "symmetric", "random_walk"}
            The other two give D^(-1/2) A D^(-1/2), and A with the degrees as masses. They suit
            uneven degrees, where the lowest vectors of A itself sit on the lightest nodes.
        nodes, coords
            As for `Graph`.

        Examples
        --------
        >>> correlations = [[1, 0.8, -0.5], [0.8, 1, -0.4], [-0.5, -0.4, 1]]
        >>> lowest = gsp.eigenpairs(gsp.Operator.from_signed(correlations), 1)
        >>> lowest.values, lowest.vectors.ravel()
        (array([0.]), array([ 0.5774,  0.5774, -0.5774]))
        """
        entries, ids = _weights_of(weights, nodes)
        tails, heads = entries.tocoo().coords
        weights = np.where(tails == heads, 0, entries.data)
        matrix = summed(sp.coo_array((weights, (tails, heads)), entries.shape), ids, signed=True)
        advice = "Pass (weights + weights.T) / 2."
        matrix = signed_laplacian(checked_symmetric("weights", matrix, entries.dtype, ids, advice))
        return cls._normalized(matrix, matrix.diagonal(), normalization, ids, coords)

    @classmethod
    @ignoring_underflow
    def from_directed(
        cls,
        weights: Any,
        *,
        teleport: float | None = None,
        normalization: Normalization = "random_walk",
        nodes: Iterable[Node] | None = None,
        coords: Signal | None = None,
    ) -> Self:
        r"""Build Chung's Laplacian of a directed graph (2005).

        .. math:: A = \Phi - \tfrac12 (\Phi P + P^T \Phi), \qquad M = \Phi

        P is the random walk along the arcs, and Φ holds its stationary distribution φ. A smooth
        signal changes little along the arcs that the walk takes often, and a low-pass filter keeps
        a constant. For a connected graph with symmetric weights, M⁻¹A is the random-walk
        `laplacian`. No dense matrix is formed.

        Parameters
        ----------
        weights : (n, n) sparse or dense matrix, DataFrame, or NetworkX graph
            ``weights[i, j]`` belongs to the arc from i to j, and is not negative.
        teleport : float, optional
            The chance that a step jumps to a random node, as every step from a dead end does. By
            default 0 if the graph is strongly connected, and otherwise 0.05.
        normalization : {"random_walk", "symmetric", "none"}
            ``"symmetric"`` gives Chung's normalised matrix Φ^(-1/2) A Φ^(-1/2), which has the same
            eigenvalues, and ``"none"`` gives A. Neither has masses.
        nodes, coords
            As for `Graph`.

        Examples
        --------
        >>> cycle = gsp.Operator.from_directed([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
        >>> gsp.eigenpairs(cycle).values
        array([0. , 1.5, 1.5])
        """
        entries, ids = _weights_of(weights, nodes)
        arcs = summed(entries, ids)
        check_no_overflow("A node's degree", arcs @ np.ones(len(ids)))
        if len(ids) < 2:  # the walk stays where it is
            nothing = sp.csr_array(arcs.shape)
            return cls._normalized(nothing, np.ones(len(ids)), normalization, ids, coords)
        return cls._normalized(*chung_laplacian(arcs, teleport), normalization, ids, coords)

    @classmethod
    def _normalized(
        cls,
        matrix: Matrix,
        degrees: Array,
        normalization: Normalization,
        ids: Sequence[Node],
        coords: Signal | None,
    ) -> Self:
        meaning = meaning_of(normalization)
        degrees = np.where(check_no_overflow("A node's degree", degrees) > 0, degrees, 1.0)
        if meaning.scales_by_degree:
            matrix = scaled_matrix(matrix, degrees**-0.5)
        mass = degrees if meaning.measures_by_degree else None
        return cls.__new__(cls)._assemble(matrix, mass, ids, checked_coords(coords, ids))

    @property
    def matrix(self) -> Matrix:
        """A, as a read-only ``csr_array``.

        Teleportation makes A dense. It is then a ``LinearOperator`` that also has ``diagonal()``
        and ``toarray()``.
        """
        # A new matrix on the same read-only arrays, so that setting its attributes harms nothing.
        own = self._matrix
        sparse = sp.csr_array((own.data.view(), own.indices.view(), own.indptr.view()), own.shape)
        sparse.has_canonical_format = True
        return sparse if self._pair is None else SparseMinusRankTwo(sparse, self._pair.view())

    @property
    def mass(self) -> Array:
        """The (n,) masses."""
        return np.ones(self.n_nodes) if self._mass is None else self._mass.view()

    @property
    def faces(self) -> Array | None:
        """The (triangles, 3) rows of a mesh's corners, or None."""
        return None if self._faces is None else self._faces.view()

    def _part(self, rows: Array) -> Self:
        faces = self._faces
        if faces is not None:
            faces = np.searchsorted(rows, faces[np.isin(faces, rows).all(axis=1)])
        ids = self._index.at(rows)
        parts = frozen_rows(self._mass, rows), ids, frozen_rows(self._coords, rows), faces
        return self.__new__(type(self))._assemble(self._matrix[rows][:, rows], *parts)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _FORMAT,
            "sparse": self._matrix.copy(),
            "pair": self._pair,
            "mass": self._mass,
            "nodes": self.nodes,
            "coords": self._coords,
            "faces": self._faces,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError(
                f"This Operator was saved in format {state['format']}, and this version of gsp "
                f"reads up to format {_FORMAT}. Upgrade gsp."
            )
        sparse, pair = state["sparse"], state["pair"]
        matrix = sparse if pair is None else SparseMinusRankTwo(sparse, pair)
        self._assemble(matrix, state["mass"], state["nodes"], state["coords"], state["faces"])

    def __repr__(self) -> str:
        facts = [counted(self.n_nodes, "node")]
        if self._faces is None:
            facts.append(counted(couplings(self).nnz, "edge"))
        else:
            facts.append(counted(len(self._faces), "face"))
        if self._pair is not None:
            facts.append("with teleportation")
        if self._mass is not None:
            facts.append("with masses")
        return f"Operator({', '.join(facts)})"

    def _repr_html_(self) -> str:
        return self._card({"masses": self.mass})

    def _components(self) -> Components:
        if self._pair is None:
            return super()._components()
        n = self.n_nodes  # teleportation joins them all
        return Components(np.zeros(n, np.intp), np.arange(n), np.array([n]))


def couplings(operator: Operator) -> sp.coo_array:
    """The weight -A_ij of each edge i < j. Teleportation makes no edges."""
    return -sp.triu(operator._matrix, 1, format="coo")


def _weights_of(weights: Any, nodes: Iterable[Node] | None) -> tuple[sp.coo_array, Sequence[Node]]:
    if hasattr(weights, "is_directed"):  # a graph of NetworkX
        return networkx_entries(weights, nodes)
    return square_entries("weights", weights, nodes)


def _checked_mass(mass: Any, ids: Sequence[Node]) -> Array | None:
    if mass is None:
        return None
    if sp.issparse(mass) and mass.shape == (len(ids), len(ids)):
        if mass.count_nonzero() > np.count_nonzero(mass.diagonal()):
            raise ValueError("mass must be diagonal. Lump it, with mass.sum(axis=1).")
        mass = mass.diagonal()
    masses = NodeIndex(ids).align(mass, "mass").astype(np.float64)
    if masses.shape[1:] not in ((), (1,)):
        raise ValueError(f"mass must be one number for each node, got shape {masses.shape}.")
    masses = masses.ravel()
    if not (masses > 0).all():
        row = masses.argmin()
        raise ValueError(
            f"mass must be positive, but is {masses[row]:g} at node {ids[int(row)]!r}."
        )
    return masses

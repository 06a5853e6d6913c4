"""Matrix Market, NumPy, SciPy and MATLAB files."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp

from gsp._checks import checked_coo
from gsp._errors import Option, OptionError, remedy
from gsp._typing import Array
from gsp.graphs import arcs, name_nodes, number_edges
from gsp.io._names import find
from gsp.io._source import check_size
from gsp.io.formats._contents import Contents, check_declared

BANNER = re.compile(r"%MatrixMarket\b(.*)", re.IGNORECASE)
_MATRICES = ["adjacency", "adj", "a", "w", "problema", "gw"]
_COORDS = ["coords", "coordinates", "xy", "xyz", "pos", "problemauxcoord", "gcoords"]


def matrix_market(text: str) -> Contents:
    """Hand SciPy a clean copy: it stops reading a number at a comma, and says nothing."""
    from scipy.io import mminfo, mmread

    if not (banner := BANNER.search(text)):
        raise OptionError(
            "There is no %%MatrixMarket line.",
            *remedy("For an edge list, pass {}.", Option("format", "edges")),
        )
    kind = " ".join(re.findall(r"[a-z-]+", banner[1].lower())).replace("integer", "real")
    body = re.sub(r'\n[ \t]*"?%.*|\n[ \t,;]*(?=\n|$)', "", text[banner.end() :])
    commas_separate = re.match(r"\n[^\n]*\d,", body)  # the line of sizes holds no fraction
    body = body.translate(str.maketrans(';",', "   " if commas_separate else "  ."))
    if stray := re.search(r"[^-+.\deE\s]|\.\d*\.", body):
        line = body[body.rfind("\n", 0, stray.start()) + 1 :].partition("\n")[0]
        raise ValueError(f"The Matrix Market line {line!r} must hold plain numbers only.")
    data = f"%%MatrixMarket {kind}{body}\n".encode()
    try:
        rows, columns, n_entries, layout, _, symmetry = mminfo(io.BytesIO(data))
        check_declared(max(rows, columns), n_entries)
        width = (2 if layout == "coordinate" else 0) + ("pattern" not in kind)
        if re.search(rf"\n *(?:\S+[ \t]+){{{width}}}\S", body[body.find("\n", 1) :]):
            raise ValueError(f"each entry of a {kind} must have {width} numbers")
        triangle = rows * (rows + 1) // 2  # SciPy fills a short one with zeros
        if (layout, symmetry) == ("array", "symmetric") and body.count("\n") - 1 != triangle:
            raise ValueError(f"it must hold {triangle:,} entries")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"This is not a valid Matrix Market file: {error}") from None
    return _square(matrix)


def array_file(data: bytes, format: str, variable: str | None, ends: list[Any]) -> Contents:
    """Find the graph among the arrays of a NumPy or MATLAB file."""
    try:
        arrays = _matlab(data) if format == "mat" else _numpy(data)
    except NotImplementedError:
        raise ValueError("MATLAB 7.3 files are not supported. Save it with -v7.") from None
    except MemoryError:
        raise
    except Exception as error:  # these readers raise whatever damaged bytes lead them to
        raise ValueError(f"This is not a valid .{format} file: {error}") from None
    listing = name_nodes([f"{name} {array.shape}" for name, array in arrays.items()], 12)

    def pick(name: str) -> Any:
        if name not in arrays:
            raise ValueError(f"There is no numeric array {name!r}. The file holds {listing}.")
        return arrays[name]

    if ends:
        return _pairs(np.column_stack([np.ravel(pick(name)) for name in ends]))
    if variable is None:
        candidates = [name for name, array in arrays.items() if _is_square(array)]
        candidates = candidates or [name for name in arrays if name in ("edges", "edge_index")]
        best = 0 if len(candidates) == 1 else find(candidates, _MATRICES)
        if best is None:
            raise OptionError(
                f"Cannot tell which array is the graph among {listing}.",
                *remedy(
                    "Pass {} with the name of a square matrix or an array of pairs, or {} and {} "
                    "with the names of two vectors. For points, use Graph.from_points.",
                    Option("variable"),
                    Option("source"),
                    Option("target"),
                ),
            )
        variable = candidates[best]
    matrix = pick(variable)
    if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.shape.count(2) == 1:
        return _pairs(matrix if matrix.shape[1] == 2 else matrix.T)
    found = find(list(arrays), _COORDS)
    coords = None if found is None else list(arrays.values())[found]
    fits = isinstance(coords, np.ndarray) and coords.shape[:1] == matrix.shape[:1]
    return _square(matrix, coords if fits else None)


def _numpy(data: bytes) -> dict[str, Any]:
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {"array": np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)}
    archive = np.load(io.BytesIO(data), allow_pickle=False)
    check_size(sum(member.file_size for member in archive.zip.infolist()) // 5)
    if {"format", "data", "shape"} <= set(archive):
        return {"matrix": sp.load_npz(io.BytesIO(data))}
    arrays = {}
    for name in archive:
        try:
            arrays[name] = archive[name]
        except ValueError:  # pickled, and so never opened
            continue
    for stem in [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]:
        *parts, shape = (arrays.pop(f"{stem}_{k}") for k in ("data", "indices", "indptr", "shape"))
        arrays[stem] = sp.csr_array(tuple(parts), shape=tuple(shape))
    return _numeric(arrays)


def _matlab(data: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    return _numeric(loadmat(io.BytesIO(data), simplify_cells=True, spmatrix=False))


def _numeric(variables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The arrays of numbers, with those inside a struct named like ``Problem.A``."""
    arrays: dict[str, Any] = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            arrays |= _numeric(value, f"{prefix}{name}.")
        elif hasattr(value, "dtype") and value.dtype.kind in "biufc":
            arrays[prefix + name] = value
    return arrays


def _is_square(array: Any) -> bool:
    return bool(array.ndim == 2 and array.shape[0] == array.shape[1])


def _square(matrix: Any, coords: Array | None = None) -> Contents:
    if not _is_square(matrix):
        raise ValueError(f"An adjacency matrix must be square, but this has shape {matrix.shape}.")
    if matrix.dtype.kind == "c":
        raise ValueError("The matrix is complex, but weights must be real.")
    check_declared(matrix.shape[0])
    return Contents(checked_coo("The matrix", matrix), coords=coords)


def _pairs(ends: Array) -> Contents:
    if not (np.isfinite(ends) & (ends == np.round(ends))).all():
        raise ValueError("The ends of edges must be integers. For points, use Graph.from_points.")
    rows, ids = number_edges(ends.astype(np.int64), None)
    return Contents(arcs(rows[:, 0], rows[:, 1], None, len(ids)), ids, pairs=True, weighted=False)

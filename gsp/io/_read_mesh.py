"""A triangle mesh from an OBJ, OFF, PLY or STL file.

trimesh is not used: it refuses files that mix polygons, and splits every polygon as if it were
convex.
"""

import cmath
import io
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gsp._util.checks import check_choice, finite_array, ignoring_underflow
from gsp._util.typing import Array
from gsp.calculus import Areas, Operator
from gsp.io._source import FilePath, blaming, parsing, read_bytes, suffix

_SAME_PLACE = 1e-10  # of the mesh's extent: vertices are merged on a grid of this spacing
_SLIVER = 1e-4  # of a polygon's area: a fan with a smaller triangle is not used
_PLY_NAMES = {  # for each type code of struct and NumPy
    "b": "char int8",
    "B": "uchar uint8",
    "h": "short int16",
    "H": "ushort uint16",
    "i": "int int32",
    "I": "uint uint32",
    "f": "float float32",
    "d": "double float64",
}
_PLY_TYPES = {name: code for code, names in _PLY_NAMES.items() for name in names.split()}
_STL_HEADER = 84  # bytes, which end in the number of triangles
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


class _Lists(NamedTuple):
    """Lists of any lengths, such as the corners of polygons, with all values in one array."""

    sizes: Array
    values: Array


_Mesh: TypeAlias = tuple[Array, _Lists]
_Property: TypeAlias = tuple[str, str, str]  # of PLY: its name, type, and any type of its length


@ignoring_underflow
def read_mesh(
    path: FilePath,
    *,
    format: str | None = None,
    merge: bool = True,
    areas: Areas = "barycentric",
) -> Operator:
    r"""Read a surface from an OBJ, OFF, PLY or STL file, as `Operator.from_mesh` would build it.

    The rows are the file's vertices in order, whether a face uses them or not. Polygons are split
    into triangles, and all objects in the file become one mesh. Materials and textures are ignored,
    and no other file is opened.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    format : {"obj", "off", "ply", "stl"}, optional
        By default it follows from the extension.
    merge : bool
        Whether to merge vertices that have the same position. Files repeat vertices
        along sharp edges and the seams of textures, which would cut the surface into pieces. With
        False, row i is always the file's i-th vertex.
    areas : {"barycentric", "voronoi"}
        As for `Operator.from_mesh`.

    Returns
    -------
    Operator
        With the vertices as its ``coords``, and the triangles as its ``faces``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "square.obj")
    ...     _ = path.write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    ...     gsp.read_mesh(path)
    Operator(4 nodes, 2 faces, with masses)
    """
    if format is not None:
        check_choice("format", format, _READERS)
    with blaming(path):
        kind = format or suffix(path).removeprefix(".")
        if kind not in _READERS:
            raise ValueError(
                "The name of a mesh must end in .obj, .off, .ply or .stl. Convert the file, or if "
                'it is one of those, say which, as in format="obj".'
            )
        data = read_bytes(path)
        with parsing(kind.upper()):
            vertices, faces = _READERS[kind](data)
        _check_faces(faces, len(vertices), first=1 if kind == "obj" else 0)
        vertices = finite_array("vertices", vertices).astype(np.float64)
        triangles = _triangles(vertices, faces)
        if merge:
            vertices, triangles = _merged(vertices, triangles)
        return Operator.from_mesh(vertices, triangles, areas=areas)


def _check_faces(faces: _Lists, n_vertices: int, *, first: int) -> None:
    """`first` is the number that the file gives to its first vertex."""
    if not len(faces.sizes):
        raise ValueError(
            "The file has no faces: it is cut short, has another format, or holds only points. "
            "For points, use Graph.from_points."
        )
    ends = faces.sizes.cumsum()
    is_bad = faces.sizes < 3
    outside = np.flatnonzero((faces.values < 0) | (faces.values >= n_vertices))
    is_bad[np.searchsorted(ends, outside, side="right")] = True
    if is_bad.any():
        k = is_bad.argmax()
        corners = faces.values[ends[k] - faces.sizes[k] : ends[k]] + first
        raise ValueError(
            f"Face {k + 1} has the corners {corners[:9].tolist()}, but needs three or more of the "
            f"vertices {first} to {n_vertices - 1 + first}."
        )


def _merged(vertices: Array, triangles: Array) -> tuple[Array, Array]:
    """Merge the vertices that share a position into the first of them."""
    spacing = _SAME_PLACE * np.ptp(vertices, axis=0).max() or 1
    places = np.round(vertices / spacing)
    order = np.lexsort(places.T)  # which is stable, so that the first at each place comes first
    is_new = np.append(True, np.diff(places[order], axis=0).any(axis=1))
    first = np.empty(len(order), np.intp)
    first[order] = order[is_new][is_new.cumsum() - 1]
    is_kept = first == np.arange(len(first))
    rows = (is_kept.cumsum() - 1)[first]
    return vertices[is_kept], rows[triangles]


def _triangles(vertices: Array, faces: _Lists) -> Array:
    """Split each polygon as a fan around its first corner, or by ear clipping if the fan folds."""
    starts = faces.sizes.cumsum() - faces.sizes
    parts = []
    for size in np.unique(faces.sizes):
        polygons = faces.values[starts[faces.sizes == size, None] + np.arange(size)]
        fans = polygons[:, [[0, k, k + 1] for k in range(1, size - 1)]]
        if size > 3:
            spokes = vertices[polygons[:, 1:]] - vertices[polygons[:, :1]]
            crosses = np.cross(spokes[:, :-1], spokes[:, 1:])
            normals = crosses.sum(axis=1, keepdims=True)
            areas = (crosses * normals).sum(axis=2)  # signed, and in proportion to the true ones
            folds = areas.min(axis=1) < _SLIVER * areas.mean(axis=1)
            parts += [polygon[_clip_ears(vertices[polygon])] for polygon in polygons[folds]]
            fans = fans[~folds]
        parts.append(fans.reshape(-1, 3))
    return np.vstack(parts)


def _clip_ears(corners: Array) -> Array:
    """The Delaunay triangles within a polygon, as positions among its corners."""
    from mapbox_earcut import triangulate_float64

    centred = corners - corners.mean(axis=0)
    _, _, axes = np.linalg.svd(centred, full_matrices=False)
    flat = np.ascontiguousarray(centred @ axes[:2].T)
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3).tolist()

    # Ear clipping may leave slivers along straight sides. Flipping diagonals removes them.
    points = (flat[:, 0] + 1j * flat[:, 1]).tolist()
    facing = {(t[k - 2], t[k - 1]): t[k] for t in ears for k in range(3)}  # each side's far corner

    def angle(a: int, b: int) -> float:
        apex = points[facing[a, b]]
        return abs(cmath.phase((points[a] - apex) * (points[b] - apex).conjugate()))

    unchecked = list(facing)
    for _ in range(4 * len(points) ** 2):  # a polygon that crosses itself might never settle
        if not unchecked:
            break
        a, b = unchecked.pop()
        if (a, b) in facing and (b, a) in facing and angle(a, b) + angle(b, a) > np.pi + _SLIVER:
            c, d = facing.pop((a, b)), facing.pop((b, a))
            facing |= {(a, d): c, (d, c): a, (c, a): d, (d, b): c, (b, c): d, (c, d): b}
            unchecked += [(a, d), (d, b), (b, c), (c, a)]
    triangles = [(a, b, c) for (a, b), c in facing.items() if a < min(b, c)]
    return np.sort(np.array(triangles, np.intp).reshape(-1, 3))  # in the polygon's orientation


def _obj(data: bytes) -> _Mesh:
    text = re.sub(r"/\S*", "", _text(data).replace("\\\n", " "))  # indices of textures and normals
    lines = np.array(_lines(text), object)
    kinds = np.array([line[:2] for line in lines], "U2")
    is_vertex, is_face = kinds == "v ", kinds == "f "
    vertices = _columns(lines[is_vertex], range(1, 4))
    sizes = np.array([len(line.split()) - 1 for line in lines[is_face]], np.intp)
    corners = _lists(lines[is_face], sizes, 1).values
    # A negative number counts back from the last vertex so far.
    so_far = is_vertex.cumsum()[is_face].repeat(sizes)
    return vertices, _Lists(sizes, np.where(corners < 0, corners + so_far, corners - 1))


def _off(data: bytes) -> _Mesh:
    _, keyword, rest = _text(data).partition("OFF")
    if not keyword:
        raise ValueError("it does not begin with OFF.")
    counts, *lines = _lines(rest)
    n_vertices, n_faces = _columns([counts], range(2), np.uint32)[0].tolist()
    _check_length(n_vertices + n_faces, len(lines))
    faces = _counted_lists(lines[n_vertices : n_vertices + n_faces], 0)
    return _columns(lines[:n_vertices], range(3)), faces


def _stl(data: bytes) -> _Mesh:
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    if b"\0" in data[: 2 * _STL_HEADER]:  # a binary file may begin with "solid" too
        vertices = np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"].reshape(-1, 3)
    else:
        text = _text(data).lower()
        vertices = _columns(re.findall(r"^ *vertex (.*)", text, re.MULTILINE), range(3))
        if len(vertices) % 3 or (len(vertices) and "endsolid" not in text):
            raise ValueError("it is cut short, or a facet does not have three vertices.")
    return vertices, _Lists(np.full(len(vertices) // 3, 3), np.arange(len(vertices)))


def _ply(data: bytes) -> _Mesh:
    end = re.search(rb"end_header[ \t]*\r?\n", data)
    if not end:
        raise ValueError("it has no header that ends with end_header.")
    header = _text(data[: end.start()])
    byte_order = ">" if "format binary_big" in header else "<"
    lines = _lines(_text(data[end.end() :])) if "format ascii" in header else None
    body, start = io.BytesIO(data[end.end() :]), 0
    vertices, faces = np.empty((0, 3)), _counted_lists([], 0)
    for name, count, properties in _ply_elements(header):
        names = [name for name, _, _ in properties]
        wanted = {"vertex": ["x", "y", "z"], "face": ["vertex_indices", "vertex_index"]}
        chosen = [names.index(column) for column in wanted.get(name, []) if column in names]
        if name in wanted and len(chosen) != (3 if name == "vertex" else 1):
            raise ValueError(f"its {name} element has no {', '.join(wanted[name])}.")
        if lines is None:
            values = _binary_records(body, count, properties, byte_order)
            if name == "vertex":
                vertices = np.column_stack([values[k].values for k in chosen])
            elif name == "face":
                faces = _Lists(values[chosen[0]].sizes, values[chosen[0]].values.astype(np.intp))
            continue
        own, start = lines[start : start + count], start + count
        _check_length(start, len(lines))
        if any(length for _, _, length in properties[: max(chosen, default=0)]):
            raise ValueError(f"its {name} element begins with a list that gsp cannot skip.")
        if name == "vertex":
            vertices = _columns(own, chosen)
        elif name == "face":
            faces = _counted_lists(own, chosen[0])
    return vertices, faces


def _ply_elements(header: str) -> list[tuple[str, int, list[_Property]]]:
    """The name, the number of records and the properties of each element."""
    elements: list[tuple[str, int, list[_Property]]] = []
    for keyword, *words in map(str.split, _lines(header)):
        if keyword == "element":
            if len(words) != 2 or not words[1].isdecimal():
                raise ValueError(f"'element {' '.join(words)}' must give a name and a count.")
            elements.append((words[0], int(words[1]), []))
        elif keyword == "property":
            if not (elements and words[1:] and set(words[:-1]) <= {"list", *_PLY_TYPES}):
                raise ValueError(f"'property {' '.join(words)}' has no element, or no known type.")
            length = _PLY_TYPES[words[1]] if words[0] == "list" else ""
            elements[-1][2].append((words[-1], _PLY_TYPES[words[-2]], length))
    return [element for element in elements if element[2]]


def _binary_records(
    body: io.BytesIO, count: int, properties: list[_Property], byte_order: str
) -> list[_Lists]:
    """The values of each property. One that is not a list has one value in each record."""

    def unpack(kind: str, n: int) -> tuple[float, ...]:
        layout = struct.Struct(f"{byte_order}{n}{kind}")
        if len(chunk := body.read(layout.size)) < layout.size:
            raise ValueError("it is cut short.")
        return layout.unpack(chunk)

    def record() -> list[tuple[float, ...]]:
        return [
            unpack(kind, int(unpack(size, 1)[0]) if size else 1) for _, kind, size in properties
        ]

    # Usually all records have the sizes of the first, and NumPy can read them at once.
    start = body.tell()
    sizes = [len(values) for values in record()] if count else [0] * len(properties)
    fields: list[tuple[Any, ...]] = []
    for k, (_, kind, length) in enumerate(properties):
        fields += [(f"size{k}", byte_order + length)] if length else []
        fields += [(f"values{k}", byte_order + kind, (sizes[k],))]
    dtype = np.dtype(fields)
    body.seek(start)
    if len(chunk := body.read(count * dtype.itemsize)) == count * dtype.itemsize:
        table = np.frombuffer(chunk, dtype, count)
        lists = [k for k, (_, _, length) in enumerate(properties) if length]
        if all((table[f"size{k}"] == sizes[k]).all() for k in lists):
            return [
                _Lists(np.full(count, n), table[f"values{k}"].ravel()) for k, n in enumerate(sizes)
            ]
    body.seek(start)
    columns = zip(*(record() for _ in range(count)), strict=True)
    return [_Lists(np.array([*map(len, column)]), np.concatenate(column)) for column in columns]


def _text(data: bytes) -> str:
    """The text without tabs and comments. Only names can be other than ASCII, and are not used."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()
    return re.sub("#.*", "", text).replace("\t", " ")


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))


def _columns(lines: Sequence[str] | Array, columns: Sequence[int], dtype: type = float) -> Array:
    """Some columns of numbers."""
    if not len(lines):
        return np.empty((0, len(columns)), dtype)
    try:
        return np.loadtxt(list(lines), dtype, comments=None, usecols=columns, ndmin=2)
    except ValueError:
        if len(lines) > 1:  # one of the halves fails too, which leads to the line
            _columns(lines[: len(lines) // 2], columns, dtype)
            _columns(lines[len(lines) // 2 :], columns, dtype)
        raise ValueError(f"the line {lines[0][:80]!r} has too few plain numbers.") from None


def _counted_lists(lines: list[str], column: int) -> _Lists:
    """Polygons whose lines give the number of corners in a column, and the corners after it."""
    return _lists(np.array(lines, object), _columns(lines, [column], np.intp)[:, 0], column + 1)


def _lists(lines: Array, sizes: Array, column: int) -> _Lists:
    """Polygons whose corners start in a column. Those of one size are read together."""
    if len(lines) and not 0 < sizes.min() <= sizes.max() < len(lines[sizes.argmax()]):
        raise ValueError("a face has no corners, or fewer than it declares.")
    starts = sizes.cumsum() - sizes
    corners = np.empty(sizes.sum(), np.intp)
    for size in np.unique(sizes):
        chosen = sizes == size
        values = _columns(lines[chosen], range(column, column + size), np.intp)
        corners[starts[chosen, None] + np.arange(size)] = values
    return _Lists(sizes, corners)


def _check_length(announced: int, found: int) -> None:
    if found < announced:
        raise ValueError(f"it is cut short, after {found:,} of {announced:,} lines.")


_READERS: dict[str, Callable[[bytes], _Mesh]] = {"obj": _obj, "off": _off, "ply": _ply, "stl": _stl}

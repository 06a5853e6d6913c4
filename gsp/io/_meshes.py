"""A triangle mesh from a file. trimesh parses it from memory, and so can open no other file."""

import io
import re
from collections.abc import Callable
from typing import Any, AnyStr

import numpy as np

from gsp._util.checks import check_choice, finite_array, ignoring_underflow
from gsp._util.typing import Array
from gsp.calculus import Areas, Operator
from gsp.io._source import FilePath, blaming, read_bytes, suffix

_PLY_ELEMENT = rb"element\s+(\S+)\s+(\d+)(?:\s+property\s+(\S+))?"
_SAME_PLACE = 1e-10  # of the mesh's extent: corners are merged on a grid of this spacing


@ignoring_underflow
def read_mesh(
    path: FilePath,
    *,
    format: str | None = None,
    merge: bool | None = None,
    areas: Areas = "barycentric",
) -> Operator:
    r"""Read a surface from an OBJ, OFF, PLY or STL file, as `Operator.from_mesh` would build it.

    Row i is the file's i-th vertex, whether a face uses it or not, so values that were saved beside
    the mesh line up. Polygons are split into triangles, and all objects in the file become one
    mesh. Materials and textures are ignored, and no other file is opened.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    format : {"obj", "off", "ply", "stl"}, optional
        By default the extension tells.
    merge : bool, optional
        Whether vertices at one place become one, in the order of their first appearance. That
        closes seams. By default only for STL, which repeats the corners of every triangle.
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
        vertices, faces = _parsed(kind, read_bytes(path))
        if merge or (merge is None and kind == "stl"):
            vertices, faces = _merged(vertices, faces)
        return Operator.from_mesh(vertices, faces, areas=areas)


def _parsed(kind: str, data: bytes) -> tuple[Array, Array]:
    """The vertices and triangles of all objects in a file."""
    from trimesh.geometry import triangulate_quads

    try:
        loaded = _READERS[kind](data)
    except MemoryError:
        raise
    except Exception as error:  # trimesh raises whatever its parsing runs into
        cause = str(error).rstrip(".!") or type(error).__name__
        raise ValueError(f"The file cannot be read as {kind.upper()}: {cause}.") from None
    all_vertices, all_faces, n_vertices = [], [], 0
    for part in loaded.get("geometry", {"": loaded}).values():
        if part.get("faces") is not None and len(part["faces"]):
            all_vertices.append(finite_array("vertices", part["vertices"]))
            all_faces.append(triangulate_quads(part["faces"]).reshape(-1, 3) + n_vertices)
            n_vertices += len(part["vertices"])
    if not all_faces:
        raise ValueError(
            f"The file has no faces: it is cut short, is not {kind.upper()}, or holds only points. "
            "For points, use Graph.from_points."
        )
    return np.vstack(all_vertices).astype(np.float64), np.vstack(all_faces)


def _merged(vertices: Array, faces: Array) -> tuple[Array, Array]:
    if faces.min() < 0 or faces.max() >= len(vertices):
        return vertices, faces  # for Operator.from_mesh to name the face
    spacing = _SAME_PLACE * np.ptp(vertices, axis=0).max() or 1
    places = np.round(vertices / spacing)
    _, first, inverse = np.unique(places, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return vertices[first[order]], np.argsort(order)[inverse.ravel()][faces]


def _obj(data: bytes) -> dict[str, Any]:
    """Textures and materials are taken out, or trimesh would copy the vertices at their seams."""
    from trimesh.exchange.obj import load_obj

    vertices: list[str] = []
    faces = []
    for kind, *fields in _lines(_text(data).replace("\\\n", " ")):
        if kind == "v":
            if len(fields) < 3:
                raise ValueError(f"vertex {len(vertices) + 1} has fewer than three coordinates")
            vertices.append(" ".join(["v", *fields[:3]]))
        elif kind == "f":
            corners = [int(field.partition("/")[0]) for field in fields]
            # A negative number counts back from the last vertex so far.
            faces.append([i + len(vertices) + 1 if i < 0 else i for i in corners])
    for number, corners in enumerate(faces, 1):
        if len(corners) < 3 or min(corners) < 1 or max(corners) > len(vertices):
            raise ValueError(
                f"face {number} has the corners {corners}, and needs three or more of the vertices "
                f"1 to {len(vertices)}"
            )
    plain = "\n".join([*vertices, *(" ".join(["f", *map(str, corners)]) for corners in faces)])
    return load_obj(io.StringIO(plain), maintain_order=True, skip_materials=True) if faces else {}


def _off(data: bytes) -> dict[str, Any]:
    from trimesh.exchange.off import load_off

    _, keyword, rest = "\n".join(map(" ".join, _lines(_text(data)))).partition("OFF")
    if not keyword:
        raise ValueError("it does not begin with OFF")
    counts, *lines = rest.strip().split("\n")
    n_vertices, n_faces = map(int, counts.split()[:2])
    _check_length(n_vertices + n_faces, len(lines))
    _check_corners(lines[n_vertices : n_vertices + n_faces])
    return load_off(io.StringIO(keyword + rest))


def _ply(data: bytes) -> dict[str, Any]:
    from trimesh.exchange.ply import load_ply

    # Comments may be in any encoding, and name textures.
    header, end, body = data.partition(b"end_header")
    header = re.sub(rb"(?m)^(comment|obj_info)\b.*\n", b"", header)
    if not end:
        raise ValueError("it has no header that ends with end_header")
    if b"format ascii" in header:
        lines = [line for line in body.splitlines() if line.strip()]
        start = 0
        for name, count, first_property in re.findall(_PLY_ELEMENT, header):
            if name == b"face" and first_property == b"list":
                _check_corners(lines[start : start + int(count)])
            start += int(count)
        _check_length(start, len(lines))
        body = b"\n".join([b"", *lines])
    return load_ply(io.BytesIO(header + end + body), fix_texture=False, skip_materials=True)


def _stl(data: bytes) -> dict[str, Any]:
    from trimesh.exchange.stl import load_stl

    return load_stl(io.BytesIO(data))


def _text(data: bytes) -> str:
    """Only names and comments can be other than ASCII, and those are not needed."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()


def _lines(text: str) -> list[list[str]]:
    """The words of each line that has any before a comment."""
    words = (line.partition("#")[0].split() for line in text.split("\n"))
    return [line for line in words if line]


def _check_corners(faces: list[AnyStr]) -> None:
    """Each line begins with its number of corners. trimesh would drop a short one in silence."""
    for number, line in enumerate(faces, 1):
        count, *corners = line.split()
        if min(int(count), len(corners)) < 3 or len(corners) < int(count):
            raise ValueError(f"face {number} has fewer than three corners, or is cut short")


def _check_length(announced: int, found: int) -> None:
    if found < announced:
        raise ValueError(f"it is cut short, after {found:,} of {announced:,} lines")


_READERS: dict[str, Callable[[bytes], dict[str, Any]]] = {
    "obj": _obj,
    "off": _off,
    "ply": _ply,
    "stl": _stl,
}

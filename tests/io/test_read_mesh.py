import gzip
import struct

import numpy as np
import pytest
import trimesh

import gsp
from tests.operators import sphere
from tests.support import assert_close

# A square and a triangle on its side. Nothing uses the first vertex or the last.
VERTICES = [[9, 9, 9], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0.5, 1], [7, 7, 7]]
FACES = [[1, 2, 3], [1, 3, 4], [2, 3, 5]]
POINTS = "".join(f"{x} {y} {z}\n" for x, y, z in VERTICES)
V = "".join(f"v {line}\n" for line in POINTS.splitlines())
OFF = f"OFF\n7 2 0\n{POINTS}4 1 2 3 4\n3 2 5 3\n"
PLY = (
    "ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex 7\n"
    "property float x\nproperty float y\nproperty float z\nelement face 2\n"
    f"property list uchar int vertex_indices\nend_header\n{POINTS}4 1 2 3 4\n3 2 5 3\n"
)
FILES = {
    "plain.obj": f"{V}f 2 3 4 5\nf 3 6 4\n",
    "seams.obj": f"mtllib skin.mtl\n{V}vt 0 0\nvt 1 1\nvn 0 0 1\no a\nusemtl red\n"
    "f 2/1/1 3/1/1 4/1/1 5/2/1\no b\nusemtl blue\ng g\ns off\nf 3/2 6/2 4/2\nl 1 2\n",
    "normals.obj": f"{V}vn 0 0 1\nf 2//1 3//1 4//1 5//1\nf 3//1 6//1 4//1\n",
    "relative.obj": V.replace("v 2 0.5", "f -4 -3 -2 -1\nv 2 0.5") + "f -5 -2 -4\n",
    "typed.OBJ": f"# café\n\n{V}  f 2 3 \\\n4 5 # a square\nf 3 6 4".replace(" ", "\t "),
    "colours.obj": V.replace("1 0\n", "1 0 0.5 0.5 0.5\n") + "f 2 3 4 5\nf 3 6 4\n",
    "plain.off": OFF,
    "commented.off": "# OFF by hand\n"
    + OFF.replace("OFF\n", "OFF").replace("4\n", "4 9 9 9 # a\n\n"),
    "plain.ply": PLY,
    "spaced.ply": PLY.replace("skin", "café").replace("7 7 7\n", "7 7 7\n\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_vertices_keep_their_order_however_the_file_was_saved(name, tmp_path):
    for encoding, newline in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r\n")]:
        (tmp_path / name).write_text(FILES[name], encoding, newline=newline)
        mesh = gsp.read_mesh(tmp_path / name)
        assert mesh.coords.tolist() == VERTICES
        assert sorted(np.sort(mesh.faces).tolist()) == FACES


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("obj", {}),
        ("off", {}),
        ("ply", {}),
        ("ply", {"encoding": "ascii"}),
        ("stl", {}),
        ("stl_ascii", {}),
    ],
)
def test_each_format_gives_the_same_surface(kind, options, tmp_path):
    vertices, faces = sphere(40)
    data = trimesh.Trimesh(vertices, faces, process=False).export(file_type=kind, **options)
    path = tmp_path / f"sphere.{kind[:3]}.gz"
    path.write_bytes(gzip.compress(data if isinstance(data, bytes) else data.encode()))
    mesh = gsp.read_mesh(path, areas="voronoi")
    assert_close(mesh.coords[mesh.faces], vertices[faces], 1e-6)
    expected = gsp.eigenpairs(gsp.Operator.from_mesh(vertices, faces, areas="voronoi")).values
    assert_close(gsp.eigenpairs(mesh).values, expected, 1e-4)


def test_the_solids_of_an_stl_file_are_joined_at_their_corners(tmp_path):
    facet = "solid\nfacet normal 0 0 1\nouter loop\n{}endloop\nendfacet\nendsolid\n"
    solids = [["0 0 0", "1 0 0", "1 1 0"], ["-0 1e-17 0", "1 1 0", "0 1 0"]]
    text = "".join(facet.format("".join(f"vertex {v}\n" for v in solid)) for solid in solids)
    (tmp_path / "square").write_text(text)
    assert gsp.read_mesh(tmp_path / "square", format="stl").faces.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_seams_are_closed_unless_the_rows_must_stay(tmp_path):
    (tmp_path / "seam.obj").write_text(f"{V}v 1 0 0\nf 2 3 4 5\nf 8 6 4\n")
    assert gsp.read_mesh(tmp_path / "seam.obj", merge=False).n_nodes == 8
    assert gsp.read_mesh(tmp_path / "seam.obj").coords.tolist() == VERTICES


def saved_mesh(path, vertices, faces):
    """Write polygons in the format that the name shows. A PLY file has values around its lists."""
    points = [" ".join(map(repr, vertex)) for vertex in np.asarray(vertices, float).tolist()]
    lists = [" ".join(map(str, [len(face), *face])) for face in faces]
    header = (
        f"ply\nformat {path.stem} 1.0\nelement vertex {len(points)}\nproperty double x\n"
        f"property double y\nproperty float64 z\nelement face {len(faces)}\nproperty short kind\n"
        "property list uchar int vertex_indices\nproperty uchar red\nend_header"
    )
    if path.suffix == ".obj":
        lines = [f"v {point}" for point in points]
        lines += [" ".join(["f", *(str(k + 1) for k in face)]) for face in faces]
    elif path.suffix == ".off":
        lines = ["OFF", f"{len(points)} {len(faces)} 0", *points, *lists]
    else:
        lines = [header, *points, *(f"7 {line} 255" for line in lists)]
    data = "\n".join(lines).encode()
    if path.stem.startswith("binary"):
        order = ">" if "big" in path.stem else "<"
        records = [struct.pack(f"{order}hB{len(f)}iB", 7, len(f), *f, 255) for f in faces]
        data = b"".join(
            [f"{header}\n".encode(), np.asarray(vertices, f"{order}d").tobytes(), *records]
        )
    path.write_bytes(data)
    return path


NAMES = ["a.obj", "a.off", "ascii.ply", "binary_little_endian.ply", "binary_big_endian.ply"]


def areas_of(mesh):
    a, b, c = mesh.coords[mesh.faces].swapaxes(0, 1)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


@pytest.mark.parametrize("name", NAMES)
def test_a_cube_with_its_own_vertices_for_each_side_is_one_surface(name, tmp_path):
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    sides = [np.insert(square, axis, level, axis=1) for axis in range(3) for level in (0, 1)]
    faces = np.arange(24).reshape(6, 4).tolist()
    mesh = gsp.read_mesh(saved_mesh(tmp_path / name, np.vstack(sides), faces))
    assert (mesh.n_nodes, areas_of(mesh).sum()) == (8, 6)
    assert gsp.eigenpairs(mesh).values[1] > 1


@pytest.mark.parametrize("name", NAMES)
def test_a_file_may_mix_polygons(name, tmp_path):
    house = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [1, 3, 0], [0, 2, 0], [3, 0, 0], [3, 2, 0], [4, 1, 0]]
    faces = [[5, 7, 6], [0, 1, 2, 3, 4], [1, 5, 6, 2]]
    mesh = gsp.read_mesh(saved_mesh(tmp_path / name, house, faces))
    assert (len(mesh.faces), areas_of(mesh).sum()) == (6, 8)


@pytest.mark.parametrize(
    ("corners", "area"),
    [
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
        ([(0, 0), (1, 0), (2, 0), (2, 1), (0, 1)], 2),
        ([(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (3, 2), (2, 2), (0, 2), (0, 1)], 6),
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
    ],
)
def test_a_polygon_is_covered_once_and_without_slivers(corners, area, tmp_path, rng):
    n = len(corners)
    for start in range(2 * n):
        rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0] if start < n else np.eye(3)
        vertices = (np.pad(corners, [(0, 0), (0, 1)]) @ rotation).round(7)
        face = np.roll(range(n), start).tolist()
        mesh = gsp.read_mesh(saved_mesh(tmp_path / "a.obj", vertices, [face]))
        assert areas_of(mesh).sum() == pytest.approx(area)
        a, b, c = mesh.coords[mesh.faces].swapaxes(0, 1)
        upward = np.cross(rotation[0], rotation[1])
        assert (np.cross(b - a, c - a) @ upward > 0).tolist() == [True] * (n - 2)
        assert areas_of(mesh).min() > 0.4


@pytest.mark.parametrize("name", ["seams.obj", "plain.ply"])
def test_no_other_file_is_opened(name, tmp_path, monkeypatch):
    for file, text in [(name, FILES[name]), ("skin.mtl", "newmtl red\n"), ("skin.png", "")]:
        (tmp_path / file).write_text(text)
    monkeypatch.chdir(tmp_path)
    opened, real_open = [], open

    def recording(file, *arguments, **options):
        opened.append(str(file))
        return real_open(file, *arguments, **options)

    monkeypatch.setattr("builtins.open", recording)
    monkeypatch.setattr("io.open", recording)
    gsp.read_mesh(name)
    assert opened == [name]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.glb", "x", "must end in .obj"),
        ("a.obj", "", "empty"),
        ("a.obj", V, "no faces.*from_points"),
        ("a.obj", f"{V}f 0 1 2\n", r"Face 1 has the corners \[0, 1, 2\]"),
        ("a.obj", f"{V}f 2 3 4\nf 2 3", "Face 2 has the corners"),
        ("a.obj", f"{V}f 2 3 8\n", "vertices 1 to 7"),
        ("a.obj", f"v 1 2\n{V}f 2 3 4\n", "'v 1 2' has too few"),
        ("a.obj", V.replace("0.5", "0,5") + "f 2 3 4\n", "'v 2 0,5 1' has too few"),
        ("a.obj", V.replace("0.5", "nan") + "f 2 3 4\n", "finite"),
        ("a.off", OFF[:-8], "cut short, after 8 of 9 lines"),
        ("a.off", V, "does not begin with OFF"),
        ("a.ply", PLY[:-8], "cut short"),
        ("a.ply", PLY[:-3], "'3 2 5' has too few"),
        ("a.off", OFF[:-3], "'3 2 5' has too few"),
        ("a.ply", PLY.replace("3 2 5 3", "3 2 5 30"), "Face 2 has the corners .2, 5, 30"),
        ("a.ply", OFF, "no header"),
        ("a.stl", "solid\nfacet normal 0 0 1\n", "no faces"),
    ],
)
def test_a_bad_file_is_named_and_explained(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"^{name}: .*({message})"):
        gsp.read_mesh(tmp_path / name)

"""How values show themselves in Jupyter."""

from xml.etree import ElementTree

import numpy as np

import gsp


def table(value):
    page = ElementTree.fromstring(value._repr_html_())
    return page, [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_a_graph_shows_its_facts():
    graph = gsp.Graph.from_edges([(0, 1), (1, 2), (3, 3)], [1, 2.5, 4])
    assert dict(table(graph)[1]) == {
        "nodes": "0, 1, 2, 3",
        "components": "2, the largest of 3 nodes",
        "degrees": "1 to 4",
        "weights": "1 to 4",
        "self-loops": "1",
    }
    assert table(gsp.Graph(np.zeros((0, 0))))[1] == [["nodes", "none"]]


def test_node_names_are_neither_markup_nor_mathematics():
    page, rows = table(gsp.Graph.from_edges([("<i>a & b</i>", "$x^2$")]))
    assert rows[0] == ["nodes", "'<i>a & b</i>', '$x^2$'"]
    assert not list(page.iter("i"))
    assert all(text == "$" for text in page.itertext() if "$" in text)


def test_a_verification_shows_the_report_that_it_prints(karate):
    check = gsp.verify_proposition1(karate, 0.1 * np.sin(np.arange(34)), p=1.5, mu=0.1)
    page, rows = table(check)
    assert [row[1:] for row in rows[1:]] == [
        ["4", "0", "4"],
        ["18", "12", "30"],
        ["22", "12", "34"],
    ]
    assert " ".join(page.itertext()).split() == str(check).split()


def test_results_and_responses_show_a_small_picture(karate):
    x = np.sin(np.arange(34))
    for value, n_curves in [
        (gsp.filters.heat(2) * gsp.filters.highpass(0.1), 1),
        (gsp.filters.meyer(4), 4),
        (gsp.filters.tight_frame(gsp.filters.mexican_hat(3)), 4),
        (gsp.eigenpairs(karate), 1),
        (gsp.spectral_density(karate), 1),
        (gsp.denoise(karate, np.c_[x, x], p=2, mu=1), 2),
        (gsp.power_spectrum(karate, x), 1),
        (gsp.frequency_response(karate, np.tanh, x), 1),
    ]:
        page, _ = table(value)
        assert repr(value) in "".join(page.itertext())
        _, *curves = page.iter("path")
        assert len(curves) == n_curves
        assert not any("nan" in curve.get("d") for curve in curves)

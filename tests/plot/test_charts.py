import dataclasses

import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_hex

import gsp
from gsp import plot
from gsp.plot import BLUE, ORANGE

X = 0.1 * np.sin(np.arange(34))


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.slow
def test_unconverged_ritz_values_have_bars_that_hold_an_eigenvalue(karate):
    exact, ritz = gsp.eigenpairs(karate), gsp.lanczos(gsp.laplacian(karate), X, 6).ritz()
    ax = plot.spectrum(ritz, ax=plot.spectrum(exact, label="$exact"), label="Ritz")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), exact.values)
    none, bars = (collection.get_segments() for collection in ax.collections)
    assert (len(none), len(bars), key(ax)) == (0, 6, ["$exact", "Ritz"])
    assert all(
        ((low <= exact.values) & (exact.values <= high)).any() for (_, low), (_, high) in bars
    )


def test_the_energy_adds_up_to_what_the_spectrum_holds(karate, normalization):
    spectrum = gsp.eigenpairs(karate, normalization=normalization)
    x = spectrum.vectors[:, [1, 5]] @ [3e200, 4e200]
    running = plot.energy(spectrum, x).figure.axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(running[[1, 2, 5, 6, -1]], [0, 0.36, 0.36, 1, 1], atol=1e-12)
    partial = plot.energy(gsp.eigenpairs(karate, 3, normalization=normalization), x)
    assert partial.patches[0].get_data().values.sum() == pytest.approx(0.36)


@pytest.mark.slow
def test_the_band_round_an_estimated_density_holds_the_true_one():
    ax = plot.density(gsp.graphs.ring(1000))
    assert np.trapezoid(*ax.lines[0].get_xydata().T[::-1]) == pytest.approx(1, abs=1e-3)
    at = np.linspace(0.1, 1.9, 19)
    [band] = ax.figure.axes[1].collections[0].get_paths()
    assert band.contains_points(np.column_stack([at, np.arccos(1 - at) / np.pi])).all()


def test_a_bank_shows_its_total_over_the_spectrum():
    ax = plot.response([np.sin, np.cos], spectrum=[0.5, 3])
    sine, _, total = (line.get_xydata().T for line in ax.lines)
    assert ax.get_xlim() == (0, 3)
    np.testing.assert_allclose(sine[1], np.sin(sine[0]))
    np.testing.assert_allclose(total[1], 1)
    assert plot.response(gsp.filters.meyer(3, bound=20)).get_xlim() == (0, 20)
    assert key(plot.response({"_a": np.sin, 2: lambda _: 1}, interval=(-1, 1))) == ["_a", "2"]


@pytest.mark.slow
def test_p_eigenvalues_lie_under_their_bound_and_reach_it_on_a_star(normalization):
    star, options = gsp.Graph.from_networkx(nx.star_graph(4)), {"normalization": normalization}
    spectra = [
        gsp.p_eigenpairs(star, k, p=p, which=end, **options)
        for p in (3, 1.5)
        for k, end in [(1, "largest"), (2, "smallest")]
    ]
    ax = plot.p_eigenvalues(star, spectra)
    second, largest, bound = (line.get_xydata() for line in ax.lines[:3])
    np.testing.assert_allclose(largest, bound[[0, -1]], rtol=1e-7)
    np.testing.assert_allclose(second, [[1.5, 1], [3, 1]], rtol=1e-7)
    assert ("the paper's bound" in key(ax)) == (normalization == "symmetric")


def test_the_regime_map_colours_each_node_by_its_verdict(karate):
    found = gsp.filter_regimes(karate, X, p=1.5, mu=0.1)
    ax = plot.regimes(karate, found)
    colours = np.array([to_hex(colour) for colour in ax.collections[-1].get_facecolors()])
    np.testing.assert_array_equal(colours == BLUE, found.predicted)
    np.testing.assert_array_equal(colours == ORANGE, ~found.low_pass)
    assert key(ax) == ["low-pass (4)", "low-pass, not predicted (18)", "low-high-pass (12)"]


def test_only_the_low_pass_responses_stay_above_zero(karate):
    ax = plot.node_responses(gsp.filter_regimes(karate, X, p=1.5, mu=0.1))
    low, high = (np.array(lines.get_segments())[:, -1, 1] for lines in ax.collections)
    assert ((low >= 0).sum(), (high < 0).sum()) == (len(low), len(high)) == (22, 12)


@pytest.mark.slow
@pytest.mark.parametrize(("p", "scale"), [(1.5, 1), (3, 100)])
def test_no_node_lies_in_the_shade_unless_it_is_crossed(karate, p, scale):
    check = gsp.verify_proposition1(karate, scale * X, p=p, mu=0.1)
    *dots, shade = plot.verification(check).collections
    points = np.vstack([group.get_offsets() for group in dots])
    np.testing.assert_array_equal(np.sort(points[:, 1]), np.sort(check.measured_cutoff))
    off_diagonal = points[~np.isclose(*points.T)]
    assert not shade.get_paths()[0].contains_points(off_diagonal).any()
    assert shade.get_paths()[0].contains_points(off_diagonal[:, ::-1]).all()

    wrong = dataclasses.replace(check, measured_cutoff=check.predicted_cutoff * (p - 1.6))
    assert "against the theorem (34)" in key(plot.verification(wrong))


def test_training_curves_mark_the_best_score():
    for score, best in [("validation_accuracy", [1, 0.9]), ("validation_mae", [2, 0.1])]:
        ax = plot.history({"train_loss": [3, 2, 1], score: [0.5, 0.9, 0.1]})
        assert ax.lines[0].get_ydata().tolist() == [3, 2, 1]
        assert ax.figure.axes[1].lines[-1].get_xydata().tolist() == [best]


def test_entropy_is_that_of_the_normalised_aggregation_weights():
    star = gsp.Graph.from_networkx(nx.star_graph(2))
    # The gradients on the two edges are 1 and 3, so at p = 1 the centre hears 3/4 and 1/4.
    weights = gsp.message_weights(star, [0, 1, 3], p=1, mu=1, eps=0)
    assert key(plot.entropy(star, weights)) == [
        f"equal weights (mean {np.log(2):.2f})",
        f"these weights (mean {np.log(4) - 0.75 * np.log(3):.2f})",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: plot.spectrum(g), r"Pass gsp.eigenpairs\(graph\)"),
        (lambda g: plot.spectrum(np.eye(2)), r"a \(k,\) array"),
        (lambda g: plot.response([1, 2]), "a function of λ"),
        (lambda g: plot.response(np.sin, interval=(1, 0)), "end of interval"),
        (lambda g: plot.regimes(g, X), "gsp.filter_regimes"),
        (lambda g: plot.regimes(g.subgraph([0]), gsp.filter_regimes(g, X, p=2, mu=1)), "34 nodes"),
        (lambda g: plot.verification(gsp.filter_regimes(g, X, p=2, mu=1)), "verify_proposition1"),
        (lambda g: plot.p_eigenvalues(g, [gsp.eigenpairs(g)]), "gsp.p_eigenpairs"),
        (lambda g: plot.history([1, 2]), "dict of sequences"),
        (lambda g: plot.entropy(g, X), "gsp.message_weights"),
    ],
)
def test_bad_input_is_explained(karate, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(karate)


@pytest.mark.parametrize(
    ("metric", "best"), [("accuracy", 0.9), ("roc_auc", 0.9), ("f1", 0.9), ("mae", 0.2)]
)
def test_the_best_epoch_depends_on_the_metric(metric, best):
    [entry] = key(plot.history({f"validation_{metric}": [0.5, 0.9, 0.2]}).figure.axes[1])
    assert entry.endswith(f"(best {best})")


@pytest.mark.parametrize("n", [200, 1200])
def test_a_constant_has_all_its_energy_at_zero_and_a_wave_at_its_frequency(n):
    graph = gsp.graphs.sensor(n)
    heights, _, _ = plot.energy(graph, np.full(n, 280.0)).patches[0].get_data()
    assert heights[0] == pytest.approx(1)
    wave = np.cos(np.pi * np.arange(n) / 2)  # λ = 1 on a ring
    heights, edges, _ = plot.energy(gsp.graphs.ring(n), wave).patches[0].get_data()
    assert heights.sum() == pytest.approx(1)
    assert heights[abs(edges[:-1] - 1) < 0.15].sum() > 0.98


def test_a_partial_spectrum_does_not_crop_a_bank():
    lowest = gsp.eigenpairs(gsp.graphs.path(200), 5)
    for bank in (gsp.filters.meyer(4), gsp.filters.meyer(4, bound=2)):
        ax = plot.response(bank, spectrum=lowest)
        assert ax.get_xlim() == (0, 2)
        assert all(np.ptp(line.get_ydata()) > 0.99 for line in ax.lines[:4])


def test_a_measured_response_shows_its_gain_and_its_empty_bands(karate):
    measured = gsp.frequency_response(karate, lambda x: gsp.affinity(karate) @ x, np.ones(34))
    ax = plot.response(measured)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), measured.gain)
    assert len(ax.patches) == np.isnan(measured.gain).sum() > 0


def test_node_responses_end_where_the_frequencies_do(karate):
    x = 100 * np.sin(np.arange(34))
    check = gsp.verify_proposition1(karate, x, p=1.5, mu=0.1)
    highest = np.linalg.eigvalsh(gsp.frozen_laplacian(karate, x, p=1.5).toarray())[-1]
    for found in (check, check.regimes):
        assert (
            highest / 3 < plot.node_responses(found).get_xlim()[1] <= highest < check.regimes.band
        )

"""What a release's experiments stored is still found, read and reused."""

import json
import pickle
import shutil
import tomllib

import pandas as pd
import pytest

from gsp.experiments import Model, Reproduction, reproduce, search
from tests.release.record_runs import FILES, MODEL, SEARCH, SWEEP, checkpoint_names
from tests.release.test_pickles import modules_named

pytestmark = pytest.mark.parametrize(
    "release", sorted(FILES.glob("*/experiments")), ids=lambda path: path.parent.name
)


@pytest.fixture
def out(release, tmp_path, monkeypatch):
    """A folder with the release's runs and settings, in which nothing may be trained."""
    monkeypatch.setattr("gsp.experiments._sweep.on_machine", lambda *_: pytest.fail("It trains."))
    shutil.copytree(release / "runs", tmp_path / "runs")
    shutil.copy(release / "settings.toml", tmp_path)
    return tmp_path


@pytest.mark.slow
def test_a_sweep_trains_nothing_again_and_gives_the_same_tables(release, out):
    result = reproduce(**SWEEP, out=out)
    printed = (release / "printed.txt").read_text("utf-8")
    assert str(result).split() == printed.replace("φ", "phi").split()
    for name in ("csbm-quick.csv", "csbm-quick-runs.csv", "csbm-quick.md"):
        assert (out / name).read_text("utf-8") == (release / name).read_text("utf-8")


def test_a_search_trains_nothing_again_and_makes_the_same_choice(release, out):
    then = tomllib.loads((release / "settings.toml").read_text("utf-8"))
    assert search(**SEARCH, out=out) == then
    assert tomllib.loads((out / "settings.toml").read_text("utf-8")) == then


@pytest.mark.slow
def test_a_stored_settings_file_leads_to_the_run_that_it_chose(release, out):
    chosen = tomllib.loads((release / "settings.toml").read_text("utf-8"))["texas pgnn"]["pgnn-1.5"]
    records = map(json.loads, (release / "runs/all.jsonl").read_text("utf-8").splitlines())
    [best] = [record for record in records if record["run"]["settings"].items() >= chosen.items()]
    [cell] = reproduce(**SEARCH, out=out).table.itertuples()
    assert (cell.runs, cell.mean) == (1, 100 * best["figures"]["test"])


def test_a_stored_model_opens(release):
    stored = pickle.loads((release / "model.pkl").read_bytes())
    assert type(stored) is Model
    assert stored == MODEL == pickle.loads(pickle.dumps(stored))
    assert modules_named(stored) == {"gsp.experiments", "gsp.torch"}


def test_a_stored_reproduction_opens(release):
    pytest.importorskip("pandas", "3.0")  # which wrote its tables, and older ones cannot read them
    stored = pickle.loads((release / "reproduction.pkl").read_bytes())
    assert modules_named(stored) == {"gsp.experiments"}
    for opened in (stored, pickle.loads(pickle.dumps(stored))):
        assert type(opened) is Reproduction
        assert str(opened) == (release / "printed.txt").read_text("utf-8")
        assert opened._repr_markdown_() == (release / "csbm-quick.md").read_text("utf-8")
        for frame, name in [(opened.table, "csbm-quick.csv"), (opened.runs, "csbm-quick-runs.csv")]:
            expected = pd.read_csv(release / name)
            pd.testing.assert_frame_equal(
                frame, expected, check_dtype=False, check_column_type=False
            )
        assert (opened.failures, opened.files[0].name) == ((), "csbm-quick.csv")


@pytest.mark.slow
def test_gsp_train_looks_for_the_same_checkpoints(release, tmp_path):
    assert checkpoint_names(tmp_path) == json.loads((release / "checkpoints.json").read_text())

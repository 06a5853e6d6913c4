"""The model files, graph files and newer pickles of a release open, and give its answers."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import gsp
from gsp.cli import main
from gsp.torch import load
from tests.release import record_files as recorded
from tests.release import record_models as pinned
from tests.release.test_models import assert_same
from tests.release.test_pickles import assert_holds
from tests.release.values import contents, values

RELEASES = sorted(path.parent for path in recorded.FILES.glob("*/models"))
pytestmark = [
    pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name),
    pytest.mark.filterwarnings("ignore:ritz='lanczos'"),
]


@pytest.mark.parametrize("name", recorded.MODELS)
def test_a_model_gives_its_outputs_from_a_file_a_pickle_and_a_state_dict(release, name):
    stored = torch.load(release / "models/whole_models.pt", weights_only=False)[name]
    rebuilt = recorded.MODELS[name]()
    rebuilt.load_state_dict(stored["state"])
    from_file = load(release / "models" / f"{name.replace(', ', '-')}.pt")
    for model in (from_file, stored["model"], rebuilt):
        assert_same(pinned.output(name, model, pinned.graph()), stored["output"])


@pytest.mark.slow
@pytest.mark.parametrize("name", recorded.RUNS)
def test_a_checkpoint_resumes_under_the_defaults_that_it_began_with(release, name, tmp_path):
    checkpoint = shutil.copy(release / f"models/checkpoint_{name}.pt", tmp_path)
    torch.manual_seed(1)  # other weights than the run began with: only resuming can succeed
    result, output = recorded.run(name, checkpoint)
    expected = torch.load(release / "models/runs.pt")[name]
    assert_same({key: result.history[key] for key in expected["history"]}, expected["history"])
    assert_same((result.test_score, output), (expected["score"], expected["output"]))


@pytest.mark.slow
@pytest.mark.parametrize("name", recorded.COMMANDS)
def test_gsp_predict_repeats_its_predictions(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release / "commands", tmp_path / "copy"))
    assert main(f"predict {name}.pt {recorded.COMMANDS[name][1]} --out today.csv".split()) == 0
    then = pd.read_csv(f"{name}-predicted.csv")
    pd.testing.assert_frame_equal(pd.read_csv("today.csv"), then, rtol=1e-4, atol=1e-5)


def test_stored_values_keep_their_contents_and_their_answers(release):
    stored = pickle.loads((release / "values/values.pkl").read_bytes())
    answers = json.loads((release / "values/answers.json").read_text("utf-8"))
    for opened in (stored, pickle.loads(pickle.dumps(stored))):
        assert_holds(contents(opened), answers["contents"])
        uses = {name: contents(use(opened[name])) for name, use in recorded.USES.items()}
        assert_holds(uses, answers["uses"])
        assert all(repr(value) for value in opened.values())


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_a_graph_file_keeps_its_weights_ids_order_and_places(release, suffix):
    named, expected = gsp.read_graph(release / f"values/named.{suffix}"), values()["Graph"]
    assert list(named.nodes) == list("abcdef")
    np.testing.assert_array_equal(named.adjacency.toarray(), expected.adjacency.toarray())
    np.testing.assert_array_equal(named.coords, expected.coords)

    numbered = gsp.read_graph(release / f"values/numbered.{suffix}")
    assert list(numbered.nodes) == list(range(12, 3, -1))
    np.testing.assert_array_equal(numbered.adjacency.toarray(), pinned.graph().adjacency.toarray())


@pytest.mark.slow
def test_gsp_train_resumes_a_run_on_standardised_features(release, tmp_path, monkeypatch):
    """The files in prescaled/ come from this command, with ``--out predicted.csv``."""
    monkeypatch.chdir(shutil.copytree(release / "commands", tmp_path / "copy"))
    saved = shutil.copytree(release / "prescaled/saved", tmp_path / "saved")
    command = f"{recorded.COMMANDS['standardized'][0]} --epochs 5 --hidden 4 --n-layers 1"
    assert main(f"train {command} --checkpoints {saved} --save m.pt".split()) == 0
    assert main(f"predict m.pt {recorded.FEATURES} --out again.csv".split()) == 0
    assert len(list(saved.iterdir())) == 1
    then = pd.read_csv(release / "prescaled/predicted.csv")
    for today in map(pd.read_csv, ("edges-predictions.csv", "again.csv")):
        pd.testing.assert_frame_equal(today, then[list(today)], rtol=1e-4, atol=1e-5)

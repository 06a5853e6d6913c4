"""The models, checkpoints and pickles of a release open, and give that release's answers."""

import pickle
import shutil

import pytest
import torch

from tests.release import record_models as pinned
from tests.release.modules import MODULES
from tests.release.test_pickles import modules_named

RELEASES = sorted(pinned.FILES.glob("*/torch"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)

pytestmark = pytest.mark.filterwarnings("ignore:ritz='lanczos'")


def assert_same(actual, expected):
    """Equal but for the rounding of float32, which differs between machines."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key])
    elif isinstance(expected, str):
        assert actual == expected
    else:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def assert_loads(name, model, stored):
    model.load_state_dict(stored["state"])
    assert_same(pinned.output(name, model, pinned.graph()), stored["logits"])
    assert repr(model) == stored["repr"]  # a checkpoint knows its model by this


@each_release
@pytest.mark.parametrize("name", pinned.MODELS)
def test_a_state_dict_loads_and_gives_the_same_logits(release, name):
    assert_loads(name, pinned.MODELS[name](), torch.load(release / "state_dicts.pt")[name])


@pytest.mark.slow
@each_release
def test_so_does_a_baselines(release):
    stored = torch.load(release / "state_dicts.pt")
    for name in pinned.BASELINES:
        assert_loads(name, pinned.baseline(name), stored[name])


@each_release
@pytest.mark.slow
def test_whole_models_open_and_can_be_trained(release):
    stored = torch.load(release / "state_dicts.pt")
    models = torch.load(release / "whole_models.pt", weights_only=False)
    assert models.keys() == pinned.MODELS.keys()
    for name, model in pickle.loads(pickle.dumps(models)).items():
        assert_same(pinned.output(name, model, pinned.graph()), stored[name]["logits"])
    for name in ("PGNN", "LanczosNet", "AdaLanczosNet"):
        losses = pinned.train(name, models[name]).history["validation_loss"]
        assert losses[0] != losses[-1]


@pytest.mark.slow
@each_release
@pytest.mark.parametrize("name", pinned.RUNS)
def test_a_checkpoint_resumes_to_the_result_of_the_release(release, name, tmp_path):
    checkpoint = shutil.copy(release / f"checkpoint_{name}.pt", tmp_path)
    assert len(torch.load(checkpoint)["record"]["history"]["train_loss"]) == 3
    torch.manual_seed(1)  # other weights than the run began with: only resuming can succeed
    model = pinned.RUNS[name]()
    result = pinned.train(name, model, checkpoint)
    expected = torch.load(release / "answers.pt")[name]
    then = expected["result"]
    metric = "mae" if name == "graphs" else "accuracy"
    assert (result.metric, result.best_epoch) == (metric, then["best_epoch"])
    assert_same(result.history, then["history"])
    assert_same(result.validation_score, then[f"validation_{metric}"])
    assert_same(result.test_score, then[f"test_{metric}"])
    assert_same(model.state_dict(), expected["state"])


@each_release
def test_stored_values_keep_their_contents_and_their_answers(release):
    answers, states = torch.load(release / "answers.pt"), torch.load(release / "state_dicts.pt")
    stored = pickle.loads((release / "values.pkl").read_bytes())
    for values in (stored, pickle.loads(pickle.dumps(stored))):
        assert all(repr(value) for value in values.values())
        for name in ("BatchedLanczos", "FitResult", "GraphFitResult"):
            assert_same({key: getattr(values[name], key) for key in answers[name]}, answers[name])
        assert_same(values["response"](pinned.FREQUENCIES).tolist(), answers["response"])
        for name in ("PGNN", "LanczosNet", "LanczosNet, one run", "AdaLanczosNet"):
            model = pinned.MODELS[name]()
            model.load_state_dict(states[name]["state"])
            for key in ("TensorGraph", "TensorGraph, used", "TensorGraph, batch"):
                assert_same(pinned.output(name, model, values[key]), states[name]["logits"])


@pytest.mark.slow
def test_new_pickles_name_only_public_modules():
    models = {name: build() for name, build in pinned.MODELS.items()}
    for name, model in models.items():
        pinned.output(name, model, pinned.graph())
    assert {"gsp.torch"} <= modules_named([models, pinned.values()]) <= set(MODULES)

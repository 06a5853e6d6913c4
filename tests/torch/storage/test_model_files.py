import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import gsp
import gsp.torch
from gsp.torch import PGNN, AdaLanczosNet, DeepPGNN, GraphRegressor, LanczosNet, Scaled, load, save
from tests.release import record_models as pinned

# Written once by `save`, from the model of `test_a_file_of_format_1_opens`, and never again.
FORMAT_1 = Path(__file__).with_name("format_1.pt")
GRAPH = pinned.graph()
X = pinned.features()
MODELS = pinned.MODELS | {
    "PGNN, learned": lambda: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=2, learn=iter(["p", "mu"])),
    "LanczosNet, NumPy's": lambda: LanczosNet(
        np.int64(3), 4, 2, short_scales=range(2), long_scales=np.array([3]), dropout=np.float32(0.1)
    ),
    "DeepPGNN": lambda: DeepPGNN(3, 4, 2, n_layers=2, symmetrize="mean"),
    "PGNN, of infinite depth": lambda: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=None),
    "SpectralConv": lambda: gsp.torch.SpectralConv(3, 2, order=3, basis="bernstein"),
    "Scaled": lambda: Scaled(small(), mean=X.mean(0), scale=[1, 2, 3], normalize=True),
}


def small():
    return PGNN(3, 4, 2, p=1.5, mu=0.2, steps=2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt"


@pytest.mark.filterwarnings("ignore:ritz='lanczos'")
@pytest.mark.parametrize("name", MODELS)
def test_every_model_comes_back_with_its_arguments_and_weights(name, path):
    model = MODELS[name]()
    for value in model.state_dict().values():  # buffers too
        value += 1 if value.dtype == torch.int64 else 0.1 * torch.rand_like(value)
    save(copy.deepcopy(model), path)
    state = torch.get_rng_state()
    loaded = load(path)
    assert torch.equal(state, torch.get_rng_state())
    assert (type(loaded), repr(loaded), loaded.training) == (type(model), repr(model), False)
    assert all(weight.requires_grad for weight in loaded.parameters())
    assert torch.equal(pinned.output(name, loaded, GRAPH), pinned.output(name, model, GRAPH))


def test_no_public_model_is_left_out():
    offered = (getattr(gsp.torch, name) for name in gsp.torch.__all__)
    classes = {each for each in offered if isinstance(each, type)}
    modules = {cls.__name__ for cls in classes if issubclass(cls, torch.nn.Module)}
    assert modules == {name.partition(",")[0] for name in MODELS}


def test_a_file_of_format_1_opens():
    model = load(FORMAT_1)
    assert (model.class_names, model.feature_names) == (["no", "yes"], ["a", "b", "c"])
    assert (model.mean, model.scale, model.model.propagation.p) == ((1, 2, 3), (2, 2, 4), 2)
    weights = {name: value.numpy() for name, value in model.model.state_dict().items()}
    x = (X.numpy() - [1, 2, 3]) / [2, 2, 4]
    hidden = np.maximum(x @ weights["encoder.weight"].T + weights["encoder.bias"], 0)
    hidden = gsp.message_passing(GRAPH, hidden, p=2, mu=1, steps=1)
    expected = hidden @ weights["decoder.weight"].T + weights["decoder.bias"]
    np.testing.assert_allclose(model(X, GRAPH).detach(), expected, atol=1e-6)
    assert weights["decoder.bias"].tolist() == [0.25, -0.5]


def test_names_and_precision_last_through_a_second_saving(path):
    names = pd.Index(["a", "b", "c"])
    save(small().double(), path, class_names=np.array([7, 9]), feature_names=names)
    save(pickle.loads(pickle.dumps(load(path))), path)
    model = load(path)
    assert (model.class_names, model.feature_names) == ([7, 9], ["a", "b", "c"])
    assert model.encoder.weight.dtype == torch.float64


def test_old_weights_keep_their_bandwidth(path):
    stored = torch.load(pinned.FILES / "9562eeb/torch/state_dicts.pt")["AdaLanczosNet"]
    model = MODELS["AdaLanczosNet"]()
    model.load_state_dict(stored["state"])
    save(model, path)
    assert isinstance(load(path), AdaLanczosNet)
    torch.testing.assert_close(load(path)(X, GRAPH), stored["logits"], rtol=1e-4, atol=1e-5)


def test_scaling_is_done_in_float64_and_keeps_sparse_features_sparse():
    stamps = 1.7e9 + np.arange(27.0).reshape(9, 3)
    assert Scaled(small(), mean=stamps[0]).features(stamps)[:, 0].tolist() == [*range(0, 27, 3)]
    x = Scaled(small(), normalize=True).features(sp.csr_array([[1, 0, -3], [0, 0, 0]]))
    assert (x.is_sparse_csr, x.to_dense().tolist()) == (True, [[0.25, 0, -0.75], [0, 0, 0]])


def test_loading_runs_no_code(path):
    class Payload:
        def __reduce__(self):
            return open, (str(path.with_name("written")), "w")

    save(small(), path)
    torch.save(torch.load(path) | {"class_names": Payload()}, path)
    with pytest.raises(ValueError, match="is not a model that"):
        load(path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda c: c.update(gsp_model_format=9), ValueError, "format 9.*Upgrade"),
        (lambda c: c.pop("gsp_model_format"), ValueError, "is not a model that"),
        (lambda c: c["model"].update({"class": "Linear"}), ValueError, "no model 'Linear'"),
        (lambda c: c["model"]["arguments"].update(p=0), ValueError, "p must be at least 1"),
        (lambda c: c["model"]["arguments"].update(new=1), ValueError, "argument 'new'"),
        (lambda c: c["model"]["arguments"].update(in_channels=10**12), MemoryError, "would need"),
        (lambda c: c["weights"].pop("decoder.bias"), ValueError, "decoder.bias"),
        (lambda c: c.update(class_names=["one"]), ValueError, "1 names, but the model needs 2"),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(change, error, message, path):
    save(small(), path)
    contents = torch.load(path)
    change(contents)
    torch.save(contents, path)
    with pytest.raises(error, match=message):
        load(path)


def test_a_damaged_weight_is_noticed(path):
    save(model := small(), path)
    weights = model.encoder.weight.detach().numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(weights, weights[::-1]))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


@pytest.mark.slow
def test_a_flipped_bit_is_refused_or_changes_nothing(path):
    save(model := small(), path)
    intact, n_refused = path.read_bytes(), 0
    directory = range(intact.index(b"PK\1\2"), len(intact))  # which no checksum covers
    for place in directory:
        path.write_bytes(intact[:place] + bytes([intact[place] ^ 0x10]) + intact[place + 1 :])
        try:
            weights = load(path).state_dict()
        except (ValueError, MemoryError):
            n_refused += 1
        else:
            torch.testing.assert_close(weights, model.state_dict(), rtol=0, atol=0)
    assert 0 < n_refused < len(directory)


def test_a_model_is_saved_with_its_settings_as_they_are_now(path):
    retuned = small()
    retuned.propagation.p = 2
    old = torch.load(pinned.FILES / "9562eeb/torch/whole_models.pt", weights_only=False)
    for model in (retuned, old["PGNN"], old["LanczosNet"], old["AdaLanczosNet"]):
        save(model, path)
        assert torch.equal(load(path)(X, GRAPH), model.eval()(X, GRAPH))


def test_what_would_not_come_back_is_not_saved(path):
    class Mine(PGNN):
        pass

    mine = Mine(3, 4, 2, p=2, mu=1, steps=1)
    for model in (mine, GraphRegressor(mine, 1)):
        with pytest.raises(TypeError, match=r"got a Mine\. Keep its state_dict"):
            save(model, path)
    uneven, narrowed = DeepPGNN(3, 4, 2), small()
    uneven.blocks[1].propagation.steps = 2
    narrowed.decoder = torch.nn.Linear(3, 2)
    for model in (uneven, narrowed):
        with pytest.raises(ValueError, match="changed after it was built"):
            save(model, path)
    assert not path.exists()

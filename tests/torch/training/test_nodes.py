from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from gsp.datasets import Split, csbm, split
from gsp.torch import PGNN, fit

DATA = csbm(0.6, n_nodes=400, n_features=40, degree=8)
SPLIT = split(DATA, "random", train=0.3, validation=0.3)


def new_model(steps=4, classes=2):
    torch.manual_seed(0)
    return PGNN(40, 8, classes, p=1.5, mu=0.5, steps=steps)


def accuracy(model, mask):
    return (model(DATA.features, DATA.graph).argmax(1).numpy() == DATA.labels)[mask].mean()


@pytest.mark.slow
def test_the_graph_helps_where_it_holds_the_classes():
    with_graph, without = (fit(new_model(steps), DATA, SPLIT, epochs=100) for steps in (4, 0))
    assert with_graph.test_score > without.test_score + 0.1


def test_training_stops_early_and_restores_the_best_weights():
    result = fit(model := new_model(), DATA, SPLIT, patience=15)
    accuracies = result.history["validation_accuracy"]
    assert len(accuracies) == result.best_epoch + 16 < 1000
    assert result.validation_score == max(accuracies) == accuracy(model, SPLIT.validation)
    assert result.test_score == accuracy(model, SPLIT.test)
    logits = model(DATA.features, DATA.graph)[SPLIT.validation]
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(DATA.labels[SPLIT.validation]))
    assert loss.item() == result.history["validation_loss"][result.best_epoch]


def test_a_seed_repeats_the_run_and_leaves_the_global_state_alone():
    models = [new_model() for _ in range(3)]
    state = torch.manual_seed(99).get_state()
    first, again, other = (
        fit(model, DATA, SPLIT, epochs=5, seed=seed).history
        for model, seed in zip(models, (1, 1, 2), strict=True)
    )
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), state)


def test_test_labels_do_not_steer_training():
    flipped = replace(DATA, labels=np.where(SPLIT.test, 1 - DATA.labels, DATA.labels))
    honest, other = (fit(new_model(), data, SPLIT, epochs=10) for data in (DATA, flipped))
    assert honest.history == other.history
    assert honest.test_score + other.test_score == pytest.approx(1)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    def interrupt(*_):
        next(calls)

    calls, model, file = iter(range(13)), new_model(), tmp_path / "run.pt"
    model.register_forward_hook(interrupt)
    with pytest.raises(StopIteration):
        fit(model, DATA, SPLIT, epochs=10, checkpoint=file)
    calls, model = iter(range(9)), new_model()  # four more epochs, and the test
    model.register_forward_hook(interrupt)
    resumed = fit(model, DATA, SPLIT, epochs=10, checkpoint=file)
    assert resumed.history == fit(new_model(), DATA, SPLIT, epochs=10).history
    assert list(tmp_path.iterdir()) == [file]

    for data, lr in [(DATA, 0.1), (replace(DATA, features=2 * DATA.features), 0.01)]:
        with pytest.raises(ValueError, match="another model, data or settings"):
            fit(new_model(), data, SPLIT, epochs=10, lr=lr, checkpoint=file)
    file.write_text("notes")
    with pytest.raises(ValueError, match="not a checkpoint"):
        fit(new_model(), DATA, SPLIT, epochs=10, checkpoint=file)


def test_a_split_of_labelled_masks_is_matched_to_the_nodes():
    masks = (pd.Series(mask).iloc[::-1] for mask in (SPLIT.train, SPLIT.validation, SPLIT.test))
    results = [fit(new_model(), DATA, parts, epochs=2) for parts in (SPLIT, Split(*masks))]
    assert vars(results[0]) == vars(results[1])


def test_the_bar_shows_on_request_only(capsys):
    fit(new_model(), DATA, SPLIT, epochs=2)
    assert not capsys.readouterr().err
    fit(new_model(), DATA, SPLIT, epochs=2, progress=True)
    assert "Training" in capsys.readouterr().err


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        fit(new_model(), DATA, SPLIT, lr=1e30)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dataset": replace(DATA, features=None)}, "no features"),
        ({"dataset": replace(DATA, labels=None)}, "no labels"),
        ({"dataset": replace(DATA, labels=np.r_[-1, DATA.labels[1:]])}, "unlabelled node 0"),
        ({"split": Split([1, 0], [0, 1], [0, 0])}, "covers 2 nodes"),
        ({"split": split(DATA, "random", validation=0)}, "validation set is empty"),
        ({"model": new_model(classes=1)}, "2 classes"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"device": "abacus"}, "'abacus' is not available"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"model": new_model(), "dataset": DATA, "split": SPLIT} | change)

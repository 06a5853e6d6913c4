"""Metrics, losses and kinds of labels, against scikit-learn and torch."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from torch import nn
from torch.nn import functional

import gsp
from gsp.datasets import NodeDataset, split
from gsp.torch import PGNN, LanczosNet, fit, score_of

N = 400
GRAPH = gsp.graphs.ring(N)
X = np.random.default_rng(0).normal(size=(N, 4))
NOISE = np.random.default_rng(1).normal(size=N)
RARE = NodeDataset(GRAPH, X, (X[:, 0] + NOISE > 1.2).astype(int))
SPLIT = split(RARE, "random", train=0.5, validation=0.25)

too_short_to_learn = pytest.mark.filterwarnings("ignore:The model predicts a single class")


def new_model(width=2, **options):
    torch.manual_seed(0)
    return PGNN(4, 16, width, p=2, mu=20, steps=1, **{"dropout": 0} | options)


def outputs(model, mask=slice(None)):
    return model(X, GRAPH).detach()[mask]


def interrupt(calls):
    next(calls)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(2, 4))
def test_the_metrics_of_classes_are_scikit_learns(seed, k):
    rng = np.random.default_rng(seed)
    logits = torch.tensor(rng.normal(size=(30, k)).round(1))  # with ties
    labels = np.r_[np.arange(k), rng.integers(k, size=30 - k)]
    predicted, p = logits.argmax(1).numpy(), logits.softmax(1).numpy()
    expected = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "f1": metrics.f1_score(labels, predicted, average="binary" if k == 2 else "macro"),
        "roc_auc": metrics.roc_auc_score(labels, p[:, 1] if k == 2 else p, multi_class="ovr"),
    }
    for name, score in expected.items():
        assert score_of(name, logits.numpy(), labels) == pytest.approx(score), name


def test_the_metrics_of_several_labels_leave_out_what_is_unknown():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(60, 3)), rng.integers(2, size=(60, 3)).astype(float)
    labels[rng.random((60, 3)) < 0.2] = np.nan
    columns = [(y[y == y], z[y == y]) for y, z in zip(labels.T, logits.T, strict=True)]
    expected = {
        "accuracy": np.concatenate([y == (z > 0) for y, z in columns]).mean(),
        "balanced_accuracy": np.mean(
            [metrics.balanced_accuracy_score(y, z > 0) for y, z in columns]
        ),
        "f1": np.mean([metrics.f1_score(y, z > 0) for y, z in columns]),
        "roc_auc": np.mean([metrics.roc_auc_score(y, z) for y, z in columns]),
        "mae": np.nanmean(abs(logits - labels)),
    }
    for name, score in expected.items():
        assert score_of(name, logits, labels) == pytest.approx(score)


@pytest.mark.slow
@too_short_to_learn
@pytest.mark.parametrize(
    "metric",
    ["roc_auc", metrics.roc_auc_score, lambda z, y: metrics.roc_auc_score(y, z[:, 1] - z[:, 0])],
)
def test_the_metric_picks_the_epoch_and_scores_the_kept_weights(metric):
    result = fit(model := new_model(), RARE, SPLIT, metric=metric, epochs=30)
    assert result.validation_score == max(result.history[f"validation_{result.metric}"])
    for score, mask in [
        (result.validation_score, SPLIT.validation),
        (result.test_score, SPLIT.test),
    ]:
        p = outputs(model, mask).softmax(1)[:, 1]
        assert score == pytest.approx(metrics.roc_auc_score(RARE.labels[mask], p))
    is_right = outputs(model).argmax(1).numpy() == RARE.labels
    accuracies = result.history["validation_accuracy"]
    assert accuracies[result.best_epoch] == is_right[SPLIT.validation].mean()
    assert "test_score=" in repr(result)


@too_short_to_learn
def test_batch_normalisation_is_restored_with_its_statistics():
    class Normalised(nn.Sequential):
        def forward(self, x, graph):
            return super().forward(x)

    torch.manual_seed(0)
    model = Normalised(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
    scores = iter([1, 0, 0, 1, 3, 2, 2, 2, 9])  # the first two are for right and wrong outputs
    result = fit(model, RARE, SPLIT, metric=lambda *_: next(scores), epochs=6)
    assert (result.best_epoch, result.test_score, int(model[1].num_batches_tracked)) == (2, 9, 3)
    logits = model(torch.tensor(X).float(), None)[SPLIT.validation]
    loss = functional.cross_entropy(logits, torch.tensor(RARE.labels[SPLIT.validation]))
    assert loss.item() == pytest.approx(result.history["validation_loss"][2])


@pytest.mark.parametrize("given", ["balanced", "list", "dict", "tensor", "series"])
@too_short_to_learn
def test_class_weights_weigh_the_loss_as_torchs_do(given):
    labels = RARE.labels[SPLIT.train]
    ratio = np.mean(labels == 0) / np.mean(labels == 1)
    weights = torch.tensor([1, ratio]).float()
    forms = {"list": [1, ratio], "dict": {1: ratio}, "tensor": weights}
    forms["series"] = pd.Series([ratio, 1], [1, 0])
    expected = functional.cross_entropy(
        outputs(new_model(), SPLIT.train), torch.tensor(labels), weights
    )
    options = {"class_weight": forms.get(given, given), "standardize": False}
    result = fit(new_model(), RARE, SPLIT, epochs=1, lr=0.5, **options)
    assert result.history["train_loss"] == [pytest.approx(expected.item())]
    assert result.metric == "balanced_accuracy"


@pytest.mark.slow
def test_a_neglected_class_gets_balanced_weights_unasked(tmp_path):
    rarer = replace(RARE, labels=(X[:, 0] + 1.5 * NOISE > 2.6).astype(int))
    run = partial(fit, dataset=rarer, split=split(rarer, "random", train=0.5), epochs=30)
    with pytest.warns(UserWarning, match="predicts a single class"):
        run(new_model(), class_weight=None)
    result = run(model := new_model())
    assert result.history == run(new_model(), class_weight="balanced").history
    # The score is still the accuracy, as it is for a model that needed no weights.
    test = split(rarer, "random", train=0.5).test
    accuracy = metrics.accuracy_score(rarer.labels[test], outputs(model, test).argmax(1))
    assert (result.metric, result.test_score) == ("accuracy", pytest.approx(accuracy))
    assert metrics.recall_score(rarer.labels, outputs(model).argmax(1)) > 0.6

    calls, stopped = iter(range(80)), new_model()  # into the second stage
    stopped.register_forward_hook(lambda *_: interrupt(calls))
    with pytest.raises(StopIteration):
        run(stopped, checkpoint=tmp_path / "run.pt")
    assert vars(run(new_model(), checkpoint=tmp_path / "run.pt")) == vars(result)


@pytest.mark.slow
def test_classes_that_are_all_predicted_get_no_weights():
    clear = replace(RARE, labels=(X[:, 0] > 1).astype(int))
    results = [fit(new_model(), clear, SPLIT, epochs=60, class_weight=w) for w in ("auto", None)]
    assert vars(results[0]) == vars(results[1])


@pytest.mark.parametrize(
    ("metric", "estimates", "name"),
    [
        (metrics.cohen_kappa_score, lambda z: z.argmax(1), "score"),
        (metrics.hinge_loss, lambda z: z[:, 1] - z[:, 0], "error"),
        (metrics.log_loss, lambda z: z.softmax(1), "error"),
        (metrics.brier_score_loss, lambda z: z.softmax(1)[:, 1], "error"),
        (metrics.average_precision_score, lambda z: z[:, 1] - z[:, 0], "score"),
        (metrics.adjusted_rand_score, lambda z: z.argmax(1), "score"),
        (partial(metrics.fbeta_score, beta=2, zero_division=0), lambda z: z.argmax(1), "score"),
    ],
)
def test_a_metric_of_scikit_learns_gets_what_it_expects(metric, estimates, name):
    result = fit(model := new_model(), RARE, SPLIT, metric=metric, epochs=4, lr=0.1)
    estimated = np.asarray(estimates(outputs(model, SPLIT.test).double()))
    expected = metric(RARE.labels[SPLIT.test], estimated)
    assert (result.metric, result.test_score) == (name, pytest.approx(expected))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pgnn", "lanczosnet"])
def test_regression_reaches_targets_in_any_units_and_leaves_a_plain_model(kind):
    def build():
        torch.manual_seed(0)
        options = {"short_scales": [0], "long_scales": [], "dropout": 0}
        return new_model() if kind == "pgnn" else LanczosNet(4, 16, 2, **options)

    targets = X[:, :2] * [5e4, 1e-3] + [4e5, 0.01]
    targets[::5, 1] = np.nan
    data = NodeDataset(GRAPH, X, targets)
    result = fit(model := build(), data, SPLIT, epochs=80)
    fresh = build().eval()
    fresh.load_state_dict(model.state_dict())
    errors = abs(outputs(fresh).numpy() - targets)
    assert result.test_score == pytest.approx(np.nanmean(errors[SPLIT.test]), rel=1e-4)
    assert result.validation_score == pytest.approx(np.nanmean(errors[SPLIT.validation]), rel=1e-3)
    assert (np.nanmean(errors, axis=0) < 0.15 * np.nanstd(targets, axis=0)).all()
    again = fit(model, data, SPLIT, epochs=1, lr=0)  # goes on from where it is
    assert again.test_score == pytest.approx(result.test_score, rel=1e-3)


def test_a_function_gets_outputs_in_the_shape_of_the_labels():
    def huber(outputs, labels):
        assert outputs.shape == labels.shape == (len(labels),)
        return functional.huber_loss(outputs, labels)

    data = NodeDataset(GRAPH, X, X[:, 0])
    error = metrics.root_mean_squared_error
    result = fit(model := new_model(1), data, SPLIT, loss=huber, metric=error, epochs=5)
    assert result.validation_score == min(result.history["validation_error"])
    assert result.test_score == pytest.approx(error(X[SPLIT.test, 0], outputs(model, SPLIT.test)))


@pytest.mark.parametrize(
    ("labels", "metric", "best"),
    [
        (X[:, 0], functional.l1_loss, min),
        (X[:, 0], lambda z, y: -functional.l1_loss(z, y), max),
        (X[:, 0], lambda z, y: torch.corrcoef(torch.stack([z, y]))[0, 1], max),
        (RARE.labels, functional.cross_entropy, min),
        (RARE.labels, lambda z, y: (z.argmax(1) != y).float().mean(), min),
    ],
)
def test_the_best_epoch_is_kept_whether_more_or_less_is_better(labels, metric, best):
    model = new_model(2 if labels is RARE.labels else 1)
    result = fit(model, replace(RARE, labels=labels), SPLIT, metric=metric, epochs=8, lr=0.05)
    scores = result.history[f"validation_{result.metric}"]
    assert result.validation_score == best(scores) != scores[0]


def test_whole_numbers_are_numbers_on_request():
    data = replace(RARE, labels=np.round(10 + X[:, 0]))
    assert fit(new_model(1), data, SPLIT, loss="squared", epochs=1).metric == "mae"


@pytest.mark.slow
def test_several_labels_are_learned_each_for_itself():
    labels = (X[:, :3] > [0, 0.5, 1]).astype(float)
    labels[::4, 0] = np.nan
    data = NodeDataset(GRAPH, X, pd.DataFrame(labels)[::-1])
    parts = split(data, "random")
    result = fit(
        model := new_model(3), data, parts, metric="f1", class_weight="balanced", epochs=60
    )
    assert result.test_score > 0.85
    right = (outputs(model).numpy() > 0) == labels
    accuracy = right[parts.validation].sum() / np.isfinite(labels[parts.validation]).sum()
    assert result.history["validation_accuracy"][result.best_epoch] == accuracy


@too_short_to_learn
def test_a_checkpoint_knows_its_loss_and_metric(tmp_path):
    run = partial(fit, dataset=RARE, split=SPLIT, epochs=2, checkpoint=tmp_path / "run.pt")
    first = run(new_model(), loss=nn.CrossEntropyLoss(torch.tensor([1.0, 2])))
    assert (
        run(new_model(), loss=nn.CrossEntropyLoss(torch.tensor([1.0, 2]))).history == first.history
    )
    for other in [{}, {"loss": nn.CrossEntropyLoss(torch.tensor([1.0, 3]))}, {"metric": "f1"}]:
        with pytest.raises(ValueError, match="another model, data or settings"):
            run(new_model(), **other)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (RARE.labels, {"metric": "auc"}, "must be one of 'accuracy'"),
        (RARE.labels, {"loss": "hinge"}, "must be one of 'cross_entropy'"),
        (RARE.labels, {"metric": "f1", "loss": "squared"}, "for classes, but the loss"),
        (RARE.labels, {"class_weight": [1, 2, 3]}, "2 positive numbers"),
        (RARE.labels, {"class_weight": {"rare": 2}}, "names 'rare'"),
        (RARE.labels, {"class_weight": "balanced", "loss": functional.nll_loss}, "your own"),
        (RARE.labels * SPLIT.train, {"metric": "roc_auc"}, "members of two classes"),
        (X[:, 0], {}, "out_channels=1"),
        (X[:, 0], {"metric": "roc_auc"}, "labels are numbers"),
        (np.where(SPLIT.test, np.nan, X[:, 0]), {}, "unlabelled node"),
    ],
)
def test_bad_input_is_refused_with_its_cause(labels, options, message):
    with pytest.raises(ValueError, match=message):
        fit(new_model(), replace(RARE, labels=labels), SPLIT, epochs=2, **options)

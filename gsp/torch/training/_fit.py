"""`fit`, which trains any model on any data set."""

from typing import Any

import torch
from torch import nn

from gsp._util.checks import check_count
from gsp.datasets import is_many_graphs
from gsp.torch.training._checkpoint import CheckpointPath
from gsp.torch.training._graphs import GRAPHS_IN_A_BATCH, fit_many
from gsp.torch.training._loop import Plan, Setting
from gsp.torch.training._nodes import fit_nodes
from gsp.torch.training._objectives import Choices, LossChoice, MetricChoice
from gsp.torch.training._results import FitResult


def fit(
    model: nn.Module,
    dataset: Any,
    split: Any = None,
    *,
    metric: MetricChoice = None,
    loss: LossChoice = None,
    class_weight: Any = None,
    batch_size: int | None = None,
    epochs: int = 1000,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    patience: int | None = 200,
    seed: int = 0,
    device: torch.device | str | None = None,
    checkpoint: CheckpointPath | None = None,
    progress: bool | None = None,
) -> FitResult:
    """Train a model by Adam to predict classes, several labels or numbers.

    The labels decide which, unless `metric` or `loss` does:

    ======================  ====================  ===================  =============
    Labels                  Outputs               Loss                 Metric
    ======================  ====================  ===================  =============
    A whole number from 0   A logit for a class   ``"cross_entropy"``  ``"accuracy"``
    Columns of 0 and 1      Log-odds of a column  ``"cross_entropy"``  ``"roc_auc"``
    Other numbers           Those numbers         ``"absolute"``       ``"mae"``
    ======================  ====================  ===================  =============

    The model is left in evaluation mode, with the weights and buffers of its best validation score
    (and among those, its least validation loss). Test labels are scored once, after training.

    Parameters
    ----------
    model : torch.nn.Module
        ``model(x, graph)`` gets the features, as a CSR tensor if they are sparse, and a
        `TensorGraph`. It returns (n, outputs). For many graphs it is a `GraphRegressor`.
    dataset : NodeDataset, GraphDataset, or PyTorch Geometric's Data or a list of them
        With a ``Data``, a model whose second argument is named ``edge_index`` gets that.
    split : Split, tuple, dict or path, optional
        The training, validation and test sets: three masks or arrays of row numbers, in that order
        or by name, or a file for `gsp.datasets.read_split`. By default the data set's own, such as
        the masks of a ``Data``.
    metric : {"accuracy", "balanced_accuracy", "roc_auc", "f1", "mae"} or callable, optional
        What picks the best epoch. With two classes, ROC AUC and F1 are those of class 1, and
        otherwise the mean over classes or columns. A function ``metric(outputs, labels)`` gets
        tensors, and more is better. One of scikit-learn's is called as it expects.
    loss : {"cross_entropy", "absolute", "squared"} or callable, optional
        The last two, also named "mae" and "mse", count each column's errors in its standard
        deviation. A function ``loss(outputs, labels)`` returns the mean over its rows.
    class_weight : "balanced", sequence or dict, optional
        The weight of each class in the loss, or of each column's 1 against its 0. "balanced" gives
        all the same total. For classes, the default metric becomes "balanced_accuracy".
    batch_size : int, optional
        The training nodes of one step, which sees only their neighbourhood. By default each step
        takes the whole graph, or 64 of many graphs.
    epochs : int
        The most epochs to run.
    lr, weight_decay : float
        Adam's.
    patience : int or None
        Stop after this many epochs without a better one.
    seed : int
        Decides dropout and batches. Training starts from the model's weights as they are, so to
        repeat a whole run, also call ``torch.manual_seed`` before building the model.
    device : torch.device or str, optional
        By default the model's own.
    checkpoint : path, optional
        A file that is written after each epoch, and resumed from if it exists.
    progress : bool, optional
        Whether to show a bar. By default it shows on a terminal or in a notebook.

    Returns
    -------
    FitResult

    Warns
    -----
    UserWarning
        If a classifier ends by predicting a single class, or nearly.

    Examples
    --------
    >>> import torch
    >>> from gsp.torch import PGNN, fit
    >>> digits = gsp.datasets.load("digits")
    >>> _ = torch.manual_seed(0)
    >>> model = PGNN(64, 16, 10, p=1.5, mu=0.1, steps=4)
    >>> result = fit(model, digits, gsp.datasets.split(digits, "random"), epochs=100)
    >>> result.test_accuracy > 0.9
    True
    """
    plan = Plan(epochs, lr, weight_decay, patience, seed)
    setting = Setting(device, checkpoint, progress)
    choices = Choices(metric, loss, class_weight)
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size, least=1)
    if is_many_graphs(dataset):
        size = batch_size or GRAPHS_IN_A_BATCH
        return fit_many(model, dataset, split, choices, size, plan, setting)
    return fit_nodes(model, dataset, split, choices, batch_size, plan, setting)

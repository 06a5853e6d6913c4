import gc
import weakref

import numpy as np
import scipy.sparse as sp
import torch

from gsp._kernels.products import Csr
from gsp.torch._features import as_features, hold, product
from tests.support import assert_close

MATRIX = sp.csr_array(np.random.default_rng(0).poisson(0.3, (30, 20)).astype(float))


def held_features():
    weight = torch.tensor(np.random.default_rng(1).normal(size=(20, 16)))
    return hold(as_features(MATRIX, weight)), weight


def test_held_features_are_multiplied_once_by_the_same_weights(monkeypatch):
    (x, weight), real, calls = held_features(), Csr.__matmul__, []
    monkeypatch.setattr(Csr, "__matmul__", lambda *args: calls.append(1) or real(*args))
    product(x, weight).zero_()  # what a caller does to a result must not reach the next
    again = product(x, weight.requires_grad_())
    assert len(calls) == 1
    assert_close(again.detach().numpy(), MATRIX @ weight.detach().numpy(), 1e-12)
    again.sum().backward()
    assert_close(weight.grad.numpy(), MATRIX.T @ np.ones((30, 16)), 1e-12)


def test_held_features_notice_a_change_on_either_side():
    x, weight = held_features()
    product(x, weight)
    weight.numpy()[3] += 1
    assert_close(product(x, weight).numpy(), MATRIX @ weight.numpy(), 1e-12)
    x.values().mul_(2)
    assert_close(product(x, weight).numpy(), 2 * MATRIX @ weight.numpy(), 1e-12)


def test_holding_features_does_not_keep_them_alive():
    reference = weakref.ref(held_features()[0])
    gc.collect()
    assert reference() is None

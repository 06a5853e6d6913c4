import numpy as np
import scipy.sparse as sp

from gsp._kernels import lanczos
from gsp._linalg import on_kernels


def test_lanczos_ends_with_the_space_even_if_evening_out_has_cost_orthogonality():
    matrix = on_kernels(sp.diags_array(np.linspace(0.1, 1, 7) ** 2, format="csr"))
    basis, [t] = lanczos.forward(matrix, np.zeros(7, np.uint64), 1, 20, 1e-8, noise=0.002)
    assert 1e-3 < abs(basis[:, :7].T @ basis[:, :7] - np.eye(7)).max() < 0.5
    assert t[:7, :7].diagonal().all()
    assert not t[7:].any()

"""A model in the form that PyTorch Geometric's explainers can mask."""

from torch import nn

from gsp._util.extras import require


def explainable(model: nn.Module) -> nn.Module:
    """Wrap one of gsp's layers or models, so that PyG's edge masks scale its edge weights.

    PyG's ``GNNExplainer`` masks only its own layers. The wrapper is one of those, and shares the
    model's parameters. It needs PyTorch Geometric.

    Parameters
    ----------
    model : torch.nn.Module
        Built with ``symmetrize="mean"``, since a mask differs between the two directions of an
        edge. LanczosNet with long scales has no gradient for its weights, and cannot be explained.

    Returns
    -------
    torch.nn.Module
        It is called as ``module(x, edge_index, edge_weight=None)``.

    Examples
    --------
    >>> from gsp.torch import PGNN, explainable
    >>> module = explainable(PGNN(34, 16, 2, p=1.5, mu=0.1, steps=2, symmetrize="mean"))
    """
    require("torch_geometric", "experiments")
    from gsp.torch.models._masking import MaskAsWeights

    return MaskAsWeights(model).train(model.training)

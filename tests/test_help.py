import importlib
import inspect
import typing

import pytest

import gsp
from tests.release.modules import MODULES


@pytest.mark.parametrize("module", MODULES)
def test_signatures_show_no_annotations(module):
    module = importlib.import_module(module)
    for value in (getattr(module, name) for name in module.__all__):
        if inspect.isfunction(value):
            assert "numpy." not in str(inspect.signature(value)), value


def test_a_signature_is_what_a_user_types_and_the_types_are_still_there():
    shown = "(response, *, ax=None, spectrum=None, interval=None)"
    assert str(inspect.signature(gsp.plot.response)) == shown
    assert str(inspect.signature(gsp.graphs.path(2).signal)) == "(values)"
    assert typing.get_type_hints(gsp.filters.heat)["t"] is float

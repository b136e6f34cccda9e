from types import SimpleNamespace
from unittest import mock

import pytest

from cxrflow.recipes.loading import load_recipe
from cxrflow.training import precision


@pytest.mark.parametrize(("machine", "tried"), [("x86_64", True), ("aarch64", False), ("arm64", False)])
def test_int8_is_not_tried_where_openvino_only_simulates_it(monkeypatch, machine, tried):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)
    fitting = SimpleNamespace(
        recipe=load_recipe("demo", changes=["network.precision=auto"]),
        validation=SimpleNamespace(hashes=range(precision.ENOUGH)),
        _in_int8=lambda own: mock.Mock(losses=lambda exact: {}),
    )
    chosen, said = precision.Fitting.faster_than(fitting, None, None)
    assert (chosen is not None, said.startswith("int8 against")) == (tried, tried)

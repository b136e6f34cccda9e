from types import SimpleNamespace

import pytest

from cxrflow.recipes.loading import load_recipe
from cxrflow.training import precision


@pytest.mark.parametrize(("machine", "tried"), [("x86_64", True), ("aarch64", False), ("arm64", False)])
def test_int8_is_not_tried_where_openvino_only_simulates_it(monkeypatch, machine, tried):
    monkeypatch.setattr("platform.machine", lambda: machine)
    recipe = load_recipe("demo", changes=["network.precision=auto"])
    assert ("int8" in precision.lower_precisions(recipe, SimpleNamespace(hashes=range(precision.ENOUGH)))) == tried

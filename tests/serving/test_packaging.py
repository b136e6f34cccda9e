import yaml

from tests.support.commands import ROOT


def test_the_image_has_all_that_the_bento_has():
    bento = yaml.safe_load((ROOT / "serving/bentofile.yaml").read_text())["python"]["packages"]
    assert set(bento) <= set((ROOT / "serving/requirements.txt").read_text().splitlines())

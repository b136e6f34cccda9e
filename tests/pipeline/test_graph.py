import yaml
from kfp import components

from cxrflow.pipeline.graph import compile_all
from cxrflow.settings import Settings
from cxrflow.steps.running import STEPS
from tests.support.commands import ROOT


def test_the_committed_yaml_is_current(tmp_path):
    def without_sdk_version(path):
        return [line for line in path.read_text().splitlines() if not line.startswith("sdkVersion")]

    for path in compile_all(Settings(), tmp_path):
        assert without_sdk_version(path) == without_sdk_version(ROOT / path.relative_to(tmp_path)), "run `make compile`"


def test_train_alone_asks_for_a_gpu_and_nothing_is_installed_or_cached():
    text = (ROOT / "pipelines/cxrflow.yaml").read_text()
    pipeline, platform = yaml.safe_load_all(text)
    executors = pipeline["deploymentSpec"]["executors"]
    assert set(executors) == {f"exec-{step}" for step in STEPS}
    assert [name for name, spec in executors.items() if "accelerator" in spec["container"].get("resources", {})] == [
        "exec-train"
    ]
    placement = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-train"]
    assert placement["nodeSelector"]["labels"] == {"cxrflow/pool": "gpu"}
    assert placement["tolerations"][0]["key"] == "nvidia.com/gpu"
    assert "pip install" not in text
    assert "enableCache: true" not in text


def test_the_components_and_the_dvc_stages_take_what_the_steps_take():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
    for step, inputs in STEPS.items():
        spec = components.load_component_from_file(ROOT / "components" / step / "component.yaml").component_spec
        assert set(spec.inputs) - {"recipe", "data_version"} == set(inputs)
        assert {dep for dep in stages[step]["deps"] if dep.startswith("outputs/")} == {
            f"outputs/{earlier}" for earlier in inputs.values()
        }

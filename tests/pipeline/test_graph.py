import json
import re

import yaml
from kfp import components, dsl

from cxrflow.pipeline.graph import build_pipeline, compile_all, compile_to
from cxrflow.settings import Settings
from cxrflow.steps.running import STEPS
from cxrflow.steps.shards import JOBS, Work, shards_for
from tests.support.commands import ROOT
from tests.support.deployment import PIPELINE, compiled

ON_GPU = ["embed", "plan-embed", "train"]


def tasks_of(pipeline):
    dags = [part["dag"] for part in (pipeline["root"], *pipeline["components"].values()) if "dag" in part]
    return {name: task for dag in dags for name, task in dag["tasks"].items()}


def test_the_committed_yaml_is_current(tmp_path):
    def without_sdk_version(path):
        return [line for line in path.read_text().splitlines() if not line.startswith("sdkVersion")]

    for path in compile_all(Settings(), tmp_path):
        assert without_sdk_version(path) == without_sdk_version(ROOT / path.relative_to(tmp_path)), "run `make compile`"


def test_only_embedding_and_training_ask_for_a_gpu_and_nothing_is_installed_or_cached():
    pipeline, containers, pods = compiled()
    assert set(containers) == set(pods) == {*STEPS, *JOBS, *(f"plan-{job}" for job in JOBS), "report"}
    gpu = {"count": "1", "resourceCount": "1", "resourceType": "nvidia.com/gpu", "type": "nvidia.com/gpu"}
    assert {
        name: c["resources"]["accelerator"] for name, c in containers.items() if "accelerator" in c["resources"]
    } == dict.fromkeys(ON_GPU, gpu)
    assert [name for name, pod in pods.items() if pod.keys() & {"nodeSelector", "tolerations"}] == ON_GPU
    assert [name for name, container in containers.items() if "train" in container["image"]] == ON_GPU
    assert "pip install" not in json.dumps(pipeline)
    assert "enableCache" not in json.dumps(pipeline)


def test_train_fits_the_eks_pool_which_scales_from_zero():
    (pool,) = yaml.safe_load((ROOT / "infra/eks/gpu-pool.yaml").read_text())["managedNodeGroups"]
    train, (taint,) = compiled()[2]["train"], pool["taints"]
    assert train["nodeSelector"]["labels"] == {"cxrflow/pool": pool["labels"]["cxrflow/pool"]}
    assert train["tolerations"] == [{"key": taint["key"], "operator": "Exists", "effect": taint["effect"]}]
    assert (pool["minSize"], pool["desiredCapacity"], pool["propagateASGTags"]) == (0, 0, True)
    template = "k8s.io/cluster-autoscaler/node-template"
    assert pool["tags"][f"{template}/label/cxrflow/pool"] == pool["labels"]["cxrflow/pool"]
    assert pool["tags"][f"{template}/taint/{taint['key']}"] == f"{taint['value']}:{taint['effect']}"


def test_a_cluster_without_gpus_trains_with_the_steps_image(tmp_path):
    text = compile_all(Settings(gpu_pool="none"), tmp_path)[0].read_text()
    assert not [word for word in ("nvidia", "cxrflow/pool", "cxrflow-train") if word in text]
    assert set(re.findall(r"resourceCpuRequest: '(\d+)'", text)) == {"1", "2"}


def test_every_task_has_resources_a_timeout_retries_and_its_credentials_from_a_secret():
    pipeline, containers, pods = compiled()
    tasks = tasks_of(pipeline)
    for name, container in containers.items():
        retry, seconds = tasks[name]["retryPolicy"], int(pods[name]["activeDeadlineSeconds"])
        assert {"resourceCpuRequest", "resourceMemoryRequest", "resourceMemoryLimit"} <= container["resources"].keys()
        assert int(retry["backoffMaxDuration"].rstrip("s")) > seconds * (retry["maxRetryCount"] + 1) > seconds > 0
        assert pods[name]["securityContext"]["runAsNonRoot"]
        deadline = [{"name": "CXRFLOW_RUN_DEADLINE_HOURS", "value": "48"}]
        assert container.get("env") == (deadline if name == "report" else None)
        secret = {key["envVar"] for entry in pods[name]["secretAsEnv"] for key in entry["keyToEnv"]}
        assert {"MLFLOW_TRACKING_PASSWORD", "AWS_SECRET_ACCESS_KEY", "CXRFLOW_HASH_KEY", "CXRFLOW_WEBHOOK"} <= secret
        assert {"AWS_SESSION_TOKEN", "HF_TOKEN"} <= secret
        configured = {key["envVar"] for entry in pods[name]["configMapAsEnv"] for key in entry["keyToEnv"]}
        assert {"AWS_CA_BUNDLE", "AWS_REQUEST_CHECKSUM_CALCULATION"} <= configured
        (files,), (disk,) = pods[name]["configMapAsVolume"], pods[name]["initContainers"]
        assert (files["configMapName"], files["mountPath"]) == ("cxrflow-pipeline", "/etc/cxrflow")
        assert disk["image"] == container["image"]
        assert disk["resources"]["requests"]["ephemeral-storage"].endswith("Gi")
        assert "pvcMount" not in pods[name]
    assert tasks["report"]["triggerPolicy"] == {"strategy": "ALL_UPSTREAM_TASKS_COMPLETED"}


def test_each_job_is_a_limited_loop_that_the_next_task_waits_for():
    pipeline = compiled()[0]
    tasks = tasks_of(pipeline)
    for job, follower, limit in zip(JOBS, ("plan-search", "ingest", "train", "evaluate"), (16, 16, 2, 16), strict=True):
        (loop,) = (name for name in tasks[follower]["dependentTasks"] if "parameterIterator" in tasks[name])
        assert tasks[loop]["iteratorPolicy"] == {"parallelismLimit": limit}
        assert f"plan-{job}" in tasks[loop]["dependentTasks"]
        inside = pipeline["components"][tasks[loop]["componentRef"]["name"]]
        assert (list(inside["dag"]["tasks"]), inside.get("outputDefinitions")) == ([job], None)


def test_one_machine_starts_the_six_steps_and_nothing_else():
    spec = build_pipeline(Settings(), on_cluster=False).pipeline_spec
    assert set(spec.deployment_spec["executors"]) == {f"exec-{step}" for step in STEPS}


def test_a_run_has_a_deadline(tmp_path):
    shorter = compile_to(build_pipeline(Settings(run_deadline_hours=3)), tmp_path / "shorter.yaml")
    for path, hours in (PIPELINE, 48), (shorter, 3):
        _, platform = yaml.safe_load_all(path.read_text())
        assert platform["platforms"]["kubernetes"]["pipelineConfig"] == {"activeDeadlineSeconds": 3600 * hours}


def test_shards_are_spans_of_hashes_of_equal_size_and_as_many_as_the_work_is_worth():
    hashes = [f"{number * 7919 % 1000:03x}" for number in range(1000)]
    shares = Work({"all": hashes, "some": hashes[:100]}).divided(16, at_once=2)
    assert [key for share in shares for key in share.images["all"]] == sorted(hashes)
    assert [key for share in shares for key in share.images["some"]] == sorted(hashes[:100])
    assert {len(share.hashes) for share in shares} == {62, 63}
    assert [len(Work({"all": hashes[:count]}).divided(4, 2)) for count in (0, 3)] == [0, 3]
    assert [shards_for(images, 16) for images in (0, 1999, 5000, 100_000, 1_000_000)] == [0, 0, 2, 16, 50]


def test_each_component_loads_into_another_pipeline(tmp_path):
    loaded = {path.parent.name: components.load_component_from_file(path) for path in ROOT.glob("components/*/*.yaml")}

    @dsl.pipeline
    def another(recipe: str):
        outputs = {}
        for step, inputs in STEPS.items():
            task = loaded[step](recipe=recipe, **{name: outputs[earlier] for name, earlier in inputs.items()})
            (outputs[step],) = (output for name, output in task.outputs.items() if name != "Output")

    spec = yaml.safe_load(compile_to(another, tmp_path / "another.yaml").read_text())
    assert spec["root"]["dag"]["tasks"].keys() == loaded.keys()
    assert spec["root"]["dag"]["tasks"]["register"]["dependentTasks"] == ["evaluate", "train"]


def test_the_components_and_the_dvc_stages_take_what_the_steps_take():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
    for step, inputs in STEPS.items():
        spec = components.load_component_from_file(ROOT / "components" / step / "component.yaml").component_spec
        assert set(spec.inputs) - {"recipe", "data_version"} == set(inputs)
        assert {dep for dep in stages[step]["deps"] if dep.startswith("outputs/")} == {
            f"outputs/{earlier}" for earlier in inputs.values()
        }

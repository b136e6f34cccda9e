"""A tuberculosis study with networks that are not in our table, and what cross-validating it costs.

    python -m benchmarks.own_study DATA FOLDER --torch PYTHON

DATA holds `shenzhen/`. PYTHON has timm and onnxscript, and exports a real PyTorch model to ONNX. Every command starts
from an empty cache, and its time includes starting up.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

import httpx
import numpy as np

from benchmarks.speed.bench import CXRFLOW, Bench
from cxrflow.home import Home
from cxrflow.imaging.decode import decode
from cxrflow.imaging.transforms import prepare
from cxrflow.inference.bundle import NETWORK
from cxrflow.inference.runtime import CompiledNetwork
from cxrflow.processes import running
from cxrflow.recipes.schema import Preprocess
from cxrflow.registry.bundles import load_bundle
from cxrflow.registry.versions import Reference, require
from cxrflow.serving.launch import free_address

EXPORT = """
import os, sys, numpy, timm, torch
os.chdir(sys.argv[1])
model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
torch.onnx.export(model, torch.zeros(1, 3, 224, 224), "resnet18.onnx")
mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
numpy.save("features.npy", model((torch.tensor(numpy.load("pixels.npy"))[:, None] / 255 - mean) / std).detach())
"""


def cold(bench: Bench, *command: object) -> tuple[float, str]:
    shutil.rmtree(Home.open(bench.home).cache, ignore_errors=True)
    return bench.run(*CXRFLOW, *command, "--json")


def served(bench: Bench, model: str, image: Path) -> str:
    bench.run(*CXRFLOW, "promote", model, 1, "--force")
    _, port = free_address("127.0.0.1", 0)
    environment, url = {**os.environ, "CXRFLOW_HOME": str(bench.home)}, f"http://127.0.0.1:{port}"
    with running([*CXRFLOW, "serve", model, "--port", str(port)], environment, f"{url}/readyz", "it did not start"):
        answer = httpx.post(f"{url}/predict", files={"image": image.read_bytes()}).raise_for_status().json()
    return f"{answer['label']} ({answer['probabilities']['tuberculosis']:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--torch", required=True, metavar="PYTHON")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True)
    bench = Bench(arguments.data.resolve(), arguments.folder.resolve(), rounds=1)
    os.chdir(bench.home)
    cases = sorted((bench.data / "shenzhen/tuberculosis").iterdir())[:8]
    pixels = np.stack([prepare(decode(file.read_bytes()).pixels, Preprocess()) for file in cases])
    np.save("pixels.npy", pixels)
    bench.run(arguments.torch, "-c", EXPORT, bench.home)
    bench.run(*CXRFLOW, "data", "add", bench.data / "shenzhen")
    bench.run(*CXRFLOW, "new", "tb", "--source", "shenzhen")

    seconds, output = cold(bench, "crossval", "tb.yaml")
    print(f"Five folds: {seconds:.0f} s, ROC AUC {json.loads(output)['metrics']['roc_auc']:.3f}", flush=True)
    for model, network in {"tb": None, "hub": "hf://timm/resnet50.a1_in1k", "onnx": "resnet18.onnx"}.items():
        changes = [f"--set=model={model}", f"--set=network.name={network}"] if network else []
        seconds, output = cold(bench, "run", "tb.yaml", *changes)
        (result,) = json.loads(output)
        cells = network or "as drafted", f"{seconds:.0f} s", f"{result['metrics']['roc_auc']:.3f}", result["gate"]
        print(f"| {' | '.join(cells)} | {served(bench, model, cases[0])} |", flush=True)

    home = Home.open(bench.home)
    bundled = CompiledNetwork(load_bundle(home, require(home, Reference("onnx"))).folder / NETWORK, len(pixels[0]))
    gap = np.abs(np.stack(list(map(bundled, pixels))) - np.load("features.npy")).max()
    print(f"The ONNX bundle's features differ from PyTorch's by at most {gap:.1e}")


if __name__ == "__main__":
    main()

"""What `monitor` asks of the registry, and what it leaves there."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from cxrflow.errors import CxrflowError
from cxrflow.evaluation import report
from cxrflow.evaluation.metrics import Metrics
from cxrflow.home import Home
from cxrflow.inference.bundle import SEEN
from cxrflow.model_version import BELOW_FLOOR, HIDDEN, Version
from cxrflow.recipes.schema import Gate
from cxrflow.registry.connection import connect, upsert
from cxrflow.registry.description import set_monitoring
from cxrflow.registry.downloads import BUNDLE, download
from cxrflow.registry.runs import RECIPE, Run

EXPERIMENT = "cxrflow-monitoring"


def evaluation_of(home: Home, version: Version) -> tuple[Gate, Metrics | None]:
    """Its floors, and its figures on test data. A version may outlast its run, and then has the default floors."""
    run = Run(home, version.run_id)
    files = run.file_names()
    gate = Gate.model_validate(yaml.safe_load(run.read_file(RECIPE))["gate"]) if RECIPE in files else Gate()
    return gate, report.Report.parse(run.read_file(report.FILE)).test if report.FILE in files else None


def learned_from(home: Home, version: Version) -> NDArray[np.uint64] | None:
    with suppress(CxrflowError), tempfile.TemporaryDirectory() as scratch:
        return np.asarray(np.load(download(home, version, f"{BUNDLE}/{SEEN}", Path(scratch, SEEN))), np.uint64)
    return None


def post(home: Home, version: Version, text: str, run: Run, below_floor: bool) -> None:
    """On the version's page, and for the endpoints, which turn `below_floor` into an alert."""
    if below_floor != version.is_below_floor:
        with connect(home) as client:
            tag = version.name, str(version.number), HIDDEN + BELOW_FLOOR
            if below_floor:
                upsert(client.set_model_version_tag, *tag, "true")
            else:
                client.delete_model_version_tag(*tag)
    set_monitoring(home, version, text, run.id)

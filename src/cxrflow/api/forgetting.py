"""`forget`: erasing a patient from the data, and naming the models that learned from them."""

import tempfile
from dataclasses import replace
from pathlib import Path

from cxrflow.data.forgetting import erasing
from cxrflow.data.forgetting.traces import anchors_of
from cxrflow.data.outcomes import Forgetting
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.inference.bundle import INDEX, SEEN, has_seen
from cxrflow.monitoring.forgetting import forget_answers
from cxrflow.registry.downloads import BUNDLE, download
from cxrflow.registry.versions import all_versions


def forget(home: Home, patient: str, source: str | None, erase: bool) -> Forgetting:
    damaged: list[str] = []
    done, found = erasing.forget(
        home, patient, source, erase, lambda whom, images: forget_answers(home, whom.names, images, erase, damaged)
    )
    models, unknown = [], [f"{part}, a part of the record of answers that is damaged: delete it" for part in damaged]
    try:
        for version in all_versions(home) if home.settings.tracking_uri or home.database.exists() else ():
            with tempfile.TemporaryDirectory() as scratch:
                for name in INDEX, SEEN:
                    download(home, version, f"{BUNDLE}/{name}", Path(scratch, name))
                seen = has_seen(Path(scratch), home.hash_key(), anchors_of(found))
            if seen is None:
                unknown.append(f"{version} was trained under another hash key, and may have learned from the patient")
            elif seen.any():
                models.append(str(version))
    except CxrflowError as error:
        unknown.append(f"the registry, so more models may have learned from the patient: {error}")
    return replace(done, models=models, not_reached=[*unknown, *done.not_reached])

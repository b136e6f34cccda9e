"""The record: a table of answers and one of labels for each model. It holds no pixels and no plain identifier."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.imaging import details
from cxrflow.imaging.radiograph import Grey, Tags
from cxrflow.imaging.views import view_name
from cxrflow.monitoring import hashes
from cxrflow.monitoring.parts import Parts, Store, open_store

FEEDBACK = "feedback"  # The source of a label that was posted to the endpoint.
OLDEST = 90  # Few people are older, so a greater age could tell who it is.

_TEXT, _NAMES = pa.string(), pa.list_(pa.string())
_ROW = {"id": _TEXT, "time": pa.timestamp("us", "UTC"), "until": pa.date32()}
_PERSON = {"patient": _TEXT, "view": _TEXT, "sex": _TEXT, "site": _TEXT, "age": pa.float64()}
ANSWERS = pa.schema(
    _ROW
    | {"version": pa.int64(), "run": _TEXT, "shadow": pa.bool_(), "refusal": _TEXT, "multi_label": pa.bool_()}
    | {"classes": _NAMES, "probabilities": pa.list_(pa.float64()), "called": _NAMES, "uncertain": pa.bool_()}
    | dict.fromkeys(("key_id", "file", "picture", "study", "accession"), _TEXT)
    | _PERSON
)
# A finding that is neither present nor absent is unknown. `said` is a hash of an export's own words for the label, and
# `image` tells whether a model learned from the labelled file.
LABELS = pa.schema(
    _ROW | {"source": _TEXT, "present": _NAMES, "absent": _NAMES, "said": _TEXT, "image": _TEXT} | _PERSON
)


@dataclass(frozen=True)
class Record:
    answers: Parts
    labels: Parts

    @classmethod
    def of(cls, store: Store, model: str) -> "Record":
        answers = Parts(store, f"{model}/answers", ANSWERS, ("id", "shadow"))
        return cls(answers, Parts(store, f"{model}/labels", LABELS, ("id", "source", "time")))

    @classmethod
    def open(cls, home: Home, model: str) -> "Record":
        return cls.of(open_store(place_of(home)), model)

    @classmethod
    def of_every_model(cls, home: Home) -> dict[str, "Record"]:
        store = open_store(place_of(home))
        return {model: cls.of(store, model) for model in sorted({name.partition("/")[0] for name in store.names()})}

    def tidy(self) -> None:
        self.answers.tidy()
        self.labels.tidy()

    def about(self, marks: Set[str], damaged: list[str]) -> set[str]:
        """The ids of the answers that have, or whose labels have, any of these hashes."""
        ids = set()
        for parts in self.answers, self.labels:
            table, unread = parts.read()
            damaged += unread
            for column in {"patient", "file", "picture", "image"} & set(table.column_names):
                ids.update(table.filter(_among(table[column], marks))["id"].to_pylist())
        return ids

    def erase(self, ids: Set[str]) -> None:
        """The labels go last, since they may be all that ties an answer to its patient."""
        for parts in self.answers, self.labels:
            parts.erase(lambda table: _among(table["id"], ids))


def place_of(home: Home) -> str:
    if not (remote := home.settings.answers_remote):
        return str(home.state / "answers")
    if "://" in remote and not remote.startswith("s3://"):
        raise CxrflowError("CXRFLOW_ANSWERS_REMOTE takes s3://BUCKET/PREFIX, or a folder")
    if not home.settings.hash_key:
        raise CxrflowError("CXRFLOW_ANSWERS_REMOTE needs CXRFLOW_HASH_KEY, the same for all that use the record")
    return remote if "://" in remote else str(home.root / remote)


def new_row(answer_id: str, until: date) -> dict[str, Any]:
    return {"id": answer_id, "time": datetime.now(UTC), "until": until}


def of_image(key: bytes, tags: Tags, thumbnail: Grey) -> dict[str, Any]:
    """What is kept of a decoded image."""
    return {
        "picture": hashes.of_picture(key, thumbnail),
        **{kind: hashes.of_id(key, kind, getattr(tags, kind)) for kind in ("study", "accession", "patient")},
        "view": view_name(tags.view),
        "sex": details.sex(tags.sex),
        "site": tags.institution and details.pseudonym(tags.institution, key),
        "age": coarse_age(details.years(tags.age)),
    }


def of_answer(answer: Mapping[str, Any]) -> dict[str, Any]:
    """What is kept of an answer, or of an error in its place."""
    if "error" in answer:
        return {"refusal": answer["error"]["code"]}
    return {
        "multi_label": "labels" in answer,
        "classes": list(answer["probabilities"]),
        "probabilities": list(answer["probabilities"].values()),
        "called": answer["labels"] if "labels" in answer else [answer["label"]],
        "uncertain": answer["uncertain"],
    }


def coarse_age(years: float | None) -> float | None:
    return None if years is None or years != years else min(years // 1, OLDEST)


def _among(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(values), _TEXT))

"""Matching a labelled export to the answers that were given, by keyed hashes alone."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.cache.pixels import thumbnail_store
from cxrflow.data.manifest import Header, Manifest, SourceFacts
from cxrflow.data.selection import name_classes
from cxrflow.data.sources import label_table
from cxrflow.data.sources.entry import Entry
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.headings import KEYS
from cxrflow.data.sources.inventory import scanned, take_inventory
from cxrflow.data.sources.joining import Joined
from cxrflow.data.sources.labelling import entries_of
from cxrflow.imaging import details
from cxrflow.imaging.views import view_name
from cxrflow.monitoring import hashes
from cxrflow.monitoring.record import coarse_age
from cxrflow.recipes.schema import Recipe, Source

TIES = ("id", "file", "picture", "study", "accession")  # The surest first.
MOST_IMAGES = 10  # Of one study. A UID or an accession number that has more is a placeholder.
_PERSON = ["patient", "view", "sex", "site", "age"]
_SAID = ["findings", "absent", "unknown"]


@dataclass(frozen=True)
class Vocabulary:
    """A version's classes, and its recipe's other names for them."""

    classes: tuple[str, ...]
    labels: dict[str, str]


@dataclass(frozen=True)
class Matching:
    labels: pd.DataFrame  # For each answer that was found: its `id`, and the columns of a label in the record.
    offered: int  # Images and rows that the export labels.
    disputed: int  # Answers to which it gives labels that disagree.


def read_export(source: SourceFiles, cache: Path, key: bytes) -> pd.DataFrame:
    """A row for each labelled image, and for each row of a table that has no image here."""
    images = take_inventory(source, cache, key).rows
    images = images[images["hash"].notna()].reset_index(drop=True)
    parts = [scanned(source, prefix, cache) for prefix in source.parts]
    tags = pd.concat([facts for _, facts in parts])
    tags = tags[~tags.index.duplicated()].reindex(images["hash"]).astype(object).replace(np.nan, None)
    thumbnails, paths = thumbnail_store(cache), images["file"].str.removeprefix(f"{source.name}/").map(source.place)
    of_images = images[[*_SAID, *_PERSON]].assign(
        patient=[
            hashes.hashed(key, "patient", name) if isinstance(name, str) else None
            for name in images["patient"].mask(images["by_study"])
        ],
        image=[hashes.hashed(key, "image", name) for name in images["hash"]],
        file=[hashes.of_file(key, path) if path.exists() else None for path in paths],
        picture=[hashes.of_picture(key, thumbnails.one(name)) for name in images["hash"]],
        **{tie: [hashes.of_id(key, tie, text) for text in tags[tie]] for tie in ("study", "accession")},
    )
    of_tables = [
        _of_entry(key, tie, entry)
        for folder, _ in parts
        for tie, tables in _without_images(label_table.read_tables(folder)[0])
        for entry in entries_of(folder, tables)
    ]
    rows = pd.concat([of_images, pd.DataFrame(of_tables)], ignore_index=True).reindex(
        columns=[*TIES, *_SAID, *_PERSON, "image"]
    )
    return rows[[bool(findings or absent) for findings, absent in zip(rows["findings"], rows["absent"], strict=True)]]


def _without_images(tables: Sequence[Joined]) -> Iterator[tuple[str, list[Joined]]]:
    """For each column that can tie a row to an answer, the tables as if they had that one alone."""
    for tie in KEYS:
        found = []
        for joined in tables:
            if (at := joined.table.columns.get(tie)) is not None and joined.table.is_labelled:
                rows = [(line, cells) for line, cells, files in joined if cells[at] and not files]
                alone = replace(joined.table.without(*set(KEYS) - {tie}), rows=rows, blank=joined.table.blank_means)
                found.append(Joined(alone, [[]] * len(rows)))
        yield tie, found


def _of_entry(key: bytes, tie: str, entry: Entry) -> dict[str, object]:
    """A column `id` counts as the file's, and may hold the answers' own ids."""
    return {name: asdict(entry)[name] for name in (*_SAID, "site")} | {
        "id" if tie == "file" else tie: entry.file.casefold() if tie == "file" else hashes.of_id(key, tie, entry.file),
        "patient": hashes.of_id(key, "patient", entry.patient),
        "view": view_name(entry.view),
        "sex": details.sex(entry.sex),
        "age": details.years(entry.age),
    }


def match(answers: pd.DataFrame, export: pd.DataFrame, vocabularies: Sequence[Vocabulary]) -> Matching:
    """An answer takes the label of its own image, or else of its study. A patient's other studies say nothing."""
    export = _in_classes(export.reset_index(drop=True), vocabularies)
    left, found, disputed = answers.drop_duplicates("id"), [], 0
    for tie in TIES:
        known = left[left[tie].notna()]
        if tie in ("study", "accession"):
            spread = answers.groupby(tie)[["picture", "patient"]].nunique()
            known = known[~known[tie].isin(spread.index[(spread["picture"] > MOST_IMAGES) | (spread["patient"] > 1)])]
        claims = export[export[tie].isin(known[tie])].drop_duplicates([tie, "present", "absent"])
        left = left[~left["id"].isin(known.loc[known[tie].isin(claims[tie]), "id"])]
        disagree = claims[tie].duplicated(keep=False)
        disputed += int(known[tie].isin(claims.loc[disagree, tie]).sum())
        labels = claims.loc[~disagree].set_index(tie)[["present", "absent", "image", *_PERSON]]
        known = known[known[tie].isin(labels.index)]
        labels = labels.loc[known[tie]].assign(id=known["id"].to_numpy(), until=known["until"].to_numpy())
        found.append(labels if tie in TIES[:3] else labels.assign(image=None, view=None))
    labels = pd.concat(found, ignore_index=True)
    return Matching(labels.assign(age=labels["age"].map(coarse_age)), len(export), disputed)


def _in_classes(export: pd.DataFrame, vocabularies: Sequence[Vocabulary]) -> pd.DataFrame:
    """Only the models' own words go into the record. They are worked out as for training."""
    present, absent = ([set[str]() for _ in export.index] for _ in range(2))
    source = Source(name="export")
    for words in vocabularies if len(export) else ():
        recipe = Recipe.model_construct(name="", model="", sources=(source,), multi_label=True, **vars(words))
        name_classes(rows := export[_SAID].assign(source=source.name, placeholder=False), source, recipe)
        facts = {source.name: SourceFacts.of("", rows, external=False)}
        manifest = Manifest(Header(data_version="", classes=words.classes, multi_label=True, sources=facts), rows)
        targets = manifest.targets(rows)
        for side, names in (1, present), (0, absent):
            for row, column in np.argwhere(targets == side).tolist():
                names[row].add(words.classes[column])
    return export.assign(
        present=[tuple(sorted(names)) for names in present],
        absent=[tuple(sorted(no - yes)) for yes, no in zip(present, absent, strict=True)],
    )

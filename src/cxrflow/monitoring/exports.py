"""Matching a labelled export to the answers that were given, by keyed hashes alone."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.cache.pixels import thumbnail_store
from cxrflow.data.manifest import Header, Manifest, SourceFacts
from cxrflow.data.selection import name_classes
from cxrflow.data.sources import label_table
from cxrflow.data.sources.entry import Entry
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.headings import KEYS, plain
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
_TAGS = TIES[3:]
_PERSON = ["patient", "view", "sex", "site", "age"]
_SAID = ["findings", "absent", "unknown"]


@dataclass(frozen=True)
class Matching:
    # For each answer that was found: the columns of a label in the record, and whether that is `usable` for it.
    labels: pd.DataFrame
    disputed: int  # Answers to which the export gives labels that disagree.


def read_export(source: SourceFiles, cache: Path, key: bytes) -> pd.DataFrame:
    """A row for each labelled image, and for each row of a table that has no image here."""
    images = take_inventory(source, cache, key).rows
    images = images[images["hash"].notna()].reset_index(drop=True)
    parts = [scanned(source, prefix, cache) for prefix in source.parts]
    tags = pd.concat([facts for _, facts in parts])
    tags = tags[~tags.index.duplicated()].reindex(images["hash"]).astype(object).replace(np.nan, None)
    thumbnails, files = thumbnail_store(cache), images["file"].str.removeprefix(f"{source.name}/")
    listed: dict[tuple[str, str], str] = {}  # A picture that was made from a DICOM file has these only in its table.
    of_tables = []
    for prefix, (folder, _) in zip(source.parts, parts, strict=True):
        tables = label_table.read_tables(folder)[0]
        for tie in _TAGS:
            for joined in (joined for joined in tables if tie in joined.table.columns):
                at = joined.table.columns[tie]
                listed |= {(tie, prefix + file): cells[at] for _, cells, found in joined for file in found}
        for tie, alone in _without_images(tables):
            of_tables += [_of_entry(key, tie, entry) for entry in entries_of(folder, alone)]
    of_images = images[[*_SAID, *_PERSON]].assign(
        patient=[
            hashes.hashed(key, "patient", name) if isinstance(name, str) else None
            for name in images["patient"].mask(images["by_study"])
        ],
        image=[hashes.hashed(key, "image", name) for name in images["hash"]],
        file=[hashes.of_file(key, path) if path.exists() else None for path in map(source.place, files)],
        picture=[hashes.of_picture(key, thumbnails.one(name)) for name in images["hash"]],
        **{
            tie: [
                hashes.of_id(key, tie, tag or listed.get((tie, file)))
                for tag, file in zip(tags[tie], files, strict=True)
            ]
            for tie in _TAGS
        },
    )
    rows = pd.concat([of_images, pd.DataFrame(of_tables)], ignore_index=True)
    rows = rows.reindex(columns=[*TIES, *_SAID, *_PERSON, "image"])
    rows = rows.loc[[bool(found or absent) for found, absent in zip(rows["findings"], rows["absent"], strict=True)]]
    words = {said: hashes.hashed(key, "label", repr(said)) for said in set(rows[_SAID].itertuples(False, None))}
    return rows.assign(said=[words[said] for said in rows[_SAID].itertuples(False, None)]).reset_index(drop=True)


def _without_images(tables: Sequence[Joined]) -> Iterator[tuple[str, list[Joined]]]:
    """For each column that can tie a row to an answer, the tables as if they had that one alone."""
    for tie in KEYS:
        found = []
        for joined in tables:
            table = joined.table
            own_ids = [at for at, heading in enumerate(table.header) if tie == "file" and plain(heading) == "id"]
            if (at := next(iter(own_ids), table.columns.get(tie))) is not None and table.is_labelled:
                rows = [(line, cells) for line, cells, files in joined if cells[at] and (own_ids or not files)]
                columns = {**table.without(*KEYS).columns, tie: at}
                alone = replace(table, columns=columns, rows=rows, blank=table.blank_means)
                found.append(Joined(alone, [[]] * len(rows)))
        yield tie, found


def _of_entry(key: bytes, tie: str, entry: Entry) -> dict[str, object]:
    """A column `id` counts as the file's, and may hold the answers' own ids."""
    return {name: getattr(entry, name) for name in (*_SAID, "site")} | {
        "id" if tie == "file" else tie: entry.file.casefold() if tie == "file" else hashes.of_id(key, tie, entry.file),
        "patient": hashes.of_id(key, "patient", entry.patient),
        "view": view_name(entry.view),
        "sex": details.sex(entry.sex),
        "age": details.years(entry.age),
    }


def match(answers: pd.DataFrame, export: pd.DataFrame, words: Set[str]) -> Matching:
    """An answer takes the label of its own image, or else of its study. A patient's other studies say nothing.

    `words` are the versions' classes and their recipes' other names for them. No other word goes into the record.
    """
    export = _in_words(export, tuple(sorted(words)))
    left, found, disputed = answers.drop_duplicates("id"), [], 0
    for tie in TIES:
        known = left[left[tie].notna()]
        for rows in (answers, export) if tie in _TAGS else ():
            spread = rows.groupby(tie)[["picture", "patient"]].nunique()
            known = known[~known[tie].isin(spread.index[(spread["picture"] > MOST_IMAGES) | (spread["patient"] > 1)])]
        claims = export[export[tie].isin(known[tie])].drop_duplicates([tie, "present", "absent"])
        left = left[~left["id"].isin(known.loc[known[tie].isin(claims[tie]), "id"])]
        disagree = claims[tie].duplicated(keep=False)
        disputed += int(known[tie].isin(claims.loc[disagree, tie]).sum())
        labels = claims.loc[~disagree].set_index(tie)[["present", "absent", "said", "image", *_PERSON]]
        known = known[known[tie].isin(labels.index)]
        labels = labels.loc[known[tie]].assign(
            **{name: known[name].to_numpy() for name in ("id", "until", "multi_label")}
        )
        found.append(labels.assign(image=None, view=None) if tie in _TAGS else labels)
    labels = pd.concat(found, ignore_index=True)
    usable = labels["present"].astype(bool) | (labels["absent"].astype(bool) & labels["multi_label"].eq(True))
    return Matching(labels.assign(age=labels["age"].map(coarse_age), usable=usable), disputed)


def _in_words(export: pd.DataFrame, words: tuple[str, ...]) -> pd.DataFrame:
    """Which are present and which absent is worked out as for training."""
    source, kinds = Source(name="export"), export.drop_duplicates("said").reset_index(drop=True)
    recipe = Recipe.model_construct(name="", model="", sources=(source,), multi_label=True, classes=words)
    name_classes(rows := kinds[_SAID].assign(source=source.name, placeholder=False), source, recipe)
    facts = {source.name: SourceFacts.of("", rows, external=False)}
    targets = Manifest(Header(data_version="", classes=words, multi_label=True, sources=facts), rows).targets(rows)
    sides = {
        column: [tuple(compress(words, row == side)) for row in targets]
        for column, side in (("present", 1), ("absent", 0))
    }
    return export.drop(columns=_SAID).merge(kinds[["said"]].assign(**sides), on="said")

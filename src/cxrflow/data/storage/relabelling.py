"""Correcting a source's labels from a table. The source's own files stay as they came."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from cxrflow.data.outcomes import Relabelling
from cxrflow.data.sources.amendments import FILE, Amendments, Correction
from cxrflow.data.sources.entry import Entry, Folder
from cxrflow.data.sources.files import SourceFiles, by_source, source_named
from cxrflow.data.sources.findings import KEPT, Findings
from cxrflow.data.sources.inventory import scanned, take_inventory
from cxrflow.data.sources.joining import join
from cxrflow.data.sources.label_table import no_label_column, pivoted, with_findings
from cxrflow.data.sources.labelling import entries_of
from cxrflow.data.sources.spreadsheet import is_table, read_sheets
from cxrflow.data.sources.table import read_table
from cxrflow.data.splitting.duplicates import find_copies
from cxrflow.data.storage import changes, history, versions
from cxrflow.data.storage.repository import open_repository
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.recipes.labels import NORMAL, UNRECORDED

# Beside one of these, a `label` column holds the old one.
_NEW = dict.fromkeys(("newlabel", "newlabels", "correctedlabel", "correctlabel", "correction", "new", "after"), "label")


def relabel(home: Home, name: str, table: Path, typed: Amendments, dry_run: bool) -> Relabelling:
    version = history.required(versions.snapshot(home))
    source = source_named(by_source(home.data, versions.listing(home, version)), name)
    plain = replace(source, kept=source.amendments.model_copy(update={"corrections": {}}))
    now, shipped = (take_inventory(each, home.cache, home.hash_key()).rows for each in (source, plain))
    images = now[now["hash"].notna()]
    # Copies go along, or they would contradict the image that was corrected.
    exposures = find_copies(images["hash"], home.cache, images.loc[images["republished"], "hash"])
    asked: dict[int, Entry] = {}
    entries, by_columns = _read(table, source, typed, home.cache)
    for entry in entries:
        if (key := source.files[entry.file]) in exposures:
            other = asked.setdefault(exposures[key], entry)
            if (other.findings, other.absent, other.unknown) != (entry.findings, entry.absent, entry.unknown):
                raise CxrflowError(f"{table.name} gives {entry.file}, or a copy of it, two labels that disagree")

    images = images[images["hash"].map(exposures).isin(asked)]
    said = shipped[shipped["hash"].isin(images["hash"])].groupby("hash")["findings"].agg(lambda each: sorted(set(each)))
    corrections, changed = {}, []
    for key, rows in images.groupby("hash"):
        before = [Findings(*row) for row in rows[["findings", "absent", "unknown"]].itertuples(index=False)]
        after = _applied(asked[exposures[key]], before[0], by_columns)
        if set(before) != {after}:
            corrections[key] = Correction(
                was=said[key], findings=after.present, absent=after.absent, unknown=after.unknown
            )
            files = dict(zip(rows["file"], before, strict=True))
            changed += [{"file": file, "before": _shown(old), "after": _shown(after)} for file, old in files.items()]
    if corrections and not dry_run:
        version = _keep(home, name, version, Amendments(corrections=corrections).over(source.amendments))
    new = {label for each in corrections.values() for label in each.findings} - set(now["findings"].explode())
    changed.sort(key=lambda change: change["file"])
    return Relabelling(name, changed, images["file"].nunique() - len(changed), sorted(new), version)


def _read(path: Path, source: SourceFiles, typed: Amendments, cache: Path) -> tuple[list[Entry], bool]:
    """The corrections, and whether they have a column for each finding. A blank corrects nothing."""
    if not path.is_file() or not is_table(path.name):
        raise CxrflowError(f"{path} is not a CSV, TSV or XLSX file")
    tagged, files = defaultdict[tuple[str, str], list[str]](list), []
    for prefix in source.parts:
        part, _ = scanned(source, prefix, cache)
        files += [prefix + file for file in part.files if not is_table(file)]
        for tag, having in (part.tagged or {}).items():
            tagged[tag] += [prefix + file for file in having]
    folder = Folder(source.place, files, tagged, typed.over(Amendments(columns=_NEW)).over(source.amendments))
    sheets = read_sheets(path, path.name, len(files))
    tables = [table for sheet in sheets if (table := read_table(sheet, folder))]
    tables = [pivoted(table) if table.is_labelled else with_findings(table, False) for table in tables]
    if not (labelled := [table for table in tables if table.is_labelled and table.is_keyed]):
        raise CxrflowError(no_label_column(sheets[0], tables[0] if tables else None))
    entries = entries_of(folder, join(folder, [replace(table, blank=KEPT) for table in labelled]))
    entries = [entry for entry in entries if entry.findings or entry.absent or entry.unknown]
    if missing := [entry.file for entry in entries if not entry.found]:
        raise CxrflowError(f"{path.name} has {len(missing):,} rows for no image of {source.name}, such as {missing[0]}")
    if not entries:
        raise CxrflowError(f"{path.name} gives no label")
    return entries, any(table.findings for table in labelled)


def _applied(correction: Entry, old: Findings, by_columns: bool) -> Findings:
    """A list of labels replaces the old ones. A column for a finding corrects that one alone."""
    if not by_columns:
        return old if old.present == correction.findings else Findings(correction.findings)
    told = set(correction.findings) - ({NORMAL} if UNRECORDED in correction.unknown else set())
    decided = {*told, *correction.absent, *correction.unknown} - {UNRECORDED}
    present = told if NORMAL in told else told | set(old.present) - decided - ({NORMAL} if told else set())
    absent = {*old.absent} - decided | {*correction.absent}
    unknown = {*old.unknown} - decided | {*correction.unknown} - {UNRECORDED}
    return Findings(*(tuple(sorted(names)) for names in (present or correction.findings, absent, unknown)))


def _shown(findings: Findings) -> str:
    return "|".join([*findings.present, *(f"{name}?" for name in findings.unknown if name != UNRECORDED)][:20])


def _keep(home: Home, name: str, version: str, amendments: Amendments) -> str:
    with open_repository(home) as repository:
        (staged := changes.staging_folder(repository) / FILE).write_bytes(amendments.as_bytes())
        place = f"{name}/{FILE}"
        version = changes.verified_commit(repository, version, repository.listing(version).keys() & {place})
        return changes.change(
            repository, versions.adopt(repository, version), {place: staged}, (), f"relabelled {name}"
        )

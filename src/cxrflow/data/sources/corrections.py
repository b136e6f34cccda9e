"""A source's entries, once its corrected labels are heeded."""

from collections.abc import Mapping
from dataclasses import replace

from cxrflow.data.sources.amendments import Correction
from cxrflow.data.sources.entry import Entry


def corrected(entries: list[Entry], hashes: Mapping[str, str], corrections: Mapping[str, Correction]) -> list[Entry]:
    """`hashes` are those of the files, so a correction follows its image to another name."""
    if not corrections:
        return entries
    unlisted = hashes.keys() - {entry.file for entry in entries if entry.found}
    found = []
    for entry in (*entries, *(Entry(file, ()) for file in sorted(unlisted) if hashes[file] in corrections)):
        correction = corrections.get(hashes.get(entry.file, "")) if entry.found else None
        if correction and entry.findings in correction.was:
            entry = replace(entry, findings=correction.findings, absent=correction.absent, unknown=correction.unknown)
        found.append(entry)
    return found

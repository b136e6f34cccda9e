"""Finding the file that a table's cell means."""

import posixpath
import unicodedata
from collections import defaultdict

from cxrflow.imaging.decode import SUFFIXES
from cxrflow.imaging.folders import may_be_image


class FileIndex:
    """By its path, the end of its path or its stem, in any letter case."""

    def __init__(self, files: list[str]) -> None:
        self._exact, self._suffixes = set(files), {_suffix(file) for file in files}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for ending in _endings(file):
                # A report or a list of boxes often has its image's stem.
                for spelling in {ending, posixpath.splitext(ending)[0] if may_be_image(file) else ending}:
                    self._by_ending[spelling].append(file)

    def candidates(self, cell: str, table: str) -> list[str]:
        path = posixpath.normpath(cell.replace("\\", "/"))
        if (suffix := _suffix(path)) in SUFFIXES - self._suffixes:  # A mirror has saved all in another format.
            return [file for file in self.candidates(path[: -len(suffix)], table) if _suffix(file) in SUFFIXES]
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(table), path))
        if beside in self._exact:
            return [beside]
        for dropped, ending in enumerate(_endings(path)):
            matches = self._by_ending.get(ending, [])
            if dropped:
                # The table names folders above ours. Folders that disagree mean another file.
                matches = [file for file in matches if file.count("/") == ending.count("/")]
            if matches:
                return matches
        return []


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _endings(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).casefold().split("/")[-20:]
    return ["/".join(parts[start:]) for start in range(len(parts))]

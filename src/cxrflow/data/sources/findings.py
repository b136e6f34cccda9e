"""What a table's cells say of an image: a list of labels, or a mark under each finding."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from cxrflow.errors import CxrflowError
from cxrflow.recipes.labels import NO_LABEL, NORMAL, UNRECORDED, WELL_KNOWN, canonical, is_control

YES, NO, UNSURE, BLANK = "yes", "no", "unsure", ""
KEPT = "kept"  # What a blank means in a table of corrections.

_WHOLE = r"([.,]0+)?(e[+-]?0+)?"
_MARKS = {
    YES: rf"\+?1{_WHOLE}|yes|y|x|true|wahr|vrai|pos(itive)?|present",
    NO: rf"0{_WHOLE}|no|n|false|falsch|faux|neg(ative)?|absent",
    UNSURE: rf"[-\u2212]1{_WHOLE}|\?|uncertain|unknown",
    BLANK: r"|-|#?n/?a|nan|null|none",
}
_COMMON = re.compile(
    r"atelect|cardiomeg|consolid|edema|effusion|emphysem|fibros|fracture|hernia|infiltrat|mass|nodule|opacit|pneumo|^tb$"
)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_WITH_MARKS = re.compile(r"['\"]\s*:|^.\s*(-?[01](\.0*)?[,\s]+){2,}-?[01](\.0*)?\s*.$")  # `{'a': 0}`, `[0, 1, 0]`
_GARBLED = re.compile("[\u00a1-\u00ff]{4}|[\u0192\u02c6\u201a\u2020\u2021\u2030]")  # No Western word has these.


@dataclass(frozen=True, slots=True)
class Findings:
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.present or self.absent)


@lru_cache(maxsize=4096)
def findings_in(text: str) -> tuple[str, ...]:
    """`a|b`, `a; b` and `['a', 'b']` are the same."""
    if _GARBLED.search(text):
        raise CxrflowError(
            f"the label '{text[:40]}' is garbled, as by an encoding other than UTF-8, UTF-16 and cp1252: save its "
            "table as 'CSV UTF-8'"
        )
    text = text.strip("\0 ")
    listed = text[:1] + text[-1:] in ("[]", "{}") or (text.startswith(("('", '("')) and text.endswith(")"))
    if listed and _WITH_MARKS.search(text):
        raise CxrflowError(f"the label {text[:40]} holds marks for several findings: give each finding a column")
    parts = ["".join(quoted) for quoted in _QUOTED.findall(text)] if listed else []
    names = map(canonical, parts or re.split(r"[|;,]", text[1:-1] if listed else text))
    return tuple(sorted({name for name in names if name not in NO_LABEL}))


@lru_cache(maxsize=256)
def mark_in(cell: str) -> str | None:
    """None if the cell is no mark."""
    return next((mark for mark, words in _MARKS.items() if re.fullmatch(words, cell[:40].casefold())), None)


def is_finding(name: str) -> bool:
    return name in WELL_KNOWN or bool(_COMMON.search(name))


def marked(marks: Mapping[str, str | None], blank: str) -> Findings:
    """From the mark under each finding, and what a blank means. Beside a mark for `normal`, it means absent."""
    blank = NO if marks.get(NORMAL) == YES and blank == UNSURE else blank
    marks = {name: mark or blank for name, mark in marks.items() if (mark or blank) != KEPT}
    present, absent, unknown = ({name for name in marks if marks[name] == mark} for mark in (YES, NO, UNSURE))
    if present - {NORMAL} and NORMAL in unknown:
        unknown, absent = unknown - {NORMAL}, absent | {NORMAL}
    if absent and absent == marks.keys() and not any(map(is_control, marks)):  # As normal as this table can tell.
        present, unknown = {NORMAL}, {UNRECORDED}
    return Findings(*(tuple(sorted(names)) for names in (present, absent, unknown)))


def together(rows: Iterable[Findings]) -> Findings | None:
    """Of one image, with a row for each finding, box or reader. None if one says that it is normal and another not."""
    said = set(filter(None, rows)) or {Findings()}
    if len(said) == 1:
        return said.pop()
    if len({all(map(is_control, row.present)) for row in said if row.present}) > 1:
        return None
    present = {name for row in said for name in row.present}
    absent = {name for row in said for name in row.absent} - present
    unknown = {name for row in said for name in row.unknown} - present - absent
    return Findings(*(tuple(sorted(names)) for names in (present, absent, unknown)))

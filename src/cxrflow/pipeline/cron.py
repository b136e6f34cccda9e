"""From an ordinary cron expression to KFP's.

KFP's has six fields, seconds first, and would read five as lacking the day of the week. It does not take 7 for
Sunday. Like cron, it fires when either day field matches if both are restricted.
"""

import calendar
import re

from cxrflow.errors import UsageError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# Each field's name, its lowest and highest value, and the words for its values from the lowest up.
_FIELDS: tuple[tuple[str, int, int, tuple[str, ...]], ...] = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, _DAYS),
)
_ITEM = re.compile(r"(?:\*|([0-9]{1,2}|[a-z]{3})(?:-([0-9]{1,2}|[a-z]{3}))?)(?:/([1-9][0-9]?))?")


def to_kfp(cron: str) -> str:
    text = cron.strip().lower()
    fields = _SHORTHANDS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        raise UsageError(
            f"--cron takes five fields (minute, hour, day, month, weekday) such as '0 2 * * 1', not '{cron}'"
        )
    _, _, days, months, weekdays = (_values(field, *rules) for field, rules in zip(fields, _FIELDS, strict=True))
    if "*" not in fields[4]:
        fields[4] = ",".join(map(str, sorted({day % 7 for day in weekdays})))
    elif min(days) > max(calendar.monthrange(2000, month)[1] for month in months):
        raise UsageError(f"--cron '{cron}' names a day that never comes")
    return " ".join(["0", *fields])


def _values(field: str, name: str, lowest: int, highest: int, words: tuple[str, ...]) -> set[int]:
    def number(text: str) -> int:
        return lowest + words.index(text) if text in words else int(text) if text.isdigit() else -1

    values: set[int] = set()
    for item in field.split(","):
        match = _ITEM.fullmatch(item)
        # Crons disagree on what `5/10` and `*,1` mean.
        if not match or (match[3] and match[1] and not match[2]) or (not match[1] and item != field):
            raise UsageError(f"--cron: '{field}' is not a {name}: write *, */STEP, or a list of N, N-M and N-M/STEP")
        first, last = (number(match[1]), number(match[2] or match[1])) if match[1] else (lowest, highest)
        if words is _DAYS and last == 0 < first:
            last = 7  # As in fri-sun.
        if not lowest <= first <= last <= highest:
            raise UsageError(f"--cron: the {name} goes from {lowest} up to {highest}, so it cannot be '{item}'")
        values.update(range(first, last + 1, int(match[3] or 1)))
    return values

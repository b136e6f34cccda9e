"""Whether studies were made before a day, from their dates as people and machines write them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

from cxrflow.errors import CxrflowError

_UNKNOWN = re.compile(r"[\W0]*|#?n/?a|nan|nat|null|none|unknown", re.IGNORECASE)
_YEAR_LAST = re.compile(r"\D*(?:\d+:[\d:]+\D+)?(\d{1,2})[./ -]+(\d{1,2})[./ -]+\d{2}")  # Or after a weekday or a time.
_SHORT_YEAR = re.compile(r"\D*(\d{1,2})[./ -]+(\d{1,2}|[A-Za-z]+)[./ -]+(\d{1,2})(?![\d:])")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def on_or_after(texts: Iterable[str], day: date) -> dict[str, bool]:
    """For each date of one source that settles it. `March 2020` does not, against the 15th of that month."""
    known = sorted({text for text in texts if not _UNKNOWN.fullmatch(text.strip())})
    if doubtful := _year_may_be_first(known):
        raise CxrflowError(
            f"the date '{doubtful[:40]}' is ambiguous: its year may come first or last; write the dates as YYYY-MM-DD"
        )
    numbers = {text: found for text in known if (found := _YEAR_LAST.match(text))}
    day_first, month_first = ([text for text in numbers if int(numbers[text][at]) > 12] for at in (1, 2))
    if day_first and month_first:
        raise CxrflowError(
            f"'{day_first[0]}' has the day first and '{month_first[0]}' the month: write the dates as YYYY-MM-DD"
        )
    orders = [True] if day_first else [False] if month_first else [True, False]
    later = {}
    for text in known:
        readings = {tuple(end >= day for end in _span(text, text in numbers and order)) for order in orders}
        if len(readings) > 1:
            raise CxrflowError(
                f"the date '{text}' is ambiguous: nothing tells whether the day or the month comes first, and that "
                "decides its split; write the dates as YYYY-MM-DD"
            )
        if len(sides := set(readings.pop())) == 1:
            later[text] = sides.pop()
    return later


def _year_may_be_first(texts: list[str]) -> str | None:
    """`20/03/05` is taken to end in its year, unless the first numbers lie closer together, as years do."""
    if unseparated := next((text for text in texts if re.match(r"\d{6}(?!\d)", text)), None):
        return unseparated
    short = [found for text in texts if (found := _SHORT_YEAR.match(text))]
    first, middle, last = ([int(found[at]) for found in short if found[at].isdigit()] for at in (1, 2, 3))
    if short and max(middle, default=0) <= 12 and max(last) <= 31 and max(first) - min(first) < max(last) - min(last):
        return short[0].string
    return None


def _span(text: str, day_first: bool) -> list[date]:
    """The first and the last day that it can mean."""
    if serial := re.fullmatch(r"(\d{5})(?:[.,]\d+)?", text):
        return [_SPREADSHEET_EPOCH + timedelta(int(serial[1]))]
    plain = re.sub(r"^(\d{8})\.0$", r"\1", text[:100])
    ends = datetime.min.replace(year=4), datetime.max.replace(year=9996)  # noqa: DTZ901 (leap years, for 29 February)
    try:
        return [parser.parse(plain, default=end, dayfirst=day_first, ignoretz=True).date() for end in ends]
    except (ValueError, OverflowError) as error:
        raise CxrflowError(f"'{text[:40]}' is not a date: write it as YYYY-MM-DD, or leave it blank") from error

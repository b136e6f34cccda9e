"""One spelling for each label, in sources and in recipes alike."""

import re
import unicodedata
from functools import lru_cache

NORMAL = "normal"
UNRECORDED = "*"  # Among an image's unknown findings: all those that its source has no word for.
NO_LABEL = frozenset({"", "-", "?", "todo", "unknown", "n/a", "nan", "null", "#n/a"})

_SYNONYMS = {
    "covid": "covid-19",
    "covid19": "covid-19",
    "sars-cov-2": "covid-19",
    "no-finding": NORMAL,
    "no-findings": NORMAL,
    "viral-pneumonia": "viral",
    "virus": "viral",
    "bacterial-pneumonia": "bacterial",
    "bacteria": "bacterial",
}
WELL_KNOWN = frozenset({*_SYNONYMS.values(), "pneumonia", "tuberculosis", "lung-opacity"})
_CONTROLS = frozenset({"negative", "neg", "healthy", "control", "clear", "absent", "none", "no", "false", "0", NORMAL})


def is_control(label: str) -> bool:
    return label in _CONTROLS or label.startswith(("no-", "non-", "not-")) or label.endswith("-negative")


@lru_cache(maxsize=4096)
def canonical(label: str) -> str:
    """`COVID`, `Covid 19` and `covid_19` are all `covid-19`."""
    text = unicodedata.normalize("NFKC", label).strip().strip(".\0").casefold()
    text = re.sub(r"[\s_\-\u2010-\u2015]+", "-", text)
    return _SYNONYMS.get(text, text)

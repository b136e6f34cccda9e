"""One spelling for each label, in sources and in recipes alike."""

import re
import unicodedata
from functools import lru_cache

NORMAL = "normal"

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


@lru_cache(maxsize=4096)
def canonical(label: str) -> str:
    """`COVID`, `Covid 19` and `covid_19` are all `covid-19`."""
    text = unicodedata.normalize("NFKC", label).strip().strip(".\0").casefold()
    text = re.sub(r"[\s_\-\u2010-\u2015]+", "-", text)
    return _SYNONYMS.get(text, text)

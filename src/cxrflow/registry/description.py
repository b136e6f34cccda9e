"""The paragraphs that cxrflow keeps up to date at the top of a description in MLflow, above whatever else is there.

Each is one line, and ends in a hidden seal: a hash of that line. So cxrflow replaces only what it wrote itself.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from cxrflow.home import Home
from cxrflow.model_version import HIDDEN, Version
from cxrflow.registry.connection import connect, upsert

LONGEST = 5000  # MLflow's column holds no more.
VIEW = "workflowType=machine_learning"  # Without it, a run opens in the UI's view for language models.
_MONITORING = "page.monitoring"  # A tag: the address of the monitor's run, a space, and the text.
_ROOMS = (1500, 1000, 600, 300, 100, 0)  # For the text of a paragraph, tried in turn.
_MONITORING_TITLE = "**Monitoring:**"
_SEALED = re.compile(r"^(.*?)<!--cxrflow ([0-9a-f]{8})-->(?:\r?\n){0,2}", re.MULTILINE)
_EDITED = "*Edited by hand, and no longer kept up to date:* "
# Besides Markdown's own signs, the UI makes links of addresses and @names, and pictures of :words:.
_MARKUP = re.compile(r"[\\`*\[\]<>&!~|@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class Paragraph:
    title: str  # Markdown.
    text: str  # Plain, and cut short if there is no room.
    links: str = ""  # Markdown.

    def markdown(self, room: int) -> str:
        return " ".join(filter(None, [self.title, plain(self.text, room), self.links]))


def plain(text: str, room: int) -> str:
    """Class and site names are the user's, and must not turn into links or markup."""
    escaped = _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))
    if len(escaped) <= room:
        return escaped
    return re.sub(r"&[#0-9]*$", "", escaped[: room - 1]) + "…" if room else ""


def run_page(home: Home, run_id: str) -> str:
    with connect(home) as client:
        return f"#/experiments/{client.get_run(run_id).info.experiment_id}/runs/{run_id}"


def version_page(version: Version) -> str:
    return f"#/models/{quote(version.name, safe='')}/versions/{version.number}"


def set_monitoring(home: Home, version: Version, text: str, run_id: str) -> None:
    """Put plain text and a link to that run on the version's page, in place of what the last call put there."""
    # It is kept in a tag too, from which every later rewriting takes it.
    kept = f"{run_page(home, run_id)} {text[:LONGEST]}"
    with connect(home) as client:
        upsert(client.set_model_version_tag, version.name, str(version.number), HIDDEN + _MONITORING, kept)
        found = client.get_model_version(version.name, str(version.number))
        before = found.description or ""
        others = [
            Paragraph(line, "")
            for line, seal in _SEALED.findall(before)
            if seal == _seal(line) and not line.startswith(_MONITORING_TITLE)
        ]
        if (after := rewritten(before, [*others, *monitoring_of(Version.of(found))])) != before:
            client.update_model_version(version.name, str(version.number), after)


def monitoring_of(version: Version) -> list[Paragraph]:
    page, _, text = version.tags.get(_MONITORING, "").partition(" ")
    return [Paragraph(_MONITORING_TITLE, text, f"[The monitor's run]({page}?{VIEW})")] if text else []


def rewritten(description: str, paragraphs: Sequence[Paragraph]) -> str:
    """Where room is short, it is cxrflow's paragraphs that give way."""
    rest = _SEALED.sub(_what_a_person_wrote, description).strip("\r\n")
    for room in _ROOMS:
        lines = [paragraph.markdown(room) for paragraph in paragraphs]
        whole = "\n\n".join(filter(None, [*(f"{line}<!--cxrflow {_seal(line)}-->" for line in lines), rest]))
        if len(whole) <= LONGEST:
            return whole
    return rest if len(rest) <= max(LONGEST, len(description)) else description


def _what_a_person_wrote(sealed: re.Match[str]) -> str:
    line, seal = sealed.groups()
    for title in re.finditer(r"\*\*", line):
        if _seal(line[title.start() :]) == seal:
            return f"{before}\n\n" if (before := line[: title.start()]) else ""
    return f"{_EDITED}{line}\n\n" if line.strip() else ""


def _seal(line: str) -> str:
    return hashlib.sha256(line.encode()).hexdigest()[:8]

"""The terminal during a command: results on stdout, progress on stderr, the libraries' chatter in a log."""

import json
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from cxrflow.api.workspace import Workspace
from cxrflow.errors import CxrflowError, first_line
from cxrflow.progress import Event, listening

_STYLES = {"passed": "green", "better": "green", "failed": "red", "worse": "red", "undecided": "yellow"}


def printable(text: object) -> str:
    """A file name can hold escape codes, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


@dataclass
class Terminal:
    workspace: Workspace
    log: Path
    stdout: TextIO
    stderr: TextIO

    def __post_init__(self) -> None:
        self._out, self._err = (
            Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 200)
            for stream in (self.stdout, self.stderr)
        )

    def say(self, text: str = "", style: str = "") -> None:
        self._out.print(printable(text), style=style, soft_wrap=True)

    def tell(self, *parts: str | tuple[str, str]) -> None:
        pieces = [(part, "") if isinstance(part, str) else part for part in parts]
        self._err.print(Text.assemble(*((printable(text), style) for text, style in pieces)), soft_wrap=True)

    def json(self, value: object) -> None:
        print(json.dumps(value, indent=2), file=self.stdout, flush=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A line for each row. Rich's own table takes half a minute over 50,000 of them."""
        lines = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for at, line in enumerate(lines):
            text = Text(style="" if at else "bold")
            for cell, width in zip(line, widths, strict=True):
                text.append(cell + " " * (width + 2 - cell_len(cell)), _STYLES.get(cell))
            text.rstrip()
            self._out.print(text, soft_wrap=True)

    def shown(self, path: Path | str) -> str:
        return str(Path(path).relative_to(Path.cwd()) if Path(path).is_relative_to(Path.cwd()) else path)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Show the events of this process and its children as they come."""
        columns = (
            TextColumn("  {task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
        )
        bars = Progress(
            *columns,
            console=self._err,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self.stderr.isatty(),
        )
        tasks: dict[str, TaskID] = {}
        with bars, listening(lambda event: self._show(event, bars, tasks), self.log.parent):
            yield

    def _show(self, event: Event, bars: Progress, tasks: dict[str, TaskID]) -> None:
        kind = event["kind"]
        if kind == "bar":
            if event["title"] not in tasks:
                tasks[event["title"]] = bars.add_task(f"  {event['title']}")
            bars.update(tasks[event["title"]], completed=event["done"], total=event["total"])
            return
        for title in (
            [event["title"]] if kind == "bar-end" else list(tasks) if kind in ("start", "done", "failed") else []
        ):
            if title in tasks:
                bars.remove_task(tasks.pop(title))
        match kind:
            case "start":
                if event["step"] == "ingest":
                    self.tell((event["recipe"], "bold"))
                tasks[event["step"]] = bars.add_task(event["step"], total=None)
            case "done":
                self.tell(
                    ("  ✓ ", "green"), f"{event['step']:<11}", (f"{event['seconds']:4.0f} s  ", "dim"), event["summary"]
                )
            case "failed":
                self.tell(("  ✗ ", "red"), event["step"])
            case "said":
                self.tell(f"  {event['text']}")
            case "note":
                self.tell((f"    note: {event['text']}", "yellow"))


@contextmanager
def open_terminal(command: str) -> Iterator[Terminal]:
    """Much of the chatter comes from C++ and from child processes, so the descriptors themselves are moved."""
    workspace = Workspace(in_process=True)
    path = workspace.home.new_log(command)
    with (
        path.open("a") as log,
        os.fdopen(os.dup(1), "w", errors="replace", newline="") as stdout,
        os.fdopen(os.dup(2), "w", errors="replace") as stderr,
    ):
        _point_output_at(log, log)
        terminal = Terminal(workspace, path, stdout, stderr)
        try:
            yield terminal
        except (CxrflowError, OSError):
            raise
        except Exception as error:
            traceback.print_exc()
            raise CxrflowError(
                f"unexpected {type(error).__name__}: {first_line(error)} (details in {terminal.shown(path)})"
            ) from error
        finally:
            _point_output_at(stdout, stderr)
            if path.exists() and not path.stat().st_size:
                path.unlink()


def _point_output_at(out: TextIO, err: TextIO) -> None:
    for descriptor, stream, target in (1, sys.stdout, out), (2, sys.stderr, err):
        stream.flush()
        os.dup2(target.fileno(), descriptor)

"""What `monitor` does in a workspace: match labels to the record, judge each version, and report."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cxrflow import progress
from cxrflow.api.results import Monitored, Monitoring
from cxrflow.data.cache.pixels import file_hash
from cxrflow.data.sources import read_source
from cxrflow.data.sources.amendments import Amendments
from cxrflow.data.sources.files import SourceFiles, source_named
from cxrflow.data.sources.spreadsheet import is_table
from cxrflow.errors import CxrflowError
from cxrflow.files import whole_folder
from cxrflow.home import Home
from cxrflow.inference.bundle import key_id
from cxrflow.model_version import Version
from cxrflow.monitoring import hashes, report
from cxrflow.monitoring.exports import match, read_export
from cxrflow.monitoring.history import History
from cxrflow.monitoring.performance import Performance, Promise, Role, assess
from cxrflow.monitoring.record import Record, place_of
from cxrflow.pipeline.caches import carried
from cxrflow.pipeline.webhook import Outcome, announce
from cxrflow.recipes.schema import Gate
from cxrflow.registry import monitoring as registry
from cxrflow.registry.bundles import read_index
from cxrflow.registry.promotion import served_version
from cxrflow.registry.runs import Run
from cxrflow.registry.versions import Reference, all_versions, require

EXPORT = "export"  # The source of labels that come from a path, whose name stays in the workspace.
IN_SERVICE = timedelta(days=1)  # A version that is pinned is known to be served only by its answers.


def monitor(home: Home, model: str, sources: Sequence[str], typed: Amendments) -> Monitoring:
    reference = Reference.parse(model)
    name, only = reference.name, None if model == reference.name else require(home, reference)
    versions = {version.run_id: version for version in all_versions(home) if version.name == name}
    record = Record.open(home, name)
    history = History.read(record)
    if not versions and history.answers.empty:
        raise CxrflowError(f"there is no model {name}: `cxrflow models` lists them")
    known = {run: _promise_of(home, versions.get(run)) for run in history.answers["run"].unique()}
    notes = [*_doubts(home, history), *(_take_labels(home, history, source, typed, known) for source in sources)]
    try:
        record.tidy()
    except (CxrflowError, OSError) as error:
        notes.append(f"what has expired could not be deleted from the record: {error}")
    for note in notes:
        progress.note(note)

    if not (shown := [run for run in known if only is None or run == only.run_id]):
        progress.note(f"{place_of(home)} has no answers of {only or name}")
        return Monitoring()
    rows = history.joined()
    found = list(assess(rows, shown, known))
    folder, roles = home.monitoring / name, {role: performance for role, performance, _ in found}
    with whole_folder(folder) as scratch:
        report.write_report(scratch, name, [(performance, judged) for _, performance, judged in found], notes)
        report.write_answers(scratch, rows)
    run = _log(home, name, list(roles.values()), folder)
    _tell(home, name, roles, versions, run)
    return Monitoring(_result(performance, folder, run) for performance in roles.values())


def _promise_of(home: Home, version: Version | None) -> Promise:
    if version is None:  # It has been deleted.
        return Promise(Gate())
    promise = Promise(*registry.evaluation_of(home, version))
    with suppress(CxrflowError):  # Its files are gone, and its answers still count.
        index = read_index(home, version)
        promise = replace(promise, labels=index.labels)
        if index.key_id == key_id(home.hash_key()) and (seen := registry.learned_from(home, version)) is not None:
            promise = replace(promise, learned_from=frozenset(hashes.as_text(seen)))
    return promise


def _doubts(home: Home, history: History) -> Iterator[str]:
    if history.damaged:
        yield f"{len(history.damaged):,} parts of the record are damaged, and left out, such as {history.damaged[0]}"
    if foreign := history.answers.loc[history.answers["key_id"] != key_id(home.hash_key()), "id"].nunique():
        yield f"{foreign:,} answers were recorded under another CXRFLOW_HASH_KEY, so no image or study can match them"


def _take_labels(home: Home, history: History, source: str, typed: Amendments, known: Mapping[str, Promise]) -> str:
    with ExitStack() as stack:
        origin, files = _open_export(home, source, typed, stack)
        cache = home.cache
        if origin == EXPORT:  # Its patients are in no data version, so `data forget` would not look for them.
            cache = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=home.state, prefix=".partial-")))
        export = read_export(files, cache, home.hash_key())
    if history.answers.empty:
        return f"there are no answers for {origin} to label"
    words = {*history.answers.drop_duplicates(["run", "refusal"])["classes"].explode().dropna()}
    found = match(history.answers, export, words.union(*(promise.labels for promise in known.values())))
    new, usable = history.add_labels(origin, found.labels), int(found.labels["usable"].sum())
    if found.labels.empty and not found.disputed:
        return f"{origin} has no image, study UID, accession number or answer id that is in the record"
    rest = {"a label that is none of the classes": len(found.labels) - usable, "labels that disagree": found.disputed}
    more = "".join(f"; for {count:,} more it has {what}" for what, count in rest.items() if count)
    return f"{origin} labels {usable:,} answers{more} ({new:,} new or changed)"


def _open_export(home: Home, source: str, typed: Amendments, stack: ExitStack) -> tuple[str, SourceFiles]:
    """A source's name comes before a path of the same spelling. A pod has only the published sources."""
    path = Path(source).expanduser()
    if home.settings.stateless or not path.exists() or (path.name == source and (home.data / source).is_dir()):
        from cxrflow.data.storage import history, publishing, reading, versions

        if home.settings.stateless:
            version = publishing.published(remote := publishing.open_remote(home))
            stack.enter_context(carried(home.cache, remote))
        else:
            stack.enter_context(home.exclusive())
            version = history.required(versions.snapshot(home))
        return source, replace(source_named(reading.sources_of(home, version), source), typed=typed)
    if path.is_file() and is_table(path.name):
        files = SourceFiles(path.resolve().parent, {path.resolve().name: file_hash(path)}, typed=typed)
    else:
        files = SourceFiles.under(path, typed)
    read_source(files, source)
    return EXPORT, files


def _log(home: Home, name: str, found: Sequence[Performance], folder: Path) -> Run:
    title, tags = f"{name} monitor {datetime.now(UTC):%Y-%m-%d}", {"kind": "monitor", "model": name}
    with Run.start(home, title, tags, registry.EXPERIMENT).failing_on_error() as run:
        for of in found:
            figures: dict[str, float] = {"answers": of.answers, "labelled": of.labelled, "refused": of.refused}
            figures |= of.metrics.flat() if of.metrics else {}
            scope = f"v{of.version}{'-shadow' * of.shadow}"
            run.log_metrics({f"{scope}/{metric}": value for metric, value in figures.items()})
        run.log_files(folder / report.PAGE, folder / report.FIGURES, folder / report.PLOTS)
        run.finish()
    return run


def _tell(home: Home, name: str, roles: Mapping[Role, Performance], versions: Mapping[str, Version], run: Run) -> None:
    serving, alarms = served_version(home, name), []
    for version in versions.values():
        if not (own := [of for (_, run_id, _), of in roles.items() if run_id == version.run_id]):
            continue
        fallen = next((of for of in own if of.falls and not of.shadow), None)
        registry.post(home, version, " ".join(map(_paragraph, own)), run, below_floor=bool(fallen))
        if fallen and ((serving and serving.key == version.key) or datetime.now(UTC) - fallen.last < IN_SERVICE):
            alarms.append((version, fallen))
    for version, of in alarms:
        outcome = Outcome(
            recipe=version.tags.get("recipe", name),
            model=name,
            outcome="below_floor",
            run=home.settings.pipeline_run,
            version=version.number,
            gate=version.gate,
            metrics={metric: found.value for metric, found in of.estimates.items()},
            falls=of.falls,
        )
        try:
            announce(home.settings, outcome)
        except CxrflowError as error:
            if home.settings.stateless:  # Nobody reads a pod's output.
                raise
            progress.note(str(error))


def _paragraph(of: Performance) -> str:
    sentences = [f"{'In the shadow' if of.shadow else 'Served'}, up to {of.last:%Y-%m-%d}, {of.summary()}"]
    if (paired := of.comparison) and paired.champion:
        sentences.append(f"Against version {paired.champion} on the same requests, {paired.outcome}: {paired.reason}")
    if of.falls:
        sentences.append(f"Clearly below a floor: {'; '.join(of.falls)}")
    return " ".join(f"{sentence}." for sentence in sentences)


def _result(of: Performance, folder: Path, run: Run) -> Monitored:
    promised = of.promised.led_by(of.primary) if of.promised else {}
    return Monitored(
        version=of.version,
        shadow=of.shadow,
        answers=of.answers,
        labelled=of.labelled,
        metrics={name: found.value for name, found in of.estimates.items()},
        intervals={name: (found.low, found.high) for name, found in of.estimates.items()},
        promised={name: found.value for name, found in promised.items() if found},
        refused=of.refused,
        falls=of.falls,
        comparison=of.comparison.outcome if of.comparison else None,
        comparison_reason=of.comparison.reason if of.comparison else None,
        report=str(folder / report.PAGE),
        run_id=run.id,
    )

"""The record itself: its parts, its ids, and the thread that writes it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.model_version import Version
from cxrflow.monitoring import hashes
from cxrflow.monitoring.ids import AnswerId
from cxrflow.monitoring.parts import open_store, today
from cxrflow.monitoring.record import Record, new_row, place_of
from cxrflow.serving import metrics, recorder
from tests.support.commands import until

VERSION = Version("m", 1, "run", "", {}, 0)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.servers)])
def parts(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3")
    return Record.of(open_store(f"s3://xrays/{tmp_path.name}" if request.param == "s3" else str(tmp_path)), "m").answers


def ids(parts):
    return set(parts.read()[0]["id"].to_pylist())


def test_a_row_is_kept_to_its_last_day_and_small_parts_are_merged(parts):
    for name, days in zip("abbcd", (-1, 0, 0, 0, 1), strict=True):
        parts.add([new_row(name, today() + timedelta(days))])
    assert ids(parts) == set("bcd")
    parts.tidy()
    assert [name.split("/")[2] for name in sorted(parts.store.names())] == [
        f"until-{today() + timedelta(days)}" for days in (0, 1)
    ]
    assert sorted(parts.read()[0]["id"].to_pylist()) == list("bcd")


def test_no_row_is_missed_while_others_write_and_merge(parts):
    written, done = [], threading.Event()

    def write(worker):
        for at in range(15):
            parts.add([new_row(f"{worker}-{at}", today() + timedelta(1))])
            written.append(f"{worker}-{at}")
            parts.tidy()

    def read():
        while not done.is_set():
            assert set(written) <= ids(parts)

    with ThreadPoolExecutor(4) as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(write, range(3)))
        finally:
            done.set()
        reader.result()
    parts.tidy()
    assert len(ids(parts)) == len(parts.read()[0]) == 45


def test_erasing_all_of_a_day_leaves_nothing_to_trip_over(tmp_path):
    record = Record.of(open_store(str(tmp_path)), "m")
    for name in "ab":
        record.answers.add([new_row(name, today())])
    record.erase({"a", "b"})
    record.tidy()
    assert not record.answers.store.names()


def test_a_damaged_part_is_named_and_kept_and_a_newer_one_is_refused(tmp_path):
    parts = Record.of(open_store(str(tmp_path)), "m").answers
    for name in "abc":
        parts.add([new_row(name, today() + timedelta(1))])
    damaged = next(tmp_path.rglob("*.parquet"))
    table = pq.ParquetFile(damaged).read()
    damaged.write_bytes(damaged.read_bytes()[:200])
    parts.tidy()
    assert (len(parts.read()[0]), parts.read()[1]) == (2, [str(damaged.relative_to(tmp_path))])
    pq.write_table(table.replace_schema_metadata({"format": "2"}), damaged)
    with pytest.raises(CxrflowError, match="upgrade cxrflow"):
        parts.read()


@given(st.text() | st.binary(min_size=26, max_size=26).map(bytes.hex))
def test_only_an_id_that_was_given_is_known(other):
    given_id = AnswerId.new(b"key", "m", 7, date(2030, 1, 2))
    assert AnswerId.parse(b"key", "m", f" {given_id.text.upper()}\n") == given_id
    for key, model, text in (b"key", "m", other), (b"other", "m", given_id.text), (b"key", "n", given_id.text):
        assert AnswerId.parse(key, model, text) is None


@pytest.mark.parametrize("size", [1, 2048, 30_000, 5_000_000])
def test_a_file_has_the_hash_of_its_upload(tmp_path, size):
    data = (bytes(range(251)) * (size // 251 + 1))[:size]
    (tmp_path / "file").write_bytes(data)
    others = {hashes.of_bytes(b"key", each) for each in (data + b"x", b"x" + data[1:], data[:-1] + b"\xff")}
    assert hashes.of_file(b"key", tmp_path / "file") == hashes.of_bytes(b"key", data) not in others


def test_rows_wait_for_a_store_that_is_away_and_only_the_excess_is_dropped(workspace, monkeypatch):
    monkeypatch.setattr(recorder, "WRITE_SECONDS", 0.01)
    monkeypatch.setattr(recorder, "MAX_UNWRITTEN", 3)
    (obstacle := workspace.state / "answers").write_text("a file, where the folder should be")
    keeper, dropped = recorder.Recorder(workspace, "m"), metrics.RECORDS_DROPPED._value.get()
    keeper.start()
    rows = [keeper.new_row(VERSION) for _ in range(5)]
    for row in rows:
        keeper.add(row, VERSION)
    until(lambda: metrics.RECORD_UP._value.get() == 0)
    obstacle.unlink()
    keeper.stop()
    assert ids(keeper.record.answers) == {row["id"] for row in rows[:3]}
    assert metrics.RECORDS_DROPPED._value.get() == dropped + 2


def test_a_retention_of_no_days_records_nothing(workspace, monkeypatch):
    monkeypatch.setenv("CXRFLOW_ANSWERS_DAYS", "0")
    keeper = recorder.Recorder(Home.open(), "m")
    keeper.start()
    keeper.add(keeper.new_row(VERSION), VERSION)
    keeper.stop()
    assert not (workspace.state / "answers").exists()


@pytest.mark.parametrize(("remote", "cause"), [("s3://bucket/answers", "CXRFLOW_HASH_KEY"), ("gs://b", "s3://BUCKET")])
def test_a_shared_record_needs_a_known_store_and_a_shared_key(workspace, monkeypatch, remote, cause):
    monkeypatch.setenv("CXRFLOW_ANSWERS_REMOTE", remote)
    with pytest.raises(CxrflowError, match=cause):
        place_of(Home.open())

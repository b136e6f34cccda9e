import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.data.manifest import SPLITS, Header, Manifest, SourceFacts
from cxrflow.data.splitting.folds import make_fold, placements
from cxrflow.data.splitting.groups import group_names
from cxrflow.data.splitting.record import add_to_record, read_record

# An image's number, and its patient (or none) and exposure.
IMAGES = st.dictionaries(st.integers(0, 40), st.tuples(st.none() | st.integers(0, 15), st.integers(0, 30)), min_size=1)


def place(images, folder, given=()):
    rows = pd.DataFrame(
        [(f"h{n}", None if patient is None else f"p{patient}", copy) for n, (patient, copy) in images.items()],
        columns=["hash", "patient", "exposure"],
        index=list(images),
    ).astype({"patient": "str"})
    facts = {"own": SourceFacts(layout="", external=False, records=())}
    rows = rows.assign(
        source="own", file=rows["hash"], group=group_names(rows), given=pd.Series(dict(given), dtype="str")
    )
    rows = rows.assign(**{name: pd.Series(None, rows.index, dtype="str") for name in ("left_out", "detail")})
    manifest, record = (
        Manifest(Header(data_version="", classes=(), multi_label=False, sources=facts), rows),
        Path(folder) / "r",
    )
    fold = make_fold(manifest, None, read_record(record))
    add_to_record(record, placements(fold))
    return fold.rows


@given(IMAGES)
def test_no_patient_or_copy_crosses_a_split_and_order_plays_no_part(images):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        rows, backwards = place(images, one), place(dict(reversed(images.items())), other)
    for tie in "patient", "exposure", "group":
        assert (rows.groupby(tie)["split"].nunique() == 1).all()
    assert rows["split"].isin(SPLITS).all()
    assert rows["split"].to_dict() == backwards["split"].to_dict()


@given(IMAGES, IMAGES, st.sets(st.integers(0, 40)))
def test_images_move_only_when_groups_join_only_towards_training_and_never_in_silence(first, added, removed):
    second = {n: facts for n, facts in (added | first).items() if n not in removed} or first
    with tempfile.TemporaryDirectory() as folder:
        before, after = place(first, folder), place(second, folder)
    for n in before.index.intersection(after.index):
        was, now = before.loc[n], after.loc[n]
        assert SPLITS.index(now["split"]) <= SPLITS.index(was["split"])
        if now["split"] == was["split"]:
            assert pd.isna(now["moved_from"])
        else:
            assert now["moved_from"] == was["split"]
            mates = after[after["group"] == now["group"]]
            known = before[before.index.isin(mates.index) | before["patient"].isin(mates["patient"].dropna())]
            assert known["group"].nunique() > 1


GIVEN = st.dictionaries(st.integers(0, 40), st.sampled_from(SPLITS))


@given(IMAGES, GIVEN, GIVEN)
def test_whatever_splits_are_given_none_leaks_and_nothing_trained_on_is_tested(images, first, second):
    with tempfile.TemporaryDirectory() as folder:
        before, after = place(images, folder, first), place(images, folder, second)
    for rows in before, after:
        assert (rows.groupby("group")["split"].nunique() <= 1).all()
        assert set(rows.loc[rows["given"] == "test", "split"].dropna()) <= {"test"}
        assert (rows["split"].isna() == rows["left_out"].notna()).all()
    assert not (before["split"].isin(SPLITS[:2]) & after["split"].eq("test")).any()


def test_the_fractions_hold_and_training_wins(tmp_path):
    images = {n: (n, n) for n in range(3000)}
    before = place(images, tmp_path)
    shares = before["split"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.65, "validation": 0.15, "test": 0.2}, abs=0.025)
    trained, tested = (before.index[before["split"] == split][0] for split in ("train", "test"))
    after = place(images | {-1: (tested, trained)}, tmp_path)
    assert after["moved_from"].dropna().to_dict() == {tested: "test"}
    assert place(images, tmp_path).loc[tested, "split"] == "train"  # It stays there when the link is gone.

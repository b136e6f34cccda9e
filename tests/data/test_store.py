import pytest

from cxrflow.data.cache.pixels import file_hash, prepared_store
from cxrflow.errors import CxrflowError
from cxrflow.recipes.schema import Preprocess
from tests.support.images import write, xray


@pytest.fixture
def paths(tmp_path):
    return {file_hash(path): path for path in write(tmp_path / "in", {str(n): xray(n) for n in range(5)}).iterdir()}


def test_only_what_is_new_is_decoded(tmp_path, paths):
    assert prepared_store(tmp_path, Preprocess(size=32), dict(list(paths.items())[:3]))[1] == 3
    assert prepared_store(tmp_path, Preprocess(size=32), paths)[1] == 2
    assert prepared_store(tmp_path, Preprocess(size=32, equalize=True), paths)[1] == 5


def test_a_corrupt_entry_is_never_used_and_is_made_again(tmp_path, paths):
    store, _ = prepared_store(tmp_path, Preprocess(size=32), paths)
    sound = store.read(paths)
    with next(store.folder.glob("*.rows")).open("r+b") as shard:
        shard.write(b"rot")
    with pytest.raises(CxrflowError, match="corrupt"):
        store.read(paths)
    assert (prepared_store(tmp_path, Preprocess(size=32), paths)[0].read(paths) == sound).all()


def test_a_file_that_changed_is_not_stored_under_its_old_hash(tmp_path, paths):
    next(iter(paths.values())).write_bytes(xray(9))
    with pytest.raises(CxrflowError, match="changed after it was versioned"):
        prepared_store(tmp_path, Preprocess(), paths)

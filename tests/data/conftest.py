import pytest

from cxrflow.data.cache.pixels import file_hashes
from cxrflow.data.sources import read_source
from cxrflow.data.sources.amendments import Amendments
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.sources.inventory import take_inventory
from tests.support.images import write


@pytest.fixture
def read(tmp_path):
    """The layout and the inventory of some files, if `data add` would take them."""

    def read(files, *columns, skip=()):
        root = write(tmp_path / f"{len(list(tmp_path.iterdir()))}" / "s", files)
        source = SourceFiles(root, file_hashes(root, files), typed=Amendments.typed(columns, skip))
        read_source(source, "s")
        found = take_inventory(source, tmp_path / "cache", b"key")
        rows = found.rows.assign(file=found.rows["file"].str.removeprefix("s/")).set_index("file")
        return found.layout, rows.fillna({"left_out": "used"})

    return read

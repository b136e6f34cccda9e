"""The readers of tables and recipes, on damaged files: each gives a result or a one-line error."""

import io
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.data.sources import read_folder
from cxrflow.data.sources.entry import Folder
from cxrflow.errors import CxrflowError
from cxrflow.recipes.loading import load_recipe, locate

PIECES = [*'",;\t\r\n\0:[]{}&*!|>#-', "\ufeff", "é", "1e999", "../", "<<", "!!binary ", "? ", "null", "9" * 30]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 10_000), st.integers(0, 8), st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3)
    ),
    min_size=1,
    max_size=4,
)


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in ["file", "label", "age"], ["1.png", "normal", 61]:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


TABLES = {
    "labels.csv": b"file;label;patient;age\n1.png;covid;7;61\n2.png;normal;8;\n",
    "metadata.csv": b'patientid,offset,finding,view,filename,\n1,0,"COVID-19, ARDS",PA,1.png,\n',
    "Data_Entry_2017.csv": b"Image Index,Finding Labels,Follow-up #,Patient ID\n1.png,Mass|Edema,0,1\n",
    "labels.xlsx": workbook(),
}


def damaged(content, edits):
    for at, length, piece in edits:
        at %= len(content) + 1
        content = content[:at] + piece + content[at + length :]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TABLES)
@given(edits=EDITS)
def test_a_damaged_table(folder, name, edits):
    (folder / name).write_bytes(damaged(TABLES[name], edits))
    with suppress(CxrflowError):
        entries = read_folder(Folder(folder.joinpath, ["1.png", "2.png", name])).entries
        assert {entry.file for entry in entries if entry.found} <= {"1.png", "2.png", name}


@pytest.mark.parametrize("name", ["covid", "findings-cnn-sgd"])
@given(edits=EDITS)
def test_a_damaged_recipe(folder, name, edits):
    (folder / "recipe.yaml").write_bytes(damaged(locate(name).read_bytes(), edits))
    with suppress(CxrflowError):
        loaded = load_recipe(str(folder / "recipe.yaml"))
        assert loaded.model_validate_json(loaded.model_dump_json()) == loaded

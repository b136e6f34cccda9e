"""dcmtk as a second opinion, on the files that it and the standard agree about."""

import io

import numpy as np
import pytest
from PIL import Image

from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from tests.support.commands import need_programs, shell
from tests.support.dicom import WINDOW, table, with_stream, written
from tests.support.images import dicom, gap

pytestmark = pytest.mark.servers

PICTURE = phantom(1)
DEEP = np.rint(PICTURE * (4095 / 255)).astype(np.uint16)
SIGNED = (DEEP - 2048.0).astype(np.int16)
CURVE = np.rint(np.sqrt(np.arange(4096) / 4095) * 65535).astype("<u2")
FIRST_WINDOW, FIRST_TABLE, OWN_RANGE = ["+Wi", 1], ["+Wl", 1], ["+Wm"]
FILES = {
    "no window": (written(DEEP), OWN_RANGE),
    "high bit": (written(DEEP << 4, HighBit=15, **WINDOW), FIRST_WINDOW),
    "signed": (written(SIGNED, RescaleSlope=2, RescaleIntercept=99, WindowCenter=0, WindowWidth=5000), FIRST_WINDOW),
    "MONOCHROME1": (written(DEEP, PhotometricInterpretation="MONOCHROME1", **WINDOW), FIRST_WINDOW),
    "sigmoid": (written(DEEP, VOILUTFunction="SIGMOID", **WINDOW), FIRST_WINDOW),
    "VOI LUT": (written(SIGNED, VOILUTSequence=table(CURVE, -2048, descriptor="SS")), FIRST_TABLE),
    "modality LUT": (written(DEEP, ModalityLUTSequence=table(CURVE), WindowCenter=4e4, WindowWidth=5e4), FIRST_WINDOW),
    "colour": (dicom(np.dstack([PICTURE, PICTURE // 2, 255 - PICTURE]), photometric="RGB"), []),
}


@pytest.fixture
def dcmtk(tmp_path):
    need_programs("dcmj2pnm", "dcmconv", "dcmcjpeg", "dcmcjpls", "dcmcrle")

    def run(data, *command):
        (tmp_path / "in").write_bytes(data)
        shell(*command, tmp_path / "in", tmp_path / "out")
        return (tmp_path / "out").read_bytes()

    return run


def shown_by(dcmtk, data, *options):
    return np.asarray(Image.open(io.BytesIO(dcmtk(data, "dcmj2pnm", "+on", *options))).convert("L"))


@pytest.mark.parametrize("conversion", ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +e1"])
@pytest.mark.parametrize("name", FILES)
def test_the_pixels_are_those_that_dcmtk_shows(dcmtk, name, conversion):
    data, options = FILES[name]
    assert gap(decode(dcmtk(data, *conversion.split())).pixels, shown_by(dcmtk, data, *options)) <= 1


@pytest.mark.parametrize("name", ["high bit", "signed", "colour"])
def test_jpeg_ls(dcmtk, name):
    data, options = FILES[name]
    assert gap(decode(dcmtk(data, "dcmcjpls")).pixels, shown_by(dcmtk, data, *options)) <= 1


@pytest.mark.parametrize(("name", "process"), [("colour", "+eb"), ("MONOCHROME1", "+eb"), ("MONOCHROME1", "+ee")])
def test_lossy_jpeg(dcmtk, name, process):
    data = dcmtk(FILES[name][0], "dcmcjpeg", process)
    assert np.abs(decode(data).pixels - shown_by(dcmtk, data, *FILES[name][1]).astype(int)).mean() < 1


@pytest.mark.parametrize(
    ("process", "sound", "slip"),
    [
        ("+ee", b"\xff\xda\0\x08\x01\x01\0\0\x3f", b"\xff\xda\0\x08\x01\x01\0\0\0"),
        ("+ee", b"\xff\xc1", b"\xff\xc0"),
        ("+e1", b"\xff\xda\0\x08\x01\x01\0\x01\0", b"\xff\xda\0\x08\x01\x01\0\x01\x3f"),
        ("+ee", b"\xff\xd9", b""),
        ("+e1", b"\xff\xd9", b""),
    ],
)
def test_a_slip_in_a_deep_jpeg_stream_changes_nothing(dcmtk, process, sound, slip):
    data = dcmtk(written(DEEP, **WINDOW), "dcmcjpeg", process)
    assert sound in data
    assert gap(decode(with_stream(data, lambda stream: stream.replace(sound, slip))).pixels, decode(data).pixels) == 0

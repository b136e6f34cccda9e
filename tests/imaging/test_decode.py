import io
import struct
import zlib

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import uid

from cxrflow.errors import ImageError
from cxrflow.imaging.decode import decode, read_image
from cxrflow.imaging.phantom import phantom
from cxrflow.imaging.radiograph import MAX_BYTES
from tests.support.images import dicom, encoded, gap

PICTURE = phantom(1)
TWELVE_BITS = np.rint(PICTURE * (4095 / 255)).astype(np.uint16)
FULL_WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def spellings(picture):
    grey = Image.fromarray(picture)
    yield from (encoded(grey.convert(mode)) for mode in ("L", "RGB", "RGBA", "LA", "P"))
    yield from (encoded(grey, kind) for kind in ("TIFF", "BMP", "GIF", "PPM", "JPEG2000"))
    yield encoded(grey, "WEBP", lossless=True)
    yield encoded(grey.convert("CMYK"), "TIFF")
    yield encoded(picture.astype(np.float32) / 255, "TIFF")
    for bits in 8, 10, 12, 14, 16:
        deep = np.rint(picture * ((2**bits - 1) / 255)).astype(np.uint16)
        yield from (encoded(deep, kind) for kind in ("PNG", "TIFF"))
    yield dicom(picture)
    yield dicom(picture, preamble=False)
    yield dicom(np.dstack([picture] * 3), photometric="RGB")


@given(arrays(np.uint8, st.tuples(st.integers(2, 12), st.integers(2, 12))), st.integers(65, 255))
def test_every_spelling_of_a_picture_gives_the_same_pixels(picture, brightest):
    picture[0, 0] = brightest
    for data in spellings(picture):
        assert gap(decode(data).pixels, picture) <= 1


def test_every_spelling_gets_the_same_answer(predictor):
    expected = predictor.predict(encoded(PICTURE))["probabilities"]
    for data in spellings(PICTURE):
        assert predictor.predict(data)["probabilities"] == pytest.approx(expected, abs=0.001)


def test_a_photograph_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert gap(decode(encoded(np.rot90(PICTURE), "JPEG", quality=98, exif=exif)).pixels, PICTURE) < 8


def test_monochrome1_is_inverted_once_after_an_off_centre_window():
    plain = decode(dicom(TWELVE_BITS, 12, WindowCenter=1500, WindowWidth=2000)).pixels
    assert gap(plain, np.rint(((TWELVE_BITS - 1499.5) / 1999 + 0.5).clip(0, 1) * 255)) == 0
    for shape in {}, {"PresentationLUTShape": "INVERSE"}:
        twin = dicom(4095 - TWELVE_BITS, 12, None, "MONOCHROME1", WindowCenter=2596, WindowWidth=2000, **shape)
        assert gap(decode(twin).pixels, plain) <= 1


def test_the_modality_lut_comes_before_the_window_and_values_may_be_negative():
    stored = (TWELVE_BITS // 2).astype(np.int16) - 1000
    data = dicom(stored, RescaleSlope=2, RescaleIntercept=2000, WindowCenter=[2048, 9], WindowWidth=[4096, 9])
    assert gap(decode(data).pixels, PICTURE) <= 1


@pytest.mark.parametrize(("depth", "stored_as"), [(12, "<u2"), (8, "<u2"), (8, "u1")])
def test_a_voi_lut_wins_over_a_window(depth, stored_as):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, depth])
    table.add_new("LUTData", "OW", (np.arange(4096) >> (13 - depth)).astype(stored_as).tobytes())
    assert gap(decode(dicom(TWELVE_BITS, 12, VOILUTSequence=[table], **FULL_WINDOW)).pixels, PICTURE // 2) <= 1


def test_empty_tags_are_absent_tags():
    assert gap(decode(dicom(PICTURE, RescaleSlope=None, RescaleIntercept=None, WindowWidth=None)).pixels, PICTURE) == 0


def test_a_deep_tiff_in_which_white_is_zero():
    negative = encoded(65535 - PICTURE.astype(np.uint16) * 257, "TIFF", tiffinfo={262: 0})
    assert gap(decode(negative).pixels, PICTURE) == 0


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_dicom(syntax):
    assert gap(decode(dicom(TWELVE_BITS, 12, syntax, **FULL_WINDOW)).pixels, PICTURE) <= 1


def test_real_dicom_is_read_or_refused_with_its_codec_named(shared_data):
    read = {}
    for path in (shared_data / "dicom").glob("*/*"):
        if path.name.endswith("_JPLY"):
            with pytest.raises(ImageError, match="JPEG Extended"):
                decode(path.read_bytes())
        else:
            read[path.name] = decode(path.read_bytes()).pixels
    assert len(read) == 14
    assert gap(read["CR-MONO1-10-chest"], read["gdcm-CR-MONO1-10-chest.dcm"]) == 0
    (baseline,) = [pixels for name, pixels in read.items() if name.startswith("1.2.276")]
    assert gap(read["Fake_MONOHR1.dcm"], 255 - baseline) == 0


def test_real_full_size_files_are_read_by_content(shared_data):
    images = [decode(path.read_bytes()) for path in (shared_data / "fullsize").glob("*/*")]
    assert len(images) == 40
    assert all(image.pixels.ndim == 2 and image.pixels.std() > 10 for image in images)


def png_declaring(side):
    header = b"IHDR" + struct.pack(">II", side, side) + encoded(PICTURE)[24:29]
    return encoded(PICTURE)[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded(PICTURE)[33:]


def jpeg_2000_that_lies():
    data = bytearray(dicom(PICTURE, syntax=uid.JPEG2000Lossless))
    size = data.index(b"\xff\x4f\xff\x51") + 8
    data[size : size + 8] = data[size + 16 : size + 24] = struct.pack(">II", 30_000, 30_000)
    return bytes(data)


def deflated():
    dataset, stream = pydicom.dcmread(io.BytesIO(dicom(PICTURE))), io.BytesIO()
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("make", "code", "cause"),
    [
        (bytes, "malformed", "empty"),
        (lambda: b"patient,label\n1,normal\n", "not_an_image", "not DICOM"),
        (lambda: encoded(PICTURE)[:900], "malformed", "truncated"),
        (lambda: encoded(PICTURE, "JPEG")[:900], "malformed", "truncated"),
        (lambda: dicom(PICTURE)[:-900], "malformed", "cannot be decoded"),
        (lambda: png_declaring(7000), "too_large", "7000 x 7000"),
        (lambda: png_declaring(100_000), "too_large", "pixels"),
        (lambda: dicom(PICTURE, Rows=60_000, Columns=60_000), "too_large", "60000"),
        (jpeg_2000_that_lies, "too_large", "30000"),
        (deflated, "not_an_image", "Deflated"),
        (lambda: dicom(np.stack([PICTURE] * 2)), "not_a_chest_xray", "several frames"),
    ],
)
def test_refusals_name_their_cause(make, code, cause):
    with pytest.raises(ImageError, match=cause) as refusal:
        decode(make())
    assert refusal.value.code == code


def test_a_file_over_the_limit_is_not_read(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ImageError, match="64 MiB"):
        read_image(tmp_path / "big")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", list(spellings(PICTURE[:32, :32]))[::3], ids=lambda data: str(len(data)))
@given(damage=st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_file_gives_grey_pixels_or_a_refusal(sample, damage):
    data = bytearray(sample)
    for at, value in damage:
        data[at % len(data)] = value
    try:
        pixels = decode(bytes(data)).pixels
    except ImageError:
        return
    assert (pixels.dtype, pixels.ndim) == (np.uint8, 2)
    assert pixels.size

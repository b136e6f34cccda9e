import io
import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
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


@given(arrays(np.uint8, st.tuples(st.integers(2, 12), st.integers(2, 12))), st.integers(129, 255))
def test_every_spelling_of_a_picture_gives_the_same_pixels(picture, brightest):
    picture[0, :2], picture[-1, :2] = brightest, 0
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


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(PICTURE[:100], kind, exif=exif)
    assert gap(decode(data).pixels, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))) == 0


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


def test_empty_tags_are_absent_tags():
    assert gap(decode(dicom(PICTURE, RescaleSlope=None, RescaleIntercept=None, WindowWidth=None)).pixels, PICTURE) == 0


RAMP = np.tile(np.arange(256), (256, 1))


@pytest.mark.parametrize("kind", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", range(9, 17))
def test_a_deep_picture_is_scaled_by_the_bits_that_it_uses(bits, channels, kind):
    deep = np.rint(PICTURE * ((2**bits - 1) / 255)).astype(np.uint16)
    assert gap(decode(cv2.imencode(kind, np.dstack([deep] * channels))[1].tobytes()).pixels, PICTURE) <= 1


@pytest.mark.parametrize(("offset", "dtype"), [(0, "u2"), (20_000, "u2"), (-2000, "i4"), (5, "f4")])
@pytest.mark.parametrize(("side", "value"), [(0, 0), (1, 65535), (8, 65535), (8, 40_000), (64, 65535)])
def test_a_hot_pixel_or_a_label_does_not_change_the_scale(offset, dtype, side, value):
    deep = (np.rint(RAMP * (4095 / 255)) + offset).astype(dtype)
    deep[:side, :side] = value
    assert gap(decode(encoded(deep, "TIFF")).pixels[64:], RAMP[64:]) <= 1


def test_a_pixel_just_over_the_depth_does_not_add_a_bit():
    deep = TWELVE_BITS.copy()
    deep[0, 0] = 4096
    assert gap(decode(encoded(deep)).pixels[1:], PICTURE[1:]) <= 1


def test_a_deep_tiff_in_which_white_is_zero():
    negative = encoded(65535 - PICTURE.astype(np.uint16) * 257, "TIFF", tiffinfo={262: 0})
    assert gap(decode(negative).pixels, PICTURE) == 0


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_dicom(syntax):
    assert gap(decode(dicom(TWELVE_BITS, 12, syntax, **FULL_WINDOW)).pixels, PICTURE) <= 1


def test_real_dicom_is_read(shared_data):
    read = {path.name: decode(path.read_bytes()).pixels for path in (shared_data / "dicom").glob("*/*")}
    assert len(read) == 16
    assert np.abs(read["RG3_JPLY"].astype(int) - read["RG3_J2KR"]).mean() < 1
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
        (lambda: encoded(np.zeros((1, 70_000), np.uint8)), "too_large", "a side"),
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


def test_a_device_or_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in Path(os.devnull), tmp_path / "pipe":
        with pytest.raises(ImageError, match="not a file"):
            read_image(path)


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

"""The one decoder, for training and for serving. It goes by content, never by file name."""

import io
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cxrflow.errors import ImageError, first_line
from cxrflow.imaging.dicom import decode_dicom, looks_like_dicom
from cxrflow.imaging.radiograph import MAX_PIXELS, Grey, Radiograph, check_bytes, check_pixels, stretch, to_bytes
from cxrflow.recipes.schema import LARGEST_INPUT

DECODER = 1  # Part of every cache key: raise it with any change that alters pixels.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "PPM", "AVIF")
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".j2k", ".pgm", ".ppm"}
    | {".avif", ".dcm", ".dicom"}
)


def read_image(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ImageError("malformed", f"the file cannot be read: {error.strerror}") from error


def decode(data: bytes) -> Radiograph:
    if not data:
        raise ImageError("malformed", "the file is empty")
    check_bytes(len(data))
    try:
        # DICOM comes first: its preamble may hold a TIFF header.
        return decode_dicom(data) if looks_like_dicom(data) else _decode_picture(data)
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError("not_an_image", f"the file is not DICOM or one of {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise ImageError("too_large", f"the image is over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Codecs raise every kind of error on damaged input.
        raise ImageError("malformed", f"the image is damaged: {first_line(error)}") from error


def _decode_picture(data: bytes) -> Radiograph:
    with Image.open(io.BytesIO(data), formats=FORMATS) as image:
        width, height = image.size
        check_pixels(width, height)
        image.draft("L", (LARGEST_INPUT, LARGEST_INPUT))
        ImageOps.exif_transpose(image, in_place=True)
        return Radiograph(_grey(image), width, height)


def _grey(image: Image.Image) -> Grey:
    if image.mode in ("F", "I") or image.mode.startswith("I;"):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        if image.mode == "F" or values.min() < 0:
            return to_bytes(values if values.min() >= 0 and values.max() <= 1 else stretch(values))
        # A detector's 10, 12 or 14 bits are stored in 16, and the file does not say how many are used.
        bits = max(8, int(values.max()).bit_length())
        shades = values / (2 ** (bits + bits % 2) - 1)
        # Pillow heeds a TIFF's "white is zero" only up to 8 bits.
        return to_bytes(1 - shades if image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0 else shades)
    if image.has_transparency_data and (image.mode != "RGBA" or image.getchannel("A").getextrema()[0] != 255):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "L" else image.convert("L"))

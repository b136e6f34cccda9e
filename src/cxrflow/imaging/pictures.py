"""PNG, JPEG and the other picture formats to grey pixels."""

import io

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageMode, UnidentifiedImageError

from cxrflow.errors import ImageError
from cxrflow.imaging import budget, jpeg, shades
from cxrflow.imaging.radiograph import MAX_PIXELS, Grey, Radiograph, check_pixels
from cxrflow.imaging.shades import Values
from cxrflow.recipes.schema import LARGEST_INPUT

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "PPM", "AVIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def looks_like_picture(data: bytes) -> bool:
    Image.init()
    return any(accepts and accepts(data[:16]) for name, (_, accepts) in Image.OPEN.items() if name in FORMATS)


def unknown_format() -> ImageError:
    return ImageError("not_an_image", f"the file is not DICOM or one of {', '.join(FORMATS)}")


def decode_picture(data: bytes) -> Radiograph:
    with _open(data) as image:
        width, height = image.size
        check_pixels(width, height)
        if image.info.get("progressive"):
            jpeg.check_scans(data, width * height)
        budget.extend(width * height, _bytes_each(image.mode), slow_codec=image.format in ("JPEG2000", "AVIF"))
        image.draft("L", (LARGEST_INPUT, LARGEST_INPUT))
        loaded = _deep_colour(image, data) or image
        return Radiograph(_upright(_grey(loaded), loaded), width, height)


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        raise unknown_format() from None
    except Image.DecompressionBombError:
        raise ImageError("too_large", f"the image is over the limit of {MAX_PIXELS:,} pixels") from None


def _bytes_each(mode: str) -> int:
    described = ImageMode.getmode(mode)
    return len(described.bands) * np.dtype(described.typestr).itemsize


def _upright(pixels: Grey, image: Image.Image) -> Grey:
    """Pillow's `exif_transpose` also writes the EXIF block anew, which can take minutes, or fail."""
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return pixels if turn is None else np.asarray(Image.fromarray(pixels).transpose(turn))


def _deep_colour(image: Image.Image, data: bytes) -> Image.Image | None:
    """Pillow keeps the high byte of 16-bit colour, which leaves a detector's 12 bits nearly black."""
    if image.mode not in ("RGB", "RGBA") or not any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        return None
    colours = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if colours is None or colours.dtype != np.uint16 or colours.ndim != 3:
        return None
    grey = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY) if colours.shape[2] > 2 else colours[..., 0]
    if image.mode == "RGBA":
        grey = cv2.multiply(grey, colours[..., -1], scale=1 / (int(colours[..., -1].max()) or 1))
    deep = Image.fromarray(grey)
    deep.info = image.info
    return deep


def _grey(image: Image.Image) -> Grey:
    image.load()
    if image.mode in ("F", "I") or image.mode.startswith("I;"):
        # Pillow heeds a TIFF's "white is zero" only up to 8 bits.
        inverse = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return _deep(np.asarray(image), inverse)
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    strips = shades.strips(image.height, image.width)
    return np.vstack([_on_black(image.crop((0, rows.start, image.width, rows.stop))) for rows in strips])


def _on_black(image: Image.Image) -> Grey:
    if image.mode != "RGBA" or image.getchannel("A").getextrema()[0] != 255:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("L"))


def _deep(values: Values, inverse: bool) -> Grey:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        values = np.nan_to_num(values, posinf=0, neginf=0)
    black, white = _black_and_white(values)
    return shades.paint(values, shades.linear(black, white), inverse)


def _black_and_white(values: Values) -> tuple[float, float]:
    spread = shades.spread(values)
    if values.dtype.kind == "f" or spread.low < 0:
        return (0, 1) if spread.low >= 0 and spread.high <= 1 else (spread.low, spread.high)
    # A detector's 10 to 15 bits are stored in 16, and the file does not say how many are used.
    white = shades.white_of(spread.bulk_high)
    narrow = spread.is_picture and spread.high - spread.low < white / 4
    return (spread.low, spread.high) if narrow else (0, white)

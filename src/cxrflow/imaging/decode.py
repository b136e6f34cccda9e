"""The one decoder, for training and for serving. It goes by content, never by file name."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cxrflow.errors import ImageError, first_line
from cxrflow.imaging import budget, plain, workers
from cxrflow.imaging.dicom import decode_dataset, decode_dicom, looks_like_dicom
from cxrflow.imaging.pictures import decode_picture, looks_like_picture, unknown_format
from cxrflow.imaging.radiograph import Radiograph, check_bytes

DECODER = 2  # Part of every cache key: raise it with any change that alters pixels.
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".j2k", ".pgm", ".ppm"}
    | {".avif", ".dcm", ".dicom"}
)


def read_image(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not_an_image", "it is a folder, a device or a pipe, not a file")
        check_bytes(status.st_size)
        with path.open("rb") as file:
            return file.read(status.st_size)
    except OSError as error:
        raise ImageError("malformed", f"the file cannot be read: {error.strerror}") from error


def decode(data: bytes) -> Radiograph:
    """What is plainly cheap is decoded in this process, and everything else in a worker, on a budget."""
    if not data:
        raise ImageError("malformed", "the file is empty")
    check_bytes(len(data))
    with _refusing():
        # DICOM comes first: its preamble may hold a TIFF header.
        if looks_like_dicom(data):
            if dataset := plain.dicom(data):
                return decode_dataset(dataset)
        elif plain.is_picture(data):
            return decode_picture(data)
        elif not looks_like_picture(data):
            raise unknown_format()
    return workers.decode(data)


def decode_on_budget(data: bytes) -> Radiograph:
    """For a worker: a file that runs out of time ends the process."""
    with _refusing(), budget.spending(len(data)):
        return decode_dicom(data) if looks_like_dicom(data) else decode_picture(data)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except MemoryError:
        raise budget.exceeded("memory") from None
    except Exception as error:  # Codecs raise every kind of error on damaged input.
        raise ImageError("malformed", f"the image is damaged: {first_line(error)}") from error

import io

import cv2
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid

from cxrflow.data.splitting.folds import placements
from cxrflow.data.splitting.record import add_to_record
from cxrflow.data.storage.versions import listing, snapshot
from cxrflow.imaging.phantom import phantom
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.ingest import read_fold


def encoded(pixels, kind="PNG", **options):
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, kind, **options)
    return stream.getvalue()


def xray(patient, visit=0, opacity=False):
    return encoded(phantom(patient, visit, opacity), compress_level=1)


def jpeg_copy(patient, visit=0):
    return encoded(cv2.resize(phantom(patient, visit), (150, 140)), "JPEG", quality=85)


def dicom(pixels, bits=None, syntax=None, photometric="MONOCHROME2", preamble=True, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    dataset.update({"Modality": "DX", **tags})
    if syntax:
        dataset.compress(syntax)
    stream = io.BytesIO()
    if preamble:
        dataset.save_as(stream, enforce_file_format=True)
    else:
        del dataset.file_meta
        dataset.save_as(stream, implicit_vr=True, little_endian=True)
    return stream.getvalue()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def class_folders(patients, classes=("opacity", "clear")):
    return {f"{classes[at % 2]}/{at}.png": xray(at, opacity=at % 2 == 0) for at in patients}


def recipe(sources=("own",), classes=("opacity", "clear"), **fields):
    listed = [{"name": source} if isinstance(source, str) else source for source in sources]
    return Recipe.model_validate({"name": "test", "model": "test", "classes": classes, "sources": listed, **fields})


def current_files(workspace):
    return listing(workspace, snapshot(workspace))


def fold_of(workspace, for_recipe=None):
    """As `data check` sees it."""
    return read_fold(workspace, for_recipe, snapshot(workspace))


def as_a_run_does(workspace, for_recipe=None):
    fold = read_fold(workspace, for_recipe, snapshot(workspace), keep_copies=True)
    add_to_record(workspace.splits, placements(fold))
    return fold


def gap(first, second):
    return np.abs(first.astype(int) - second.astype(int)).max()

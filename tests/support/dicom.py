"""DICOM files as real equipment writes them, faults included."""

import io

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate, get_frame
from pydicom.tag import Tag

IMPLICIT, LITTLE, BIG = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian
DEFLATED = uid.DeflatedExplicitVRLittleEndian
RAMP = np.tile(np.arange(256), (64, 1))
STORED = np.rint(RAMP * (4095 / 255)).astype(np.uint16)
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def item(**tags):
    """A pair is a VR and a value. Bytes without a VR are written as they are."""
    dataset = Dataset()
    for keyword, value in tags.items():
        if isinstance(value, tuple):
            dataset.add_new(keyword, *value)
        elif isinstance(value, bytes):
            vr, value = pydicom.datadict.dictionary_VR(keyword), value + b" " * (len(value) % 2)
            dataset[keyword] = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, True)
        else:
            setattr(dataset, keyword, value)
    return dataset


def written(cells, bits=12, syntax=LITTLE, **tags):
    """Nothing checks that the tags fit the pixels."""
    order = "<" if syntax.is_little_endian else ">"
    usual = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": "1.2.3",
        "Modality": "DX",
        "PhotometricInterpretation": "MONOCHROME2",
        "SamplesPerPixel": 1,
        "Rows": cells.shape[0],
        "Columns": cells.shape[1],
        "BitsAllocated": 8 * cells.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(cells.dtype.kind == "i"),
        "PixelData": ("OW" if cells.itemsize > 1 else "OB", cells.astype(cells.dtype.newbyteorder(order)).tobytes()),
    }
    dataset = item(**usual | tags)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.set_original_encoding(False, True, "iso8859")
    return saved(dataset)


def saved(dataset):
    pydicom.dcmwrite(stream := io.BytesIO(), dataset, enforce_file_format=True)
    return stream.getvalue()


def table(entries, first=0, depth=16, count=None, descriptor="US", data="OW"):
    described = [(len(entries) if count is None else count) % 2**16, first, depth]
    content = entries.tobytes() if data == "OW" else entries.tolist()
    return [item(LUTDescriptor=(descriptor, described), LUTData=(data, content))]


def with_stream(data, change, syntax=None):
    """The file, with `change` made to its compressed pixels."""
    dataset = pydicom.dcmread(io.BytesIO(data))
    dataset.PixelData = encapsulate([change(get_frame(dataset.PixelData, 0, number_of_frames=1))])
    dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    return saved(dataset)


def wrapping(stream, cells, bits, syntax, **tags):
    return written(cells, bits, syntax, PixelData=("OB", encapsulate([stream])), **tags)

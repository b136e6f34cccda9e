import json
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest
from pydicom import uid

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.imaging import workers
from cxrflow.imaging.decode import decode
from cxrflow.imaging.phantom import phantom
from tests.support.commands import is_alive, shell, until
from tests.support.costly import COSTLY
from tests.support.dicom import DEFLATED, WINDOW, written
from tests.support.images import dicom, encoded, gap

PICTURE = phantom(1)
TIFF = encoded(PICTURE, "TIFF")

# The caps only keep a failure from harming the machine. What is asserted is what was used.
MEASURED = """
import contextlib, json, resource, sys
from pathlib import Path
import psutil
from cxrflow.errors import ImageError
from cxrflow.imaging import workers
from cxrflow.imaging.decode import decode

def seconds():
    return sum(sum(process.cpu_times()[:4]) for process in [psutil.Process(), *psutil.Process().children()])

resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
first, data = (Path(name).read_bytes() for name in sys.argv[1:])
decode(first)
before = seconds()
with contextlib.suppress(ImageError):
    decode(data)
used = seconds() - before
workers._pool.close()
own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
print(json.dumps([used, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024]))
"""


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_file_is_done_with_in_2_seconds_and_500_megabytes(tmp_path, name):
    (tmp_path / "first").write_bytes(TIFF)
    (tmp_path / "costly").write_bytes(COSTLY[name]())
    seconds, memory = json.loads(shell(sys.executable, "-c", MEASURED, tmp_path / "first", tmp_path / "costly"))
    assert seconds < 2
    assert memory < 500e6


def test_a_refusal_names_what_ran_out_and_the_next_file_is_read():
    for name, what in ("items", "time"), ("BMP", "memory"):
        with pytest.raises(ImageError, match=f"takes more {what}") as refusal:
            decode(COSTLY[name]())
        assert refusal.value.code == "too_large"
        assert gap(decode(TIFF).pixels, PICTURE) == 0


@pytest.mark.servers
@pytest.mark.parametrize("kind", ["PNG", DEFLATED, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_an_image_at_the_limit_of_pixels_is_read(kind):
    picture = cv2.resize(PICTURE, (6400, 6250))
    deep = picture.astype(np.uint16) * 16
    if kind == "PNG":
        data = encoded(deep, compress_level=1)
    else:
        data = written(deep, 12, kind, **WINDOW) if kind == DEFLATED else dicom(deep, 12, kind, **WINDOW)
    assert cv2.absdiff(decode(data).pixels, picture).max() <= 1


def test_ordinary_files_need_no_worker(monkeypatch):
    monkeypatch.delattr(workers, "decode")
    for data in encoded(PICTURE), encoded(PICTURE, "JPEG"), encoded(PICTURE, "JPEG", progressive=True), dicom(PICTURE):
        decode(data)
    with pytest.raises(ImageError, match="not DICOM"):
        decode(b"file,label\n")


def running_workers():
    return [
        child
        for child in psutil.Process().children()
        if is_alive(child) and "cxrflow.imaging.worker" in child.cmdline()
    ]


def test_a_worker_is_kept_and_one_that_was_killed_is_replaced():
    decode(TIFF)
    before = running_workers()
    decode(TIFF)
    assert running_workers() == before
    for worker in before:
        worker.kill()
    until(lambda: not any(map(is_alive, before)))
    assert gap(decode(TIFF).pixels, PICTURE) == 0


def test_a_worker_that_cannot_start_is_not_the_fault_of_the_file(monkeypatch):
    monkeypatch.setattr(workers, "_pool", workers._Pool())
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(CxrflowError, match="could not start") as failure:
        decode(TIFF)
    assert not isinstance(failure.value, ImageError)


SCRIPT = """
import os, pathlib, sys
from cxrflow.imaging.decode import decode
data, before = pathlib.Path(sys.argv[1]).read_bytes(), dict(os.environ)
decode(data)
if not (child := os.fork()):
    decode(data)
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
decode(data)
assert os.environ == before
print("once", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("ending", [None, signal.SIGKILL])
def test_a_script_without_a_main_guard_may_fork_and_leaves_no_worker_or_output(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "image").write_bytes(TIFF)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-W", "error::ResourceWarning", "script.py", "image"]
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as script:
        assert script.stdout.readline() == b"once\n"
        (worker,) = psutil.Process(script.pid).children()
        if ending:
            os.kill(script.pid, ending)
        assert script.communicate() == (b"", b"")
    until(lambda: not is_alive(worker))

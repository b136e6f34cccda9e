"""Reading a request's body. It stays in memory, and nothing is ever fetched on a caller's behalf."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from python_multipart.exceptions import FormParserError
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from cxrflow.imaging.radiograph import MAX_BYTES
from cxrflow.serving.capacity import MAX_BATCH, MAX_HELD_BYTES, overloaded
from cxrflow.serving.refusals import RequestError

MAX_BODY = MAX_BYTES + 64 * 1024  # Room for multipart's own lines.
UPLOAD_SECONDS = 60
# An upload that takes longer than this over so many bytes has stalled, and gives up its memory if another needs it.
STALL_SECONDS, STALL_BYTES = 1.0, 64 * 1024

Chunks = AsyncGenerator[bytes, None]


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BODY + 1
    whole = False

    def on_end(self) -> None:
        self.whole = True


@dataclass(eq=False)
class _Upload:
    limit: int
    timeout: asyncio.Timeout
    held: int = 0
    moved: float = field(default_factory=time.monotonic)  # When it last made progress.
    evicted: bool = False


class Uploads:
    """The bodies that are in memory. Used from the event loop only, so it needs no lock."""

    def __init__(self, limit: int = MAX_HELD_BYTES) -> None:
        self._free = limit
        self._arriving: set[_Upload] = set()

    @asynccontextmanager
    async def read(self, request: Request, images: int = 0, limit: int = MAX_BODY) -> AsyncIterator[list[bytes]]:
        """At most so many `images`, or else the body as it is. They count as held until the block ends."""
        _check_size(int(request.headers.get("content-length", 0)), limit)
        upload = _Upload(limit, asyncio.timeout(UPLOAD_SECONDS))
        try:
            yield await self._read(request, upload, images)
        finally:
            self._free += upload.held

    async def _read(self, request: Request, upload: _Upload, images: int) -> list[bytes]:
        self._arriving.add(upload)
        try:
            async with upload.timeout:
                if images and request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                    return await _fields(request.headers, self._chunks(request, upload), images)
                if images > 1:
                    raise RequestError("malformed", "send multipart/form-data with a field 'image' for each file")
                return [b"".join([chunk async for chunk in self._chunks(request, upload)])]
        except (TimeoutError, ClientDisconnect):
            if upload.evicted:
                raise RequestError("overloaded", "the upload stalled while others were waiting: try again") from None
            raise RequestError("malformed", f"the upload did not arrive whole within {UPLOAD_SECONDS} s") from None
        finally:
            self._arriving.remove(upload)

    async def _chunks(self, request: Request, upload: _Upload) -> Chunks:
        """Counts as it reads, since a chunked body declares no length."""
        async for chunk in request.stream():
            _check_size(upload.held + len(chunk), upload.limit)
            if len(chunk) > self._free:
                await self._make_room(upload, len(chunk))
            if (upload.held + len(chunk)) // STALL_BYTES > upload.held // STALL_BYTES:
                upload.moved = time.monotonic()
            self._free -= len(chunk)
            upload.held += len(chunk)
            yield chunk

    async def _make_room(self, upload: _Upload, amount: int) -> None:
        deadline = time.monotonic() + 1.5 * STALL_SECONDS
        while amount > self._free:
            upload.moved = now = time.monotonic()
            others = [other for other in self._arriving if other.held and other is not upload]
            if not others or now > deadline:
                raise overloaded("uploads")
            slowest = min(others, key=lambda other: other.moved)
            if now - slowest.moved > STALL_SECONDS and not slowest.timeout.expired():
                slowest.evicted = True
                slowest.timeout.reschedule(0)
            await asyncio.sleep(0.02)


async def _fields(headers: Headers, chunks: Chunks, at_most: int) -> list[bytes]:
    parser = _InMemoryParser(headers, chunks, max_files=MAX_BATCH, max_fields=MAX_BATCH)
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError, LookupError, UnicodeError) as error:
        if "Too many files" in str(error):
            raise RequestError("too_large", f"a request may hold at most {MAX_BATCH} images") from None
        raise RequestError("malformed", "the multipart body cannot be parsed") from None
    try:
        if not parser.whole:
            raise RequestError("malformed", "the multipart body is cut off before its closing boundary")
        fields = form.getlist("image")
        files = [field for field in fields if isinstance(field, UploadFile)]
        if not files or len(files) < len(fields):
            raise RequestError(
                "malformed",
                "send each image as a file in the field 'image', as with curl -F image=@FILE; URLs are not fetched",
            )
        if len(files) > at_most:
            raise RequestError("malformed", "this route takes one image: /predict/batch takes several")
        return [await file.read() for file in files]
    finally:
        await form.close()


def _check_size(count: int, limit: int) -> None:
    if count > limit:
        size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
        raise RequestError("too_large", f"the request is over the limit of {size}")

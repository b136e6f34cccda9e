"""Reading images out of a request. They stay in memory, and nothing is ever fetched on a caller's behalf."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from cxrflow.imaging.radiograph import MAX_BYTES
from cxrflow.serving.capacity import MAX_BATCH
from cxrflow.serving.refusals import RequestError

MAX_BODY = MAX_BYTES + 64 * 1024  # Room for multipart's own lines.
UPLOAD_SECONDS = 60


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_BODY + 1


async def read_images(request: Request, at_most: int, reserve: Callable[[int], None]) -> list[bytes]:
    _check_size(int(request.headers.get("content-length", 0)))
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _fields(request, at_most, reserve)
            if at_most > 1:
                raise RequestError("malformed", "send multipart/form-data with a field 'image' for each file")
            return [b"".join([chunk async for chunk in _chunks(request, reserve)])]
    except (TimeoutError, ClientDisconnect):
        raise RequestError("malformed", f"the upload did not arrive whole within {UPLOAD_SECONDS} s") from None


async def _fields(request: Request, at_most: int, reserve: Callable[[int], None]) -> list[bytes]:
    parser = _InMemoryParser(request.headers, _chunks(request, reserve), max_files=MAX_BATCH, max_fields=MAX_BATCH)
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError, LookupError, UnicodeError) as error:
        if "Too many files" in str(error):
            raise RequestError("too_large", f"a request may hold at most {MAX_BATCH} images") from None
        raise RequestError("malformed", "the multipart body cannot be parsed") from None
    try:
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


async def _chunks(request: Request, reserve: Callable[[int], None]) -> AsyncGenerator[bytes, None]:
    """Counts as it reads, since a chunked body declares no length."""
    count = 0
    async for chunk in request.stream():
        count += len(chunk)
        _check_size(count)
        reserve(len(chunk))
        yield chunk


def _check_size(count: int) -> None:
    if count > MAX_BODY:
        raise RequestError("too_large", f"the request is over the limit of {MAX_BYTES // 2**20} MiB")

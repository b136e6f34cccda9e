"""Work on many images at once. The codecs and OpenCV release the interpreter lock, so threads suffice."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cxrflow import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_chunks(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, size: int = 256, waits: bool = False
) -> Iterator[tuple[Sequence[Item], list[Result]]]:
    """Yield items with their results, in order, a chunk at a time so that memory stays bounded.

    Work that `waits` for the network gets more threads than there are cores.
    """
    with ThreadPoolExecutor(min(4 * CORES if waits else CORES, 16)) as pool, progress.bar(title, len(items)) as advance:
        for start in range(0, len(items), size):
            chunk = items[start : start + size]
            yield chunk, list(pool.map(work, chunk))
            advance(len(chunk))

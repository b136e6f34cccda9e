"""The work that is done once for each image, in a form that many pods can share.

Each module has a `plan`, which lists what the cache lacks, and a `work`, which does a share of that. They call what
the step after them calls, and only fill the cache: that step does whatever is left, as it does all on one machine.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

JOBS = ("scan", "search", "embed", "score")
FEWEST, MOST = 2_000, 20_000  # Images in a shard. Fewer are not worth starting a pod for.


@dataclass(frozen=True)
class Work:
    images: dict[str, list[str]]  # Hashes, by what is to be done with them.
    about: dict[str, str] = field(default_factory=dict)  # What each shard is told besides.
    prepare: Callable[[], None] = lambda: None  # What has to be done first, if there are any shards.

    @property
    def hashes(self) -> list[str]:
        return sorted({key for keys in self.images.values() for key in keys})

    def divided(self, shards: int, at_once: int) -> list["Work"]:
        """Into spans of hashes, with equally many images. Without a number of `shards`, it goes by the work."""
        hashes = self.hashes
        count = min(shards, len(hashes)) if shards else shards_for(len(hashes), at_once)
        edges = [*(hashes[number * len(hashes) // count] for number in range(count)), "g"]  # Above every hash.
        ordered = {name: sorted(keys) for name, keys in self.images.items()}
        return [
            Work(
                {name: keys[bisect_left(keys, low) : bisect_left(keys, high)] for name, keys in ordered.items()},
                self.about,
            )
            for low, high in pairwise(edges)
        ]


def shards_for(images: int, at_once: int) -> int:
    return max(min(images // FEWEST, at_once), -(-images // MOST)) if images >= FEWEST else 0

"""The time and peak memory of fitting a multi-label head on many images' features.

python -m benchmarks.head 112000
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from cxrflow.data.cache.features import StoredRows, blocks_of
from cxrflow.data.cache.store import Store
from cxrflow.recipes.loading import load_recipe
from cxrflow.training.examples import head_weights
from cxrflow.training.heads import Table, fit_head

WIDTH, FACTORS = 3456, 64  # The features of `findings`. Like real ones, they are strongly correlated.


def table(folder: Path, count: int, findings: int, seed: int) -> Table:
    random, store = np.random.default_rng(seed), Store(folder, (WIDTH,), "float32")
    mixing = np.random.default_rng(0).standard_normal((FACTORS, WIDTH), np.float32)
    factors = random.standard_normal((count, FACTORS), np.float32)
    for rows in blocks_of(count):
        features = factors[rows] @ mixing + 4 * random.standard_normal((rows.stop - rows.start, WIDTH), np.float32)
        store.add({str(at): row for at, row in enumerate(features, rows.start)})
    targets = np.float32(factors[:, :findings] + random.standard_normal((count, findings)) > 2)
    weights = head_weights(targets, np.zeros(count), multi_label=True)
    return Table(StoredRows([(store, str(at)) for at in range(count)], WIDTH), targets, weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=int)
    parser.add_argument("--findings", type=int, default=14)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        counts = enumerate([arguments.images, arguments.images // 5], 1)
        tables = [table(Path(scratch, str(seed)), count, arguments.findings, seed) for seed, count in counts]
        began = time.monotonic()
        fit_head(load_recipe("findings"), *tables, Path(scratch))
    # Unlike `getrusage`, this does not count the process that started this one.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    print(f"{arguments.images:,} images: {time.monotonic() - began:.0f} s, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()

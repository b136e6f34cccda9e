"""Error rates and power of the comparison with the champion, from seeded simulations.

python -m benchmarks.comparison_power
"""

from collections import Counter

import numpy as np

from cxrflow.evaluation.bootstrap import Resamples
from cxrflow.evaluation.comparison import compare
from cxrflow.evaluation.metrics import Scored
from cxrflow.recipes.schema import Gate

DISAGREEMENT = 0.15
SLICES = {"source": 2, "view": 2, "sex": 2, "age": 4}


def simulate(patients: int, lead: float, runs: int = 2000) -> Counter[str]:
    """Patients have one to four images, and 30% are cases. Half of the images repeat their patient's luck."""
    random, outcomes = np.random.default_rng([patients, round(lead * 100) + 100]), Counter[str]()
    for _ in range(runs):
        patient = np.repeat(np.arange(patients), random.integers(1, 5, patients))
        targets = np.eye(2)[(random.random(patients) > 0.3).astype(int)[patient]]
        luck = np.where(
            random.random(len(patient)) < 0.5, random.random(patients)[patient], random.random(len(patient))
        )
        only_ours = luck < (DISAGREEMENT + lead) / 2
        only_theirs = ~only_ours & (luck < DISAGREEMENT)
        both = luck > DISAGREEMENT + 0.05
        called = [np.where((both | only)[:, None], targets, 1 - targets) for only in (only_ours, only_theirs)]
        ours, theirs = (Scored(targets, answers, answers == 1, False) for answers in called)
        kinds = {kind: random.integers(count, size=patients)[patient] for kind, count in SLICES.items()}
        slices = [(f"{kind} {value}", kinds[kind] == value) for kind in SLICES for value in range(SLICES[kind])]
        outcomes[compare(ours, theirs, Resamples(patient), ("case", "control"), slices, Gate()).outcome] += 1
    return outcomes


if __name__ == "__main__":
    for patients in 1000, 200:
        for lead in 0.0, 0.05:
            shares = {name: f"{count / 2000:.1%}" for name, count in sorted(simulate(patients, lead).items())}
            print(f"{patients} patients, challenger {lead:+.2f}: {shares}")

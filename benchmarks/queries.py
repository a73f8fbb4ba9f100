"""All the beliefs of a static network given five findings, against pyAgrum.

Run it as `python -m benchmarks.queries FILE.bif...`. It prints Markdown.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads.

import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pyagrum

from edge import load_model
from edge.inference.query import beliefs
from tests.support.networks import sampled


def compare(path: Path) -> None:
    network, theirs = load_model(path), pyagrum.loadBN(str(path))
    [states] = sampled(np.random.default_rng(0), network, 1)
    findings = {name: states[name] for name in list(network.nodes)[::-7][:5]}

    def agrum() -> None:
        engine = pyagrum.LazyPropagation(theirs)
        engine.setEvidence(
            {name: network.nodes[name].states.index(state) for name, state in findings.items()}
        )
        engine.makeInference()
        for node in theirs.nodes():
            engine.posterior(node)

    own_ms, agrum_ms = (
        1000 * min(timeit.repeat(work, timer=time.process_time, repeat=2, number=1))
        for work in (lambda: beliefs(network, findings), agrum)
    )
    print(f"| {path.stem} | {len(network.nodes):,} | {own_ms:,.0f} | {agrum_ms:,.0f} |", flush=True)


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    print("| network | nodes | edgemon, ms | pyAgrum, ms |\n|---|--:|--:|--:|")
    for argument in sys.argv[1:]:
        compare(Path(argument))

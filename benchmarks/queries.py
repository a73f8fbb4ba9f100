"""All the beliefs of public static networks given five findings, against pyAgrum.

Run it as `python -m benchmarks.queries [NAME...]`. It prints Markdown. The networks are bnlearn's, which
pgmpy ships.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads.

import gzip
import importlib.metadata
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyagrum

from edge import load_model
from edge.inference.query import beliefs
from tests.support.networks import sampled

NETWORKS = "alarm insurance hailfinder hepar2 win95pts water andes pigs barley pathfinder diabetes munin"
ROUNDS = 3


def least_ms(*contestants: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    turns = [
        [timeit.timeit(work, timer=time.process_time, number=1) for work in contestants]
        for _ in range(rounds)
    ]
    return [1000 * min(times) for times in zip(*turns, strict=True)]


def compare(path: Path) -> None:
    network, theirs = load_model(path), pyagrum.loadBN(str(path))
    [states] = sampled(np.random.default_rng(0), network, 1)
    findings = {name: states[name] for name in list(network.nodes)[::-7][:5]}

    def agrum() -> dict[str, list[float]]:
        engine = pyagrum.LazyPropagation(theirs)
        engine.setEvidence(
            {name: network.nodes[name].states.index(state) for name, state in findings.items()}
        )
        engine.makeInference()
        return {name: engine.posterior(name).tolist() for name in network.nodes}

    ours = beliefs(network, findings)
    for name, expected in agrum().items():
        np.testing.assert_allclose(list(ours[name].values()), expected, atol=1e-5)
    times_ms = least_ms(lambda: beliefs(network, findings), agrum)
    times_ms += least_ms(lambda: load_model(path), lambda: pyagrum.loadBN(str(path)), rounds=1)
    print(f"| {path.stem} | {len(network.nodes):,} |", *(f"{ms:,.0f} |" for ms in times_ms), flush=True)


def main() -> None:
    pyagrum.setNumberOfThreads(1)
    print("| network | nodes | query, ms | pyAgrum's | reading the BIF file, ms | pyAgrum's |")
    print("|---|--:|--:|--:|--:|--:|")
    pgmpy = importlib.metadata.distribution("pgmpy")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or NETWORKS.split():
            packed = pgmpy.locate_file(f"pgmpy/utils/example_models/{name}.bif.gz")
            (path := Path(folder, f"{name}.bif")).write_bytes(gzip.decompress(packed.read_bytes()))
            compare(path)


if __name__ == "__main__":
    main()

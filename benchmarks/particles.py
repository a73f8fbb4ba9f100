"""The particle filter against the exact one, and on forty coupled valves.

Run it as `python -m benchmarks.particles`. It prints Markdown.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads.

import time

import numpy as np

from benchmarks.filter import MODELS, OBSERVED, readings
from edge import Filter, load_model
from edge.model.network import Evidence, Network
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from tests.support.networks import EXAMPLES, row_of_valves, sampled

SLICES = 1000


def compare(network: Network, evidence: list[Evidence]) -> str:
    exact, particles = Filter(network), Filter(network, particles=2000)
    valves = [name for name in network.nodes if name.startswith("Valve")]
    errors, lost = [], 0
    for findings in evidence:
        exact.step(findings)
        particles.step(findings)
        pairs = ((exact.belief(name), particles.belief(name)) for name in valves)
        errors.append(max(abs(p - theirs[state]) for ours, theirs in pairs for state, p in ours.items()))
        lost += particles.lost_track
    return f"{len(errors):,} | {100 * np.mean(np.less(errors, 0.05)):.0f} % | {max(errors):.1g} | {lost}"


def main() -> None:
    print("| model | evidence | slices | within 0.05 | largest error | slices with lost track |")
    print("|---|---|--:|--:|--:|--:|")
    for name in ("valves6", "valves10"):
        network = load_model(MODELS / f"{name}.toml")
        path = sampled(np.random.default_rng(1), network, SLICES + 1)[1:]
        own: list[Evidence] = [{n: s for n, s in states.items() if n.startswith(OBSERVED)} for states in path]
        print(f"| {name} | drawn from the model | {compare(network, own)} |")
        print(f"| {name} | uniformly random | {compare(network, readings(network, SLICES // 5))} |")
    print(
        "\n| particles | ms a slice | times real time | alarms | slices to the first |\n|--:|--:|--:|---|--:|"
    )
    for count in (500, 2000):
        profile = load_profile(EXAMPLES / "forty-valves.toml", {"particles": count})
        started_s = time.process_time()
        output = Monitor("row", profile).feed(row_of_valves(201, stuck_open=27, from_slice=100))
        slice_s = (time.process_time() - started_s) / len(output.slices)
        alarms, delay = ", ".join(e.alarm for e in output.events), output.events[0].t / profile.slice_s - 100
        print(
            f"| {count:,} | {1000 * slice_s:.1f} | {profile.slice_s / slice_s:.0f} | {alarms} | {delay:.0f} |"
        )


if __name__ == "__main__":
    main()

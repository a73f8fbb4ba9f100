"""The particle filter against the exact one, and on forty coupled valves.

Run it as `python -m benchmarks.particles`. It prints Markdown.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads.

import random
import time

import numpy as np

from benchmarks.filter import MODELS, OBSERVED, readings
from edge import Filter, load_model
from edge.model.network import Evidence, Network
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from tests.support.networks import EXAMPLES, row_of_valves, sampled

SLICES = 1000


def many_faults(count: int, slices: int) -> list[Evidence]:
    """Three valves stick or come free at once in every 20 slices, and a tenth of the readings are wrong."""
    rng, health = random.Random(1), [0] * count
    evidence: list[Evidence] = []
    for number in range(slices):
        for valve in rng.sample(range(count), 3) if number % 20 == 5 else ():
            health[valve] = rng.randrange(3)
        commands = [rng.random() < 0.5 for _ in health]
        ways = [state == 1 if state else command for state, command in zip(health, commands, strict=True)]
        found = {f"Command{n}": int(command) for n, command in enumerate(commands)}
        found |= {f"Position{n}": int(way != (rng.random() < 0.1)) for n, way in enumerate(ways)}
        found["Flow"] = sum(ways) if rng.random() < 0.9 else rng.randrange(count + 1)
        evidence.append({name: f"s{state}" for name, state in found.items()})
    return evidence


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
    return f"{len(errors):,} | {100 * np.mean(np.less(errors, 0.05)):.1f} % | {max(errors):.1g} | {lost}"


def main() -> None:
    print("| model | evidence | slices | within 0.05 | largest error | slices with lost track |")
    print("|---|---|--:|--:|--:|--:|")
    for count in (6, 10):
        network = load_model(MODELS / f"valves{count}.toml")
        path = sampled(np.random.default_rng(1), network, SLICES + 1)[1:]
        own: list[Evidence] = [{n: s for n, s in states.items() if n.startswith(OBSERVED)} for states in path]
        print(f"| valves{count} | drawn from the model | {compare(network, own)} |")
        print(f"| valves{count} | many faults | {compare(network, many_faults(count, SLICES // 2))} |")
        print(f"| valves{count} | uniformly random | {compare(network, readings(network, SLICES // 5))} |")
    print("\n| particles | median ms | times real time | slowest, s | times real time in all | alarms |")
    print("|--:|--:|--:|--:|--:|---|")
    samples = row_of_valves(201, stuck_open=27, from_slice=100)
    for count in (500, 2000):
        profile = load_profile(EXAMPLES / "forty-valves.toml", {"particles": count})
        monitor, events, times_s = Monitor("row", profile), [], []
        for row in range(len(samples)):
            started_s = time.process_time()
            events += monitor.feed(samples[row : row + 1]).events
            times_s.append(time.process_time() - started_s)
        median_s, mean_s = np.median(times_s), np.mean(times_s)
        alarms = ", ".join(f"`{e.alarm}` after {e.t / profile.slice_s - 100:.0f} slices" for e in events)
        print(
            f"| {count:,} | {1000 * median_s:.1f} | {profile.slice_s / median_s:.0f} | {max(times_s):.1f} "
            f"| {profile.slice_s / mean_s:.0f} | {alarms} |"
        )


if __name__ == "__main__":
    main()

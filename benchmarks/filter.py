"""The filter against the general libraries, on the shipped profiles and on larger models, and how it scales.

Run it as `python -m benchmarks.filter`. It prints Markdown, and exits with 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # Before numpy loads.

import itertools
import random
import statistics
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

import click

from benchmarks.filter_peers import Agrum, Pgmpy, set_ups
from edge import Filter, load_model
from edge.core.messages import Beliefs
from edge.model.formats.toml import network_from_tables
from edge.model.network import Evidence, Network
from edge.monitor.monitor import Monitor
from edge.profiles.loading import SHIPPED, load_profile
from edge.profiles.profile import Profile
from firmware_bridge.samples import Samples
from hil.loop import Loop, LoopFault, random_design
from hil.rig.plan import load_plan, shipped_scenarios

MODELS = Path(__file__).parent / "models"
TARGETS_OVER_AGRUM = {"gait": 10, "valves3": 20, "valves6": 15, "valves10": 6}
OBSERVED = ("Seen", "Command", "Position", "Flow")
TARGET_ON_PROFILES = 30
SLICES_PER_SCENARIO = 400
ROUNDS = 9
TURN_S = 0.1

Stepper = Callable[[Evidence], Beliefs]

VALVE = """
[nodes.Valve{0}]
states = ["ok", "open", "closed"]
parents = ["Valve{0}@prev"]
initial = "ok"
table = [[0.998, 0.001, 0.001], [0.001, 0.999, 0], [0.001, 0, 0.999]]
[nodes.Command{0}]
states = ["closed", "open"]
table = [0.5, 0.5]
[nodes.Position{0}]
states = ["closed", "open"]
parents = ["Valve{0}", "Command{0}"]
table = [[0.9, 0.1], [0.1, 0.9], [0.1, 0.9], [0.1, 0.9], [0.9, 0.1], [0.9, 0.1]]
"""


def hidden_nodes(network: Network) -> list[str]:
    return [name for name in network.nodes if not name.startswith(OBSERVED)]


def readings(network: Network, count: int = 2000) -> list[Evidence]:
    """Uniformly random, so that evidence repeats as seldom as it can."""
    rng = random.Random(1)
    observed = [node for name, node in network.nodes.items() if name.startswith(OBSERVED)]
    return [{node.name: rng.choice(node.states) for node in observed} for _ in range(count)]


def stepper(tracker: Filter, nodes: Sequence[str]) -> Stepper:
    def step(evidence: Evidence) -> Beliefs:
        tracker.step(evidence)
        return tracker.beliefs(nodes)

    return step


def ours(network: Network) -> Stepper:
    return stepper(Filter(network), hidden_nodes(network))


def step_us(step: Stepper, evidence: Iterable[Evidence], count: int) -> float:
    started_s = time.process_time()
    for findings in itertools.islice(evidence, count):
        step(findings)
    return (time.process_time() - started_s) / count * 1e6


def interleaved_us(contestants: Sequence[tuple[Stepper, list[Evidence]]]) -> list[float]:
    """The median over turns taken in rotation, so that a busy spell slows all alike."""
    feeds = [(step, itertools.cycle(evidence)) for step, evidence in contestants]
    counts = [max(1, round(TURN_S * 1e6 / step_us(step, feed, 3))) for step, feed in feeds]
    turns = [
        [step_us(*feed, count) for feed, count in zip(feeds, counts, strict=True)] for _ in range(ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def check_same_beliefs(steppers: Sequence[Stepper], evidence: Iterable[Evidence]) -> None:
    for findings in evidence:
        expected, *others = (step(findings) for step in steppers)
        for beliefs in others:
            error = max(abs(p - beliefs[name][s]) for name, own in expected.items() for s, p in own.items())
            if not error < 1e-9:
                raise click.ClickException(f"the filters disagree by {error}.")


def fastest(
    peer: Callable[[Network, Sequence[str], bool], Stepper],
    network: Network,
    nodes: Sequence[str],
    evidence: list[Evidence],
) -> Stepper:
    """A new one, in the set-up that did best on a sample of the evidence."""
    options, sample = set_ups(network), evidence[:: len(evidence) // 20]
    if len(options) > 1:
        options.sort(key=lambda option: step_us(peer(network, nodes, option), sample, len(sample)))
    return peer(network, nodes, options[0])


def simulated_runs(profile: Profile) -> Iterator[Iterable[Samples]]:
    """The profile's shipped scenarios, or for `loop`, a loop with each fault."""
    for path in shipped_scenarios().values():
        if tomllib.loads(path.read_text())["profile"] == profile.name:
            world = load_plan(path).world
            yield world.run(world.rate_hz)
    for fault in get_args(LoopFault) if profile.name == "loop" else ():
        loop = Loop(random_design("flow", 5, 0, fault))
        healthy = loop.run(600)
        loop.inject(fault)
        yield healthy, loop.run(3400)


def monitored_evidence(profile: Profile) -> list[Evidence]:
    """What a monitor gives its filter, in the slices that have any."""
    evidence: list[Evidence] = []
    for chunks in simulated_runs(profile):
        monitor = Monitor(profile.name, profile)
        slices = (one for samples in chunks for one in monitor.feed(samples).slices)
        evidence += itertools.islice(filter(None, (one.evidence for one in slices)), SLICES_PER_SCENARIO)
    return evidence


def on_profiles() -> bool:
    print("| profile | joint states | slices with likelihoods | edgemon, µs | pyAgrum, µs | over pyAgrum |")
    print("|---|--:|--:|--:|--:|--:|")
    met = True
    for profile in map(load_profile, SHIPPED):
        evidence = monitored_evidence(profile)
        steppers = [stepper(profile.prior.fork(), profile.publish)]
        steppers.append(fastest(Agrum, profile.network, profile.publish, evidence))
        check_same_beliefs(steppers, evidence[:100])
        own_us, agrum_us = interleaved_us([(step, evidence) for step in steppers])
        met &= agrum_us / own_us >= TARGET_ON_PROFILES
        soft = statistics.mean(not all(isinstance(f, str) for f in one.values()) for one in evidence)
        print(
            f"| {profile.name} | {profile.prior.cost.joint_states:,} | {100 * soft:.0f} % | {own_us:,.1f} "
            f"| {agrum_us:,.0f} | {agrum_us / own_us:.1f}× |",
            flush=True,
        )
    print()
    return met


def against_peers() -> bool:
    print("| model | joint states | edgemon, µs | pyAgrum, µs | pgmpy, µs | over pyAgrum | target |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    met = True
    for name, target in TARGETS_OVER_AGRUM.items():
        network = load_model(MODELS / f"{name}.toml")
        evidence, hidden = readings(network), hidden_nodes(network)
        steppers = [ours(network), *(fastest(peer, network, hidden, evidence) for peer in (Agrum, Pgmpy))]
        check_same_beliefs(steppers, evidence[:6])
        own_us, agrum_us, pgmpy_us = interleaved_us([(step, evidence) for step in steppers])
        met &= agrum_us / own_us >= target
        print(
            f"| {name} | {Filter(network).cost.joint_states:,} | {own_us:,.1f} | {agrum_us:,.0f} "
            f"| {pgmpy_us:,.0f} | {agrum_us / own_us:.1f}× | {target}× |",
            flush=True,
        )
    return met


def independent_valves() -> bool:
    texts = ["".join(map(VALVE.format, range(count))) for count in (1, 50)]
    networks = [network_from_tables(tomllib.loads(text), "valves") for text in texts]
    one_us, fifty_us = interleaved_us([(ours(network), readings(network)) for network in networks])
    print(
        f"\nOne valve: {one_us:.1f} µs. 50 independent valves: {fifty_us:.0f} µs, {fifty_us / one_us:.0f}×."
    )
    return fifty_us / one_us < 75


def resident_kib() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024


def long_run(slices: int) -> bool:
    network = load_model(MODELS / "valves3.toml")
    aged, feed = ours(network), itertools.cycle(evidence := readings(network))
    step_us(aged, feed, 1)
    before_kib = resident_kib()
    step_us(aged, feed, slices)
    grown_kib = resident_kib() - before_kib
    new_us, aged_us = interleaved_us([(ours(network), evidence), (aged, evidence)])
    print(
        f"\nAfter {slices:,} slices of valves3, resident memory has grown by {grown_kib} KiB. "
        f"A step takes {aged_us:.1f} µs, and {new_us:.1f} µs in a new filter."
    )
    return grown_kib < 1024 and aged_us < 1.2 * new_us


@click.command(help=__doc__)
@click.option(
    "--slices", type=click.IntRange(min=1), default=10**7, show_default=True, help="In the long run."
)
def main(slices: int) -> None:
    if not all([on_profiles(), against_peers(), independent_valves(), long_run(slices)]):
        raise click.ClickException("a target is missed.")


if __name__ == "__main__":
    main()

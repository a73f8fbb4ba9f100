"""The `edgemon_rig` fixture. Every pytest run loads this module, so the rig is imported only on use."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hil.rig.runner import Result, Rig


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("edgemon", "the edgemon_rig fixture").addoption
    add("--edgemon-rig", default="virtual", help="virtual (the default), pty, simavr or serial")
    add("--edgemon-speed", type=float, default=1.0, help="times real time, on a rig with a daemon")
    add("--edgemon-broker", metavar="HOST:PORT", help="in place of the embedded broker, or of the config's")
    add("--edgemon-config", type=Path, help="serial rig: a copy of the config of the device under test")
    add("--edgemon-port", action="append", default=[], help="serial rig: the port wired to each source")
    add("--edgemon-monitor", help="serial rig: which of the device's monitors to test")
    add("--edgemon-relearn", action="store_true", help="serial rig: first erase what the device has learned")


@dataclass(frozen=True)
class RigFixture:
    rig: "Rig"
    test_file: Path
    results: Path

    def run(
        self,
        scenario: str | Path | Mapping[str, Any],
        seed: int | None = None,
        check: bool = True,
        signal_packages: Sequence[str] = (),
    ) -> "Result":
        """Run a shipped scenario, a file, or the tables of one, and with `check` fail the test if it fails.

        Paths are relative to the test's file. A scenario that does not suit the rig skips the test.
        """
        __tracebackhide__ = True
        from edge.core.errors import InputError
        from hil.rig.plan import load_plan, plan_from_document
        from hil.rig.runner import run_plan

        try:
            if isinstance(scenario, Mapping):
                plan = plan_from_document(_as_toml(scenario), self.test_file, seed, signal_packages)
            else:
                beside = self.test_file.parent / scenario
                name = beside if Path(scenario).suffix or beside.is_file() else scenario
                plan = load_plan(name, seed, signal_packages)
        except InputError as error:
            raise error.with_traceback(None) from None  # pytest would print the rig's source.
        if reason := self.rig.skip_reason(plan):
            pytest.skip(f"{plan.name} cannot run on the {self.rig.name} rig: {reason}")
        result = run_plan(plan, self.rig, self.results)
        if check and not result.passed:
            if find_spec("matplotlib"):
                from hil.rig.plot import save_plot

                save_plot(result)
            heading = f"{plan.name} failed ({result.summary})"
            pytest.fail("\n".join([heading, *result.lines(), f"kept in {result.folder}"]))
        return result


def _as_toml(value: Any) -> Any:
    """Paths become text, and numpy's numbers plain ones. None leaves a key out."""
    if isinstance(value, Mapping):
        return {key: _as_toml(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return [_as_toml(inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


@pytest.fixture
def edgemon_rig(request: pytest.FixtureRequest, tmp_path: Path) -> RigFixture:
    """Runs edgemon scenarios on the rig that --edgemon-rig chooses."""
    from hil.rig.choice import choose_rig

    names = ("rig", "speed", "broker", "config", "port", "monitor", "relearn")
    rig = choose_rig(*(request.config.getoption(f"edgemon_{name}") for name in names))
    return RigFixture(rig, request.path, tmp_path)

import sys
import tomllib
from pathlib import Path

import pytest

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile, profile_from_document, profile_path
from tests.support.features import slices_of, small_profile
from tests.support.tank import TANK, rows

OWN = """
from edge.signals.base import Signal, Stateless
from edge.signals.run import Feature

class Doubled(Signal[Stateless], frozen=True):
    channel: str
    def channels(self): return (self.channel,)
    def features(self): return {"twice": Feature("m")}
    def new_state(self): return Stateless()
    def measure(self, state, run): return {"twice": 2 * run.summary(self.channel)}
"""


def test_a_users_signal_is_imported_only_from_an_allowed_package(tmp_path, monkeypatch):
    (tmp_path / "own_signals.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    tables = {
        "signals": {"own": {"kind": "own_signals:Doubled", "channel": "x"}},
        "observations": {"N": {"kind": "state", "feature": "own.twice"}},
    }
    for packages in ((), ("own",)):
        with pytest.raises(InputError, match='signal_packages = \\["own_signals"\\]'):
            small_profile(packages, **tables)
    assert "own_signals" not in sys.modules
    done = slices_of(small_profile(["own_signals"], **tables), x=[0.5, 1])
    assert [one.evidence["N"] for one in done] == ["b", "c"]


@pytest.mark.parametrize("misspelt", ["levle", "height"])
def test_a_channel_that_the_profile_lacks_is_refused_in_both_forms(misspelt):
    old = tomllib.loads(TANK.replace('channel = "level"', f'channel = "{misspelt}"'))
    with pytest.raises(InputError, match=f'"{misspelt}" is not defined'):
        profile_from_document(old, Path("tank.toml"))
    with pytest.raises(InputError, match=f'"{misspelt}" is not defined'):
        small_profile(observations={"N": {"kind": "state", "feature": misspelt}})


def test_a_migrated_document_loads_as_the_same_profile():
    first = profile_from_document(tomllib.loads(TANK), Path("tank.toml"))
    again = profile_from_document(first.document, Path("tank.toml"))
    assert (again.document, again.observations) == (first.document, first.observations)


def test_a_changed_table_keeps_the_calibration_so_a_present_fault_is_not_learned_as_healthy(tmp_path):
    before = Monitor("pump", load_profile("process"))
    before.feed(rows(0, 1500, 1, flow=100))
    text = profile_path("process").read_text()
    (tmp_path / "fitted.toml").write_text(text.replace("yes = 1e-12", "yes = 2e-12"))
    after = Monitor("pump", load_profile(tmp_path / "fitted.toml"))
    assert not after.restore(before.save())
    events = after.feed(rows(1500, 1600, 1, flow=50)).events
    assert [(event.alarm, event.event) for event in events] == [("process_deviation", "raised")]

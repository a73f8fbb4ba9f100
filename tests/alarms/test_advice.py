import pytest

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from tests.support.tank import LOW, TANK, rows

# Draining always costs 10 and waiting costs `loss` if it leaks, so draining pays above P = 10 / loss.
DECISION = """
nodes.State = {{ states = ["sound", "{state}"], table = [1, 0] }}
decisions.Action = {{ states = ["wait", "drain"] }}
utilities.Cost = {{ parents = ["Action", "State"], table = [0, -{loss}, -10, -10] }}
"""


def advised(tmp_path, loss, state="leaking"):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/tank.toml").write_text(TANK)
    (tmp_path / "costs.toml").write_text(DECISION.format(loss=loss, state=state))
    advice = {"model": "costs.toml", "decision": "Action", "nodes": {"State": "Tank"}}
    return load_profile("profiles/tank.toml", {"alarms": {"leak": {"advice": advice}}}, tmp_path)


@pytest.mark.parametrize(("loss", "action"), [(11.3, "wait"), (11.4, "drain")])
def test_an_alarm_at_0_8834_carries_the_action_with_the_best_expected_utility(tmp_path, loss, action):
    (event,) = Monitor("m", advised(tmp_path, loss)).feed(rows(0, 3, level=LOW)).events
    assert event.action == action


def test_states_that_do_not_match_are_refused_at_load(tmp_path):
    with pytest.raises(InputError, match='must have the states of "Tank"'):
        advised(tmp_path, 1, state="broken")

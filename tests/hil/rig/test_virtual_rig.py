import pytest

from edge.core.documents import convert, read_toml
from hil.rig.choice import choose_rig
from hil.rig.plan import load_plan, shipped_scenarios
from hil.rig.runner import run_plan
from hil.rig.scenario import Scenario
from hil.rig.verdict import judge
from tests.support.rig import LEAK, tank_scenario


@pytest.fixture
def run(tmp_path):
    return lambda tables: run_plan(
        load_plan(tank_scenario(tmp_path, tables)), choose_rig(), tmp_path / "out", True
    )


def delivered(result):
    return (result.folder / "evidence/device.bytes").read_bytes()


def link_fault(kind, more=""):
    return f'[[link_fault]]\nkind = "{kind}"\nat_s = 2\nfor_s = 1\n{more}\n'


@pytest.mark.parametrize("name", shipped_scenarios())
def test_shipped_scenario_passes_or_needs_a_real_daemon(name, tmp_path):
    plan, rig = load_plan(name), choose_rig()
    assert bool(rig.skip_reason(plan)) == (name in ("crash-at-impact", "message-retried"))
    if not rig.skip_reason(plan):
        result = run_plan(plan, rig, tmp_path, keep=True)
        assert result.passed, result.lines()
        assert convert(read_toml(result.folder / "evidence/scenario.toml"), Scenario, name) == plan.scenario


def test_at_least_fifteen_scenarios_are_shipped():
    assert len(shipped_scenarios()) >= 15


@pytest.mark.parametrize("wire_format", ["frames", "csv", "jsonl"])
def test_events_are_timed_from_the_start_whatever_the_device_clock_says(run, wire_format):
    result = run(f'{LEAK}[[device]]\nformat = "{wire_format}"\nclock_start_s = 777\n')
    assert result.passed
    assert [(timed.event.event, timed.at_s) for timed in result.events] == [("raised", 13), ("cleared", 17)]
    assert result.seen.rows_read == {"device": 200}


@pytest.mark.parametrize(
    ("tables", "complaints"),
    [
        ("", ["unexpected: leak raised at 13.0 s"]),
        (
            LEAK.replace("10, 15", "2, 9"),
            ["missed: leak raised between 2 and 9 s", "unexpected: leak raised"],
        ),
        (LEAK + LEAK, ["missed: leak raised between 10 and 15 s"]),
        (LEAK + 'because = "the tray is wet"', ["missed: leak raised", "unexpected: leak raised"]),
        (LEAK + "stays = true", ["did not stay: leak cleared at 17.0 s"]),
        (LEAK + LEAK.replace("leak", "sensor_fault"), ["missed: sensor_fault raised"]),
        (LEAK + '[[command]]\nat_s = 1\ncommand = "replaced"\nvalve = 1', ["the command at 1 s was refused"]),
        (LEAK.replace('"leak"', '["sensor_fault", "leak"]'), []),
        (LEAK + 'because = "level is LOW"', []),
        (LEAK + "optional = true\n" + LEAK, []),
        ("[monitor]\nalarms.leak.raise_above = 0.99", []),
    ],
)
def test_a_scenario_fails_for_exactly_what_it_got_wrong(run, tables, complaints):
    found = run(tables).failures
    assert len(found) == len(complaints)
    assert all(map(str.startswith, found, complaints))


def test_hearing_nothing_is_no_pass(run):
    tables = (
        '[[link_fault]]\nkind = "drop"\nat_s = 0\n[[expect]]\nalarm = "sensor_fault"\nbetween_s = [0, 20]'
    )
    assert run(tables).failures == ["there is no proof that the monitor read any samples"]


def test_rows_that_went_missing_or_were_not_filtered_fail_a_run(run):
    result = run(LEAK)
    result.seen.rows_read["device"], result.seen.rows_filtered, result.seen.filtered_until_s = 190, 150, 14
    assert judge(result.plan, result.seen).failures == [
        'only 190 of the 200 intact rows from "device" were read',
        "only 150 rows reached the filter",
        "only 14.0 of the 19.9 s sent were filtered",
    ]


@pytest.mark.parametrize(
    ("fault", "fewest_rows", "most_rows"),
    [
        (link_fault("drop"), 190, 190),
        (link_fault("drop", "share = 0.05"), 190, 199),
        (link_fault("corrupt", "share = 0.05"), 190, 199),
        (link_fault("delay", "delay_s = 1.5"), 200, 200),
        (link_fault("unplug"), 185, 190),
        (link_fault("reset"), 190, 190),
    ],
)
def test_a_link_fault_costs_only_its_own_second_and_the_alarm_still_comes(run, fault, fewest_rows, most_rows):
    result = run(LEAK + fault)
    assert result.passed
    assert fewest_rows <= result.seen.rows_read["device"] <= most_rows


def test_a_delay_that_outlasts_the_scenario_holds_back_all_later_bytes(run):
    assert run(link_fault("delay", "delay_s = 60")).seen.rows_read == {"device": 20}


def test_after_a_reset_the_device_introduces_itself_and_counts_from_zero(run):
    before, after = delivered(run('[[device]]\nformat = "csv"\n' + link_fault("reset"))).split(b"t,level\n")[
        1:
    ]
    assert b"\n1.9,90\n" in before
    assert after.startswith(b"0.0,90\n0.1,90\n")


def test_the_seed_alone_decides_the_bytes(tmp_path):
    first, other, again = (
        run_plan(load_plan("link-noisy", seed), choose_rig(), tmp_path, keep=True) for seed in (1, 2, 1)
    )
    assert delivered(first) == delivered(again) != delivered(other)
    assert [result.folder.name for result in (first, other)] == ["link-noisy", "link-noisy-2"]


def test_a_long_broker_outage_is_an_alarm_and_holds_events_back_without_moving_them(edgemon_rig):
    scenario = {
        "profile": "fall",
        "monitor": {"alarms": {"fall": {"remind_s": 20}}},
        "wearer": {"timeline": [{"do": "walk", "for_s": 10}, {"do": "fall", "for_s": 65}]},
        "broker_outage": [{"at_s": 5, "for_s": 65}],
        "expect": [
            {"alarm": "fall", "between_s": [10, 15]},
            {"alarm": "broker_unreachable", "between_s": [70, 71]},
        ],
    }
    events = edgemon_rig.run(scenario).events
    # Of the reminders after 20 and 40 s, only the newer is still waiting when the broker returns.
    first_reminder_s = next(at_s for at_s, event in events if event.event == "reminder")
    assert 50 <= first_reminder_s <= 55


def test_a_coarse_clock_stamps_several_rows_alike(run):
    lines = delivered(run('[[device]]\nformat = "csv"\nclock_step_s = 0.5')).splitlines()[1:12]
    assert [float(line.split(b",")[0]) for line in lines] == [0] * 5 + [0.5] * 5 + [1]

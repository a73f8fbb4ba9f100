from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from hil.cli import main
from hil.rig.choice import choose_rig
from hil.rig.plan import load_plan, shipped_scenarios
from hil.rig.runner import run_plan
from tests.profiles.test_signal_tables import OWN
from tests.support.broker import free_port
from tests.support.rig import LEAK, edgemon_hil, tank_scenario
from tests.support.tank import TANK
from tests.web.test_own_signals import PROFILE


@pytest.fixture
def in_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *arguments: CliRunner().invoke(main, arguments)


def test_a_wrong_expectation_fails_is_reported_and_can_be_run_again_from_what_is_kept(tmp_path):
    wrong = tank_scenario(tmp_path, LEAK.replace("10, 15", "1, 5"), name="$a^<b>$")
    run = edgemon_hil("run", "valve-stuck-open", wrong, "--seed", 7, "--junit", "ci/junit.xml", cwd=tmp_path)
    assert run.returncode == 1
    assert "1 passed, 1 failed, 0 skipped" in run.stdout

    suite = ElementTree.parse(tmp_path / "ci/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    passed, failed = suite
    assert passed.find("failure") is None
    assert failed.get("name") == "$a^<b>$"
    assert failed.find("failure").get("message") == "missed: leak raised between 1 and 5 s"

    good, bad = (tmp_path / "hil-results" / case.get("name") for case in suite)
    assert sorted(path.name for path in good.iterdir()) == ["result.txt", "timeline.png"]
    assert (bad / "timeline.png").read_bytes().startswith(b"\x89PNG")
    assert (bad / "evidence/device.bytes").stat().st_size > 200 * 10
    again = edgemon_hil("run", "scenario.toml", "--no-plot", cwd=bad / "evidence")
    assert again.returncode == 1
    assert "seed 7" in again.stdout
    assert "missed: leak raised between 1 and 5 s" in again.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "Name a scenario"),
        (("two-shoes", "--jobs", "2"), "only with --seeds"),
        (("two-shoes", "--speed", "0"), "above 0"),
        (("two-shoes", "--rig", "serial"), "needs a port"),
        (("two-shoes", "--relearn"), "only to the serial rig"),
        (("two-shoes", "--port", "/dev/null"), "only to the serial rig"),
        (("two-shoes", "--rig", "pty", "--broker", "127.0.0.1:99999"), "is not HOST"),
        (("two-shoes", "--rig", "pty", "--broker", "127.0.0.1:{closed}"), "Connection refused"),
        (("pump-blockage", "--rig", "simavr"), "firmware only for"),
        (("--junit", "leak.toml", "two-shoes"), "not a JUnit report"),
    ],
)
def test_bad_usage_exits_with_2_and_harms_nothing(tmp_path, in_process, arguments, complaint):
    scenario = tank_scenario(tmp_path)
    run = in_process("run", "--no-plot", *(a.format(closed=free_port()) for a in arguments))
    assert run.exit_code == 2
    assert complaint in run.stderr
    assert LEAK in scenario.read_text()


def test_a_folder_may_hold_its_scenarios_profile_but_no_other_file_is_passed_over(tmp_path, in_process):
    tank_scenario(tmp_path)
    assert "1 passed, 0 failed" in in_process("run", ".", "--no-plot").stdout
    (tmp_path / "misspelt.toml").write_text('profil = "tank.toml"')
    assert "misspelt.toml" in in_process("run", ".", "--no-plot").stderr


def test_list_names_every_shipped_scenario(in_process):
    assert [line.split()[0] for line in in_process("list").stdout.splitlines()[2:]] == list(
        shipped_scenarios()
    )


def test_many_seeds_give_a_pass_rate_and_delays_and_keep_only_what_failed(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    (tmp_path / "noisy.toml").write_text(
        'profile = "tank.toml"\nexpect = [{alarm = "leak", between_s = [0, 6]}]\n'
        "readings.level = {noise = 10, timeline = [{value = 50, for_s = 5}]}"
    )
    options = ("--seed", 5, "--seeds", 12, "--no-plot", "--junit", "junit.xml")
    run = edgemon_hil("run", "noisy.toml", *options, "--jobs", 2, cwd=tmp_path)
    singly = {
        seed: run_plan(load_plan(tmp_path / "noisy.toml", seed), choose_rig(), tmp_path)
        for seed in range(5, 17)
    }
    delays_s = [result.delays_s[0] for result in singly.values() if result.passed]
    assert run.returncode == 1 and 0 < len(delays_s) < 12
    assert f"seeds 5 to 16: {len(delays_s)} passed, {len(delays_s) / 0.12:.1f} %" in run.stdout
    assert f"least {min(delays_s):.1f} s" in run.stdout and f"most {max(delays_s):.1f} s" in run.stdout
    kept = {path.parts[-3] for path in tmp_path.glob("hil-results/noisy/*/evidence/scenario.toml")}
    assert kept == {f"seed-{seed}" for seed, result in singly.items() if not result.passed}
    assert len((tmp_path / "hil-results/noisy/seeds.csv").read_text().splitlines()) == 13
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures") == str(len(kept))
    lenient = edgemon_hil("run", "noisy.toml", *options, "--pass-rate", len(delays_s) / 12, cwd=tmp_path)
    assert lenient.returncode == 0


def test_a_profiles_own_signal_is_imported_only_when_allowed(tmp_path, monkeypatch):
    (tmp_path / "own_signals.py").write_text(OWN)
    (tmp_path / "own.toml").write_text(PROFILE)
    (tmp_path / "it.toml").write_text(
        'profile = "own.toml"\nexpect = [{alarm = "high", between_s = [3, 5]}]\n'
        "readings.x.timeline = [{value = 0, for_s = 3}, {value = 1, for_s = 5}]"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    command = ("run", "it.toml", "--no-plot", "--rig=pty", "--speed=20")
    assert "--signal-package own_signals" in edgemon_hil(*command, cwd=tmp_path).stderr
    assert "1 passed" in edgemon_hil(*command, "--signal-package", "own_signals", cwd=tmp_path).stdout

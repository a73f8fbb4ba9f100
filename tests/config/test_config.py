import datetime
import re
import ssl
import tomllib
from pathlib import Path

import pytest

from edge.config.site import config_from_document, load_config
from edge.core.errors import InputError
from edge.mqtt.settings import load_credentials
from edge.profiles.loading import SHIPPED
from tests.support.command import edgemon
from tests.support.tank import TANK

WEARER = """
site = "flat-12"
[[source]]
name = "shoes"
port = "ttyA"
format = "csv"
columns = ["t", "left", "right"]
[[monitor]]
name = "wearer"
source = "shoes"
profile = "fall"
"""

PLANT = """
site = "works"
[[source]]
name = "bus"
port = "ttyB"
format = "modbus"
units = "1-40"
registers.command = { table = "holding", address = 0 }
registers.position = { table = "input", address = 0 }
[[monitor]]
name = "valve{unit}"
units = "1-40"
source = "bus"
profile = "valve"
groups = ["line"]
"""


@pytest.fixture
def parse(tmp_path):
    return lambda text: config_from_document(tomllib.loads(text), tmp_path / "site.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            WEARER.replace('source = "shoes"', 'source = "shoe"'),
            'site.toml: monitor "wearer": source "shoe" is not defined. Did you mean "shoes"?',
        ),
        (WEARER + "profle = 1", 'unknown key "profle". Did you mean "profile"?'),
        (WEARER + "[mqtt]\npassword = 'x'", 'Did you mean "password_file"?'),
        (WEARER + "[mqtt]\nhost = 'mqtt://hub:1883'", "a bare name"),
        (WEARER + "[mqtt]\ntls = false\nca_file = 'ca'", "certificates unused"),
        (WEARER + "[storage]\npath = '.'", "a file of its own"),
        (WEARER + "[storage]\nmax_mb = nan", "max_mb"),
        (WEARER + "alarms.fal.raise_above = 0.8", 'Did you mean "fall"?'),
        (WEARER + "alarms.fall.raise_abve = 0.8", 'Did you mean "raise_above"?'),
        (WEARER + "alarms.fall.raise_above = 80", "raise_above"),
        (WEARER + "channels.lft = 'left'", 'Did you mean "left"?'),
        (WEARER + "channels.left = 'lefty'", 'has no column "lefty"'),
        (WEARER + "channels.left.scale = 0", "scale must not be 0"),
        (WEARER + "groups = ['wearer']", "taken by a group"),
        (WEARER + "units = '1-3'", "its own name"),
        (WEARER + "[[quiet_hours]]\nfrom = '10pm'\nto = '07:00'", 'like "22:00"'),
        (WEARER + "[[quiet_hours]]\nform = '22:00'", 'Did you mean "from"?'),
        (WEARER + "[[notify]]\ncommand = ['x']\nalarms = ['falls']", 'Did you mean "fall"?'),
        (WEARER + "[[notify]]\ncommand = ['x']\nmonitors = ['waerer']", 'Did you mean "wearer"?'),
        (WEARER + "[[notify]]\ncommand = 'siren --loud'", "expected a list in brackets, got text in quotes."),
        (WEARER + "[mqtt]\nport = '1883'", "mqtt.port: expected a whole number, got text in quotes."),
        (WEARER + "[[source]]\nname = 'spare'\nport = 'ttyC'", 'no monitor uses source "spare"'),
        (WEARER + "[[source]]\nname = 'spare'\nport = 'ttyA'", "two sources have the port"),
        (WEARER + WEARER[WEARER.index("[[monitor]]") :], 'two monitors have the name "wearer"'),
        (WEARER.replace("[[monitor]]", "[monitor]"), "double brackets"),
        (WEARER.replace('"right"', '"rigth"'), 'Source "shoes" has left, rigth'),
        (WEARER.replace('"wearer"', '"system"'), "the daemon's own alarms"),
        (PLANT.replace('}"\nunits = "1-40"', '}"\nunits = "1-41"'), 'monitor "valve41"'),
        ('site = "x"', "has no [[monitor]]"),
    ],
)
def test_a_mistake_is_named_with_what_to_do(parse, text, message):
    with pytest.raises(InputError) as refusal:
        parse(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["a/b", "a+", "#", "$SYS", "", "a\\u0000", "a\\n", " a", "a" * 101])
@pytest.mark.parametrize("original", ["flat-12", "wearer", "shoes"])
def test_a_name_that_would_break_a_topic_is_refused(parse, original, name):
    with pytest.raises(InputError, match="would break an MQTT topic"):
        parse(WEARER.replace(original, name))


@pytest.mark.parametrize(
    ("table", "tls", "port"),
    [
        ("host = '127.0.0.1'", False, 1883),
        ("host = 'localhost'", False, 1883),
        ("host = '::1'", False, 1883),
        ("host = 'hub.invalid'", True, 8883),
        ("host = '127.0.0.1.invalid'", True, 8883),
        ("host = '192.0.2.1'\nport = 1883", True, 1883),
        ("host = '192.0.2.1'\ntls = false", False, 1883),
    ],
)
def test_any_broker_but_loopback_gets_verified_tls_unless_the_config_says_no(parse, table, tls, port):
    config = parse(f"{WEARER}[mqtt]\n{table}")
    context = load_credentials(config.mqtt, config.folder).tls
    assert (context is not None, config.mqtt.tcp_port) == (tls, port)
    assert not tls or (context.check_hostname and context.verify_mode == ssl.CERT_REQUIRED)


def test_the_configs_in_the_manual_are_valid(parse):
    page = "".join((Path(__file__).parents[2] / f"docs/{n}.md").read_text() for n in ("config", "modbus"))
    configs = [parse(block) for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL)]
    assert [len(config.monitors) for config in configs] == [1, 1, 40]


def test_one_table_makes_forty_valves_that_share_a_profile(parse):
    config = parse(PLANT + "alarms.valve_failure.raise_above = 0.97")
    assert config.groups["line"] == tuple(f"valve{unit}" for unit in range(1, 41))
    [profile] = {plan.profile for plan in config.monitors}
    assert profile.alarms["valve_failure"].raise_above == 0.97
    [feed] = config.monitors[6].feeds
    columns = {channel: rule.columns for channel, rule in feed.rules.items()}
    assert columns == {"command": ("command_7",), "position": ("position_7",)} and feed.shared


@pytest.mark.parametrize(
    ("period", "quiet", "loud"),
    [
        ("from = '22:00'\nto = '7:00'", ["01 22:00", "02 06:59"], ["01 21:59", "02 07:00"]),
        ("from = 12:00:00\nto = 13:30:00", ["01 13:29"], ["01 11:59", "01 13:30"]),
        ("from = '22:00'\nto = '07:00'\ndays = ['mon']", ["01 23:00", "02 03:00"], ["01 03:00", "02 23:00"]),
        ("from = '00:00'\nto = '24:00'\ndays = ['sun']", ["07 00:00", "07 23:59"], ["08 00:00"]),
    ],
)
def test_quiet_hours_cross_midnight_and_belong_to_the_day_they_begin(parse, period, quiet, loud):
    [hours] = parse(f"{WEARER}[[quiet_hours]]\n{period}").quiet_hours
    # January 2024 began on a Monday.
    covered = [hours.covers(datetime.datetime.fromisoformat(f"2024-01-{time}")) for time in quiet + loud]
    assert covered == [True] * len(quiet) + [False] * len(loud)


@pytest.mark.parametrize("profile", SHIPPED)
def test_init_writes_a_config_that_check_accepts_also_with_its_suggestions_taken_up(tmp_path, parse, profile):
    text = edgemon("init", profile).stdout
    (tmp_path / "site.toml").write_text(text)
    checked = edgemon("check", tmp_path / "site.toml", "--timing")
    assert (
        checked.returncode == 0 and f"profile {profile}" in checked.stdout and "% of a core" in checked.stdout
    )
    assert [path.name for path in tmp_path.iterdir()] == ["site.toml"]

    suggestion = re.compile(r"^# (?=\[|[\w.]+ = )(?!columns)", re.MULTILINE)
    config = parse(suggestion.sub("", text))
    assert config.notify and config.heartbeat and config.quiet_hours and config.mqtt.username


def test_init_never_overwrites_and_finds_a_profile_from_the_config_s_folder(tmp_path):
    (tmp_path / 'my "tank".toml').write_text(TANK)
    (tmp_path / "etc").mkdir()
    arguments = ("init", 'my "tank".toml', "-o", "etc/site.toml")
    assert edgemon(*arguments, cwd=tmp_path).returncode == 0
    assert "leak" in load_config(tmp_path / "etc/site.toml").monitors[0].profile.alarms
    (tmp_path / "etc/site.toml").write_text("mine")
    assert edgemon(*arguments, cwd=tmp_path).returncode == 2
    assert (tmp_path / "etc/site.toml").read_text() == "mine"


def test_init_puts_a_profile_and_a_config_around_a_model_drawn_as_two_slices(tmp_path):
    (tmp_path / "rain.toml").write_text("""
        nodes.Before = { states = ["yes", "no"], table = [0.5, 0.5] }
        nodes.Rain = { states = ["yes", "no"], parents = ["Before"], table = [[0.7, 0.3], [0.3, 0.7]] }
        nodes.Umbrella = { states = ["yes", "no"], parents = ["Rain"], table = [[0.9, 0.1], [0.2, 0.8]] }
    """)
    made = edgemon("init", "--model", "rain.toml", "--link", "Before=Rain", "-o", "site.toml", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    profile = load_config(tmp_path / "site.toml").monitors[0].profile
    assert set(profile.network.nodes) == {"Rain", "Umbrella"} and "Umbrella" in profile.channels


def test_check_says_when_no_column_is_the_time(tmp_path):
    (tmp_path / "site.toml").write_text(WEARER.replace('"t"', '"time"'))
    assert "timed on arrival" in edgemon("check", tmp_path / "site.toml").stdout


def test_check_shows_the_poll_cycle_and_warns_that_nobody_would_be_told(tmp_path):
    (tmp_path / "site.toml").write_text(PLANT)
    checked = edgemon("check", tmp_path / "site.toml")
    assert "poll cycle about" in checked.stdout and "40 monitors, valve1 to valve40" in checked.stdout
    assert "nobody will be told" in checked.stderr

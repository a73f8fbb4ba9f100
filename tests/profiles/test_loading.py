import pytest

from edge.config.site import load_config
from edge.core.errors import InputError
from edge.profiles.loading import SHIPPED, load_profile
from tests.support.tank import TANK


@pytest.fixture
def path(tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    return tmp_path / "tank.toml"


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_profile_has_a_sensor_fault_and_says_what_its_alarms_mean(name):
    alarms = load_profile(name).alarms
    assert "sensor_fault" in alarms
    assert all(alarm.about for alarm in alarms.values())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("raise_above", "raise_over", 'alarm "leak": unknown key "raise_over". Did you mean "raise_above"?'),
        ("raise_above = 0.88", "raise_above = 88", 'alarm "leak": raise_above: expected a number <= 1.0'),
        ("clear_below = 0.2", "clear_below = 0.9", "must be under raise_above"),
        ('states = ["leaking"]', 'states = ["leakin"]', 'Did you mean "leaking"?'),
        ('kind = "bins"', 'kind = "bin"', 'Did you mean "bins"?'),
        ("edges = [50]", "edges = [50, 60]", "2 states need 1 edges"),
        ('node = "Level"', 'node = "level"', 'Did you mean "Level"?'),
        ("[alarms.leak]", '[alarms."leak/#"]', "part of a topic"),
        ("[alarms.leak]", "[alarms.flood]\n[alarms.leak]", 'alarm "flood" could never be raised'),
        ("[alarms.leak]", "[alarms.low_battery]\n[alarms.leak]", '"low_battery" could never be raised'),
        ("[alarms.leak]", "[alarms.sensor_fault]", 'which a "node" would silence'),
        ("Drip = { wet", "Drip = { whet", 'Did you mean "wet"?'),
        ("slice_s = 1.0", "slice_s = 1,0", "line 2"),
    ],
)
def test_a_mistake_is_refused_with_file_and_cause(path, old, new, message):
    path.write_text(TANK.replace(old, new))
    with pytest.raises(InputError) as refusal:
        load_profile(path)
    assert str(path) in str(refusal.value)
    assert message in str(refusal.value)


def test_a_profile_saved_by_notepad_is_the_same_profile(path):
    clean = load_profile(path)
    path.write_text(TANK, encoding="utf-8-sig", newline="\r\n")
    assert load_profile(path).document == clean.document


def test_an_override_changes_one_setting_and_a_misspelt_one_is_refused(path):
    leak = load_profile(path, {"alarms": {"leak": {"raise_above": 0.5}}}).alarms["leak"]
    assert (leak.raise_above, leak.clear_below) == (0.5, 0.2)
    with pytest.raises(InputError, match='Did you mean "leak"'):
        load_profile(path, {"alarms": {"leek": {"raise_above": 0.5}}})


def test_a_misspelt_shipped_name_gets_the_right_one():
    with pytest.raises(InputError, match='Did you mean "valve"'):
        load_profile("valves")


@pytest.mark.parametrize(
    ("observation", "needs"),
    [
        ('feature = "spread"', [["a", "b"]]),
        ('feature = "c"\nwhen = "drop"', [["c", "a", "b"]]),
        (
            'feature = "drop"\n[observations.N2]\nkind = "state"\nnode = "N"\nfeature = "c"',
            [["a", "b"], ["c"]],
        ),
    ],
)
def test_without_needs_it_needs_all_that_any_one_observation_is_computed_from(path, observation, needs):
    path.write_text(f"""slice_s = 1
        channels = {{ a = {{}}, b = {{}}, c = {{}} }}
        nodes.N = {{ states = ["no", "yes"], table = [0.5, 0.5] }}
        signals.drop = {{ kind = "expression", formula = "a - b" }}
        signals.spread = {{ kind = "window", of = "drop", statistic = "spread", window_s = 9 }}
        [observations.N]
        kind = "state"
        {observation}""")
    profile = load_profile(path)
    assert list(map(list, profile.needs)) == needs
    assert "needs readings of" in profile.missing_channels(["a"])


def test_a_profile_given_as_a_config_is_called_a_profile(path):
    with pytest.raises(InputError, match="is a profile, not a config"):
        load_config(path)

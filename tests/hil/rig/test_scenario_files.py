import pytest

from edge.core.errors import InputError
from hil.rig.plan import load_plan

WALK = 'profile = "fall"\nwearer.timeline = [{do = "walk", for_s = 10}]\n'
DRAWN = 'profile = "valve"\n[readings.flow]\ntimeline = [{value = 1, for_s = 9}]\n[readings.command]\n'
HELD = "timeline = [{value = 1, for_s = 9}]\n"
VALVE = 'profile = "valve"\n[valves]\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('profile = "fall"', "exactly one of"),
        (WALK.replace("walk", "wlak"), 'Did you mean "walk"'),
        (WALK.replace("for_s", "for"), 'unknown key "for"'),
        (WALK.replace("10", "nan"), "for_s"),
        (WALK.replace("10", "300000").replace("walk", "sit"), "more than 20,000,000 rows"),
        (WALK.replace("10}", '400000}, {do = "run", for_s = 400000}'), "longer than the limit"),
        (WALK.replace('"fall"', '"valve"'), "needs readings of command"),
        (WALK.replace('"fall"', '"fal"'), 'Did you mean "fall"'),
        (WALK + '[expect]\nalarm = "fall"', "double brackets"),
        (WALK + 'expect = [{alarm = "fell", between_s = [0, 5]}]', 'Did you mean "fall"'),
        (WALK + 'expect = [{alarm = "fall", between_s = [5, 1]}]', "earliest, latest"),
        (WALK + 'expect = [{alarm = "fall", between_s = [50, 60]}]', "not before the end, at 10 s"),
        (WALK + 'link_fault = [{kind = "drop", at_s = 10}]', "not before the end"),
        (WALK + 'link_fault = [{kind = "delay", at_s = 1}]', "needs delay_s"),
        (WALK + 'link_fault = [{kind = "drop", at_s = 1, device = "shoe"}]', '"shoe" does not exist'),
        (WALK + 'sensor_fault = [{kind = "dead", at_s = 1, channel = "lift"}]', 'Did you mean "left"'),
        (WALK + 'sensor_fault = [{kind = "clipped", at_s = 1, channel = "ax"}]', "needs a limit"),
        (WALK + 'device = [{name = "a"}, {name = "b"}]', 'channel "left" is used twice'),
        (WALK + 'device = [{name = "../a"}]', "name"),
        (WALK.replace("10}", '10, direction = "left"}'), "direction applies only"),
        (WALK + 'broker_outage = [{at_s = 1}]\ncommand = [{at_s = 5, command = "relearn"}]', "would be lost"),
        (WALK + 'monitor.profile = "valve"', 'the rig sets "profile"'),
        (WALK + "monitor.alarms.fall.raise_abov = 0.5", 'Did you mean "raise_above"'),
        (VALVE + "timeline = [{command = 5}]", "lasts 0 s"),
        (VALVE + "timeline = [{valve = 2, for_s = 5}]", "Set count = 3"),
        (VALVE + "timeline = [{command = [1, 2], for_s = 5}]", "has 1 entries"),
        (VALVE + 'count = 3\ntimeline = [{fault = "slow", for_s = 5}]', "must say which valve"),
        ('profile = "fall"\nrecording = "absent.csv"', "absent.csv"),
        ('profile = "fall"\ncapture = "absent.capture"', "absent.capture: cannot be read"),
        (WALK + 'capture = "a"', "exactly one of"),
        (WALK + 'firmware = "sketch.elf"', "the file of a .firmware. table"),
        (WALK + 'firmware = "valve"', 'input "left" does not exist'),
        (WALK + 'firmware = "foot"\ndevice = [{format = "csv"}]', "the firmware decides format"),
        (WALK + 'device = [{format = "witmotion"}]', "needs channels"),
        (WALK + 'press = [{button = "hlp", at_s = 1}]', 'Did you mean "help"'),
        (WALK + 'press = [{button = "help", at_s = 1}]\ndevice = [{rate_hz = 1}]', "between two rows"),
        (
            WALK + 'press = [{button = "help", at_s = 1}]\ndevice = [{channels = ["left"]}]',
            'none sends "help"',
        ),
        (
            WALK + "readings.battery.timeline = [{value = 1, for_s = 60}]",
            "the rest of the scenario ends at 10 s",
        ),
        (WALK + "expect = [{between_s = [0, 5]}]", "give an alarm, or else a status"),
        (WALK + 'expect = [{status.servce = "", between_s = [0, 5]}]', 'Did you mean "service"'),
        (WALK + 'expect = [{alarm = "fall", notify = "son", between_s = [0, 5]}]', '"son" does not exist'),
        (WALK + 'expect = [{status.servce = "a", optional = true, between_s = [0, 5]}]', "Did you mean"),
        (WALK + 'expect = [{status.service = "", throughout = true, between_s = [0, 60]}]', "end is at 10 s"),
        (WALK + 'notify = [{name = "son", url = "a://b"}]', 'unknown key "url"'),
        (DRAWN + "timeline = [{ramp_to = 1, for_s = 9}]", "readings.command: the first step needs a value"),
        (
            DRAWN + "timeline = [{value = 1, sine = 1, for_s = 9}]",
            "readings.command: timeline 1: a wave needs",
        ),
        (DRAWN + "timeline = [{value = nan, for_s = 9}]", "readings.command: timeline 1.value"),
        (DRAWN + HELD + "hertz = 1", 'Did you mean "hz"|Choose from'),
        (DRAWN + HELD + "repeat = 1000000000", "limit of 1,000,000 steps"),
        (DRAWN + "timeline = [{value = 1, for_s = 4e7}]", "must last from 1 to 31,622,400 s"),
        (DRAWN.replace("command", "comand") + HELD, 'no channel "comand". Did you mean "command"'),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_cause(tmp_path, text, complaint):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=complaint) as refusal:
        load_plan(path)
    assert str(refusal.value).startswith(str(path))


def test_a_misspelt_name_gets_the_nearest_shipped_one():
    with pytest.raises(InputError, match='Did you mean "two-shoes"'):
        load_plan("two_shoes")

import tomllib

import pytest

from edge.core.documents import convert
from edge.core.errors import InputError
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import silence_limit_s

BUS = 'port = "p"\nformat = "modbus"\n'
FLOW = 'registers.flow = {table = "input", address = 0}\n'


def settings(text):
    return convert({"name": "s", **tomllib.loads(text)}, SourceSettings, "site.toml")


def test_modbus_channels_are_named_by_register_and_unit():
    text = f'{BUS}units = "1-2, 7"\n{FLOW}registers.open = {{table = "coil", address = 0, units = [9]}}'
    assert settings(text).channels == ("flow_1", "flow_2", "flow_7", "open_9")


def test_the_silence_limit_follows_the_format_unless_it_is_set():
    assert silence_limit_s(settings('port = "p"')) == 2
    assert silence_limit_s(settings('port = "p"\ntimeout_s = 30')) == 30
    assert silence_limit_s(settings('path = "p"\nformat = "drb"\ninterval_s = 10')) == 30
    assert silence_limit_s(settings(f"{BUS}{FLOW}units = [1]\ninterval_s = 60")) > 120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'needs a "port"'),
        ('format = "drb"', 'needs a "path"'),
        ('port = "tcp://h:1"', "tcp:// is not known.*socket://HOST:PORT"),
        ('port = "socket://h"', "write it as socket://HOST:PORT"),
        ('port = "ble://clip"', "write it as ble://AA"),
        ('port = "p"\ntopic = "a"', "not both"),
        ('topic = "a/b#"', "# for all the last"),
        (f'topic = "a"\nformat = "modbus"\nunits = [1]\n{FLOW}', '"topic" does not apply'),
        ('port = "p"\nformat = "modbus-tcp"', "needs a port such as"),
        ('port = "p"\nformat = "csv"\nwhere.name = "A"', "where.tag"),
        (f'{BUS}registers.a = {{table = "input", address = 0, bit = 16}}', "has no bit 16"),
        ('port = "p"\nbuad = 9600', 'Did you mean "baud"'),
        ('port = "p"\ntimeout_s = nan', "timeout_s"),
        ('port = "p"\ncolumns = ["t", "a"]', 'set format to "csv" or "jsonl"'),
        (f'port = "p"\n{FLOW}', 'set format to "modbus"'),
        ('port = "p"\nformat = "csv"\ncolumns = ["a", "a"]', "twice"),
        ('port = "p"\nformat = "csv"\ncolumns = ["t,a"]', "is not a name"),
        ('port = "p"\nformat = "csv"\ncolumns = ["t"]', "at least one channel"),
        (f"{BUS}units = [1]", "names no registers"),
        (f"{BUS}{FLOW}", "no unit is named"),
        (f"{BUS}{FLOW}units = [0]", "from 1 to 247"),
        (f'{BUS}{FLOW}units = "40-1"', "rising range"),
        (f'{BUS}registers.a = {{table = "coil", address = 0, type = "float32"}}', "single bits"),
        (f'{BUS}registers.a = {{table = "input", address = 65535, type = "int32"}}', "2 registers"),
        (f'{BUS}registers.a = {{table = "input", address = 0, scale = 0}}', "must not be 0"),
    ],
)
def test_a_wrong_source_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        settings(text)

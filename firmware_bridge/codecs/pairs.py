"""Lines of `name:value` or `name=value` pairs, as sketches print them for a plotter."""

import math
import re

SWITCH_WORDS = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0}
_WORDS = SWITCH_WORDS | {"ovf": math.nan}

_PAIR = re.compile(
    r"""[\s,;|>]*
    (?:([A-Za-z]\w{0,31})[ ](?=[XYZxyz]\s*[:=]))?  # "Acceleration X: 1, Y: 2" names the sensor once.
    ([A-Za-z_][\w./()%-]{0,63})\s*[:=]\s*
    ([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?inf|nan|ovf|on|off|true|false)
    (?:[ ]?[A-Za-z%°][A-Za-z/²]{0,9}(?:\^2)?(?!\s*[:=]))?  # A unit.
    (?![^\s,;|])""",
    re.VERBOSE,
)


def pairs_in(line: str) -> dict[str, float]:
    """Empty unless the whole line is pairs."""
    pairs: dict[str, float] = {}
    position, sensor = 0, ""
    while pair := _PAIR.match(line, position):
        position, sensor = pair.end(), pair[1] or sensor
        name = f"{sensor} {pair[2]}" if sensor and len(pair[2]) == 1 else pair[2]
        pairs[name] = _WORDS[pair[3]] if pair[3] in _WORDS else float(pair[3])
    return {} if line[position:].strip(" \t,;|") else pairs

import json
import logging

import msgspec

from edge.core.text import one_line, printable, printable_json
from edge.daemon.log import BackgroundHandler

HOSTILE = "a\x1b[2J\x9b\u202e\tb\nc"


def test_controls_are_spelt_out_and_only_line_breaks_may_stay():
    assert printable(HOSTILE) == "a\\x1b[2J\\x9b\\u202e b\nc"
    assert one_line(HOSTILE) == r"a\x1b[2J\x9b\u202e b c"


def test_other_scripts_are_left_as_they_are():
    assert one_line("Küche 厨房 بی\u200cشک") == "Küche 厨房 بی\u200cشک"


def test_json_keeps_its_meaning_without_a_control_in_it():
    text = printable_json(msgspec.json.encode("\x1b\x7f\x9bü"))
    assert text.isprintable() and json.loads(text) == "\x1b\x7f\x9bü"


def test_words_in_the_log_stay_on_their_line():
    record = logging.makeLogRecord({"msg": "raised: %s", "args": (HOSTILE,)})
    assert BackgroundHandler().format(record).isprintable()

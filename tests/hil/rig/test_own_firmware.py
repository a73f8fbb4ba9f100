"""The example sketch, built with the Arduino core, as it is and with bugs."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from edge.core.errors import InputError
from hil.rig.choice import choose_rig
from hil.rig.plan import load_plan, plan_from_document
from hil.rig.runner import run_plan

EXAMPLE = Path(__file__).parents[3] / "examples/pendant"
FIRMWARE = tomllib.loads((EXAMPLE / "fall.toml").read_text())["firmware"]
STANDING = {"profile": "fall", "wearer": {"timeline": [{"do": "stand", "for_s": 3}]}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("sketch") / "pendant")
    subprocess.run(["make", "-sC", folder], check=True)
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "pendant")


def run(folder, firmware=(), **tables):
    plan = plan_from_document(
        STANDING | {"firmware": FIRMWARE | dict(firmware), **tables}, folder / "it.toml"
    )
    return run_plan(plan, choose_rig(), folder / "out", keep=True)


def rebuild(folder, old, new):
    sketch = folder / "pendant.ino"
    assert old in sketch.read_text()
    sketch.write_text(sketch.read_text().replace(old, new))
    subprocess.run(["make", "-sC", folder], check=True)


def test_the_example_passes(folder):
    result = run_plan(load_plan(folder / "fall.toml"), choose_rig(), folder / "out")
    assert result.failures == [] and result.seen.rows_read == {"device": 35 * 50}


def test_a_clock_in_an_int_fails_the_example_when_it_overflows(folder):
    rebuild(folder, "unsigned long now_ms", "int now_ms")
    [failure] = run_plan(load_plan(folder / "fall.toml"), choose_rig(), folder / "out").failures
    assert "its clock overflowed: its time jumped at 32.9 s" in failure


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("X = A0, Y = A1", "X = A1, Y = A0", "sent a wrong ax"),
        ("/ 330", "/ 300", "sent a wrong ay"),
        ("INPUT_PULLUP", "INPUT", "sent a wrong help"),
        ("now_ms = millis()", "now_ms = millis() / 2", "counted 1.4 s in 2.9 s"),
        ("print(',')", "print(',');if (due_ms % 100 == 0) Serial.print(',')", "bad records"),
        ("Serial.begin(115200);", "for (;;) sleep_mode();", "sent no rows: nothing came from UART 0"),
        (
            "due_ms += PERIOD_MS;",
            "if ((due_ms += PERIOD_MS) > 1000) { cli(); sleep_mode(); }",
            "crashed, at 1.",
        ),
        ("due_ms += PERIOD_MS;", "if ((due_ms += PERIOD_MS) > 2000) return;", "stopped sending at 2.0 s"),
        ('== LOW ? ",1" : ",0"', '? "," : ",1"', "never sent a reading of help"),
    ],
)
def test_a_bug_in_the_sketch_is_named(folder, old, new, complaint):
    rebuild(folder, old, new)
    result = run(folder, readings={"help": {"timeline": [{"value": 0, "for_s": 3}]}})
    assert any(complaint in failure for failure in result.failures), result.failures


def test_a_pause_beyond_the_timeout_fails_although_the_rows_come_back(folder):
    rebuild(folder, "due_ms += PERIOD_MS;", "due_ms += due_ms == 1000 ? 1000 : PERIOD_MS;")
    failures = run(folder, {"lag_s": 0.2}, device=[{"timeout_s": 0.5}]).failures
    assert any("sent no row from 1.1 to 2.1 s" in failure for failure in failures), failures


def test_a_hex_file_survives_a_reset_and_its_kept_scenario_runs_anywhere(folder):
    subprocess.run(["avr-objcopy", "-O", "ihex", "build/pendant.elf", "it.hex"], cwd=folder, check=True)
    result = run(folder, {"file": "it.hex"}, link_fault=[{"kind": "reset", "at_s": 1, "for_s": 0.2}])
    assert result.failures == []
    assert (result.folder / "evidence/device.bytes").read_bytes().count(b"ms,ax,ay,az,help\r\n") == 2
    assert run_plan(load_plan(result.folder / "evidence/scenario.toml"), choose_rig(), folder).passed


def test_another_part_and_clock_serve_a_slow_profile_of_ones_own(tmp_path, edgemon_rig):
    (tmp_path / "probe.c").write_text("""
        #include <avr/interrupt.h>
        #include <avr/sleep.h>
        #include <stdio.h>
        EMPTY_INTERRUPT(TIMER1_COMPA_vect)
        int main(void) {
            UBRR1 = 12; UCSR1B = _BV(TXEN1); ADMUX = _BV(REFS0) | 1;
            ADCSRA = _BV(ADEN) | 4;
            TCCR1B = _BV(WGM12) | _BV(CS12) | _BV(CS10); OCR1A = 19530; TIMSK1 = _BV(OCIE1A); sei();
            for (char line[32];;) {
                for (ADCSRA |= _BV(ADSC); ADCSRA & _BV(ADSC);) {}
                sprintf(line, "{\\"raw\\": %d}\\n", ADC);
                for (char *c = line; *c; UDR1 = *c++) while (!(UCSR1A & _BV(UDRE1))) {}
                sleep_mode();
            }
        }""")
    subprocess.run(
        ["avr-gcc", "-mmcu=atmega2560", "-Os", "-o", "probe.elf", "probe.c"], cwd=tmp_path, check=True
    )
    firmware = {
        "file": tmp_path / "probe.elf",
        "part": "atmega2560",
        "clock_hz": 2e6,
        "uart": 1,
        "format": "jsonl",
    }
    timeline = [{"value": -20, "for_s": 200}, {"ramp_to": 30, "for_s": 900}]
    scenario = {
        "profile": EXAMPLE.parent / "freezer.toml",
        "firmware": firmware
        | {"supply_mv": 3300, "inputs": {"celsius": {"adc": 1, "scale": 10, "offset": 500}}},
        "monitor": {
            "channels": {"celsius": {"column": "raw", "scale": 330 / 1023, "offset": -50}},
            "alarms": {"cooling_failure": {"raise_above": 0.5}},
        },
        "readings": {"celsius": {"hz": 0.1, "timeline": timeline}},
        "expect": [{"alarm": "cooling_failure", "between_s": [200, 1100]}],
    }
    assert edgemon_rig.run(scenario).seen.rows_read["device"] == pytest.approx(110, abs=1)


def test_the_reference_firmware_is_one_more_description(edgemon_rig):
    pressed = {"press": [{"button": "help", "at_s": 1}], "expect": [{"alarm": "help", "between_s": [1, 2]}]}
    assert edgemon_rig.run(STANDING | pressed | {"firmware": "foot"}).passed


@pytest.mark.parametrize(
    ("firmware", "complaint"),
    [
        ({"file": "absent.elf"}, "Build it first"),
        ({"file": "pendant.ino"}, "neither ELF nor Intel hex"),
        ({"file": sys.executable}, "for another processor"),
        ({"file": "cut.hex"}, "damaged or cut off"),
        ({"file": "cut.elf"}, "holds no code|cannot load"),
        ({"part": "uno"}, 'has no part "uno"'),
        ({"part": "attiny13"}, "does not fit"),
        ({"inputs": {"ax": {"adc": 9, "scale": 1}}}, "only the ADC inputs 0 to 7"),
        ({"uart": 1}, "has no UART 1"),
        ({"clock_hz": 16}, "clock_hz"),
        ({"format": "frames"}, '"columns" does not apply'),
        ({"inputs": {"ax": {"pin": "PF1", "active": "low"}}}, "has no port F"),
        ({"inputs": {"ax": {"pin": "D2", "active": "low"}}}, 'inputs.ax: .*pin 2 is "PD2"'),
        ({"inputs": {"ax": {"adc": 0}}}, "needs a scale"),
        ({"inputs": {"ax": {"adc": 0, "scal": 1}}}, 'Did you mean "scale"'),
        ({"inputs": {axis: {"adc": 0, "scale": 1} for axis in ("ax", "ay")}}, "wired twice"),
        ({"inputs": FIRMWARE["inputs"] | {"axx": {"adc": 5, "scale": 1}}}, 'nothing drives "axx"'),
    ],
)
def test_a_mistake_in_the_description_is_refused(folder, firmware, complaint):
    (folder / "cut.hex").write_text(":020000000C945E\n")
    (folder / "cut.elf").write_bytes((folder / "build/pendant.elf").read_bytes()[:300])
    with pytest.raises(InputError, match=complaint):
        run(folder, firmware)

import subprocess
from binascii import crc_hqx
from pathlib import Path

import numpy as np
import pytest

from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.codecs.frames import Channel, FrameEncoder
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from hil.avr.toolchain import FIRMWARE_FOLDER
from tests.support.cable import joined

# Laid out field by field from the protocol's description, not by either encoder.
VECTORS = [
    "c0 48 01 68 0000803f 00000000 04 6c656674 0000003f 000000dbdc 02 6178 2d93 c0",
    "c0 53 2d93 0000 e8030000 0002 faff f24e c0",
    "c0 53 2d93 0100 f2030000 dbdc00 dbdd00 9c7b c0",
    "c0 53 2d93 0200 fc030000 0080 ff7f e699 c0",
]
HELLO, *SAMPLES = FRAMES = [bytes.fromhex(vector) for vector in VECTORS]
READINGS = Samples(
    np.array([1.0, 1.01, 1.02]), ("left", "ax"), np.array([[512, -5], [192, 107.5], [np.nan, 16381.5]])
)


def test_the_c_encoder_gives_the_vectors_and_stays_inside_its_buffer(tmp_path):
    sources = [Path(__file__).with_name("frame_vectors.c"), FIRMWARE_FOLDER / "frame.c"]
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-I", FIRMWARE_FOLDER]
    subprocess.run(["cc", *flags, "-o", tmp_path / "vectors", *sources], check=True)
    lines = subprocess.check_output([tmp_path / "vectors"], text=True).split()
    assert [bytes.fromhex(line) for line in lines] == FRAMES


def test_the_python_encoder_gives_the_vectors():
    encoder = FrameEncoder([Channel("left"), Channel("ax", scale=0.5, offset=-2)], int16=True)
    assert encoder.encode(READINGS) == b"".join(FRAMES)


@pytest.mark.parametrize("frames", [FRAMES, [*SAMPLES, HELLO]], ids=["hello first", "hello last"])
def test_the_decoder_reads_the_vectors(frames):
    (samples,) = Stream("frames").feed(b"".join(frames), 0.0)
    assert samples.channels == READINGS.channels
    np.testing.assert_array_equal(samples.t, READINGS.t)
    np.testing.assert_array_equal(samples.values, READINGS.values)


def test_no_flipped_bit_passes_for_a_reading():
    frame = SAMPLES[1]
    for bit in range(8 * len(frame)):
        damaged = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        stream = Stream("frames")
        chunks = stream.feed(HELLO + SAMPLES[0] + damaged + SAMPLES[2], 0.0) + stream.feed(b"", 1.0)
        assert joined(chunks)[0].tolist() == [1.0, 1.02]
        assert stream.counters["lost_frames"] == 1


def test_a_repeated_frame_is_read_once():
    stream = Stream("frames")
    assert len(stream.feed(HELLO + SAMPLES[0] + b"".join(SAMPLES), 0.0)[0]) == 3
    assert stream.counters["lost_frames"] == 0


def test_another_devices_readings_never_take_the_names_of_the_one_before():
    stream = Stream("frames")
    stream.feed(b"".join(FRAMES), 0.0)
    other = Samples(2 + np.arange(80) / 100, ("flow",), np.ones((80, 1)))
    without_first_hello = encoder_for("frames", other.channels).encode(other).split(b"\xc0\xc0", 1)[1]
    (samples,) = stream.feed(without_first_hello, 1.0)
    assert (samples.channels, len(samples)) == (("flow",), 80)


def test_frames_that_never_get_a_hello_are_not_hoarded():
    stream = Stream("frames")
    assert stream.feed(SAMPLES[0] * 600, 0.0) + stream.feed(SAMPLES[0], 2.0) == []
    assert "no hello" in stream.problem


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"H",
        b"S\x00",
        b"X123",
        b"H\x02h",
        b"H\x01h",
        b"H\x01h" + bytes(8) + b"\x09a",
        b"H\x01h" + bytes(9),
    ],
)
def test_a_malformed_frame_with_a_good_checksum_is_counted(body):
    stream = Stream("frames")
    frame = body + crc_hqx(body, 0xFFFF).to_bytes(2, "little")
    assert len(stream.feed(HELLO + frame + b"".join(SAMPLES), 0.0)[0]) == 3
    assert stream.counters["bad_records"] == 1

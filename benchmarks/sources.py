"""How fast recordings are read and streams decoded. Prints the table of docs/figures/sources.md."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from edge.recordings.reader import read_recording
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from firmware_bridge.transports.base import MAX_READ_BYTES
from tests.support.recordings import write_recording

FILE_ROWS, STREAM_ROWS = 200_000, 30_000


def rows_per_s(count_rows: Callable[[], int]) -> float:
    rates = []
    for _ in range(3):
        start_s = time.process_time()
        rates.append(count_rows() / (time.process_time() - start_s))
    return max(rates)


def read_file(path: Path) -> int:
    return sum(map(len, read_recording(path)))


def decode(wire_format: str, data: bytes) -> int:
    stream = Stream(wire_format)
    for start in range(0, len(data), MAX_READ_BYTES):
        stream.feed(data[start : start + MAX_READ_BYTES], 0.0)
    return stream.counters["rows"]


def main() -> None:
    values = np.random.default_rng(0).normal([0, 1, 0], 0.1, (FILE_ROWS, 3)).round(3)
    samples = Samples(np.arange(FILE_ROWS) / 50, ("ax", "ay", "az"), values)
    print("| Input | Rows per second |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".csv", ".csv.gz", ".csv.xz"):
            write_recording(path := Path(folder, f"walk{suffix}"), [samples])
            print(f"| A `{suffix}` recording | {round(rows_per_s(partial(read_file, path)), -4):,.0f} |")
    for wire_format in ("frames", "csv", "jsonl"):
        data = encoder_for(wire_format, samples.channels).encode(samples[:STREAM_ROWS])
        rate = rows_per_s(partial(decode, wire_format, data))
        print(f"| A `{wire_format}` stream, 16 KiB at a time | {round(rate, -4):,.0f} |")


if __name__ == "__main__":
    main()

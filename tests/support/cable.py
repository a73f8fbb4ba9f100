"""A pty that stands in for a USB serial device, and a loop that polls a source as the daemon does."""

import os
import select
import threading
import time
import tty

import numpy as np

DEADLINE_S = 60


class Cable:
    """Its port keeps one name across replugging, as under /dev/serial/by-id."""

    def __init__(self, port):
        self.port = port
        self.plug()

    def plug(self):
        self.device_end, self.host_end = os.openpty()
        tty.setraw(self.host_end)
        self.port.symlink_to(os.ttyname(self.host_end))

    def unplug(self):
        if self.port.is_symlink():
            self.port.unlink()
            os.close(self.device_end)
            os.close(self.host_end)

    def send(self, data):
        with open(self.device_end, "wb", closefd=False) as device:
            device.write(data)

    def send_in_background(self, data):
        threading.Thread(target=self.send, args=(data,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.unplug()


def poll_until(source, done):
    """Polls only when the source asks for it, until `done(chunks so far)`."""
    chunks = []
    deadline = time.monotonic() + DEADLINE_S
    while not done(chunks):
        assert time.monotonic() < deadline, f"gave up: {source.problem}, {dict(source.counters)}"
        due_s = min(time.monotonic() + 0.25, deadline if source.due_s() is None else source.due_s())
        descriptors = [] if source.fileno() is None else [source.fileno()]
        select.select(descriptors, [], [], max(0, due_s - time.monotonic()))
        chunks += source.poll(time.monotonic())
    return chunks


def poll_rows(source, count):
    return joined(poll_until(source, lambda chunks: sum(map(len, chunks)) >= count))


def joined(chunks):
    return np.concatenate([chunk.t for chunk in chunks]), np.concatenate([chunk.values for chunk in chunks])

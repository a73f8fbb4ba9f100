"""The control socket's server. Clients are served on threads of their own, so a slow one delays nothing."""

import logging
import pwd
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.control.protocol import Reply, Request, short_address
from edge.core.errors import InputError

log = logging.getLogger(__name__)

MAX_CLIENTS = 16
MAX_REQUEST_BYTES = 65_536
CLIENT_TIMEOUT_S = 5.0
RETRY_S = 5.0


class ControlServer:
    def __init__(self, path: Path, answer: Callable[[Request, str], Reply]) -> None:
        """`answer` is given a request and the name of the user who sent it."""
        self._path, self._answer = path, answer
        self._slots = threading.Semaphore(MAX_CLIENTS)
        self._closed = threading.Event()
        listener = None
        try:
            listener = self._listen()
        except OSError as error:  # A read-only disk must not stop the alarms.
            log.error("%s cannot be made, so `status` and `ack` will not work until it can: %s", path, error)
        threading.Thread(target=self._accept, args=(listener,), name="control", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):
            if self._path.is_socket():
                self._path.unlink()

    def _listen(self) -> socket.socket:
        path = self._path
        path.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
        with short_address(path) as address:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(address) == 0:
                    raise InputError(f"{path}: another edgemon daemon listens here. Stop that one first.")
            if path.is_socket():
                path.unlink()
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(address)
        path.chmod(0o660)
        listener.listen(64)  # Only now can anyone connect.
        listener.settimeout(RETRY_S)
        return listener

    def _accept(self, listener: socket.socket | None) -> None:
        while not self._closed.is_set():
            try:
                if listener is None or not self._path.is_socket():
                    listener = self._listen()
                link, _ = listener.accept()
            except TimeoutError:
                continue
            except (OSError, InputError):
                self._closed.wait(RETRY_S)
                continue
            self._slots.acquire()
            threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link: socket.socket) -> None:
        try:
            with suppress(OSError), link, link.makefile("rb") as stream:
                link.settimeout(CLIENT_TIMEOUT_S)
                try:
                    request = msgspec.json.decode(stream.readline(MAX_REQUEST_BYTES), type=Request)
                except (ValueError, msgspec.DecodeError, RecursionError) as error:
                    reply = Reply(refusal=f"the daemon cannot read this request: {error}.")
                else:
                    reply = self._answer(request, _user_at(link))
                link.sendall(msgspec.json.encode(reply, enc_hook=float))
                link.sendall(b"\n")  # Joined, a large plant's reply would be in memory twice.
        finally:
            self._slots.release()


def _user_at(link: socket.socket) -> str:
    _pid, uid, _gid = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"

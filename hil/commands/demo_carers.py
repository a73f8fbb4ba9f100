"""The demo's two carers: a web service on loopback that stands for their phones."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from hil.rig.broker import LOOPBACK

FIRST, SECOND = "first carer", "second carer"
ESCALATE_AFTER_S = 4


class Carers:
    def __init__(self) -> None:
        messages: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()

        class Phone(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                messages.put((SECOND if self.path == "/1" else FIRST, message["title"]))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_: object, **__: object) -> None:
                pass

        self._messages = messages
        self._server = ThreadingHTTPServer((LOOPBACK, 0), Phone)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def notify_tables(self, alarm: str) -> list[dict[str, Any]]:
        url = f"json://{LOOPBACK}:{self._server.server_port}"
        return [
            {"name": name, "url": f"{url}/{step}", "after_s": step * ESCALATE_AFTER_S, "alarms": [alarm]}
            for step, name in enumerate((FIRST, SECOND))
        ]

    def news(self) -> list[tuple[str, str]]:
        """Who has got which title since the last call."""
        return [self._messages.get() for _ in range(self._messages.qsize())]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

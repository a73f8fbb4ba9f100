"""A page's server as a process on a free loopback port."""

import http.client
import json
import signal
import subprocess
import tempfile
from contextlib import closing
from urllib.parse import urlsplit

from tests.support.command import BIN


class Served:
    """Use as a context manager. `arguments` are those of `edgemon web` or `edgemon model explore`."""

    def __init__(self, *arguments):
        self._arguments, self.port = arguments, 0

    def start(self):
        command = [BIN / "edgemon", *self._arguments, "--port", str(self.port)]
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._log, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log
        self.port = urlsplit(self.url).port
        return self

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def request(self, path, body=None, **headers):
        """A POST if there is a body. The response also has `.text`."""
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, data, headers)
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
        return response

    def json(self, path, body=None):
        response = self.request(path, body)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log, self.log

"""Passwords and certificates against a real mosquitto. Each refusal is reported with its cause."""

import subprocess

import pytest

from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon, tank_config
from tests.support.tank import LOW

PASSWORD = "correct horse 7"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def certificate(name, *options):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*command.split(), *files, *options], cwd=folder, check=True, capture_output=True)

    certificate("ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate("impostor", *signed, "-addext", "subjectAltName=DNS:elsewhere.invalid")
    certificate("device", *signed)
    return folder


def tls_broker(folder, keys, name="broker"):
    files = [f"cafile {keys}/ca.crt", f"certfile {keys}/{name}.crt", f"keyfile {keys}/{name}.key"]
    return Broker(folder, [*files, "require_certificate true", "use_identity_as_username true"])


@pytest.fixture
def password_broker(tmp_path):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "device", PASSWORD], check=True)
    with Broker(tmp_path, [f"password_file {tmp_path}/users"]) as broker:
        yield broker


def refusal(daemon):
    def alarm():
        return daemon.status().monitors["system"].alarms["broker_refusal"]

    [cause] = wait_until(lambda: alarm().because, "the refusal to be reported")
    assert cause in daemon.log
    return cause


def test_an_alarm_goes_out_over_tls_with_a_client_certificate(tmp_path, keys, gauge):
    mqtt = f'ca_file = "{keys}/ca.crt"\ncert_file = "{keys}/device.crt"\nkey_file = "{keys}/device.key"'
    tls = {"ca_certs": keys / "ca.crt", "certfile": keys / "device.crt", "keyfile": keys / "device.key"}
    gauge.level = LOW
    with tls_broker(tmp_path, keys) as broker:
        heard = broker.subscribe(tls=tls)
        with Daemon(tmp_path, tank_config(tmp_path, broker, mqtt)) as daemon:
            heard.wait_for("tank/event", event="raised")
            heard.publish("edgemon/works/tank/command", {"command": "acknowledge", "alarm": "leak"})
            heard.wait_for("tank/event", event="acknowledged")
            daemon.stop()
        wait_until(lambda: heard.values("works/status") == ["online", "offline"])


@pytest.mark.parametrize(
    ("served", "mqtt", "cause"),
    [
        ("broker", "tls = true", "certificate is not trusted"),
        ("impostor", 'ca_file = "{keys}/ca.crt"', "IP address mismatch"),
        ("broker", 'ca_file = "{keys}/ca.crt"', "client certificate"),
        ("broker", "", "TLS (tls = true)"),
    ],
)
def test_a_tls_failure_is_reported_with_its_cause(tmp_path, keys, served, mqtt, cause):
    with (
        tls_broker(tmp_path, keys, served) as broker,
        Daemon(tmp_path, tank_config(tmp_path, broker, mqtt.format(keys=keys))) as daemon,
    ):
        assert cause in refusal(daemon)


def test_a_wrong_password_is_reported_and_the_right_one_is_never_written_down(
    tmp_path, password_broker, gauge
):
    (tmp_path / "credentials").mkdir()
    secret = tmp_path / "credentials/mqtt"
    secret.write_text("a wrong guess\n")
    config = tank_config(tmp_path, password_broker, 'username = "device"\npassword_credential = "mqtt"')
    heard = password_broker.subscribe(login=("device", PASSWORD))
    with Daemon(tmp_path, config, env={"CREDENTIALS_DIRECTORY": str(secret.parent)}) as daemon:
        assert "Not authorized. Check username and password" in refusal(daemon)
        daemon.stop()
        assert "a wrong guess" not in daemon.log

        secret.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        daemon.start()
        heard.wait_for("system/event", alarm="broker_refusal", event="raised")
        shown = daemon.command("status", "--json").stdout
        daemon.stop()
    published = b"".join(message.payload for message in heard.messages)
    for written in (shown.encode(), daemon.log.encode(), daemon.paths.database.read_bytes(), published):
        assert written and PASSWORD.encode() not in written

"""One connection to a broker, driven by one thread, and never reused.

paho gets no thread of its own and its callbacks only append to lists, so none of its locks can be met twice
and no exception can stop it unseen. Its queue dies with the connection, so a retry never doubles a message.
"""

import select
import socket
import ssl
import time
from dataclasses import dataclass, replace

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge.mqtt.limits import Limits
from edge.mqtt.settings import Credentials, MqttSettings

CONNECT_TIMEOUT_S = 10.0
MAX_IN_FLIGHT = 20
MAX_INCOMING_BYTES = 2 * 2**20
_UNUSED_TOPIC = "edgemon/receipt"
_NO_RETAIN, _NO_QOS = 0x9A, 0x9B
_ADVICE = {
    0x84: '. Try protocol = "3.1.1"',
    0x85: ". Check client_id",
    0x86: ". Check username and password",
    0x87: ". Check username and password",
}


class RefusedError(ConnectionError):
    """The broker was reached, and trying again will not help until somebody changes something."""


@dataclass(frozen=True, slots=True)
class Will:
    topic: str
    payload: str
    qos: int = 1
    retain: bool = True


class WillRefusedError(RefusedError):
    """The broker cannot take the will's QoS or its retain flag. `weaker` is without that."""

    def __init__(self, message: str, weaker: Will) -> None:
        super().__init__(message)
        self.weaker = weaker


@dataclass(frozen=True, slots=True)
class Incoming:
    topic: str
    payload: bytes
    retained: bool


@dataclass(frozen=True, slots=True)
class Receipt:
    """The broker's answer to a publish or a subscription."""

    mid: int
    refusal: str | None


class Connection:
    """Making one blocks until the broker accepts it. Every failure is an OSError that gives the cause."""

    def __init__(
        self, settings: MqttSettings, credentials: Credentials, client_id: str, will: Will | None
    ) -> None:
        self.limits = Limits()
        self.window = MAX_IN_FLIGHT
        self.receipts: list[Receipt] = []
        self.incoming: list[Incoming] = []
        self._version_5 = settings.protocol != "3.1.1"
        self._connack: ReasonCode | None = None
        self._disconnect_reason: ReasonCode | None = None
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=paho.MQTTv5 if self._version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout = CONNECT_TIMEOUT_S
        if settings.username:
            client.username_pw_set(settings.username, credentials.password)
        if credentials.tls:
            client.tls_set_context(credentials.tls)
        if will:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        client.on_connect = lambda _c, _u, _flags, reason, offer: self._on_connack(reason, offer)
        client.on_disconnect = lambda _c, _u, flags, reason, _p: self._on_disconnect(flags, reason)
        client.on_publish = lambda _c, _u, mid, reason, _p: self._receipt(mid, reason)
        client.on_subscribe = lambda _c, _u, mid, reasons, _p: self._receipt(mid, max(reasons))
        client.on_unsubscribe = lambda _c, _u, mid, _reasons, _p: self.receipts.append(Receipt(mid, None))
        client.on_message = lambda _c, _u, m: self.incoming.append(
            Incoming(m.topic, bytes(m.payload), m.retain)
        )
        try:
            self._connect(settings, will)
        except BaseException:
            self.close()
            raise

    def _connect(self, settings: MqttSettings, will: Will | None) -> None:
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.MaximumPacketSize = MAX_INCOMING_BYTES
        try:
            self._client.connect(
                settings.host,
                settings.tcp_port,
                settings.keepalive_s,
                properties=limits if self._version_5 else None,
            )
        except ssl.SSLCertVerificationError as error:
            raise RefusedError(
                f"its certificate is not trusted: {error.verify_message.rstrip('.')}. "
                "Check ca_file, host and this device's clock"
            ) from None
        except ssl.SSLError as error:
            raise RefusedError(
                f"the TLS handshake failed: {error.reason}. Check tls, port and cert_file"
            ) from None
        deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
        try:
            if isinstance(link := self._client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._connack is None and time.monotonic() < deadline_s:
                self.exchange(1.0)
        except ConnectionError:
            if self._connack is None:
                wanted = "a client certificate (cert_file)" if settings.uses_tls else "TLS (tls = true)"
                other = '"3.1.1"' if self._version_5 else '"5", under which it can state its limits'
                raise RefusedError(
                    f"it hung up without an answer. It may want {wanted}, or protocol = {other}"
                ) from None
        if self._connack is None:
            raise TimeoutError(f"no answer within {CONNECT_TIMEOUT_S:g} s")
        if self._connack.is_failure:
            code = self._connack.value
            refusal = f"it refused the connection: {self._connack}{_ADVICE.get(code, '')}"
            if will and code == _NO_RETAIN and will.retain:
                raise WillRefusedError(refusal, replace(will, retain=False))
            if will and code == _NO_QOS and will.qos:
                raise WillRefusedError(refusal, replace(will, qos=0))
            raise RefusedError(refusal)

    @property
    def congested(self) -> bool:
        return self._client.want_write()

    def publish(self, topic: str, payload: bytes, qos: int, retain: bool = False) -> int:
        """With QoS 1, returns the id of its receipt."""
        mid = self._client.publish(
            topic, payload, min(qos, self.limits.qos), retain and self.limits.retain
        ).mid
        if qos > self.limits.qos:
            # The broker reads in order, so its answer to a harmless request shows that the message arrived.
            return self._client.unsubscribe(_UNUSED_TOPIC)[1] or 0
        return mid

    def subscribe(self, *topics: str, qos: int = 1, retain_as_published: bool = True) -> int:
        if self._version_5:
            # By default, keep the retain flag also on messages that are published while we listen.
            options = SubscribeOptions(qos=qos, retainAsPublished=retain_as_published)
            _, mid = self._client.subscribe([(topic, options) for topic in topics])
        else:
            _, mid = self._client.subscribe([(topic, qos) for topic in topics])
        return mid or 0

    def exchange(self, timeout_s: float, *wakers: int) -> None:
        """Wait for the broker, a waker or the time-out, then read and write what can be."""
        if (link := self._client.socket()) is None:
            raise self._lost()
        decrypted = isinstance(link, ssl.SSLSocket) and link.pending() > 0
        poller = select.poll()
        poller.register(link, select.POLLIN | (select.POLLOUT if self.congested else 0))
        for waker in wakers:
            poller.register(waker, select.POLLIN)
        ready = dict(poller.poll(0 if decrypted else max(0.0, timeout_s) * 1000))
        steps = (
            (self._client.loop_read, self._client.loop_write) if decrypted or link.fileno() in ready else ()
        )
        if any(step() != MQTTErrorCode.MQTT_ERR_SUCCESS for step in (*steps, self._client.loop_misc)):
            raise self._lost()

    def disconnect(self) -> None:
        """Leave on purpose: the broker drops the will."""
        self._client.disconnect()

    def close(self) -> None:
        if link := self._client.socket():
            link.close()

    def _lost(self) -> ConnectionError:
        return ConnectionError(
            f"it ended the connection: {self._disconnect_reason}"
            if self._disconnect_reason
            else "the connection was lost"
        )

    def _on_connack(self, reason: ReasonCode, offer: Properties | None) -> None:
        self._connack = reason
        self.window = min(MAX_IN_FLIGHT, getattr(offer, "ReceiveMaximum", MAX_IN_FLIGHT))
        self.limits = Limits(
            getattr(offer, "MaximumPacketSize", Limits.packet_bytes),
            bool(getattr(offer, "RetainAvailable", True)),
            min(1, getattr(offer, "MaximumQoS", 1)),
        )

    def _on_disconnect(self, flags: paho.DisconnectFlags, reason: ReasonCode) -> None:
        if flags.is_disconnect_packet_from_server:
            self._disconnect_reason = reason

    def _receipt(self, mid: int, reason: ReasonCode) -> None:
        # paho calls a refused message published too: only the reason code tells.
        self.receipts.append(Receipt(mid, str(reason) if reason.is_failure else None))

import pytest

from tests.support.broker import Broker
from tests.support.daemon import Gauge


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def gauge(tmp_path):
    device = Gauge(tmp_path / "gauge")
    yield device
    device.close()

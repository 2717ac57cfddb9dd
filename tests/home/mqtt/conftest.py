import functools

import pytest

from edge_ser import FrontEnd
from edge_ser.home.health import HealthStatus
from edge_ser.home.mqtt import insight_tracker
from edge_ser.home.mqtt.publisher import Publisher
from edge_ser.home.settings import MqttSettings, Settings
from edge_ser.home.state import State
from edge_ser.inference.metadata import Metadata
from tests.home.harness import wait_until


@pytest.fixture(scope="session")
def metadata():
    """Of a model without attributes or sounds, which tests can add."""
    return Metadata(("neutral", "angry"), FrontEnd(), min_frames=1)


@pytest.fixture
def publisher_factory(broker, metadata):
    """Starts the kitchen's publisher, and waits until it is online."""
    publishers, client = [], broker.subscribe()

    def start_publisher(saved=None, model=metadata, state=None, room="Küche", resident_keys=()):
        settings = Settings(room=room, mqtt=MqttSettings(**broker.settings))
        publisher = Publisher(settings, saved or State(), model, {}, HealthStatus())
        publishers.append(publisher)
        count = len(client.messages)
        publisher.publish_state(state or {"room": room}, dict(resident_keys))
        publisher.start()
        wait_until(lambda: (f"{publisher.topic}/availability", "online") in client.messages[count:])
        return publisher

    yield start_publisher
    for publisher in publishers:
        publisher.close()


@pytest.fixture
def mqtt_home(fake_home, broker, monkeypatch):
    """Like `fake_home`, but on the broker, and quick to check for episodes."""
    monkeypatch.setattr(insight_tracker, "EPISODE_INTERVAL_S", 0.1)
    return functools.partial(fake_home, mqtt=MqttSettings(**broker.settings))

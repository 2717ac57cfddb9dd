import dataclasses
import json

from edge_ser.home.health import HealthStatus
from edge_ser.home.mqtt import publisher as publisher_module
from edge_ser.home.mqtt.connection import Connection
from edge_ser.home.mqtt.publisher import Publisher
from edge_ser.home.settings import MqttSettings, Settings
from edge_ser.home.state import State
from edge_ser.inference.metadata import Decision
from tests.home.harness import wait_until
from tests.home.mqtt.subscriber import parse_payloads, read_configurations, read_retained
from tests.home.samples import make_record, make_session


def close_and_wait_offline(publisher, broker):
    client = broker.subscribe()
    publisher.close()
    wait_until(lambda: (f"{publisher.topic}/availability", "offline") in client.messages)


def test_discard_while_broker_stalls(broker, publisher_factory, monkeypatch):
    publisher, client, session = publisher_factory(), broker.subscribe(), make_session("2027-01-04")
    pings, ping = [], Connection.ping
    monkeypatch.setattr(Connection, "ping", lambda self: pings.append(self) or ping(self))
    with broker.suspend():
        for second in range(30):
            label = "angry" if second < 29 else "neutral"
            publisher.publish("event", make_record(session, second, label))
        publisher.publish_state({"emotion": "angry"}, {})
        wait_until(lambda: pings)
        publisher.discard(lambda event: event.label == "angry")
        publisher.publish_state({"emotion": "neutral"}, {})
    events = wait_until(lambda: parse_payloads(client, "/event"))
    assert [event["start_s"] for event in events] == [29]
    assert {"emotion": "angry"} not in parse_payloads(client, "/state")


def test_publish_queue_is_bounded_while_broker_is_down(broker, monkeypatch, metadata):
    monkeypatch.setattr(publisher_module, "MAX_PENDING", 300)
    client, health, session = broker.subscribe(), HealthStatus(), make_session("2027-01-04")
    broker.stop()
    settings = Settings(mqtt=MqttSettings(**broker.settings))
    publisher = Publisher(settings, State(), metadata, {}, health)
    publisher.start()
    for second in range(310):
        publisher.publish("event", make_record(session, second))
    assert "can't reach the broker" in wait_until(lambda: health.faults.get("mqtt"))
    assert publisher.dropped_count == 10

    broker.start()
    wait_until(lambda: len(parse_payloads(client, "/event")) >= 300)
    publisher.close()
    assert [event["start_s"] for event in parse_payloads(client, "/event")] == [*range(10, 310)]
    assert not health.faults


def test_claim_node_replacement_card(broker, publisher_factory):
    old = publisher_factory(old_state := State())
    close_and_wait_offline(old, broker)
    new = publisher_factory()
    assert new.identity.claimed == old.identity.claimed

    # It was a second home of that name after all, and the first one returns.
    returned = publisher_factory(dataclasses.replace(old_state, mqtt=old.identity.claimed))
    assert returned.topic != new.topic
    assert new.is_connected


def test_claim_node_from_release_0_3(broker, publisher_factory):
    client, released = broker.subscribe(), "edge-ser/kuche_cea06a"
    for topic in released, "edge-ser/kuche_abcdef":
        client.publish(f"{topic}/state", '{"room": "Küche"}', 1, retain=True).wait_for_publish()
    assert publisher_factory(State(installation="c346e5bd47e1880d")).topic == released


def test_claim_node_survives_renamed_home(broker, publisher_factory):
    first = publisher_factory(state := State())
    close_and_wait_offline(first, broker)
    renamed = publisher_factory(
        dataclasses.replace(state, mqtt=first.identity.claimed), room="Flat"
    )
    assert renamed.topic == first.topic


def test_join_purges_own_former_node(broker, publisher_factory):
    """Release 0.4.0 moved to a new node when its room was renamed, and left the old one."""
    personal = {"state": {"room": "Küche", "people": {"Ann": {}}}, "resident_keys": {"Ann": "ann"}}
    former = publisher_factory(state := State(), **personal)
    close_and_wait_offline(former, broker)
    assert publisher_factory(state, room="Flat").topic != former.topic
    assert "Ann" not in json.dumps(read_retained(broker))


def test_announce_removes_sensors_of_missing_labels(broker, publisher_factory, metadata):
    first = publisher_factory(state := State())
    assert {"sensor.küche_angry_last_hour", "switch.küche_mute"} <= {*read_configurations(broker)}
    close_and_wait_offline(first, broker)
    calm = dataclasses.replace(metadata, labels=("neutral", "calm"), decision=Decision())
    publisher_factory(state, calm)
    entity_ids = {*read_configurations(broker)}
    assert {"sensor.küche_calm_last_hour", "sensor.küche_neutral_last_hour"} <= entity_ids
    assert "sensor.küche_angry_last_hour" not in entity_ids

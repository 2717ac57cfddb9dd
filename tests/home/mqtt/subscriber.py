"""Reads the messages that a client of `Broker.subscribe` has received."""

import json

import jinja2

from tests.home.harness import wait_until


def get_payloads(client, topic):
    return [payload for name, payload in client.messages if name == topic]


def parse_payloads(client, topic_suffix):
    return [json.loads(text) for name, text in client.messages if name.endswith(topic_suffix)]


def get_state(client):
    """Return the latest state, or an empty one before the first."""
    return [{}, *parse_payloads(client, "/state")][-1]


def read_retained(broker):
    """Return the broker's retained payloads by topic."""
    client = broker.subscribe()
    client.publish("end", "")
    wait_until(lambda: ("end", "") in client.messages)
    return {topic: text for topic, text in client.messages if text}


def read_configurations(broker):
    """Return the retained discovery messages by their default entity ids."""
    texts = (text for topic, text in read_retained(broker).items() if topic.endswith("/config"))
    return {entity["default_entity_id"]: entity for entity in map(json.loads, texts)}


def wait_for_payload(client, topic, payload):
    wait_until(lambda: get_payloads(client, topic)[-1:] == [payload])


def start_and_wait_online(service, client):
    topic = service.start().get_status()["mqtt"]["topic"]
    wait_for_payload(client, f"{topic}/availability", "online")
    return topic


def render_entities(client):
    """Return the states that Home Assistant would show, by entity name."""
    latest = dict(client.messages)
    return {
        entity["name"]: render_template(entity, json.loads(latest[entity["state_topic"]]))
        for entity in (
            json.loads(text) for name, text in latest.items() if name.endswith("/config") and text
        )
        if "event_types" not in entity  # An event has no state before it first happens.
    }


def render_template(entity, state):
    template = jinja2.Template(entity["value_template"], undefined=jinja2.StrictUndefined)
    return template.render(value_json=state)

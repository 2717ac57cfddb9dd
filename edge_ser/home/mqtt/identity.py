"""Names in topics and in Home Assistant's unique ids: the home's node, rooms and residents."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from edge_ser.home.people.roster import list_enrolled_people
from edge_ser.home.state import MqttNode, State
from edge_ser.home.system.data_directory import DataDirectory

ROOT_TOPIC = "edge-ser"
NODE_FILTERS = tuple(f"{ROOT_TOPIC}/+/{name}" for name in ("state", "availability", "owner"))


def make_identifier(name: str, salt: str = "") -> str:
    """Return a string that is valid in a topic, and distinct for distinct names in any script."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    digest = hashlib.sha256((salt + name).encode()).hexdigest()[:6]
    return "_".join([*re.findall("[a-z0-9]+", ascii_name[:32]), digest])


def read_resident_keys(directory: DataDirectory) -> dict[str, str]:
    """Return the prefix of each enrolled person's entity keys, by name. A rename keeps it.

    Raises:
        EdgeSerError: The history can't be read.
    """
    return {
        person.name: make_identifier(person.legacy_name, salt="resident")
        if person.legacy_name  # Release 0.4.0 derived the key from the name.
        else f"person{person.id:x}"
        for person in list_enrolled_people(directory)
    }


@dataclass
class RetainedNode:
    """What the broker retains of one node."""

    state: dict[str, Any] = field(default_factory=dict)
    is_online: bool = False
    owner: str | None = None  # Releases before 0.4 publish none.


def parse_nodes(retained: Mapping[str, bytes]) -> dict[str, RetainedNode]:
    """Group the retained messages under `NODE_FILTERS` by node."""
    nodes: dict[str, RetainedNode] = {}
    for topic, payload in retained.items():
        if match := re.fullmatch(rf"{ROOT_TOPIC}/([a-z0-9_]+)/(\w+)", topic):
            node = nodes.setdefault(match[1], RetainedNode())
            if match[2] == "availability":
                node.is_online = payload == b"online"
            elif match[2] == "owner":
                node.owner = payload.decode(errors="replace")
            else:
                with suppress(ValueError):  # Any client may have published it.
                    node.state = msgspec.json.decode(payload, type=dict)
    return nodes


class Identity:
    """An installation's claim to a node. It outlasts a change of the home's name or rooms.

    Attributes:
        name: The home's name when it first connected.
        owner: The installation's default node, which also identifies it on the topic `owner`.
        claimed: The node that it last published under, if any.
    """

    def __init__(self, home_name: str, saved: State) -> None:
        self._installation, self.claimed = saved.installation, saved.mqtt
        self.name = saved.mqtt.room if saved.mqtt else home_name
        self.owner = make_identifier(self.name, saved.installation)

    @property
    def node(self) -> str:
        return self.claimed.node if self.claimed else self.owner

    def claim_node(self, nodes: Mapping[str, RetainedNode]) -> None:
        """Choose the node to publish under, given those on the broker.

        A new installation takes over the node of its name if that is offline, so that a replacement
        card keeps its entities. Two listeners that run at once never share a node.
        """
        node = self.node
        if existing := nodes.get(node):
            if existing.is_online and existing.owner not in (None, self.owner):
                node = make_identifier(self.name, salt=self.owner + node)
        elif not self.claimed:
            vacant = [
                name
                for name, other in nodes.items()
                if other.state.get("room") == self.name and not other.is_online
            ]
            node = vacant[0] if len(vacant) == 1 else node
        self.claimed = MqttNode(self.name, node)

    def list_own_nodes(self, nodes: Mapping[str, RetainedNode]) -> list[str]:
        """Return the nodes that this installation published last, under any name of the home."""
        return [
            name
            for name, node in nodes.items()
            if (node.owner or name)
            in (self.owner, make_identifier(str(node.state.get("room")), self._installation))
        ]

from dataclasses import dataclass

import pytest

from edge_ser import EdgeSerError
from edge_ser.support.yaml_file import convert_to_dataclass


@dataclass
class Item:
    enabled: bool = True


@dataclass
class Settings:
    items: tuple[Item, ...] | None = None


def test_convert_to_dataclass_booleans_in_list():
    content = {"items": [{"enabled": "off"}, {"enabled": ""}]}
    assert convert_to_dataclass(Settings, content, "a.yaml").items == (Item(False), Item(True))


def test_convert_to_dataclass_unknown_key_in_list():
    with pytest.raises(EdgeSerError, match=r"'items\[1\].enable'; did you mean 'enabled'"):
        convert_to_dataclass(Settings, {"items": [{}, {"enable": "no"}]}, "a.yaml")

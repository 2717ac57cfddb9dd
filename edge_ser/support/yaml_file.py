"""Reading users' YAML files, validated against a dataclass."""

import dataclasses
import difflib
import io
import re
import typing
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from edge_ser.errors import EdgeSerError
from edge_ser.support.text import quote_text, read_text

MAX_YAML_BYTES = 65_536
_MAX_CAUSE_CHARACTERS = 300

Schema = TypeVar("Schema")


class _TextLoader(yaml.BaseLoader):
    """Loads scalars as strings for the schema to convert, so `03`, `no` and `22:00` survive."""

    def construct_scalar(self, node: Any) -> Any:
        is_null = node.style is None and node.value.lower() in ("null", "~")
        return None if is_null else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            ((duplicate, _),) = Counter(key.value for key, _ in node.value).most_common(1)
            raise yaml.YAMLError(f"the key {quote_text(str(duplicate))} appears twice")
        return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping, with every scalar as a string or None.

    Raises:
        EdgeSerError: The file is unreadable, too large, invalid YAML, or not a mapping.
    """
    text = read_text(path, MAX_YAML_BYTES)
    try:
        # With a stream as input, errors don't quote the line, which may contain a password.
        content = yaml.load(io.StringIO(text), _TextLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<file>",', "at").split())
        raise EdgeSerError(f"{path}: not valid YAML: {cause[:_MAX_CAUSE_CHARACTERS]}") from None
    except (ValueError, OverflowError):  # PyYAML raises these for an escape beyond Unicode.
        raise EdgeSerError(f"{path}: contains an invalid escape; use single quotes") from None
    if not isinstance(content, dict):
        raise EdgeSerError(f"{path}: expected lines of the form `key: value`")
    return content


def convert_to_dataclass(
    schema: type[Schema], content: dict[str, Any], source: Path | str
) -> Schema:
    """Convert the result of `read_yaml` to an instance of the dataclass `schema`.

    Raises:
        EdgeSerError: A key is unknown or a value is invalid. It names `source` and the key.
    """
    try:
        return msgspec.convert(_normalize_mapping(schema, content, ""), schema, strict=False)
    except (msgspec.ValidationError, EdgeSerError, UnicodeError) as error:
        raise EdgeSerError(f"{source}: {str(error).replace('$.', '')}") from None


def _normalize_mapping(schema: Any, content: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Reject unknown keys, drop empty values, and normalize the others recursively."""
    types = typing.get_type_hints(schema)
    for key in content:
        if key not in types:
            similar = difflib.get_close_matches(str(key).lower(), types, n=1)
            hint = f"did you mean {similar[0]!r}?" if similar else f"use one of {', '.join(types)}"
            raise EdgeSerError(f"unknown key {quote_text(prefix + str(key))}; {hint}")
    return {
        key: _normalize_value(types[key], value, f"{prefix}{key}")
        for key, value in content.items()
        if value != ""
    }


def _normalize_value(value_type: Any, value: Any, key_path: str) -> Any:
    """Parse yes, no, on and off for a boolean, and descend into dataclasses and lists of them."""
    if isinstance(value, str):
        if re.search("[\0\ud800-\udfff]", value):
            raise EdgeSerError(f"{key_path}: contains an invalid character; remove its escapes")
        if value_type is bool:
            return yaml.SafeLoader.bool_values.get(value.lower(), value)
    elif schema := _find_dataclass(value_type):
        if isinstance(value, dict) and typing.get_origin(value_type) is not dict:
            return _normalize_mapping(schema, value, f"{key_path}.")
        if isinstance(value, list):
            return [
                _normalize_mapping(schema, item, f"{key_path}[{index}].")
                if isinstance(item, dict)
                else item
                for index, item in enumerate(value)
            ]
    return value


def _find_dataclass(value_type: Any) -> Any:
    """Return the dataclass in a type such as `A`, `A | None` or `tuple[A, ...]`, if any."""
    if dataclasses.is_dataclass(value_type):
        return value_type
    return next(filter(None, map(_find_dataclass, typing.get_args(value_type))), None)

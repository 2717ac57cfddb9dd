"""Changing values in the text of a YAML mapping. Comments and all other lines stay as they are.

A round-trip loader would not do: it drops the comments that follow a deleted or replaced key.
"""

import json
import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

import yaml

Entry = tuple[yaml.Node, yaml.Node]  # A key and its value.

_INDENT = "  "


def edit_yaml(
    text: str, old: Mapping[str, Any], new: Mapping[str, Any], placeholders: Collection[str] = ()
) -> str:
    """Return `text` with each value that differs between `old` and `new` set or deleted.

    Args:
        text: A mapping of values and sections, for which `is_editable` holds.
        old: The values in `text`. A section is a nested mapping.
        new: The values that the result must have.
        placeholders: Commented-out lines, such as `# port: 80`, which their key's entry replaces.
    """
    text = text.removesuffix("\n") + "\n"
    for key in {**old, **new}:
        old_value, new_value = old.get(key), new.get(key)
        if old_value == new_value:
            continue
        is_section = isinstance(new_value or old_value, Mapping)
        if is_section and key not in _parse_entries(text):
            text += f"{key}:\n"
        if is_section and _is_block_section(_parse_entries(text)[key][1]):
            old_section, new_section = old_value or {}, new_value or {}
            for name in {**old_section, **new_section}:
                if old_section.get(name) != new_section.get(name):
                    text = _set_entry(text, key, name, new_section.get(name), placeholders)
        else:
            text = _set_entry(text, None, key, new_value, placeholders)
    return text


def is_editable(text: str) -> bool:
    """Return whether `text` is empty or an unindented block mapping, without anchors or `...`."""
    root = yaml.compose(text, yaml.BaseLoader)
    if root and not (isinstance(root, yaml.MappingNode) and _is_block_section(root)):
        return False
    unsupported = yaml.AnchorToken, yaml.DocumentEndToken
    has_unsupported = any(isinstance(token, unsupported) for token in yaml.scan(text))
    return not has_unsupported and not (root and root.start_mark.column)


def find_comments(text: str, start: int = 0, end: int | None = None) -> list[str]:
    """Return the comments in `text[start:end]`. A `#` inside a scalar starts none."""
    characters = list(text)
    for token in yaml.scan(text):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            span = slice(token.start_mark.index, token.end_mark.index)
            characters[span] = " " * len(text[span])
    return re.findall("#.*", "".join(characters[start:end]))


def _set_entry(
    text: str, section: str | None, key: str, value: Any, placeholders: Collection[str]
) -> str:
    """Set `key` at the top level or in `section`. A `value` of None deletes it."""
    entries, indent, start, end = _parse_entries(text), "", 0, len(text)
    if section:
        header, body = entries[section]
        start = text.index("\n", header.end_mark.index) + 1
        later = (node.start_mark.index for node, _ in entries.values())
        end = next((index for index in later if index >= start), end)
        entries = _list_entries(body)
        indent = next((" " * node.start_mark.column for node, _ in entries.values()), _INDENT)
    entry = "" if value is None else _format_entry(key, value)
    if key in entries:
        return _replace_entry(text, entries[key], entry, indent)
    for match in re.compile(rf"(?m)^{indent}# {key}:.*").finditer(text, start, end):
        # A top-level entry in the middle of a section would split that section.
        if match[0] in placeholders and (section or not _is_inside_entry(text, match.start())):
            return f"{text[: match.start()]}{indent}{entry}{text[match.end() :]}"
    index = start if section else end
    return f"{text[:index]}{indent}{entry}\n{text[index:]}"


def _replace_entry(text: str, entry: Entry, replacement: str, indent: str) -> str:
    start = entry[0].start_mark.index
    end = len(text[: _find_end(entry[1])].rstrip())
    comments = "".join(f"{comment}\n{indent}" for comment in find_comments(text, start, end))
    return text[:start] + comments + replacement + text[end:]


def _parse_entries(text: str) -> dict[str, Entry]:
    return _list_entries(yaml.compose(text, yaml.BaseLoader))


def _list_entries(node: yaml.Node | None) -> dict[str, Entry]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {key.value: (key, value) for key, value in pairs}


def _is_inside_entry(text: str, index: int) -> bool:
    entries = _parse_entries(text).values()
    return any(key.start_mark.index < index < _find_end(value) for key, value in entries)


def _is_block_section(node: yaml.Node) -> bool:
    if isinstance(node, yaml.MappingNode):
        return not node.flow_style
    return bool(node.start_mark.index == node.end_mark.index)  # A key without a value.


def _find_end(node: yaml.Node) -> int:
    """Return the index after a node. A block's own end mark lies after its trailing comments."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _find_end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _format_entry(key: str, value: Any) -> str:
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        return f"{key}:" + "".join(f"\n{_INDENT}- {_format_value(item)}" for item in value)
    return f"{key}: {_format_value(value)}"


def _format_value(value: Any) -> str:
    """Return `value` on one line, with every string quoted."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_format_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_value, value)) + "]"
    if isinstance(value, str):
        quoted = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize)
        return quoted.strip()
    return json.dumps(value)

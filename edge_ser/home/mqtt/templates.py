"""Builds the Jinja templates with which Home Assistant reads values from the state's JSON.

A template renders null as `None`, which Home Assistant shows as unknown.
"""

import json


def build_lookup(mapping: str, *keys: str) -> str:
    """Return an expression for a nested value, which is none if any key is missing."""
    *outer, last = map(quote_literal, keys)
    return mapping + "".join(f".get({key}, {{}})" for key in outer) + f".get({last})"


def quote_literal(text: str) -> str:
    """Return a string literal, so that users' text is never evaluated."""
    return json.dumps(text, ensure_ascii=False)


def build_template(expression: str) -> str:
    return f"{{{{ {expression} }}}}"


def build_number_template(value: str, factor: float, digits: int) -> str:
    return build_template(f"none if {value} is none else ({factor} * {value}) | round({digits})")


def build_switch_template(condition: str) -> str:
    return build_template(f"'ON' if {condition} else 'OFF'")

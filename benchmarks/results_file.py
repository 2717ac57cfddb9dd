"""The file in which each benchmark stores its current results."""

import json
from pathlib import Path
from typing import Any

from edge_ser.support.hardware import read_int8_instructions, read_processor_name


def save(name: str, results: dict[str, Any]) -> None:
    """Write and print `results`, with the processor that produced them."""
    machine = {"machine": read_processor_name(), "int8_instructions": read_int8_instructions()}
    text = json.dumps(machine | results, indent=2)
    Path(__file__).with_name("results").joinpath(f"{name}.json").write_text(text + "\n")
    print(text)

"""The processor, the board and its thermal state, as Linux reports them."""

import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

CPU_INFO_PATH = Path("/proc/cpuinfo")
BOARD_MODEL_PATH = Path("/proc/device-tree/model")
TEMPERATURE_PATH = Path("/sys/class/thermal/thermal_zone0/temp")

# The flags of int8 dot-product instructions, which make a quantized network several times as fast.
_INT8_FLAGS = "avx_vnni", "avx_vnni_int8", "avx512_vnni", "amx_int8", "asimddp", "i8mm"
# Bits 0 to 3 of `vcgencmd get_throttled`. Bits 16 to 19 are the same conditions since boot.
_THROTTLING_CONDITIONS = "under_voltage", "frequency_capped", "throttled", "soft_temperature_limit"
_VCGENCMD_TIMEOUT_S = 5


@dataclass(frozen=True)
class Throttling:
    """The conditions that slow a Raspberry Pi down."""

    now: list[str]
    since_boot: list[str]


def read_processor_name() -> str:
    """Return the processor's model name or, where Linux gives none, the architecture."""
    return _read_cpu_info("model name") or platform.machine()


def read_int8_instructions() -> list[str] | None:
    """Return the processor's flags for int8 dot products; None if its flags are unknown."""
    flags = _read_cpu_info("flags", "Features")
    return None if flags is None else [flag for flag in _INT8_FLAGS if flag in flags.split()]


def read_board_name() -> str | None:
    """Return a name such as "Raspberry Pi 4 Model B Rev 1.4"; None without a device tree."""
    with suppress(OSError):
        return BOARD_MODEL_PATH.read_text(errors="replace").rstrip("\0\n")
    return None


def read_temperature_c() -> float | None:
    """Return the temperature of the first thermal zone (a Raspberry Pi's SoC), or None."""
    with suppress(OSError, ValueError):
        return round(int(TEMPERATURE_PATH.read_text()) / 1000, 1)
    return None


def read_throttling() -> Throttling | None:
    """Query a Raspberry Pi's firmware; return None if `vcgencmd` is missing or fails."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        output = subprocess.check_output(
            ["vcgencmd", "get_throttled"], stderr=subprocess.DEVNULL, timeout=_VCGENCMD_TIMEOUT_S
        )
        bits = int(output.partition(b"=")[2], 16)
        now, since_boot = (
            [name for bit, name in enumerate(_THROTTLING_CONDITIONS, first) if bits >> bit & 1]
            for first in (0, 16)
        )
        return Throttling(now, since_boot)
    return None


def _read_cpu_info(*keys: str) -> str | None:
    with suppress(OSError):
        for line in CPU_INFO_PATH.read_text().splitlines():
            key, _, value = line.partition(":")
            if key.strip() in keys:
                return value.strip()
    return None

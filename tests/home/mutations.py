"""Settings files with seeded damage."""

import random
import re

from edge_ser.home.settings import TEMPLATE

_UNCOMMENTED = re.sub(r"# ([a-z_]+: \S)", r"\1", TEMPLATE.read_text())
FULL_SETTINGS = _UNCOMMENTED.replace("false", "true")
ROOMS_SETTINGS = re.search(r"^# rooms:\n(# .*\n)+", _UNCOMMENTED, re.M)[0].replace("# ", "")
_LINES = [
    line
    for line in (FULL_SETTINGS + ROOMS_SETTINGS).splitlines()
    if line.strip() and "#" not in line and not line.startswith("microphone:")
]
_TOKENS = [
    *("", "~", "null", "yes", "-1", "0", "1e9", "1.0", "nan", "0x10", "²", "٣", "9" * 5000),
    *("[]", "{}", "[[a]]", "[~]", "{a: b}", "{[a]: b}", "{~: 1}", "[" * 600, "? ", "- ", ": "),
    *("&a", "*a", "&a [*a]", "&a {web: *a}", "<<", "!!int x", "!!binary", "!a", "%YAML 9", "---"),
    *('"\\0"', '"\\ud800"', '"\\U99999999"', '"a\\nb"', '"\\e[2J"', "'", '"', "|", ">9", "\t"),
    *("~nobody-here/a", "a" * 300, "a." * 200, "::", "é", "\ufeff", "\x85", "24:00-24:00", ","),
    *("é" * 60, "aא", ":..:", '"\\U00110000"', '["\\ud800"]', "1e400", "*" + "a" * 900),
]


def mutate_settings(seed: int) -> bytes:
    rng, lines = random.Random(seed), _LINES.copy()
    for _ in range(rng.randint(1, 3)):
        index, token = rng.randrange(len(lines)), rng.choice(_TOKENS)
        line = lines[index]
        (key, _, value), offset = line.partition(":"), rng.randint(0, len(line))
        lines[index] = rng.choice(
            [
                *[f"{key}: {token}"] * 4,
                f"{key}: {token} {value}",
                f"{token}:{value}",
                line[:offset] + token + line[offset:],
                line[:offset],
                rng.choice(_LINES),
            ]
        )
    content = bytearray("\n".join(lines).encode())
    if rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)

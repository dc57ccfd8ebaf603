"""Which knobs differ between the runs before a change and those after it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from data.model.findings import ConfigChange
from data.model.records import INCIDENTAL_KEY, Config
from data.text import clip, some

ENGINE_VERSION = re.compile(r"(?:^|\.)engine_version$")
DATED_BUILD = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d")
MACHINE_KEY = re.compile(
    r"(?i)(?:^|[._])(?:versions?|driver|cuda|rocm|nccl|torch|docker|image|container|host(?:name)?"
    r"|node(?:list|name)?|gpu|vram)$|^versions?\."
)
# An incidental key counts as a knob once it has held one value for this many runs.
STEADY_RUNS = 4


def config_diff(before: Sequence[Config], after: Sequence[Config]) -> list[ConfigChange]:
    """Compare the last config before with the first after. The others say which keys are steady."""
    if not before or not after:
        return []
    old, new = before[-1], after[0]
    changes = []
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) == new.get(key) or not (_could_have(old, key) and _could_have(new, key)):
            continue
        moves_before, moves_after = (
            sum(one.get(key) != other.get(key) for one, other in pairwise(side))
            for side in (before, after)
        )
        moves, steps = moves_before + moves_after, len(before) + len(after) - 2
        restless = moves >= 2 or 0 < moves == steps
        if INCIDENTAL_KEY.search(key):
            restless = moves > 0 or len(before) < STEADY_RUNS
        if not restless:
            changes.append(ConfigChange(key, old.get(key), new.get(key)))
    return changes


def _could_have(config: Config, key: str) -> bool:
    """A run that came without its YAML or its log has not changed the keys from there."""
    origin = _origin(key)
    if origin == "result":
        # Clients gain and lose fields from one version to the next.
        return key in config
    return origin == "env" or any(_origin(other) == origin for other in config)


def _origin(key: str) -> str:
    head = key.partition(".")[0]
    return head if head in ("env", "result", "server") else "file"


def follows_commit(change: ConfigChange) -> bool:
    """The engine's version and its nightly image move with the code: shown, but no cause."""
    dated = all(DATED_BUILD.search(text or "") for text in (change.before, change.after))
    return bool(ENGINE_VERSION.search(change.key) or (dated and MACHINE_KEY.search(change.key)))


def is_about_machine(change: ConfigChange) -> bool:
    """Whether a key describes the surroundings. A variable that switches a feature does not."""
    switch = {change.before, change.after} <= {None, "0", "1", "true", "false"}
    return not switch and MACHINE_KEY.search(change.key) is not None


def knob_name(key: str) -> str:
    """A variable is one knob whichever role it is set for."""
    return key.rpartition(".")[2] if key.startswith("env.") else key


def describe(changes: Sequence[ConfigChange]) -> str:
    roles: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
    for change in changes:
        role = change.key.split(".")[1:-1] if change.key.startswith("env.") else []
        roles[knob_name(change.key), change.before, change.after] += role
    phrases = [
        f"{name}{_roles(names)} went from {_value(before)} to {_value(after)}"
        for (name, before, after), names in roles.items()
    ]
    return some(phrases)


def _roles(names: list[str]) -> str:
    return f" ({some(names)} role{'s' * (len(names) > 1)})" if names else ""


def _value(text: str | None) -> str:
    return "unset" if text is None else clip(text, 60) or "empty"


def named_in(message: str, config: Config) -> list[str]:
    """The keys that an error message names, by name or else by a telling value."""
    words = {word.strip("-.").replace("-", "_") for word in re.findall(r"[\w.-]+", message)}
    keys = [key for key in config if not INCIDENTAL_KEY.search(key) and "model" not in key]
    by_name = [key for key in keys if "_" in (name := key.rpartition(".")[2]) and name in words]
    by_value = [
        key
        for key in keys
        if re.fullmatch(r"[A-Za-z]\w*[-_][\w-]+|[A-Z][A-Z\d]{3,}", config[key])
        and config[key].replace("-", "_") in words
    ]
    # A key that is named with its value comes first; `dict` keeps that order.
    both = [key for key in by_name if key in by_value]
    return list(dict.fromkeys(both + by_name + by_value))

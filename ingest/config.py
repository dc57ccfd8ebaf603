"""A run's knobs as dotted keys: from YAML, JSON, flags and environments, without secrets."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.records import Config
from data.secrets import credentials_in, redact, redact_setting
from ingest.documents import MAX_NESTING, MAX_YAML_VALUES, TOO_DEEP, parse_yaml
from ingest.files import MIB, blaming, read_text
from ingest.flags import SPELLINGS

MAX_YAML = MIB
MAX_VALUE = 2000


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML config, with its documents merged."""
    with blaming(path):
        return _parse_config(read_text(path, MAX_YAML))


@lru_cache(maxsize=256)
def _parse_config(text: str) -> dict[str, Any]:
    trees = (tree for tree in parse_yaml(text, MAX_YAML_VALUES) if isinstance(tree, dict))
    return {key: item for tree in trees for key, item in tree.items()}


def flatten(tree: Mapping[str, Any]) -> Config:
    """Dotted keys. Lists of variables such as `worker_env_var` become `env.ROLE.NAME`."""
    flat = dict(_leaves(tree, "", 0))
    # The list that both workers share comes first, so that a role's own list overrides it.
    lists = sorted((key for key in flat if key.endswith("_env_var")), key=len)
    for key in lists:
        role = key.rpartition(".")[2].partition("_")[0]
        for name, setting in _variables(flat.pop(key)):
            for each in ("ctx", "gen") if role == "worker" else (role,):
                flat[f"env.{each}.{name}"] = setting
    return flat


def _leaves(item: Any, key: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > MAX_NESTING:
        raise UserError(TOO_DEEP)
    if isinstance(item, list) and any(isinstance(one, dict | list) for one in item):
        item = dict(enumerate(item))
    if isinstance(item, Mapping):
        for name, child in _named(item).items():
            yield from _leaves(child, f"{key}.{name}" if key else str(name), depth + 1)
    else:
        yield key, " ".join(map(_text, item)) if isinstance(item, list) else _text(item)


def _named(item: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Turn a list of variables into a map.

    CI systems list variables as `{name: A, value: 1}`, which here becomes `{A: 1}`.
    """
    fields = {str(field).lower(): field for field in item}
    label = fields.get("name") or fields.get("key")
    if label is None or "value" not in fields or not isinstance(item[label], str):
        return item
    rest = {field: child for field, child in item.items() if field not in (label, fields["value"])}
    return rest | {item[label]: item[fields["value"]]}


def _text(item: object) -> str:
    return item if isinstance(item, str) else SPELLINGS.get(str(item), str(item))


def _variables(text: str) -> Iterator[tuple[str, str]]:
    try:
        words = shlex.split(text)
    except ValueError:
        words = text.split()
    for word in words:
        name, equals, setting = word.partition("=")
        if equals:
            yield name, setting


def merge_files(files: Sequence[tuple[Path, Config]]) -> Config:
    """Merge the configs of files.

    A file that contradicts an earlier one keeps its keys under its own name.
    """
    merged: Config = {}
    for path, config in files:
        clashes = any(merged.get(key, text) != text for key, text in config.items())
        merged |= {f"{path.stem}.{key}" if clashes else key: text for key, text in config.items()}
    return merged


def secrets_in(configs: Sequence[Config]) -> list[str]:
    """Values to hide wherever else they turn up. Short ones would match by chance."""
    pairs = {pair for config in configs for pair in config.items()}
    return sorted({secret for pair in pairs for secret in _credentials(*pair) if len(secret) >= 8})


def scrub(config: Config, known: Sequence[str]) -> Config:
    secrets = tuple(known)
    return dict(_scrub(key, text, secrets) for key, text in config.items())


@lru_cache(maxsize=2**16)
def _credentials(key: str, text: str) -> list[str]:
    return credentials_in(key, text[: 2 * MAX_VALUE])


@lru_cache(maxsize=2**16)
def _scrub(key: str, text: str, known: tuple[str, ...]) -> tuple[str, str]:
    # Cut only after redacting: half a credential may no longer look like one.
    value = redact_setting(key, text[: 2 * MAX_VALUE], known)
    return redact(key[:MAX_VALUE], known), value[:MAX_VALUE]

"""Variants: runs that go side by side under one name, and differ in a setting.

The setting becomes one of their traits, so each variant is a case, as each point of a sweep is.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from data.model.workload import Traits
from data.text import clip

# Before the config key in a trait's name.
SETTING = "="
_PRINTED = ("server.", "result.")


def variant_name(given_case: str | None, traits: Traits) -> str:
    """The name that variants share."""
    return given_case or traits.title


def setting_keys(traits: Traits) -> set[str]:
    return {name.removeprefix(SETTING) for name in traits.minor if name.startswith(SETTING)}


def setting_in(config: Mapping[str, str], key: str) -> str | None:
    """A setting's value, or None where the run lacks the log or result that would show it."""
    source = next(filter(key.startswith, _PRINTED), "")
    is_shown = any(other.startswith(source) for other in config) or not source
    is_shown |= source == "server." and "chosen.engine" in config
    return clip(config.get(key, "unset"), 60) if is_shown else None


def with_settings(traits: Traits, config: Mapping[str, str], keys: Collection[str]) -> Traits:
    settings = {SETTING + key: text for key in keys if (text := setting_in(config, key))}
    return replace(traits, minor=traits.minor | settings)

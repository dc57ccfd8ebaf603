"""`perfsanity.toml`. `docs/settings.md` describes every key."""

import json
import os
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from data.errors import UserError
from data.model.enums import LogRole, Subject
from data.model.gpus import gpu_type

FILE = Path("perfsanity.toml")
WebAddress = Annotated[str, Meta(pattern="^https?://")]

# Where an archive keeps each fact: `FILE:KEY`, or a `KEY` in the result itself.
FactPlaces = dict[str, str]


class SettingsSection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Detection(SettingsSection, frozen=True):
    min_change_pct: Annotated[float, Meta(gt=0, lt=100)] = 3.0
    # With none, `data.model.judged` chooses.
    metrics: tuple[str, ...] = ()


class Aliases(SettingsSection, frozen=True):
    cases: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, str] = field(default_factory=dict)


class MetricSetting(SettingsSection, frozen=True):
    better: Literal["higher", "lower"]


class LogRule(SettingsSection, frozen=True):
    """`ingest/logs/rules.toml` explains the fields."""

    kind: str
    pattern: str
    role: LogRole | None = None
    signature: str | None = None
    fatal: bool = False
    describes: Subject | None = None

    def has(self, group: str) -> bool:
        return f"<{group}>" in self.pattern


class Component(SettingsSection, frozen=True):
    """A library that is built into the engine."""

    repo: str


class Email(SettingsSection, frozen=True):
    host: str
    sender: str
    to: Annotated[list[str], Meta(min_length=1)] | str
    port: Annotated[int, Meta(gt=0, lt=65536)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None


class Tracker(SettingsSection, frozen=True):
    github: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
    labels: tuple[str, ...] = ()
    api_url: WebAddress = "https://api.github.com"


class SignIn(SettingsSection, frozen=True):
    oidc: bool = False
    user_header: str | None = None
    # Addresses or networks, besides loopback, from which `user_header` is believed.
    trusted_proxies: tuple[str, ...] = ()


class Team(SettingsSection, frozen=True):
    to: list[str] | str = field(default_factory=list)
    slack_webhook_env: str | None = None


class CaseRule(SettingsSection, frozen=True):
    """One entry of `[[cases]]`."""

    match: str
    gpu: str | None = None
    team: str | None = None
    min_change_pct: Annotated[float, Meta(gt=0, lt=100)] | None = None
    advisory: bool | None = None
    limits: dict[str, float] | None = None


class Policy(msgspec.Struct, frozen=True):
    """What `[[cases]]` and `[detection]` say of one case."""

    min_change_pct: float
    team: str | None = None
    advisory: bool = False
    limits: dict[str, float] = field(default_factory=dict)


class Settings(SettingsSection, frozen=True):
    db: str = "perfsanity.duckdb"
    dashboard_url: WebAddress | None = None
    commit_url: WebAddress | None = None
    detection: Detection = Detection()
    aliases: Aliases = field(default_factory=Aliases)
    metrics: dict[str, MetricSetting] = field(default_factory=dict)
    log_rules: tuple[LogRule, ...] = ()
    email: Email | None = None
    tracker: Tracker | None = None
    sign_in: SignIn = SignIn()
    facts: FactPlaces = field(default_factory=dict)
    # Their keys are the names of metrics, so `ingest.layouts` checks them.
    layouts: tuple[dict[str, Any], ...] = ()
    cases: tuple[CaseRule, ...] = ()
    teams: dict[str, Team] = field(default_factory=dict)
    components: dict[str, Component] = field(default_factory=dict)
    # From the database, never the file: for each case of a sweep, the name that the sweep has.
    sweeps: dict[str, str] = field(default_factory=dict)

    def covers(self, rule: CaseRule, case_name: str, gpu: str) -> bool:
        """Whether an entry applies to a case.

        An entry for a name still holds when a second workload under it makes it a sweep.
        """
        names = (case_name, self.sweeps.get(case_name, case_name))
        # A name may itself hold brackets, which a pattern reads as a set of letters.
        is_named = any(name == rule.match or fnmatchcase(name, rule.match) for name in names)
        return is_named and (rule.gpu is None or gpu_type(rule.gpu) == gpu)

    def policy(self, case_name: str, gpu: str) -> Policy:
        """For each key, the first entry that covers the case and has that key decides."""
        decided: dict[str, Any] = {"min_change_pct": self.detection.min_change_pct}
        for rule in reversed(self.cases):
            if self.covers(rule, case_name, gpu):
                stated = ((key, getattr(rule, key)) for key in Policy.__struct_fields__)
                decided |= {key: item for key, item in stated if item is not None}
        return Policy(**decided)

    def database(self, option: Path | None) -> Path:
        return option or Path(os.environ.get("PERFSANITY_DB") or self.db).expanduser()


def load_settings() -> Settings:
    """What this folder's file says. `data.store.settings` adds what the database keeps."""
    try:
        return msgspec.convert(_plain(_read()), Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{FILE}: {error}; correct it or take it out") from error


def _plain(item: Any, key: str = "") -> Any:
    """Settings in one spelling.

    A choice among fixed words may be typed in any letter case, as in `security = "TLS"`.
    """
    if isinstance(item, dict) and key not in ("aliases", "facts"):
        return {name: _plain(value, name) for name, value in item.items()}
    if isinstance(item, list):
        return list(map(_plain, item))
    is_choice = isinstance(item, str) and key in ("better", "security", "role", "describes")
    return item.lower() if is_choice else item


def stated_sections() -> set[str]:
    return set(_read())


def _read() -> dict[str, Any]:
    if not FILE.exists():
        return {}
    try:
        raw = FILE.read_bytes()
        return tomllib.loads(raw.decode(json.detect_encoding(raw)))
    except (tomllib.TOMLDecodeError, OSError, UnicodeError) as error:
        raise UserError(f"{FILE}: {error}; correct it, and save it as UTF-8") from error

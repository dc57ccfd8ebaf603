"""The settings that shape findings are kept in the database, so that every write uses them."""

from pathlib import Path

import msgspec

from data.model.naming import alias
from data.model.settings import FILE, Settings, load_settings, stated_sections
from data.store import Database, reading

KEPT = ("detection", "aliases", "metrics", "log_rules", "cases", "facts", "layouts")


def in_force(option: Path | None = None) -> Settings:
    """The settings file of this folder, over what the database keeps. `option` is `--db`."""
    settings = load_settings()
    path = settings.database(option)
    if not path.exists():
        return settings
    with reading(path) as db:
        return over_stored(db, settings)


def over_stored(db: Database, settings: Settings) -> Settings:
    kept = {name: msgspec.json.decode(content) for name, content in _others(db).items()}
    stored = msgspec.convert(kept, Settings)
    settings = msgspec.structs.replace(settings, **{name: getattr(stored, name) for name in kept})
    swept = db.execute("SELECT case_name, given_case FROM stored.case WHERE in_sweep").fetchall()
    sweeps = {name: alias(given, settings.aliases.cases) for name, given in swept}
    return msgspec.structs.replace(settings, sweeps=sweeps)


def _others(db: Database) -> dict[str, str]:
    """The stored sections that this folder's file neither replaces nor has taken back."""
    stated = stated_sections()
    source = str(FILE.resolve()) if FILE.exists() else ""
    return {
        name: content
        for name, content, setter in db.execute("FROM stored.setting").fetchall()
        if name not in stated and setter != source
    }


def differs(db: Database) -> bool:
    """Whether this folder's file says other than what is stored."""
    stored = dict(db.execute("SELECT section, content FROM stored.setting").fetchall())
    return _others(db) | _stated() != stored


def _stated() -> dict[str, str]:
    settings = load_settings()
    names = stated_sections().intersection(KEPT)
    return {name: msgspec.json.encode(getattr(settings, name)).decode() for name in names}


def keep(db: Database) -> bool:
    """Store what this folder's file says. Returns whether that changed any section."""
    has_changed, others = differs(db), list(_others(db))
    db.execute(
        "DELETE FROM stored.setting WHERE NOT list_contains(?::VARCHAR[], section)", [others]
    )
    for section in _stated().items():
        db.execute("INSERT INTO stored.setting VALUES (?, ?, ?)", [*section, str(FILE.resolve())])
    return has_changed

"""The settings that shape findings are kept in the database, so that every write uses them."""

from pathlib import Path

import msgspec

from data.model.naming import alias
from data.model.settings import FILE, Settings, load_settings, stated_sections
from data.store import Database, insert, reading

KEPT = ("detection", "aliases", "metrics", "log_rules", "cases", "facts", "layouts")
# By section, its content as JSON and the file that set it.
Sections = dict[str, tuple[str, str | None]]


def in_force(option: Path | None = None) -> Settings:
    """The settings file of this folder, over what the database keeps. `option` is `--db`."""
    settings = load_settings()
    path = settings.database(option)
    if not path.exists():
        return settings
    with reading(path) as db:
        return over_stored(db, settings)


def over_stored(db: Database, settings: Settings) -> Settings:
    """This folder's settings, with the stored sections that its file does not speak of."""
    return _with_sections(db, settings, _not_spoken_of(_stored(db)))


def stored_settings(db: Database) -> Settings:
    """What findings are worked out with, whichever folder a command runs in."""
    return _with_sections(db, Settings(), _stored(db))


def differs(db: Database) -> bool:
    """Whether this folder's file says other than what is stored."""
    stored = _stored(db)
    return _contents(_not_spoken_of(stored) | _stated()) != _contents(stored)


def keep(db: Database) -> list[str]:
    """Store what this folder's file says. Returns a sentence for each section that it changes."""
    before = _stored(db)
    after = _not_spoken_of(before) | _stated()
    if after != before:
        db.execute("DELETE FROM stored.setting")
        rows = [
            {"section": name, "content": content, "source": source}
            for name, (content, source) in after.items()
        ]
        insert(db, "stored.setting", rows)
    old, new = _contents(before), _contents(after)
    return [_change(name, before, after) for name in KEPT if old.get(name) != new.get(name)]


def _change(name: str, before: Sections, after: Sections) -> str:
    is_list = isinstance(getattr(Settings(), name), tuple)
    section = f"[[{name}]]" if is_list else f"[{name}]"
    if name not in before:
        return f"Stored {section} from {FILE}."
    if name not in after:
        return f"Cleared the stored {section}, which {FILE} no longer has."
    source = before[name][1]
    origin = f", which came from {source}," if source not in (None, after[name][1]) else ""
    return f"Replaced the stored {section}{origin} with that of {FILE}."


def _with_sections(db: Database, settings: Settings, sections: Sections) -> Settings:
    decoded = {name: msgspec.json.decode(text) for name, text in _contents(sections).items()}
    stored = msgspec.convert(decoded, Settings)
    settings = msgspec.structs.replace(
        settings, **{name: getattr(stored, name) for name in decoded}
    )
    swept = db.execute("SELECT case_name, given_case FROM stored.case WHERE in_sweep").fetchall()
    sweeps = {name: alias(given, settings.aliases.cases) for name, given in swept}
    return msgspec.structs.replace(settings, sweeps=sweeps)


def _stored(db: Database) -> Sections:
    rows = db.execute("FROM stored.setting").fetchall()
    return {name: (content, source) for name, content, source in rows}


def _stated() -> Sections:
    settings, source = load_settings(), str(FILE.resolve())
    names = stated_sections().intersection(KEPT)
    return {name: (msgspec.json.encode(getattr(settings, name)).decode(), source) for name in names}


def _not_spoken_of(stored: Sections) -> Sections:
    """The stored sections that this folder's file neither replaces nor has taken back."""
    stated = stated_sections()
    source = str(FILE.resolve()) if FILE.exists() else ""
    return {name: kept for name, kept in stored.items() if name not in stated and kept[1] != source}


def _contents(sections: Sections) -> dict[str, str]:
    return {name: content for name, (content, _) in sections.items()}

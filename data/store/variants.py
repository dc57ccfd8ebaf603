"""Find the runs that went side by side with other settings, and give them those as traits."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from data.model.records import ACCURACY_TOOLS, SAME_NIGHT, Config
from data.model.variants import SETTING, setting_keys, variant_name, with_settings
from data.model.workload import Traits, Workload
from data.store import Database, cases, column, records
from data.store.history import load_configs
from data.store.sql import among, bound, table_like, table_of

_NAME = "coalesce(given_case, traits ->> 'title')"


def known_keys(db: Database) -> dict[str, set[str]]:
    """By name, the config keys that tell its variants apart."""
    query = f"SELECT given_case, traits FROM stored.case WHERE contains(traits, '\"{SETTING}')"
    keys: dict[str, set[str]] = defaultdict(set)
    for given_case, text in db.execute(query).fetchall():
        traits = msgspec.json.decode(text, type=Traits)
        keys[variant_name(given_case, traits)] |= setting_keys(traits)
    return {name: own for name, own in keys.items() if own}


def mixed_nights(db: Database) -> dict[str, list[list[Config]]]:
    """By name, the configs of each night on which one of its cases ran well with several."""
    if not column(db, "FROM stored.config LIMIT 1"):
        return {}
    rows = db.execute(f"""
        WITH ran AS (
            SELECT case_id, case_name, gpu, branch, commit_sha, knobs_id, config_id,
                date_diff('hour', min(run_time) OVER (PARTITION BY case_name, gpu, branch,
                    commit_sha) - INTERVAL '{SAME_NIGHT}', run_time) // 24 AS night
            FROM stored.run ANTI JOIN stored.profile USING (run_id)
            WHERE status = 'ok' AND pr IS NULL AND tool NOT IN {ACCURACY_TOOLS}
        )
        SELECT min({_NAME}), list(DISTINCT config_id ORDER BY config_id)
        FROM ran JOIN (SELECT case_id, given_case, traits FROM stored.case) USING (case_id)
        GROUP BY case_name, gpu, branch, commit_sha, night HAVING count(DISTINCT knobs_id) > 1
    """).fetchall()
    configs = load_configs(db, among({config_id for _, ids in rows for config_id in ids}))
    nights = defaultdict(list)
    for name, ids in rows:
        nights[name].append([configs[config_id] for config_id in ids])
    return nights


def give_settings(db: Database, keys: Mapping[str, Collection[str]]) -> bool:
    """Make these keys traits of each name's runs. Returns whether any run lacked one."""
    used = records(
        db,
        f"""SELECT *, {_NAME} AS name FROM stored.case
        JOIN (SELECT DISTINCT case_id, config_id FROM stored.every_run) USING (case_id)
        WHERE list_contains(?, name)""",
        list(keys),
    )
    configs = load_configs(db, among({row["config_id"] for row in used}))
    moves, new_rows = [], {}
    for row in used:
        new = _with_settings(row, configs[row["config_id"]], keys[row["name"]])
        if new["traits"] != row["traits"]:
            moves.append({"old": row["case_id"], "config": row["config_id"], "new": new["case_id"]})
            new_rows[new["case_id"]] = new
    if moves:
        cases.add(db, table_like(db, "FROM stored.case", list(new_rows.values())))
        with bound(db, moved=table_of(moves)):
            db.execute("""UPDATE stored.every_run SET case_id = new FROM moved
                WHERE case_id = old AND config_id = config;
                UPDATE stored.exclusion SET case_ids = list_concat(case_ids, (
                    SELECT list(new) FROM moved WHERE list_contains(case_ids, old)))
                WHERE case_ids IS NOT NULL""")
    return bool(moves)


def _with_settings(row: dict[str, Any], config: Config, keys: Collection[str]) -> dict[str, Any]:
    """A row of `stored.case` with more traits. It starts with the old row's name."""
    traits = with_settings(msgspec.json.decode(row["traits"], type=Traits), config, keys)
    workload = msgspec.convert(row, Workload)
    return (
        row | cases.row_of(row["given_case"], row["given_gpu"], traits, workload) | {"added": None}
    )

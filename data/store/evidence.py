"""What explanations ask of the store, beyond the runs next to a finding."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from data.model.records import Config
from data.store import Database


def settings_of(
    db: Database, asked: Iterable[tuple[Collection[int], Collection[str]]]
) -> dict[int, Config]:
    """For each set of runs, their values of some config keys. By run id."""
    wanted = [{"runs": list(runs), "keys": list(keys)} for runs, keys in asked if keys]
    configs: dict[int, Config] = defaultdict(dict)
    if not wanted:
        return configs
    # As one text: DuckDB is slow to take a long list as a parameter.
    query = """
        WITH asked AS (SELECT unnest(?::JSON::STRUCT(runs BIGINT[], keys VARCHAR[])[]) AS one),
        wanted AS (SELECT DISTINCT run_id, unnest(keys) AS key
            FROM (SELECT unnest(one.runs) AS run_id, one.keys FROM asked))
        SELECT run_id, key, value
        FROM wanted JOIN stored.run USING (run_id) JOIN stored.config USING (config_id, key)"""
    for run_id, key, text in db.execute(query, [json.dumps(wanted)]).fetchall():
        configs[run_id][key] = text
    return configs

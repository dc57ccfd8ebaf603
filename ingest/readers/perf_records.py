"""TensorRT-LLM perf sanity's own records: `perf_data.yaml`, or a reply from OpenSearch.

From `test_perf_sanity.py` and `perf_regression_utils.py`. A key's prefix is its type.
"""

import re
from typing import Any

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Result
from data.model.workload import Traits
from ingest.folders.facts import make_facts
from ingest.source import Source, Values, dig, number
from ingest.traits import figure, traits_in

_NAMES = {
    "token_throughput": "output_token_throughput",
    "seq_throughput": "request_throughput",
    "al": "acceptance_length",
}
_FACTS = {
    "case": "s_test_case_name",
    "gpu": "s_gpu_type",
    "commit": "s_commit",
    "branch": "s_branch",
    "time": "ts_created",
}
# What a record says of the job or of earlier runs, as opposed to how this one was set up.
_BOOKKEEPING = re.compile(
    r"baseline|threshold|regression|^s_(job|trigger|stage|test_list)|^b_is_|^ts_|^_|_url$"
)


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    records = []
    for saved in objects:
        hits = dig(saved, "hits", "hits")
        inner = [dig(hit, "_source") for hit in hits] if isinstance(hits, list) else []
        records += inner or [saved.get("new_data") or saved.get("_source") or saved]
    results = [
        _result(record)
        for record in records
        if isinstance(record, dict) and "s_test_case_name" in record
        if _flag(record, "b_is_baseline") != "true" and _flag(record, "b_is_valid") != "false"
    ]
    # One index holds the records of every suite and job. Those that measure nothing we know, or
    # whose job knew no commit, have no place in a series and must not cost the others theirs.
    measured = [result for result in results if result.values]
    if results and not measured:
        raise UserError("no record has a throughput or a latency; did the benchmark finish?")
    return [result for result in measured if result.facts.commit] or measured


def _flag(record: dict[str, Any], key: str) -> str:
    return str(record.get(key)).lower()


def _result(record: dict[str, Any]) -> Result:
    values, config = Values(), {}
    for key, item in record.items():
        name = key.partition("_")[2]
        if _BOOKKEEPING.search(key) or key in _FACTS.values() or not figure(item):
            continue
        if key.startswith("d_") and recognise(label := _NAMES.get(name, name)):
            values.measure(label, number(item, key))
        elif not key.startswith("d_") or {"ratio", "fraction"} & set(name.split("_")):
            config[name] = item
    stated = {fact: figure(record.get(key)) for fact, key in _FACTS.items()}
    if _flag(record, "b_is_pr_job") == "true":
        # Without its number, a pull request must still stay out of the branch's series.
        stated["pr"] = figure(record.get("s_trigger_mr_id")) or "unknown"
    # Its own history keeps runtimes apart, since they may share a case's name.
    runtime = {"runtime": figure(config["runtime"])} if "runtime" in config else {}
    return Result(
        "perf sanity",
        values,
        Traits(minor=traits_in(config) | runtime),
        make_facts(stated),
        config=config,
        model=figure(record.get("s_model_name")) or None,
    )

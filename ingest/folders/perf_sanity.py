"""Which files make a run in a folder written by TensorRT-LLM's `test_perf_sanity.py`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data.model.records import Config
from ingest.config import flatten
from ingest.source import dig, text_at

_TEST_ID = re.compile(r"(?:dis)?aggr?(?:_\w+)?-(?:(e2e|(?:gen|ctx)_only\w*)-)?(.+)")
_CLIENT_LOG = re.compile(r"trtllm-benchmark\.(\d+)\.(\d+)\.log(?:\.gz)?")
_ACCURACY_ONLY = {"only_run_accuracy", "enable_accuracy_test"}
_SERVER_LOG = re.compile(r"trtllm-serve\.(?:\w+\.)?(\d+)\.log(?:\.gz)?")


@dataclass(frozen=True, slots=True)
class Expected:
    """A case that the folder's YAML asks for."""

    name: str = ""
    config: Config = field(default_factory=dict)
    model: str | None = None

    @property
    def is_benchmark(self) -> bool:
        """Whether it should have a result.

        A test of accuracy alone runs no benchmark, so it lacks none.
        """
        flags = {key.rpartition(".")[2] for key, text in self.config.items() if text == "true"}
        return not flags >= _ACCURACY_ONLY


@dataclass(frozen=True, slots=True)
class RunFiles:
    """One case of a folder: the client's log if it has one, and the logs that tell of it."""

    expected: Expected
    client: Path | None
    logs: list[Path]


def is_run_folder(folder: Path, files: Sequence[Path]) -> bool:
    names = [path.name for path in files]
    if any(map(_CLIENT_LOG.fullmatch, names)):
        return True
    return bool(_TEST_ID.fullmatch(folder.name)) and any(".log" in name for name in names)


def split(
    folder: Path, logs: Sequence[Path], yamls: Mapping[Path, dict[str, Any]]
) -> list[RunFiles]:
    test = _TEST_ID.fullmatch(folder.name)
    mode, name = (test[1], test[2]) if test else (None, folder.name)
    specs = {
        path: tree
        for path, tree in yamls.items()
        if tree.keys() & {"server_configs", "worker_config"}
    }
    path = max(specs, key=lambda spec: (spec.stem in name, len(spec.stem)), default=None)
    clients = {_place(match): log for log in logs if (match := _CLIENT_LOG.fullmatch(log.name))}
    if path is None:
        stem = "-".join(filter(None, [mode, name if test else None]))
        places = sorted(clients) or [(0, 0)]
        expected = {
            place: Expected(
                stem if place == (0, 0) or not stem else "{}.{}.{}".format(stem, *place)
            )
            for place in places
        }
        if not clients and any(log.name.startswith("accuracy_eval_") for log in logs):
            expected = {(0, 0): Expected(stem, dict.fromkeys(_ACCURACY_ONLY, "true"))}
    elif "server_configs" in specs[path]:
        selected = name.partition("-")[2].split(",") if test and "-" in name else []
        expected = dict(_aggregated(specs[path], selected))
    else:
        expected = dict(_disaggregated(specs[path], mode, name if test else path.stem))
    for place in clients.keys() - expected.keys():
        expected[place] = Expected()

    servers = {log: int(match[1]) for log in logs if (match := _SERVER_LOG.fullmatch(log.name))}
    started = {server for server, _ in clients} | set(servers.values()) or {0}
    shared = [log for log in logs if log not in clients.values()]
    parts = []
    for place, case in sorted(expected.items()):
        if place[0] in started:
            client = clients.get(place)
            own = [log for log in shared if servers.get(log, place[0]) == place[0]]
            parts.append(RunFiles(case, client, [*own, client] if client else own))
    return parts


def _place(match: re.Match[str]) -> tuple[int, int]:
    return int(match[1]), int(match[2])


def _items(tree: Any, key: str) -> list[dict[str, Any]]:
    found = dig(tree, key)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _aggregated(
    tree: dict[str, Any], selected: list[str]
) -> Iterator[tuple[tuple[int, int], Expected]]:
    """The parts of an aggregated test.

    Servers are numbered among those that the test id selects.
    """
    servers = _items(tree, "server_configs")
    servers = [server for server in servers if server.get("name") in selected] or servers
    common = {key: item for key, item in tree.items() if key != "server_configs"}
    for server_index, server in enumerate(servers):
        own = {key: item for key, item in server.items() if key != "client_configs"}
        model = text_at(server, "model_name") or text_at(tree, "metadata", "model_name")
        for client_index, client in enumerate(_items(server, "client_configs")):
            config = flatten(common | {"server_config": own, "client_config": client})
            name = f"{server.get('name', server_index)}-{client.get('name', client_index)}"
            yield (server_index, client_index), Expected(name, config, model)


def _disaggregated(
    tree: dict[str, Any], mode: str | None, name: str
) -> Iterator[tuple[tuple[int, int], Expected]]:
    """The test id's mode overrides the file's, and each mode is a case of its own."""
    config = flatten(tree)
    mode = mode or config.get("benchmark.mode", "e2e")
    every = config.get("benchmark.concurrency_list", "1").split() or ["1"]
    for index, concurrency in enumerate(every[:1] if mode.startswith("gen_only") else every):
        own = {"benchmark.mode": mode, "benchmark.concurrency_list": concurrency}
        case = f"{mode}-{name}-con{concurrency}" if len(every) > 1 else f"{mode}-{name}"
        yield (0, index), Expected(case, config | own, config.get("metadata.model_name"))

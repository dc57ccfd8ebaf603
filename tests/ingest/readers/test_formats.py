"""Every format gives the right values, or a clear error."""

import csv
import gzip
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.errors import UserError
from ingest.reading import Guide, read_results
from tests.samples import FORMATS, TRTLLM_TEXT, block, serving

FACTS = ("--commit", "abc1234", "--gpu", "B200")
JSON_FORMATS = [name for name in FORMATS if name.endswith((".json", ".jsonl"))]


def values_in(path):
    found = []
    for run in read_results(path, Guide()):
        columns = run.rows.values.items() if run.rows else ()
        found += [
            (one.name, value) for one, values in columns for value in values if value == value
        ]
        found += run.values.items()
    return found


def test_each_format_gives_its_values_in_our_names_and_units(project):
    for name, (text, _) in FORMATS.items():
        project.write(f"results/{name}/{name}", text)
        project.write(f"results/{name}/run-info.json", {"branch": name})
    project.ingest(*FACTS)

    stored = {
        (row["branch"], row["metric"]): row["value"] for row in project.sql("FROM measurements")
    }
    expected = {
        (name, metric): value
        for name, (_, values) in FORMATS.items()
        for metric, value in values.items()
    }
    assert {key: stored.get(key) for key in expected} == pytest.approx(expected)
    assert project.column("SELECT status FROM runs") == ["ok"] * len(FORMATS)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["gzip", "windows", "utf-16"],
)
def test_a_format_is_known_by_its_content_however_it_was_saved(project, name, save):
    text, _ = FORMATS[name]
    assert values_in(
        project.write("other.yaml" if "yaml" in name else "other", save(text))
    ) == values_in(project.write(name, text))


def assert_right_or_refused(project, name, damaged):
    true = dict(values_in(project.write(name, FORMATS[name][0])))
    try:
        found = values_in(project.write(name, damaged))
    except UserError as error:
        assert name in str(error)
    else:
        assert [
            (metric, value) for metric, value in found if true.get(metric, value) != value
        ] == []


@pytest.mark.parametrize("name", FORMATS)
@given(data=st.data())
def test_a_cut_file_never_gives_a_wrong_number(project, name, data):
    text = FORMATS[name][0]
    assert_right_or_refused(project, name, text[: data.draw(st.integers(0, len(text)))])


@pytest.mark.parametrize("name", FORMATS)
@given(data=st.data())
def test_shuffled_lines_never_give_a_wrong_number(project, name, data):
    lines = FORMATS[name][0].splitlines(keepends=True)
    assert_right_or_refused(project, name, "".join(data.draw(st.permutations(lines))))


@pytest.mark.parametrize("name", FORMATS)
@given(data=st.data())
def test_a_garbled_character_never_gives_a_wrong_number(project, name, data):
    text = FORMATS[name][0]
    place = data.draw(st.integers(0, len(text) - 1))
    junk = data.draw(st.sampled_from(["\0", "x", "{", '"', "\x1b", "é", "NaN"]))
    assert_right_or_refused(project, name, text[:place] + junk + text[place + 1 :])


@pytest.mark.parametrize("name", JSON_FORMATS)
@given(data=st.data())
def test_a_field_of_the_wrong_type_never_gives_a_wrong_number(project, name, data):
    holder = node = [json.loads(FORMATS[name][0])]
    key = 0
    while (
        node[key]
        and isinstance(node[key], dict | list)
        and (node is holder or data.draw(st.booleans()))
    ):
        node = node[key]
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = data.draw(st.sampled_from([[], {}, [[1]], "fast", True, -1, float("nan"), 1e400]))
    assert_right_or_refused(project, name, json.dumps(holder[0]))


def test_results_are_found_in_a_ci_log_among_stamps_colours_and_progress_bars(project):
    lines = [
        "building",
        *block(992),
        " 50%|█████     | 16/32\r100%|██████████| 32/32",
        *block(2000, 64),
    ]
    lines += TRTLLM_TEXT.replace("992.0", "777.0").split("\n")
    log = [f"2026-06-08T02:00:00.1234567Z \x1b[32m{line}\x1b[0m" for line in lines]
    project.run("ingest", project.write("job.log", log), *FACTS)

    assert sorted(project.column("SELECT output_token_throughput FROM runs")) == [777, 992, 2000]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (serving(num_prompts=1000, completed=990), "ok"),
        (serving(num_prompts=1000, completed=989), "degraded"),
        (block(requests=90, extra={"Failed requests:": 10}), "degraded"),
        (["Namespace(model='m', num_prompts=100)", *block(requests=90)], "degraded"),
        (block(2.0), "ok"),
        (serving(output_throughput=0), "failed"),
    ],
)
def test_a_run_is_degraded_when_over_one_percent_failed(project, result, status):
    project.run("ingest", project.write("result", result), *FACTS)
    assert project.column("SELECT status FROM runs") == [status]


def test_a_name_with_no_known_metric_keeps_the_direction_of_its_tool(project):
    entries = [
        {
            "commit": {"id": f"{night + 1}abcdef"},
            "date": 1773484446473 + night * 86_400_000,
            "tool": "customSmallerIsBetter",
            "benches": [{"name": "load weights", "value": 40 if night > 8 else 20, "unit": "s"}],
        }
        for night in range(12)
    ]
    history = "window.BENCHMARK_DATA = " + json.dumps({"entries": {"Benchmark": entries}})
    project.run("ingest", project.write("data.js", history), "--gpu", "B200")

    [incident] = project.incidents()
    assert (incident["kind"], incident["worst_change_pct"]) == ("regression", 100)


def test_every_real_sample_gives_what_is_expected(project, shared):
    with (shared / "samples/EXPECTED.tsv").open() as file:
        expectations = list(csv.DictReader(file, delimiter="\t"))
    assert expectations
    # Each on a branch of its own, through one database. A file with no run is refused by name.
    for expected in expectations:
        path = shared / "samples" / expected["path"]
        folder = project.write(
            f"results/{expected['path']}/run-info.json", {"branch": expected["path"]}
        ).parent
        if expected["runs"] == "0":
            assert path.name in project.run("ingest", path, *FACTS, code=2).stderr
        elif path.is_dir():
            shutil.copytree(path, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, folder / path.name)
    project.ingest(*FACTS)

    found = project.sql("""
        SELECT branch, count(*), count(*) FILTER (status = 'ok'),
            round(sum(output_token_throughput) FILTER (status = 'ok'), 2),
            round(sum(ttft_p99) FILTER (status = 'ok'), 2) FROM runs GROUP BY 1""")
    assert {row.pop("branch"): list(row.values()) for row in found} == {
        row.pop("path"): [float(one) if one else None for one in row.values()]
        for row in expectations
        if row["runs"] != "0"
    }


def test_the_atom_history_loads_whole_and_only_once(project, shared):
    history = shared / "samples/github-action-benchmark/atom-2026.js"
    project.run("ingest", history, "--gpu", "MI355X")
    copy = project.write("copy.js", history.read_bytes())

    assert "Stored 0 new runs" in project.run("ingest", copy, "--gpu", "MI355X").stdout
    [found] = project.sql("""
        SELECT count(*), count(*) FILTER (status = 'failed'), count(DISTINCT case_name),
            round(sum(output_token_throughput), 2)
        FROM runs WHERE output_token_throughput > 0 OR status = 'failed'""")
    assert list(found.values()) == [4730, 4, 381, 9078656.95]
    # Of its 265 commit ids, 450f14b7 is the short form of another.
    assert project.column("SELECT count(DISTINCT commit_sha) FROM runs") == [264]


def test_stray_bytes_and_pasted_spaces_do_not_hide_a_printed_result(project):
    text = "node 3\0\0\n" + FORMATS["serve.log"][0].replace(" ", "\N{NO-BREAK SPACE}")
    assert ("output_token_throughput", 992) in values_in(project.write("pasted.txt", text))


def test_inferencex_counts_every_gpu_and_its_lost_requests(project):
    result = json.loads(FORMATS["agg_single.json"][0]) | {"hw": "cluster:gb200-east"}
    lost = {"tp": 4, "pp": 2, "benchmark_outcome": {"requested": 640, "completed": 100}}
    project.run(
        "ingest", project.write("agg.json", json.dumps([result, result | lost])), *FACTS[:2]
    )

    runs = project.sql("SELECT gpu, status, output_token_throughput FROM runs ORDER BY run_id")
    assert [list(run.values()) for run in runs] == [
        ["GB200", "ok", 992],
        ["GB200", "degraded", 992],
    ]

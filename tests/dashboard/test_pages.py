"""What each page says, with no browser."""

import html
import json
import re
from datetime import timedelta
from itertools import cycle

import pytest
from click.testing import CliRunner

from data.model import records
from perfsanity.cli import main
from tests.project import START, around, at, sha

THROUGHPUT = "output_token_throughput"
ODD = ["9" * 30, "'; --", "-1", "nan", "\0", ""]


def markup(app):
    bodies = [one.proto.body for one in app.get("html")]
    return "\n".join(body for body in bodies if not body.startswith(("<script", "<style")))


def words(app):
    """All the text of the page, outside its tables and charts."""
    ours = html.unescape(re.sub(r"<[^>]*>", " ", markup(app)))
    texts = [one.value for kind in (app.text, app.info, app.caption) for one in kind]
    return " ".join(" ".join([ours, *texts]).split())


def charts(app):
    return [json.loads(one.proto.spec) for one in app.get("plotly_chart")]


def table_with(app, column):
    return next(one.value for one in app.dataframe if column in one.value)


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
    return words(app)


def listed(app):
    return [int(one) for one in re.findall(r">Incident (\d+)</a>", markup(app))]


@pytest.fixture
def fleet(project):
    """Two models. One case of the first fell by a fifth, and one of the second has stopped."""
    project.settings('[[cases]]\nmatch = "big*"\nteam = "moe"')
    for model, load, values in (
        ("big", 8, around(800, 20) + around(640, 4)),
        ("big", 64, around(4000, 24)),
        ("small", 8, around(2000, 24)),
        ("small", 64, around(9000, 18)),
    ):
        latencies = {"ttft_p99": 10 * load, "tpot_median": load}
        workload = {"model": model, "concurrency": load, "gpu_count": 4}
        project.series(values, f"{model}_con{load}", **workload, **latencies)
    project.ingest()
    return project


def on_night(monkeypatch, night):
    """Have the pages drawn five hours after that night's runs."""
    monkeypatch.setattr(records, "now", lambda: START + timedelta(days=night, hours=5))


def test_overview_narrows_and_lists_by_mark(fleet, open_page, monkeypatch):
    on_night(monkeypatch, 23)
    ids = {incident["kind"]: incident["incident_id"] for incident in fleet.incidents()}
    fleet.run("triage", ids["regression"], "--as", "acknowledged")

    whole = open_page("overview")
    assert sorted(listed(whole)) == sorted(ids.values())
    assert "acknowledged" in words(whole)
    assert "Healthy cases 2 of 4" in words(whole)
    assert re.search(r"big -10\.\d % Throughput, 2 cases .* small [+-]0\.\d %", words(whole))
    assert re.findall(r">(\w+_con\d+) <", markup(whole))[:2] == ["small_con64", "big_con8"]
    for narrowed in ({"team": "moe"}, {"concurrency": "8"}, {"search": "BIG"}):
        app = open_page("overview", **narrowed)
        assert listed(app) == [ids["regression"]]
        assert "Healthy cases 1 of 2" in words(app)

    fleet.run("triage", ids["regression"], "--as", "expected")
    assert listed(open_page("overview")) == [ids["missing"]]
    assert listed(open_page("overview", show="Expected")) == [ids["regression"]]


def test_a_case_is_retired_and_a_run_excluded_only_by_someone_signed_in(fleet, open_page):
    [run_id] = fleet.column("SELECT max(run_id) FROM runs WHERE case_name = 'big_con64'")
    link = {"case": "big_con64", "run": str(run_id)}
    excluded = f"SELECT excluded FROM runs WHERE run_id = {run_id}"

    assert "1 case retired" in press(open_page("trends", case="small_con64"), "Retire")
    assert [incident["kind"] for incident in fleet.incidents("is_open")] == ["regression"]

    app = open_page("trends", **link)
    assert "Not saved" in press(app, "Exclude this run")
    next(one for one in app.text_input if one.label == "Reason").set_value("shared node")
    assert "Excluded shared node" in press(app, "Exclude this run")
    assert fleet.column(excluded) == ["shared node"]
    assert "excluded" in [trace.get("name") for trace in charts(app)[0]["data"]]
    press(app, "Count this run again")
    assert fleet.column(excluded) == [None]

    fleet.settings('dashboard_url = "https://perf.example.com"')
    for app in (open_page("trends", **link), open_page("incident")):
        assert "read-only" in words(app)
        assert not app.button


def test_a_points_hover_text_is_its_runs(project, open_page):
    project.series(around(1000, 6), ttft_p99=50)
    project.night(2, throughput=700, commit=sha(2), time=at(9))
    for minutes, value in enumerate((900, 1000, 1234.5)):
        project.night(6, throughput=value, time=at(6, minutes / 60))
    project.ingest()

    runs = next(one for one in charts(open_page("trends"))[0]["data"] if "customdata" in one)
    hover = dict(zip(runs["customdata"], runs["hovertext"], strict=True))

    [late] = project.column(f"SELECT run_id FROM runs WHERE {THROUGHPUT} = 700")
    [last] = project.column(f"SELECT run_id FROM runs WHERE {THROUGHPUT} = 1234.5")
    assert "14 Jan 02:00 UTC<br>B200: 700 tokens/s" in hover[late]
    assert "11 Jan 02:02 UTC<br>B200: 1,234.5 tokens/s<br>Drawn at 1,000" in hover[last]
    assert "11 Jan 2026, 02:02 UTC" in words(app := open_page("trends", run=str(last)))
    assert "1,234.5 tokens/s" in words(app)


def test_an_incident_is_drawn_as_its_sentence_tells_it(project, open_page):
    project.series(around(100, 20) + around(150, 3), "slow", metric="ttft_p99")
    project.night(22, "broken", None, ["ValueError: no such backend"])
    project.ingest()
    ids = {incident["kind"]: str(incident["incident_id"]) for incident in project.incidents()}

    app = open_page("incident", id=ids["regression"], run="1")
    [shaded] = charts(app)[0]["layout"]["shapes"]
    assert "▲ regression +50.0 %" in words(app)
    assert (shaded["x0"], shaded["x1"]) == (at(19).rstrip("Z"), at(20).rstrip("Z"))

    app.selectbox(key="link.id").select(ids["failure"]).run()
    assert "run" not in app.query_params
    assert charts(app)[0]["layout"]["yaxis"]["showticklabels"] is False


def test_a_late_case_is_not_healthy(project, open_page, monkeypatch):
    project.series(around(1000, 20))
    project.series(around(800, 19), gpu="H200")
    project.ingest()

    on_night(monkeypatch, 19)
    assert "Healthy cases 1 of 2" in words(open_page("overview"))
    on_night(monkeypatch, 30)
    assert "Healthy cases 0 of 2" in words(open_page("overview"))


def test_a_mark_on_one_case_lists_its_incident_and_a_teams_link_leads_with_its_case(
    project, open_page
):
    project.settings('dashboard_url = "http://localhost"\n[[cases]]\nmatch = "mild"\nteam = "moe"')
    project.series(around(1000, 20) + around(500, 4), "worst")
    project.series(around(1000, 20) + around(800, 4), "mild")
    project.ingest()

    assert "/incident?id=1&team=moe" in project.run("report", "--team", "moe").stdout
    assert "1,000 to 800" in words(open_page("incident", id="1", team="moe"))
    project.run("triage", 1, "--as", "expected", "--case", "mild")
    assert listed(open_page("overview", show="Expected")) == [1]


def test_a_choice_stays_while_it_matches_the_narrowing(fleet, open_page):
    for page, key, chosen in (("trends", "case", "small_con8"), ("curves", "of", "small")):
        app = open_page(page, **{key: chosen})
        app.multiselect(key="link.concurrency").set_value(["8"]).run()
        assert app.selectbox(key=f"link.{key}").value == chosen
        app.multiselect(key="link.model").set_value(["big"]).run()
        assert app.selectbox(key=f"link.{key}").value.startswith("big")


def test_curves_list_every_family_draw_the_best_and_open_on_a_model_that_ran(project, open_page):
    latencies = {"ttft_p99": 100, "tpot_median": 10}
    for tp in range(10):
        for load in (8, 64)[: 1 + (tp < 9)]:
            workload = {"model": "old", "concurrency": load}
            project.series([100 * tp + load], f"old_tp{tp}_con{load}", **workload, **latencies)
    project.series([50], "new", start=1, model="new", **latencies)
    project.ingest()

    app = open_page("curves")
    assert app.query_params["of"] in ("old", ["old"]) and len(table_with(app, "Family")) == 10
    assert max(max(trace["y"]) for trace in charts(app)[0]["data"]) == 908
    assert open_page("curves", commit=sha(1)).selectbox(key="link.of").value == "new"
    overlaid = table_with(open_page("curves", over=sha(1)), "Family")
    assert set(overlaid[f"At {sha(1)[:7]}"]) == {"did not run"}
    told = words(open_page("compare", base=sha(0), head=sha(1), model="old"))
    assert f"none of these cases ran at {sha(1)[:7]}" in told


def test_curves_give_the_best_measured_load_within_the_limits(fleet, open_page):
    def best(**link):
        [row] = table_with(open_page("curves", of="big", **link), "Family").to_dict("records")
        return row

    assert best()["Best load"] == "c=64"
    limited = best(ttft="100", commit=sha(20), over=sha(0))
    assert (limited["Best load"], limited["tokens/s per GPU"]) == ("c=8", 160)
    assert limited[f"At {sha(0)[:7]}"] == 200
    assert best(tpot="1")["Best load"] == "none meets the limits"

    curve, capacity = charts(open_page("curves", of="big", ttft="100", commit=sha(0)))
    assert (curve["data"][0]["x"], curve["data"][0]["y"]) == ([125, 15.625], [200, 1000])
    assert [capacity["data"][0]["y"][night] for night in (0, 20)] == [200, 160]


@pytest.mark.parametrize("history", ["demo", "atom"])
def test_a_figure_on_a_page_is_the_command_lines(request, project, open_page, history):
    app = open_page("compare", request.getfixturevalue(history), base="main", head="PR 101")
    printed = CliRunner().invoke(main, ["compare", "main", "#101", "--format", "json"])
    result = json.loads(printed.stdout)

    assert all(part in words(app) for part in result["summary"].split(": ", 1))
    overall, (low, high) = (result[f"geomean{key}_pct"][THROUGHPUT] for key in ("", "_interval"))
    assert f"cases {overall:+.1f} % Worse: 95 % interval {low:+.1f} % to {high:+.1f} %" in words(
        app
    )
    for row in result["rollup"]:
        assert f"{row['geomean_pct'][THROUGHPUT]:+.1f} %" in words(app).partition("Metrics")[0]
    # As numbers, so that they sort as numbers.
    changes = table_with(app, "Verdict")["Change"].dropna().tolist()
    assert changes == [one["change_pct"] for one in result["verdicts"] if one["base"]]

    overview, status = open_page("overview"), " ".join(project.run("status").stdout.split())
    assert set(map(int, re.findall(r"#(\d+) ", status))) <= set(listed(overview))
    first = re.search(r"#\d+ (.*?) \(", status)[1]
    assert first in words(overview).partition("Incident ")[2][:60]


def test_the_kernel_that_slowed_is_drawn_with_the_commit_that_touched_it(demo, project, open_page):
    open_page("overview", demo)
    [found] = project.incidents("summary LIKE '%paged_attention%'")
    ends = {"base": found["last_good_commit"], "head": found["first_bad_commit"]}
    incident = open_page("incident", id=str(found["incident_id"]))

    for app in (incident, open_page("compare", **ends)):
        [blamed] = re.findall(r'class="kernel blamed">(.*?)of the added time', markup(app), re.S)
        good, bad = map(float, re.findall(r"--share: ([\d.]+)", blamed))
        assert "paged_attention" in blamed
        assert bad / good == pytest.approx(2, abs=0.1)
    assert re.search(r"1 \w+ [^.]* It changes csrc/attention/paged_attention", words(incident))


def test_two_gpu_types_are_compared_at_one_commit(atom, open_page):
    app = open_page("compare", atom, what="Two GPU types", base_gpu="MI355X", head_gpu="B200")

    assert re.search(r"Throughput, geometric mean of \d+ cases \+25\.0 %", words(app))


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("overview", "search team model gpu lengths concurrency branch show rows"),
        ("incident", "id run latency"),
        ("trends", "case time metric run"),
        ("curves", "of commit over ttft tpot against run"),
        ("compare", "what base head"),
        ("sql", "view"),
    ],
)
def test_no_link_shows_a_raw_exception(fleet, open_page, page, keys):
    for key, value in zip(keys.split(), cycle(ODD)):
        open_page(page, **{key: value})


def test_a_link_to_what_is_not_there_says_so(fleet, open_page):
    for page, link, told in (
        ("trends", {"case": "gone"}, "unknown case: gone"),
        ("overview", {"model": "gone"}, "unknown model: gone"),
        ("incident", {"id": "99"}, "no incident 99"),
        ("compare", {"head": "1234abc"}, "no runs of 1234abc"),
        ("compare", {"head": "PR 7"}, "no runs of PR 7"),
        ("compare", {"what": "Two GPU types"}, "No commit has run these cases on two GPU types"),
        ("curves", {"commit": "1234abc"}, "no run at 1234abc"),
    ):
        assert told in words(open_page(page, **link))


def test_every_page_opens_with_nothing_but_a_failed_pull_request(project, open_page):
    project.night(0, throughput=None, log=["ValueError: no such backend"], pr=7)
    project.ingest()

    for page in ("overview", "incident", "trends", "curves", "compare", "sql"):
        assert words(open_page(page))


def test_sql_shows_any_answer_and_explains_any_refusal(fleet, open_page):
    odd = "SELECT 1 AS a, 2 AS a_3, 3 AS a, 2::HUGEINT << 100 AS huge, [1] AS list, NULL AS nothing"
    app = open_page("sql", query=odd)
    [row] = app.dataframe[0].value.to_dict("records")
    assert list(row.values())[:5] == [1, 2, 3, str(2**101), "[1]"]

    assert "only reads" in words(open_page("sql", query="DROP VIEW runs", gpu="B200"))
    app.selectbox(key="example").select_index(1).run()
    assert not app.selectbox(key="example").set_value(None).run().exception
    for query, told in (("", "the query is empty"), ("DELETE FROM runs", "SQL here only reads")):
        app.text_area(key="query").set_value(query)
        assert told in press(app, "Run")


def test_the_sql_chart_keeps_gpus_apart(fleet, open_page):
    query = "FROM (VALUES ('a', 'B200', 1), ('a', 'H200', 2), ('b', 'H200', 3))"
    [chart] = charts(open_page("sql", query=query, view="chart"))

    assert {one["name"]: one["x"] for one in chart["data"]} == {"B200": ["a"], "H200": ["a", "b"]}
    assert chart["layout"]["barmode"] == "group"


@pytest.fixture
def two_gpus(project):
    """One incident, of one case on two GPU types."""
    for gpu in ("B200", "H200"):
        project.series(around(1000, 10) + around(700, 4), gpu=gpu)
    project.ingest()
    return project


def save(app, mark=None, **fields):
    if mark:
        app.radio[0].set_value(mark)
    for label, text in fields.items():
        next(field for field in app.text_input if field.label.startswith(label)).set_value(text)
    return press(app, "Save")


def marks(project):
    return project.column("SELECT triage FROM incident_cases ORDER BY gpu")


def test_a_save_writes_only_what_that_person_entered_and_clears_the_form(two_gpus, open_page):
    two_gpus.run("triage", 1, "--as", "expected", "--gpu", "H200", "--assign", "first")
    ours, theirs = open_page("incident"), open_page("incident")
    save(ours, Assignee="second")
    save(theirs, Note="seen")
    assert marks(two_gpus) == ["new", "expected"]
    assert two_gpus.column("SELECT assignee FROM incidents") == ["second"]

    save(ours, "acknowledged", Bug="https://bugs.example.com/7", Note="on it")
    ours.checkbox[0].check()
    save(ours, "new")
    assert two_gpus.sql("SELECT bug_url, assignee FROM incidents") == [
        {"bug_url": None, "assignee": None}
    ]
    assert two_gpus.column(
        "SELECT count(DISTINCT triage_time) FROM triage_history WHERE note = 'on it'"
    ) == [1]


def test_a_mark_or_a_retirement_covers_only_the_cases_shown(two_gpus, open_page):
    assert "Marked 1 case as noise" in save(open_page("incident", gpu="B200"), "noise")
    assert marks(two_gpus) == ["noise", "new"]

    two_gpus.series(around(1000, 20), "goes-on")
    two_gpus.ingest()
    [missing] = two_gpus.incidents("kind = 'missing'")
    link = {"id": str(missing["incident_id"]), "gpu": "H200"}
    assert "1 case retired" in press(open_page("incident", **link), "Retire")
    assert two_gpus.column("SELECT gpu FROM cases WHERE state = 'retired'") == ["H200"]


def test_a_retirement_is_told_and_can_be_taken_back(two_gpus, open_page):
    two_gpus.run("retire", "--case", "r1")
    app = open_page("incident", id="1")
    assert "retired by " in words(app)
    save(app, "new")
    assert marks(two_gpus) == ["new", "new"]

    two_gpus.run("retire", "--case", "r1")
    app = open_page("trends")
    assert "retired it on B200" in words(app)
    press(app, "Expect again")
    assert marks(two_gpus) == ["new", "new"]


def test_a_case_whose_only_run_is_excluded_stays_so_that_it_can_count_again(project, open_page):
    project.series([1000])
    project.ingest()
    press_on = {"case": "r1", "run": "1"}
    project.run("exclude", "--run", 1, "--reason", "fan")
    assert project.column("SELECT state FROM cases") == ["unverified"]
    assert "Every run of this case is excluded" in words(open_page("trends", case="r1"))
    press(open_page("trends", **press_on), "Count this run again")
    assert project.column("SELECT excluded FROM runs") == [None]

"""Tables as people save them."""

from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from tests.project import sha

CLEAN = """\
case,gpu,commit,time,output_token_throughput,ttft_p99
r1,B200,1234e56,2026-06-13T02:00:00Z,1992.5,400
r1,B200,0012345,2026-06-14T02:00:00Z,615.3,
"""
EXPECTED = [
    ["r1", "B200", "1234e56", "2026-06-13 02:00:00", 1992.5, 400],
    ["r1", "B200", "0012345", "2026-06-14 02:00:00", 615.3, None],
]


def dated(first, second):
    return CLEAN.replace("2026-06-13T02:00:00Z", first).replace("2026-06-14T02:00:00Z", second)


def stored(project):
    query = (
        "SELECT case_name, gpu, commit_sha, run_time, output_token_throughput, ttft_p99 FROM runs"
    )
    return [list(row.values()) for row in project.sql(f"{query} ORDER BY branch, run_time")]


ORDINARY = [
    CLEAN,
    CLEAN.rstrip("\n"),
    CLEAN.replace("\n", "\r"),
    CLEAN.replace(",", "\t"),
    CLEAN.replace(",", ", "),
    CLEAN.replace(",", ";").replace(".", ","),
    CLEAN.replace(",", ";").replace(".", ",").replace("1992", "1.992"),
    CLEAN.replace("1992.5", '"1,992.5"'),
    CLEAN.replace("\n", ",,\n"),
    CLEAN.replace("case,gpu,commit", " Case , GPU,Commit SHA").replace("ttft_p99", "P99 TTFT (ms)"),
    CLEAN.replace("ttft_p99", "ttft_p99_s").replace(",400", ",0.4"),
    CLEAN.replace("p99\n", "p99\n,,,UTC,tok/s,(s)\n").replace(",400", ",0.4"),
    CLEAN.replace("r1,B200,0012345", "R1.,B200,0012345"),
    CLEAN.replace("1992.5,400", "1992.5 tok/s,0.4s"),
    CLEAN.replace("ttft_p99", "ttft_p99\uff08s\uff09").replace(",400", ",\uff10.\uff14"),
    "Nightly results, June\n\n" + CLEAN.replace("400\n", "400\n\n,,,,,\n"),
    "sep=,\n" + CLEAN + CLEAN.partition("\n")[0] + "\n",
    dated("13/06/2026 02:00", "14/06/2026 02:00"),
    dated("6/13/26 2:00 AM", "6/14/26 2:00 AM"),
    dated("13 Jun 2026 04:00 CEST", "2026-06-14 04:00:00+02:00"),
    dated("1781316000", "20260614-020000"),
    CLEAN + "Total,,,,2607.8,400\n",
    CLEAN + ",,,,1303.9,400\n",
    CLEAN.replace("400\n", "400\nr1,B200,Average,,1992.5,400\n"),
    CLEAN.replace("615.3,", "615.3,NaN") + "r1,B200,abcdef1,2026-06-15,#DIV/0!,inf\n",
    ("Résumé\n" + CLEAN).encode("cp1252"),
]


def test_an_ordinary_table_gives_the_same_as_a_clean_one(project):
    for number, text in enumerate(ORDINARY):
        project.write(f"results/{number}/table.csv", text)
        project.write(f"results/{number}/run-info.json", {"branch": number + 1})
    project.ingest()

    assert stored(project) == EXPECTED * len(ORDINARY)


def test_a_workbook_and_parquet_give_the_same_as_csv(project):
    header, *rows = [CLEAN.partition("\n")[0].split(","), *EXPECTED]
    rows = [[*row[:3], datetime.fromisoformat(row[3]), *row[4:]] for row in rows]
    book = openpyxl.Workbook()
    for row in (["Nightly results"], [], header, *rows):
        book.active.append(row)
    book.save("table.xlsx")
    pd.DataFrame(rows, columns=header).to_parquet("table.parquet")

    for name in ("table.xlsx", "table.parquet"):
        project.db.unlink(missing_ok=True)
        project.run("ingest", name)
        assert stored(project) == EXPECTED
        whole = (project.folder / name).read_bytes()
        assert "cut off" in project.run("ingest", project.write(name, whole[:-30]), code=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            dated("01/06/2026", "02/06/2026"),
            "line 2: '01/06/2026' could be day-first or month-first",
        ),
        (
            dated("13/06/2026", "06/14/2026"),
            "line 3: '06/14/2026' has its day and month in another",
        ),
        (dated("June", "July"), "line 2: 'June' is not a time"),
        (CLEAN.replace(",", ";").replace("1992.5", "1.992").replace("615.3", "615"), "--decimal"),
        (CLEAN.replace("615.3", "-615.3"), "line 3: a throughput or latency cannot be negative"),
        (CLEAN.replace("1992.5", "1,992.5"), "line 2: more cells than the header"),
        (CLEAN.replace("1234e56", "1.23E+59"), "line 2: a spreadsheet turned a hash"),
        (CLEAN.replace("0012345", ""), "line 3: no commit"),
        (CLEAN.replace("615.3", "").replace("1992.5,400", ","), "no row has a value"),
        (CLEAN.replace("615.3", "fast"), "line 3: 'fast' is not a number"),
        (CLEAN.replace("615.3", "61\0.3"), "NUL byte"),
        (CLEAN[:-5], "line 3: the row is cut off"),
        (CLEAN.replace("ttft_p99", "ttft_p99 (GB)"), "no unit of ttft_p99"),
        (CLEAN.replace("r1", "ré").encode("cp1252"), "save the file as CSV UTF-8"),
        (CLEAN.partition("\n")[0], "a header and no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line_and_a_remedy(project, text, message):
    result = project.run("ingest", project.write("table.csv", text), code=2)

    assert message in result.stderr
    assert "table.csv" in result.stderr
    assert not project.db.exists()


def test_options_settle_what_a_table_leaves_open(project):
    text = "case;gpu;commit;time;output_token_throughput\nr1;B200;v1;01/06/2026;1.992\n"
    project.run("ingest", project.write("table.csv", text), "--dates", "dmy", "--decimal", ",")

    assert stored(project) == [["r1", "B200", "v1", "2026-06-01 00:00:00", 1992, None]]


def test_a_metric_given_twice_for_one_commit_is_two_repeats(project):
    rows = [f"r1,B200,v1,2026-06-01,{one}" for one in ("ttft,1", "tpot,2", "ttft,3", "tpot,4")]
    project.run("ingest", project.write("long.csv", ["case,gpu,commit,time,metric,value", *rows]))

    assert project.column("SELECT sum(value) FROM measurements GROUP BY run_id ORDER BY 1") == [
        3,
        7,
    ]


def test_a_failed_row_needs_no_value_and_is_never_a_zero(project):
    rows = ["case,gpu,commit,status,output_token_throughput", "a,B200,v1,FAILED,", "b,B200,v1,,0"]
    project.run("ingest", project.write("table.csv", rows))

    assert project.column("SELECT status FROM runs") == ["failed", "failed"]
    assert project.sql("FROM measurements") == []


def test_with_no_times_commits_follow_the_order_of_the_rows(project):
    rows = [f"r1,B200,{sha(row)},{1000 if row < 12 else 700}" for row in range(16)]
    project.run("ingest", project.write("table.csv", ["case,gpu,commit,throughput", *rows]))

    assert [(change["commit_sha"], change["change_pct"]) for change in project.changes()] == [
        (sha(12), -30)
    ]


def test_workload_columns_split_a_case_and_a_build_number_does_not(project):
    rows = [
        f"chat,B200,v1,{load},1024,{build},{10 * load + build}"
        for load in (4, 32)
        for build in (1, 2)
    ]
    header = "case,gpu,commit,Concurrency,ISL,build,output_token_throughput"
    project.run("ingest", project.write("t.csv", [header, *rows]))

    cases = project.sql("SELECT case_name, family, input_len, concurrency FROM cases ORDER BY 4")
    assert [tuple(case.values()) for case in cases] == [
        ("chat_con4", "chat", 1024, 4),
        ("chat_con32", "chat", 1024, 32),
    ]


def test_a_metric_of_ones_own_is_kept_in_the_unit_that_it_first_came_in(project):
    def load(name, *values, code=0):
        rows = [f"a,B200,{name}{at},load_time,{value}" for at, value in enumerate(values)]
        table = project.write(f"{name}.csv", ["case,gpu,commit,metric,value,unit", *rows])
        return project.run("ingest", table, code=code)

    load("first", "990,ms", "0.99,s")
    load("second", "0.0165,min")
    assert "'GB', which cannot be converted" in load("third", "5,GB", code=2).stderr
    assert project.column("SELECT round(value) || unit FROM measurements") == ["990.0ms"] * 3


def test_merged_cells_are_read_as_shown_and_a_formula_with_no_result_is_refused(project):
    book = openpyxl.Workbook()
    for row in (CLEAN.partition("\n")[0].split(","), EXPECTED[0], [None, None, *EXPECTED[1][2:]]):
        book.active.append(row)
    book.active.append(["Total", None, None, None, "=SUM(E2:E3)"])
    for cells in ("A2:A3", "B2:B3"):
        book.active.merge_cells(cells)
    book.save("table.xlsx")
    project.run("ingest", "table.xlsx")
    assert stored(project) == EXPECTED

    book.active["F3"] = "=F2*2"
    book.save("table.xlsx")
    assert "cell F3 holds a formula" in project.run("ingest", "table.xlsx", code=2).stderr

"""A case with a history keeps its name, and stays one case."""

import pytest

from tests.project import around, sha
from tests.samples import crash
from tests.traces import events, trace

NAMES = "SELECT case_name || ' ' || count(*) FROM runs GROUP BY case_name ORDER BY 1"


def lengths(prompt=8192, answer=1024):
    return {"total_input_tokens": 32 * prompt, "total_output_tokens": 32 * answer}


def test_the_stored_workload_keeps_its_name_when_a_sweep_grows_around_it(project):
    for night, value in enumerate(around(1000, 4)):
        project.night(night, "chat", value, result={"max_concurrency": 8 if night < 2 else 16})
    project.ingest()
    for load in (4, 16):
        project.night(4, "chat", 100 * load, result={"max_concurrency": load}, pr=7)
    project.ingest()
    project.run("analyze")
    assert project.column(NAMES) == ["chat 5", "chat_serve_model_in~8190_out~1020_con4 1"]
    project.run("forget", "--case", "chat", "--yes")
    assert len(project.column(NAMES)) == 1


@pytest.mark.parametrize("case", ["chat", None])
@pytest.mark.parametrize("commit", [None, "v1.0"])
def test_answers_that_get_shorter_split_no_case(project, case, commit):
    for night, answers in enumerate([(1024,), (1024,), (1024, 600), (300,)]):
        for answer in answers:
            project.night(night, case, answer + night, result=lengths(answer=answer), commit=commit)
    project.ingest()
    [name] = project.column(NAMES)
    assert name.endswith(" 5")


@pytest.mark.parametrize("case", ["chat", None])
@pytest.mark.parametrize(("start", "other"), [(0, lengths(answer=128)), (2, lengths(prompt=1024))])
def test_other_prompts_or_other_answers_from_the_start_are_a_sweep(project, case, start, other):
    for night in range(4):
        project.night(night, case, 1000 + night)
        if night >= start:
            project.night(night, case, 500 + night, result=other)
    project.ingest()
    assert sorted(int(name[-1]) for name in project.column(NAMES)) == [4 - start, 4]


def test_a_profiles_short_workload_is_no_other_case(project):
    project.night(0, "chat")
    folder = project.night(0, "chat", 300, result=lengths(64, 8) | {"max_concurrency": 1})
    project.write(folder / "rank0.pt.trace.json", trace(events()))
    project.ingest()
    assert project.column(NAMES) == ["chat 2"]
    assert project.column("SELECT commit_sha FROM profiles") == [sha(0)]


def test_the_workload_with_the_history_keeps_the_name_whichever_is_loaded_first(project):
    for night, load in ((0, 64), (1, 64), (2, 8), (2, 64)):
        project.series([100 * load + night], "chat", start=night, concurrency=load)
        project.ingest()
    assert project.column(NAMES) == ["chat 3", "chat_con8 1"]


def test_forgetting_one_workload_leaves_the_others_their_names_and_their_crash(project):
    for load in (8, 64):
        project.night(0, "chat", 100 * load, result={"max_concurrency": load})
    project.night(1, "chat", None, crash("ValueError: no"))
    project.ingest()
    first, second = project.column("SELECT case_name FROM cases ORDER BY 1")
    project.run("forget", "--case", first, "--commit", sha(1), "--yes")
    assert project.column(NAMES) == [f"{first} 1", f"{second} 2"]
    project.run("forget", "--case", first, "--yes")
    assert project.column(NAMES) == [f"{second} 2"]

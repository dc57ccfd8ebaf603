"""Each rule of the ranking, on a few commits."""

from datetime import datetime, timedelta

import pytest

from analysis.suspects import hints
from analysis.suspects.evidence import from_evidence
from analysis.suspects.ranking import Candidate, Undone, rank
from analysis.suspects.reverts import Reverts
from analysis.suspects.terms import Texts, term
from analysis.suspects.top_suspect import THE_ONLY_CODE, reason_to_name, stands_out
from data.model.clues import Aspect, Coincidence, Commonality, Machine
from data.model.commits import Diff
from data.model.enums import Cause
from data.model.findings import ConfigChange, Explanation
from data.model.profiles import KernelChange, KernelShift
from data.model.records import Commit, Event

TRACEBACK = """Traceback (most recent call last):
  File "/opt/lib/engine/serve/api.py", line 9, in main
  File "/opt/lib/engine/tables/utils.py", line 88, in grow_table
IndexError: list index out of range"""


def commit(name, *paths, subject="Tidy", names=(), undone=None):
    return Candidate(name, subject, Diff(list(paths), list(names)), undone and (undone, "abc1234"))


def order(candidates, found=(), spared=()):
    return [one.sha for one in rank(candidates, found, spared)]


def among_others(candidate, found):
    others = [commit(str(n), f"engine/part{n}.py") for n in range(4)]
    return rank([*others[:2], candidate, *others[2:]], found)


def kernel(label, category="other"):
    return KernelChange(label, label, category, KernelShift.SLOWER, 1, 1, 1, 2, 1, True)


@pytest.mark.parametrize(
    ("sought", "text", "is_held"),
    [
        ("moe", "layers/FusedMoE.py", True),
        ("spec decode", "SpecDecodeWorker", True),
        ("eagle", "llama_eagle3.py", True),
        ("expert", "routed_experts", True),
        ("lora", "flora.py", False),
        ("spec", "inspect_special", False),
        ("sm100", "sm1000", False),
    ],
)
def test_a_term_is_found_in_any_spelling_but_only_as_whole_words(sought, text, is_held):
    assert Texts(["other", text]).holding(term(sought)) == ([text] if is_held else [])


@pytest.mark.parametrize(
    ("found", "culprit", "reason"),
    [
        (
            hints.from_cases(["a_eagle3", "b_eagle3"], ["a", "b"]),
            commit("x", "engine/eagle.py"),
            "It changes engine/eagle.py, and every case hit involves “eagle”, "
            "which no spared case does.",
        ),
        (
            hints.from_cases(["a_mtp", "b_eagle3"], ["a", "b"]),
            commit("x", "engine/spec_decode/x.py"),
            "speculative decoding",
        ),
        (
            hints.from_cases(["a B200"], ["a H200"]),
            commit("x", "x.py", subject="Tune for SM100"),
            "Blackwell",
        ),
        (
            hints.from_commonality(Commonality(Aspect.CONCURRENCY, "64", "above")),
            commit("x", "scheduler.py"),
            "concurrency",
        ),
        (
            hints.from_config(ConfigChange("server.max_num_batched_tokens", "1", "2")),
            commit("x", "args.py", names=["maxNumBatchedTokens"]),
            "Its diff has maxNumBatchedTokens",
        ),
        (
            hints.from_config(ConfigChange("stream_config.size", "1", "2")),
            commit("x", "args.py", names=["StreamConfig"]),
            "stream_config.size differs",
        ),
        (
            hints.from_config(ConfigChange("chosen.backend", "one", "Quartz")),
            commit("x", "quartz.py"),
            "chosen.backend differs",
        ),
        (
            hints.from_commonality(Commonality(Aspect.SETTING, "4", key="side_pool")),
            commit("x", "side_pool.py"),
            "=4",
        ),
        (
            hints.from_commonality(Commonality(Aspect.SPECULATION, "MTP")),
            commit("x", "drafter.py"),
            "decoding",
        ),
        (hints.from_reading("acceptance_length"), commit("x", "drafter.py"), "acceptance"),
        (hints.from_traceback(TRACEBACK), commit("x", "engine/tables/utils.py"), "utils.py"),
        (hints.from_traceback(TRACEBACK), commit("x", "x.py", names=["grow_table"]), "grow_table"),
        (hints.from_traceback("failed (/src/pool.cpp:12)"), commit("x", "c/pool.cpp"), "pool.cpp"),
        (
            hints.from_event(Event("bad_arguments", "argument --side-pool: bad", "", 1, "")),
            commit("x", "args.py", names=["side_pool"]),
            "the log names side-pool",
        ),
        (
            hints.from_event(Event("jit_stall", "a", "", 1, "")),
            commit("x", "x.py", subject="Shrink the warm-up grid"),
            "jit_stall",
        ),
        (
            hints.from_kernel(kernel("ns::rotary_embedding_kernel<half>")),
            commit("x", "ops/rotary_embedding.py"),
            "the profile blames",
        ),
        (hints.from_kernel(kernel("nvjet_128", "GEMM")), commit("x", "linear.py"), "nvjet_128"),
    ],
)
def test_each_kind_of_evidence_singles_out_the_commit_that_matches_it(found, culprit, reason):
    ranked = among_others(culprit, found)

    assert ranked[0].sha == "x" and stands_out(ranked)
    assert reason in ranked[0].reason


def test_a_path_outweighs_a_subject_which_outweighs_a_mention_in_the_diff():
    candidates = [
        commit("none", "a.py"),
        commit("diff", "b.py", names=["use_lora"]),
        commit("subject", "c.py", subject="Fix LoRA"),
        commit("sweeping", "lora.py", "d.py", "e.py"),
        commit("path", "lora.py"),
    ]

    assert order(candidates, hints.from_cases(["lora"], ["a"])) == [
        candidate.sha for candidate in reversed(candidates)
    ]


def test_a_long_name_in_a_diff_outweighs_a_subject():
    candidates = [
        commit("subject", "a.py", subject="Mention the side pool size"),
        commit("diff", "b.py", names=["side_pool_size"]),
    ]
    found = hints.from_config(ConfigChange("side_pool_size", "1", "2"))

    assert order(candidates, found) == ["diff", "subject"]


def test_the_evidences_own_word_outweighs_its_topic_and_a_part_of_it():
    topic = [commit("related", "medusa.py"), commit("own", "eagle.py")]
    part = [commit("part", "rotary_embedding.py"), commit("own", "fast_rotary_embedding.py")]

    assert order(topic, hints.from_cases(["eagle"], ["a"]))[0] == "own"
    assert order(part, hints.from_kernel(kernel("fast_rotary_embedding")))[0] == "own"


def test_a_word_that_the_spared_cases_have_too_counts_less_but_still_counts():
    candidates = [commit("none", "a.py"), commit("all", "olmo.py"), commit("hit", "zamba.py")]
    found = hints.from_cases(["olmo zamba"], ["olmo a", "olmo b"])

    assert order(candidates, found) == ["hit", "all", "none"]


def test_one_gpu_is_no_sign_of_communication():
    assert not stands_out(among_others(commit("x", "nccl.py"), hints.from_cases(["a_tp1"], ["b"])))
    assert stands_out(among_others(commit("x", "nccl.py"), hints.from_cases(["a_tp8"], ["b_tp1"])))


def test_a_word_that_many_commits_have_counts_less_than_a_rare_one():
    candidates = [commit(str(n), f"olmo/{n}.py") for n in range(4)] + [commit("rare", "zamba.py")]

    assert order(candidates, hints.from_cases(["olmo zamba"], ["a"]))[0] == "rare"


def test_the_frame_that_raised_outweighs_its_callers_and_a_file_of_the_same_name():
    candidates = [
        commit("caller", "engine/serve/api.py"),
        commit("namesake", "engine/other/utils.py"),
        commit("raised", "engine/tables/utils.py"),
    ]

    assert order(candidates, hints.from_traceback(TRACEBACK))[0] == "raised"


def test_two_kinds_of_evidence_outweigh_one():
    candidates = [commit("one", "zamba.py", "a.py"), commit("both", "zamba.py", "tables/utils.py")]
    found = [*hints.from_cases(["zamba"], ["a"]), *hints.from_traceback(TRACEBACK)]

    assert order(candidates, found)[0] == "both"


def test_without_evidence_the_files_decide_and_nobody_is_named():
    candidates = [
        commit("tests", "tests/test_a.py", "README.md"),
        commit("tooling", ".github/ci.yml"),
        commit("spared", "models/qwen3.py"),
        commit("plain", "requirements.txt", "docs/a.md"),
        commit("hot", "engine/scheduler.py"),
    ]
    ranked = rank(candidates, [], hints.spared_words(["llama"], ["qwen3_8b", "llama"]))

    assert [suspect.sha for suspect in ranked] == ["hot", "plain", "tooling", "spared", "tests"]
    assert not stands_out(ranked)


def test_docs_come_last_whatever_speaks_for_them():
    docs = commit("docs", "docs/eagle.md", subject="EAGLE", undone=Undone.AT_RECOVERY)
    candidates = [docs, commit("code", "a.py", undone=Undone.IN_RANGE)]

    assert order(candidates, hints.from_cases(["eagle"], ["a"])) == ["code", "docs"]


def test_with_no_diffs_the_subjects_decide():
    subjects = ["[Docs] Explain", "test(api): wait", "ci: wait", "Tidy", "Speed up EAGLE"]
    ranked = rank(
        [Candidate(subject, subject) for subject in subjects], hints.from_cases(["eagle"], ["a"])
    )

    assert [suspect.sha for suspect in ranked[:3]] == ["Speed up EAGLE", "Tidy", "ci: wait"]


def test_two_commits_that_match_alike_name_nobody():
    candidates = [commit("a", "eagle.py"), commit("b", "eagle_worker.py"), commit("c", "c.py")]

    assert not stands_out(rank(candidates, hints.from_cases(["eagle"], ["a"])))


def test_a_word_that_all_cases_have_or_a_change_to_tooling_names_nobody():
    common = among_others(commit("x", "olmo.py"), hints.from_cases(["olmo a"], ["olmo b"]))
    tooling = among_others(commit("x", ".ci/olmo.yml"), hints.from_cases(["olmo"], ["b"]))

    assert common[0].sha == tooling[0].sha == "x"
    assert not stands_out(common) and not stands_out(tooling)


@pytest.mark.parametrize(
    ("found", "bystander"),
    [
        (hints.from_cases(["chat_bench"], ["a"]), commit("x", "chat.py")),
        (hints.from_cases(["olmo", "a", "b"], ["c"]), commit("x", "olmo.py")),
        (
            hints.from_event(Event("crash", "IndexError: no", "", 1, "")),
            commit("x", "a.py", names=["IndexError"]),
        ),
        (hints.from_cases(["olmo"], ["olmo"]), commit("x", "a.py", names=["not_olmo"])),
    ],
    ids=["a plain word", "a word of few cases hit", "an exception's class", "a faint match"],
)
def test_what_tells_next_to_nothing_is_no_reason(found, bystander):
    assert {other.reason for other in among_others(bystander, found)} == {"Nothing points at it."}


def test_a_changed_key_is_a_hint_if_it_is_blamed_or_is_an_option():
    changes = [ConfigChange(key, "1", "2") for key in ("rocm", "host", "job_id", "side_pool")]
    case = Explanation(config=changes, clues=[Machine("rocm", "1", "2", ("rocm",))])

    def keys(*shared):
        return {hint.why.split()[0] for hint in from_evidence(shared, [case])}

    assert keys() == {"rocm", "side_pool"}
    assert keys(Coincidence("rocm", hit_without=0, spared_with=9)) == {"side_pool"}


def test_the_only_commit_is_named_unless_others_are_unknown_or_the_cause_lies_elsewhere():
    alone = rank([commit("docs", "a.md"), commit("code", "a.py")], [])
    matched = among_others(commit("x", "olmo.py"), hints.from_cases(["olmo"], ["a"]))

    assert reason_to_name(alone, Cause.UNKNOWN, is_whole=True) == THE_ONLY_CODE
    assert not reason_to_name(alone, Cause.UNKNOWN, is_whole=False)
    assert not reason_to_name(alone, Cause.CONFIG, is_whole=True)
    assert not reason_to_name(alone[1:], Cause.CODE, is_whole=True)
    assert reason_to_name(matched, Cause.CONFIG, is_whole=True)
    assert reason_to_name(matched, Cause.UNKNOWN, is_whole=False)
    assert not reason_to_name(matched, Cause.ENVIRONMENT, is_whole=False)


def test_a_revert_counts_by_what_came_of_it():
    candidates = [commit(when.name, "a.py", undone=when) for when in Undone]
    candidates.append(commit("kept", "a.py"))

    assert order(candidates) == ["AT_RECOVERY", "NOT_RUN_YET", "kept", "TO_NO_EFFECT", "IN_RANGE"]


@pytest.mark.parametrize(
    ("subject", "undone"),
    [
        ('Revert "Fuse the norm (#12)" (#20)', "fuse"),
        ('[None][fix] Revert "Fuse the norm"', "fuse"),
        ("Revert #12 because of a hang (#20)", "fuse"),
        ('Revert "Tidy"', "tidy again"),
        ('Revert "Revert "Cache it (#1)" (#2)" (#20)', "uncache"),
        ("Revert #123", None),
        ("Follow up on #12", None),
    ],
)
def test_a_revert_is_known_by_the_subject_or_the_pull_request_that_it_names(subject, undone):
    subjects = {
        "cache": "Cache it (#1)",
        "uncache": 'Revert "Cache it (#1)" (#2)',
        "tidy": "Tidy",
        "fuse": "Fuse the norm (#12)",
        "tidy again": "Tidy",
        "revert": subject,
        "tidy later": "Tidy",
    }
    reverts = Reverts(
        [
            Commit(sha, None, datetime(2026, 1, 1) + timedelta(hours), text, "", None, False)
            for hours, (sha, text) in enumerate(subjects.items())
        ]
    )

    assert reverts.undone_by("revert") == ([undone] if undone else [])

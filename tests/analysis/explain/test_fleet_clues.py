"""What only the rest of the fleet can say: who was spared, and which case took another's place."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from analysis.explain.common_traits import commonalities, shared_host, telling_keys
from analysis.explain.renames import End, began_then, successors
from analysis.explain.sentences import sentences
from analysis.explain.spared import coincidences, hit_and_spared, windows
from data.model.clues import Coincidence, Machine
from data.model.witnesses import Life, Witness
from data.model.workload import Workload, workload_in_name
from tests.analysis.explain.made import LANE, ORDER, RATE, change, night, run

ROCM = Machine("ROCm", "7.1", "7.2", ("result.ROCm",))


def lane_of(name):
    case, _, gpu = name.partition("@")
    return LANE._replace(case_name=case, gpu=gpu or "B200")


def witness(name, after=1000, old=None, new=None):
    lane = lane_of(name)
    return Witness(lane, workload_in_name(lane.case_name), 1000, after, old or {}, new or old or {})


def who(hit, spared):
    return sentences(commonalities(*(list(map(witness, names.split())) for names in (hit, spared))))


@pytest.mark.parametrize(
    ("hit", "spared", "words"),
    [
        ("a b", "a@H200 b@H200", "on B200, not H200"),
        ("a_eagle3 b_mtp3", "a b c", "with speculative decoding"),
        ("r1_con4 r1_con8", "q3_con4 q3_con8", "for r1"),
        ("r1_con64 r1_con128", "r1_con4 r1_con32", "at concurrency 64 and above"),
        ("r1_con1 r1_con4", "r1_con8", "at concurrency 4 and below"),
        ("r1_8k1k_con4 r1_8k1k_con8", "r1_1k1k_con4 r1_1k1k_con8", "at input length 8192"),
        ("a_disagg b_disagg", "a b", "in cases named with “disagg”"),
        ("r1_con4 r1_con8", "q3_con4@H200", "on B200, not H200, and only for r1"),
        (
            "r1_con64 r1_con128 r1_con256",
            "r1_con4 r1_con8 r1_con64@H200 r1_con128@H200",
            "on B200, not H200, and only at concurrency 64 and above",
        ),
    ],
)
def test_what_the_cases_hit_share_and_the_spared_lack_is_told(hit, spared, words):
    assert who(hit, spared) == [f"It shows only {words}."]


@pytest.mark.parametrize(
    ("hit", "spared"),
    [
        ("a", "a@H200"),
        ("a b", ""),
        ("r1_con4 r1_con64", "r1_con8"),
        ("a b", "c d a@H200"),
        ("a b c d e f g h i j", "k l a@H200"),
        ("r1_con64 r1_con128", "r1_con4 r1_con64@H200"),
    ],
)
def test_nothing_is_said_where_nothing_separates_them_or_chance_would(hit, spared):
    assert who(hit, spared) == []


def test_one_exception_among_many_does_not_hide_it():
    assert who("a b c d e", "f a@H200 b@H200 c@H200 d@H200") == ["It shows only on B200, not H200."]


def test_a_setting_or_a_speculative_config_can_be_what_they_share():
    def told(key, on, off):
        hit = [witness(name, old={key: on}) for name in "abc"]
        return sentences(commonalities(hit, [witness("d", old={key: off})]))[0]

    assert told("attention_dp", "true", "false") == "It shows only with attention_dp=true."
    assert "with speculative decoding" in told("server.speculative_algorithm", "EAGLE", "null")


def test_only_keys_that_are_a_choice_among_options_are_compared():
    values = {"tp": 3, "fixed": 1, "env.SET": 1, "image": 90, "port": 2, "hostname": 40}
    assert telling_keys(values) == ["tp", "env.SET", "hostname"]


@pytest.mark.parametrize(("earlier", "is_blamed"), [("rack-a", True), ("rack-z", False)])
def test_cases_that_went_bad_as_they_landed_on_one_host_blame_it(earlier, is_blamed):
    hit = [witness(name, 800, {"hostname": earlier}, {"hostname": "rack-z"}) for name in "abc"]
    found = commonalities(hit, [witness("d", old={"hostname": "rack-b"})])

    assert sentences(found) == ["It shows only on the host rack-z."]
    assert bool(list(shared_host(hit, found))) == is_blamed


def test_a_case_that_moved_half_as_far_is_neither_hit_nor_spared():
    levels = {"r1": 800, "flat": 990, "half": 900, "faster": 1300, "other-metric": None}
    witnesses = [witness(name, after) for name, after in levels.items()]

    sides = hit_and_spared([change()], change(), witnesses)

    assert [[one.lane.case_name for one in side] for side in sides] == [["r1"], ["flat", "faster"]]


@pytest.mark.parametrize(
    ("hit", "spared", "expected"),
    [
        ("", "nnn", None),
        ("", "y", (0, 1)),
        ("yyy", "ynn", None),
        ("yy", "ynn", (0, 1)),
        ("n", "", (1, 0)),
        ("yyyn", "", None),
        ("???", "??", None),
    ],
)
def test_a_difference_must_separate_the_cases_hit_from_the_spared(hit, spared, expected):
    """Each other case had the change (y), did not (n), or does not say (?)."""
    old, new = ({"result.ROCm": version} for version in ("7.1", "7.2"))
    configs = {"y": (old, new), "n": (old, old), "?": ({}, {})}
    sides = ([witness("other", 1000, *configs[one]) for one in side] for side in (hit, spared))

    found = list(coincidences(change(clues=[ROCM]), *sides))

    assert found == ([Coincidence("ROCm", *expected)] if expected else [])


def test_other_cases_are_looked_for_on_the_nights_around_a_change():
    before, after = windows(change(), ORDER)
    assert (before.last_rank, before.start, before.end) == (9, night(6), night(9.5))
    assert (after.first_rank, after.start, after.end) == (10, night(9.5), night(12.5))

    before, after = windows(change(fields={"bad_commit": "c9", "since": night(9.25)}), ORDER)
    assert night(9) < before.end < after.start < night(9.25)


def end(name, rate=1000, config=None, **workload):
    lane = lane_of(name)
    stated = Workload(**workload).over(replace(workload_in_name(lane.case_name), model=None))
    return End(lane, stated, run(config=config, **{RATE: rate}))


@pytest.mark.parametrize(
    ("old", "new", "is_like"),
    [
        (end("llama-8b"), end("Llama-3.1-8B", 900), True),
        (end("r1_con4_old"), end("r1_con4_new"), True),
        (end("smoke", model="acme/chat"), end("basic", model="/models/chat"), True),
        (end("smoke", config={"tp": "8"}), end("basic_tp8", config={"tp": "8"}), True),
        (end("smoke"), end("basic"), False),
        (end("a_chat_8b", model="acme/chat"), end("b_chat_8b", model="acme/coder"), False),
        (end("r1_con4"), end("r1_con4_fp8"), False),
        (end("r1_con4"), end("r1_con4_v2", 400), False),
        (end("r1_con4"), end("r1_con4_v2@H200"), False),
        (end("r1_big_con4"), end("r1_big_con8"), False),
        (end("r1", input_len=1024), end("r1_v2", input_len=8192), False),
        (end("r1", input_len=1024), end("r1_v2", input_len=1000), True),
    ],
)
def test_only_a_like_case_is_offered_as_the_new_name(old, new, is_like):
    assert bool(list(successors([old], [new]))) == is_like


def test_each_new_name_goes_to_the_stopped_case_that_is_most_like_it():
    stopped = [end("r1 long"), end("r1"), end("r1 short")]
    found = successors(stopped, [end("ci r1"), end("ci r1 long")])
    assert {one.case_name: one.new_name for one in found} == {
        "r1": "ci r1",
        "r1 long": "ci r1 long",
    }


def test_a_successor_begins_about_when_the_case_stops_and_goes_on():
    silence = change(good=20, bad=21, fields={"until": night(21) + timedelta(hours=12)})
    spans = {"old hand": (0, 40), "overlaps": (18, 40), "next": (21, 40), "much later": (30, 40)}
    lives = [
        Life(lane_of(name), night(start), night(last), 0, 0)
        for name, (start, last) in (spans | {"stopped too": (18, 20)}).items()
    ]
    assert [one.lane.case_name for one in began_then([silence], lives)] == ["overlaps", "next"]

"""Long case names are shown short, and stay apart."""

from hypothesis import given
from hypothesis import strategies as st

from data.model.short_names import ShortNames

JOB = "grok-2_fp8_online_serving"
POINT = "sglang_acme--grok-2-W4A8_random_in1024_out1024"


def test_what_a_sweeps_names_share_is_left_out():
    short = ShortNames([JOB, f"{JOB}_{POINT}_rate1", f"{JOB}_{POINT}_rate16"])

    assert short(f"{JOB} and {JOB}_{POINT}_rate16") == f"{JOB} and {JOB}_sglang…rate16"


@given(st.sets(st.lists(st.sampled_from(["a" * 12, "b" * 12, "c"]), max_size=9).map("_".join)))
def test_names_stay_apart(names):
    assert len(set(map(ShortNames(names), names))) == len(names)

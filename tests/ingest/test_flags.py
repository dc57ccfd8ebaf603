"""Printed options, and saved lists of packages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.flags import parse_flags
from ingest.packages import is_package_list, read_packages


@pytest.mark.parametrize(
    ("printed", "flags"),
    [
        ("a=1, b='x, y=2)', c=None, d=True)", {"a": "1", "b": "x, y=2)", "c": "null", "d": "true"}),
        (
            "'a': {'b': [1, (2, 3)], 'c': {}}, 'd': 2}",
            {"a.b": "[1, (2, 3)]", "a.c": "{}", "d": "2"},
        ),
        (
            "'kv': pkg.KV(role='both', more={'n': 8}), 'z': 1}",
            {"kv.role": "both", "kv.more.n": "8", "z": "1"},
        ),
        ("'mode': <Mode.FULL: (2, 1)>, 'z': 1}", {"mode": "FULL", "z": "1"}),
        (
            "a=1 b=Config(c='x', d=[1, 2]) e='y z'",
            {"a": "1", "b.c": "x", "b.d": "[1, 2]", "e": "y z"},
        ),
        ("run=<function f.<locals>.g at 0x7f>, z=1)", {"z": "1"}),
        (
            "names={'b', 'a'}, text=\"it's\", z=1)",
            {"names": "{'a', 'b'}", "text": "it's", "z": "1"},
        ),
        ("a=1), b=2", {"a": "1"}),
        ("a=1, b=Config(c='cut", {"a": "1", "b.c": "cut"}),
    ],
)
def test_nested_options_are_read_whole(printed, flags):
    assert parse_flags(printed) == flags


def test_what_is_nested_too_deeply_stays_text():
    [key] = parse_flags("a=A(" * 5000)
    assert key == "a.a.a.a.a.a.a.a"


NAMES = st.from_regex(r"[a-z_]{1,5}", fullmatch=True)
NUMBERS = st.integers() | st.lists(st.integers(), max_size=3)


@given(
    st.dictionaries(NAMES, st.dictionaries(NAMES, NUMBERS | st.text("ab ,=(){}[]<>:"), min_size=1))
)
def test_any_printed_dict_is_read_back(tree):
    expected = {f"{a}.{b}": str(value) for a, inner in tree.items() for b, value in inner.items()}
    assert parse_flags(repr(tree)[1:]) == expected


FREEZE = """\
# Editable install
-e git+https://example.com/vllm.git@abc1234#egg=vllm
FlashInfer_Python==0.5.2
torch @ https://example.com/torch-2.9.0%2Bcu129-cp312-cp312-linux_x86_64.whl#sha256=ab
deep-gemm @ git+https://example.com/DeepGEMM@f85ec64
local @ file:///build/local
"""
LIST = """\
Package           Version     Editable project location
----------------- ----------- -------------------------
deep_gemm         2.1
flashinfer-python 0.5.2
torch             2.9.0+cu129
vllm              0.11.0      /src/vllm
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("text", "engine"), [(FREEZE, "abc1234"), (LIST, "0.11.0")])
def test_a_saved_list_of_packages_gives_versions(tmp_path, text, engine, encoding):
    (path := tmp_path / "libs.txt").write_text(text, encoding, newline="\r\n")
    assert is_package_list(path)
    assert read_packages(path) == {
        "server.engine_version": engine,
        "versions.flashinfer-python": "0.5.2",
        "versions.torch": "2.9.0+cu129",
        "versions.deep-gemm": "f85ec64" if text is FREEZE else "2.1",
    }


@pytest.mark.parametrize(
    "text", ["", "tp 8\nep 4\n", "torch>=2\nnumpy==2.0\n", "a==1\nINFO ready\n"]
)
def test_another_file_is_no_list_of_packages(tmp_path, text):
    (path := tmp_path / "requirements.txt").write_text(text)
    assert not is_package_list(path)

"""The options that a program prints as a Python repr, such as `Namespace(a=1, b={'c': 2})`."""

import re

from data.model.records import Config

# Anything deeper is kept as the text that was printed.
MAX_DEPTH = 8
SPELLINGS = {"True": "true", "False": "false", "None": "null"}
_NAME = r"""[\s,]*+(?:(\w++)=|['"]([^'"]{1,200})['"]: ?|(\d+): )"""
_FIELD = re.compile(_NAME)
_NESTED = re.compile(rf"[\w.]*+[({{](?={_NAME})")
# pydantic parts its fields with a space alone.
_TOKEN = re.compile(
    r"""(?<!\w)b?(?:'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?)"""
    r"|(?P<opens>[(\[{]|<(?=\w))|(?P<closes>[)\]}]|(?<![-=])>)|(?P<parts>,| (?=\w++=))"
)
_MEMBER = re.compile(r"<\w+\.(\w+): .*>")


def parse_flags(text: str) -> Config:
    """The fields that follow an opening bracket, with dotted names for nested ones."""
    flags: Config = {}
    _read_fields(text, 0, (), flags)
    return flags


def _read_fields(text: str, at: int, path: tuple[str, ...], flags: Config) -> int:
    while field := _FIELD.match(text, at):
        names = *path, field[1] or field[2] or field[3]
        if len(names) < MAX_DEPTH and (nested := _NESTED.match(text, field.end())):
            at = _read_fields(text, nested.end(), names, flags) + 1
            continue
        at = _end_of_value(text, field.end())
        value = text[field.end() : at].strip()
        if member := _MEMBER.fullmatch(value):
            value = member[1]
        # A function or an object prints its address, which is no setting.
        if not value.startswith("<"):
            flags[".".join(names)] = _plain(value)
    return at


def _end_of_value(text: str, at: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, at):
        if token["opens"]:
            depth += 1
        elif depth == 0 and (token["closes"] or token["parts"]):
            return token.start()
        elif token["closes"]:
            depth -= 1
    return len(text)


def _plain(value: str) -> str:
    if value.startswith("{") and value.endswith("}") and ":" not in value:
        # A set of strings is printed in another order at each start.
        return "{" + ", ".join(sorted(value[1:-1].split(", "))) + "}"
    return SPELLINGS.get(value, value.strip("'\""))

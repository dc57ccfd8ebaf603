"""Fill the templates. Every value is escaped for the kind of document it goes into."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from data import text
from report.detail import incident_url, label, where

# An underscore inside a word is no emphasis, and case names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(item: object) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", text.one_line(str(item)))
    # The joiner keeps a name from notifying someone on GitHub.
    return escaped.replace("@", "@\u2060")


def _slack(item: object) -> str:
    return text.one_line(str(item)).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _fenced(block: str) -> Markup:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", block)))
    return Markup("\n".join([fence, *map(text.one_line, block.split("\n")), fence]))


_ESCAPES: dict[str, Callable[[object], object]] = {
    "md": markdown,
    "slack": _slack,
    "txt": lambda item: text.one_line(str(item)),
    "html": lambda item: item,
}


@cache
def _environment(kind: str) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=kind == "html",
        finalize=lambda item: item if isinstance(item, Markup) else _ESCAPES[kind](item),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers = (
        text.age,
        text.clip,
        text.count,
        text.number,
        text.short,
        text.signed,
        text.some,
        label,
        where,
    )
    environment.filters |= {helper.__name__: helper for helper in helpers} | {"fenced": _fenced}
    environment.globals["incident_url"] = incident_url
    return environment


def render(template: str, **values: object) -> str:
    return _environment(template.rpartition(".")[2]).get_template(template).render(**values)

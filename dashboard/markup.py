"""The parts that are plain HTML, which draws much sooner than a chart or a grid does.

They are macros in `templates/`, which escape all that they are given.
"""

import base64
import re
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2
import streamlit as st
from markupsafe import Markup, escape

from dashboard import filters, session
from data import text

TEMPLATES = Path(__file__).with_name("templates")


@cache
def asset(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def frame() -> None:
    st.html(TEMPLATES / "style.css")
    script(asset("frame.js"))


def script(code: str) -> None:
    """Run our own JavaScript. No user's text may be in it."""
    st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)


def show(template: str, macro: str, *arguments: object, **named: object) -> None:
    module = _environment().get_template(template).module
    st.html(str(getattr(module, macro)(*arguments, **named)))


def address(page: str, **query: object) -> str:
    """A link to one of our pages, narrowed as this one is."""
    stated = {key: item for key, item in query.items() if item is not None}
    prefix = st.get_option("server.baseUrlPath")
    return f"{prefix}/{page}?{urlencode(filters.in_link() | stated, doseq=True)}"


def embedded(image: bytes | str, kind: str) -> str:
    content = image.encode() if isinstance(image, str) else image
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _prose(words: str) -> Markup:
    """A sentence that is also printed in a terminal, where backticks stand around code."""
    safe = str(escape(words.replace(" %", "\N{NO-BREAK SPACE}%")))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", safe))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"address": address}
    environment.filters |= {
        "embedded": embedded,
        "signed": text.signed,
        "number": text.number,
        "short": text.short,
        "counted": text.count,
        "day": lambda day: f"{day.day} {day:%b}",
        "prose": _prose,
        "shortened": session.short,
    }
    return environment


def tone(is_worse: bool) -> str:
    return "worse" if is_worse else "better"

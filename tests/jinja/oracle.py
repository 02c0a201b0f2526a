"""Renders templates with Python's Jinja2 under the settings that Hugging Face gives chat templates.

Reads a JSON list of {"source", "variables", "now"} on stdin. Prints a JSON list with {"text"} or
{"error"} for each. Like tensai-host, it also allows from_json and the methods that change a list.
"""

import datetime
import functools
import json
import re
import sys
from typing import Any, NoReturn

import jinja2
import jinja2.sandbox

ENVIRONMENT = jinja2.sandbox.SandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)


def dump(value: object, ensure_ascii: bool = False, **style: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **style)


def reject(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


@functools.cache
def parse(source: str) -> jinja2.Template:
    # A generation block prints its body in a scope of its own, and so does a with block.
    return ENVIRONMENT.from_string(re.sub(r"(\{%[-+]?\s*(end)?)generation\b", r"\1with", source))


def render(source: str, variables: dict[str, object], now: int) -> dict[str, str]:
    clock = datetime.datetime.fromtimestamp(now).astimezone()
    try:
        text = parse(source).render(variables, raise_exception=reject, strftime_now=clock.strftime)
    except Exception as error:
        return {"error": str(error)}
    return {"text": text}


if __name__ == "__main__":
    ENVIRONMENT.filters.update(tojson=dump, from_json=json.loads)
    json.dump([render(**job) for job in json.load(sys.stdin.buffer)], sys.stdout)

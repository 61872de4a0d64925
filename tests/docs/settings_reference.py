"""Writes the reference in docs/settings.md from the settings classes.

Run `python -m tests.docs.settings_reference` after changing a setting.
"""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from motewatch_services.settings import Settings

PAGE = Path(__file__).parents[2] / "docs/settings.md"
MARK = "<!-- The rest is written by `python -m tests.docs.settings_reference`. -->\n"


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(_tables(Settings, ""))


def _tables(model, table):
    """The table of one class's settings, then those of the classes inside it."""
    descriptions, rows, inner = _descriptions(model), [], []
    for name, field in model.model_fields.items():
        name_in_file = field.alias or name
        for section in _sections(field.annotation):
            inner += _tables(section, f"{table}.{name_in_file}".lstrip("."))
        if not isinstance(field.default, BaseModel):
            meaning = " ".join([*descriptions.get(name, "").split(), *_choices(field)])
            assert meaning, f"{model.__name__}.{name} has no docstring"
            rows.append(f"| `{name_in_file}` | {_default(field)} | {meaning.replace('|', '/')} |\n")
    head = f"\n## {table or 'General'}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
    return [head, *rows, *inner] if rows else inner


def _sections(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for part in get_args(annotation) for section in _sections(part)]


def _descriptions(model):
    """The docstring below each field, in the class or one that it inherits from."""
    ours = [base for base in reversed(model.__mro__) if base.__module__.startswith("motewatch")]
    bodies = [ast.parse(inspect.getsource(base)).body[0].body for base in ours]
    return {
        field.target.id: below.value.value
        for body in bodies
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _choices(field):
    if get_origin(field.annotation) is not Literal:
        return []
    return ["One of " + ", ".join(f"`{choice}`" for choice in get_args(field.annotation)) + "."]


def _default(field):
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, (), [], {}):
        return ""
    return f"`{json.dumps(to_jsonable_python(field.default), ensure_ascii=False)}`"


if __name__ == "__main__":
    PAGE.write_text(page())

"""The one exception that is meant for users, and pydantic's errors in plain words."""

import re

from pydantic import ValidationError

_SECRET = re.compile("://|token|password")
_PLAIN_WORDS = {
    "missing": "missing",
    "string_type": "must be text",
    **dict.fromkeys(("dict_type", "model_type"), "must be an object with named fields"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
}


class Refusal(ValueError):
    """Something the user can put right. Its message is one line that names the cause."""


def explain(error: ValidationError) -> str:
    """One line on the first thing that pydantic objected to: the field, the rule and the value."""
    first = error.errors(include_url=False)[0]
    # Pydantic adds the member of a union to the path, as in `time.float` or `list[int]`.
    path = [part for part in map(str, first["loc"]) if part not in ("", "float")]
    field = ".".join(part for part in path if "[" not in part)
    rule = _PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
    if field in ("time", "until") and first["type"].startswith("float"):
        rule = "must be Unix seconds or ISO 8601"
    given = first["input"]
    # An unknown key may be a misspelt password, and a URL may hold one.
    private = first["type"] == "extra_forbidden" or _SECRET.search(f"{field} {given!s:.200}")
    shown = field and isinstance(given, str | int | float | None) and not private
    value = f" (got {given!r:.60})" if shown else ""
    return f"{field}: {rule}{value}".removeprefix(": ")

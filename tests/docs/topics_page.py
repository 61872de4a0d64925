"""Writes docs/topics.md from the classes of the messages: `python -m tests.docs.topics_page`."""

from pathlib import Path

from motewatch.messages.inputs import INPUTS
from motewatch.messages.outputs import Status
from motewatch_services import workers
from motewatch_services.runtime.job import COMMON_OUTPUTS

PAGE = Path(__file__).parents[2] / "docs/topics.md"
TEXT = """\
<!-- Written by `python -m tests.docs.topics_page`. Change the classes, not this page. -->
# Topics and their fields

Each topic follows `motewatch/{{site}}/`. [Messages](messages.md) says how to use them, and the
gateway's `/docs` describes every field.

## Inputs

Required fields are in bold.

| Topic | What | Fields |
|---|---|---|
{inputs}

## Outputs

| Topic | Retained | What | Fields |
|---|---|---|---|
{outputs}

Each service's own `motewatch/status/{{service}}` is retained, with `{status}`.
"""


def render():
    kinds = [kind for name in workers.NAMES for kind in workers.job(name).outputs]
    kinds = dict.fromkeys([*kinds, *COMMON_OUTPUTS])
    return TEXT.format(
        inputs="\n".join(input_line(topic, spec) for topic, spec in INPUTS.items()),
        outputs="\n".join(output_line(kind) for kind in kinds if kind.nature in ("state", "event")),
        status=fields(Status),
    )


def input_line(topic, spec):
    required = spec.row.__required_keys__
    names = (f"**`{name}`**" if name in required else f"`{name}`" for name in spec.types)
    return f"| `{topic}` | {summary(spec.row)} | {', '.join(names)} |"


def output_line(kind):
    topic = "/".join([kind.topic, *(f"{{{key}}}" for key in kind.keys)])
    retained = "yes" if kind.nature == "state" else "no"
    return f"| `{topic}` | {retained} | {summary(kind)} | `{fields(kind)}` |"


def fields(kind):
    return ", ".join(field.alias or name for name, field in kind.model_fields.items())


def summary(documented):
    return " ".join(documented.__doc__.split("\n\n")[0].split()).removesuffix(".")


if __name__ == "__main__":
    PAGE.write_text(render())

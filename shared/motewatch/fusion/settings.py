"""The settings of the fusion job."""

from typing import Annotated

from pydantic import ConfigDict, Field

from motewatch.messages import limits
from motewatch.settings import Section

WHOLE_SITE = "site"
"""The name of the one group that there is when none is set."""

Id = Annotated[str, Field(min_length=1, max_length=limits.ID_CHARACTERS, pattern=r"^[^\x00]*$")]


class FusionSettings(Section):
    """Which sensors are redundant, and how their group's state is learned."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    method: str = "default"
    """The classifier of states: `default` (DAG-SVM), `plain-dag-svm`, `svm`, or `module:Class`
    for any scikit-learn classifier."""
    groups: dict[Id, Annotated[list[Id], Field(min_length=1)]] = Field({})
    """The nodes of each group. With none set, a group named `site` fuses the sensors that
    have been seen to measure the same thing."""
    features: tuple[str, ...] = ()
    """The attributes from which states are learned; if empty, those that tell the states apart."""
    examples: int = Field(1_000, ge=64, le=20_000)
    """The most labelled examples that a group keeps; its commonest state is thinned first."""
    recent: int = Field(2_000, ge=10, le=100_000)
    """How many of its latest fused values a group keeps for labels that arrive late."""

"""What the settings of every job have in common. Each job's own are in its package."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the settings file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

"""What the runner needs to know about a worker."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from motewatch.messages.outputs import Message, Progress, Rejected, Transition
from motewatch_services.settings import Settings, SiteSettings

if TYPE_CHECKING:
    from motewatch.parsing import Parsed
    from motewatch.stream.processor import Processor
    from motewatch_services.runtime.store.results import Results

Parser = Callable[[str, Sequence[bytes], Sequence[float]], "Parsed"]
"""Takes a kind, its payloads and their times of arrival."""

COMMON_OUTPUTS: tuple[type[Message], ...] = (Rejected, Transition, Progress)
"""Every worker may give these, beside its own."""


class Follower(Protocol):
    def turn(self, sites: Collection[str]) -> None:
        """Called on every turn of the runner's loop, in its thread. It must not block."""


@dataclass(frozen=True)
class Job:
    """Light to import: the processor's code is loaded when its first site appears."""

    name: str
    """Also the table of the settings that its processor takes."""
    processor: str
    """As `module:Class`."""
    inputs: tuple[str, ...]
    outputs: tuple[type[Message], ...]
    borrowed: tuple[str, ...] = ()
    """Further inputs, whose malformed messages another worker reports."""
    also_takes: tuple[str, ...] = ()
    """Further tables of the settings that the processor takes."""
    parser: str = "motewatch.parsing:parse"
    preload: Callable[[Settings], Iterable[tuple[str, str, bytes]]] = lambda _: ()
    """The `site, kind, payload` of messages to take at each start."""
    follower: Callable[[Settings, "Results"], Follower] | None = None
    """Passes stored results on to somewhere other than the broker."""
    known_kinds: frozenset[str] = frozenset()
    """If given, this worker rejects each message under our prefix that is of no such kind."""

    @property
    def messages(self) -> dict[str, type[Message]]:
        return {kind.topic: kind for kind in (*self.outputs, *COMMON_OUTPUTS)}

    @cached_property
    def retained_inputs(self) -> set[str]:
        """The `borrowed` kinds that are other services' retained messages."""
        from motewatch.messages.inputs import INPUTS  # it loads polars

        return set(self.borrowed) - INPUTS.keys()

    def build(self, settings: SiteSettings) -> "Processor":
        tables = [getattr(settings, name) for name in (self.name, *self.also_takes)]
        processor: Processor = resolve_name(self.processor)(*tables)
        return processor

    def load(self) -> Parser:
        """Import the job's code, and return its parser."""
        resolve_name(self.processor)
        parser: Parser = resolve_name(self.parser)
        return parser


def kinds_of(jobs: Iterable[Job]) -> frozenset[str]:
    """Every level below a site that these jobs, or the simulator, read or write."""
    used = {kind for job in jobs for kind in (*job.inputs, *job.borrowed, *job.messages)}
    return frozenset(used - {"status"} | {"reset", "truth", "control"})

"""Commands with a subcommand per job: `analyze` and `compare`."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Any

from typer import Typer

if TYPE_CHECKING:
    from motewatch_services.settings import SiteSettings

Declared = Callable[..., None]


def section_of(settings: "SiteSettings", job: str) -> Any:
    """A job's own settings. Those of fingerprints are under the positions worker's."""
    return getattr(settings.positions if job == "fingerprints" else settings, job)


def subcommands(app: Typer, run: Callable[..., None]) -> Callable[[Declared], None]:
    """A decorator that makes a command of a job's name, help and further files.

    `run` takes the job's name, those files by flag, the main file, and the flags that all share.
    """
    _, _, file, *shared = signature(run).parameters.values()

    def register(declared: Declared) -> None:
        own = signature(declared).parameters

        def command(**flags: Any) -> None:
            run(declared.__name__, {name: flags.pop(name) for name in own}, **flags)

        flags = [file, *own.values(), *shared]
        vars(command)["__signature__"] = signature(declared).replace(parameters=flags)
        app.command(declared.__name__, help=declared.__doc__)(command)

    return register

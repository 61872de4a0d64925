"""Child processes that are started again when they die, and that never outlive their parent."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn, Self

from setproctitle import getproctitle, setproctitle

from motewatch.errors import Refusal

log = logging.getLogger(__name__)

SHORTEST_BACK_OFF, LONGEST_BACK_OFF = 0.25, 5.0
"""Seconds before a restart. The wait doubles each time that a child dies young. It stays short,
since a restart is cheap and several services may be waiting for it."""
STEADY_SECONDS = 30.0
"""A child that has lived this long did start properly, so its back-off begins afresh."""
STOP_SECONDS = 20.0
"""How long a child that is asked to stop has for saving its state, before it is killed."""

# A forked child shares the libraries that its parent has imported, which are most of its memory.
# Only on Linux are the system's own libraries safe to use after a fork.
_PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Child:
    """A function that runs in a process of its own. `ps` shows it as `motewatch NAME`."""

    def __init__(self, name: str, function: Callable[[], None]) -> None:
        self.name, self.function = name, function
        self.log_file: Path | None = None
        """Where it writes its errors, if not where we do."""
        self._back_off = SHORTEST_BACK_OFF
        self._restart_at: float | None = None
        self._process: BaseProcess
        self._start()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    @property
    def failed(self) -> bool:
        """Whether it has ended with an error of its own, and not by a signal."""
        return (self._process.exitcode or 0) > 0

    @property
    def ending(self) -> str:
        """For the user, once it has ended."""
        advice = f" (see {self.log_file})" if self.log_file else ""
        return f"{self.name} ended with code {self._process.exitcode}{advice}"

    def signal(self, number: int) -> None:
        if self.alive and self._process.pid:
            os.kill(self._process.pid, number)

    def ask_to_stop(self) -> None:
        self._process.terminate()
        self._signal_group(signal.SIGCONT)  # a paused process would not see the request

    def wait_or_kill(self, deadline: float) -> None:
        self._process.join(max(0, deadline - time.monotonic()))
        self._signal_group(signal.SIGKILL)
        self._process.kill()
        self._process.join()

    def revive(self) -> None:
        """Call often. If the child has died, it is started again once its back-off has passed."""
        now = time.monotonic()
        if self.alive:
            return
        if self._restart_at is None:
            self._signal_group(signal.SIGKILL)
            longer = min(2 * self._back_off, LONGEST_BACK_OFF)
            self._back_off = SHORTEST_BACK_OFF if now - self.started > STEADY_SECONDS else longer
            self._restart_at = now + self._back_off
            log.warning("%s; starting it again", self.ending)
        elif now >= self._restart_at:
            self._process.close()
            self._start()

    def _start(self) -> None:
        self.started = time.monotonic()
        self._restart_at = None
        arguments = self.name, self.function, os.getpid()
        self._process = _PROCESSES.Process(target=_child_main, args=arguments)  # type: ignore[attr-defined]
        self._process.start()

    def _signal_group(self, number: int) -> None:
        """The child's process group also holds whatever the child has started."""
        with suppress(ProcessLookupError, PermissionError):
            if self._process.pid:
                os.killpg(self._process.pid, number)


class Supervisor:
    """Starts children in stages, and on leaving stops the stages last to first."""

    def __init__(self) -> None:
        self._stages: list[list[Child]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for stage in reversed(self._stages):
            stop(stage)

    @property
    def children(self) -> list[Child]:
        return [child for stage in self._stages for child in stage]

    def dismiss(self, child: Child) -> None:
        """Stop it for good."""
        stop([child])
        self._stages = [[each for each in stage if each is not child] for stage in self._stages]

    def exit_if_any_failed(self) -> None:
        """Call while starting. A child that cannot even start would only fail again."""
        for child in self.children:
            if child.failed:  # one with no log of its own has said why
                sys.exit(f"motewatch: {child.ending}" if child.log_file else 1)

    def revive(self) -> None:
        for child in self.children:
            child.revive()

    def start(self, functions: Mapping[str, Callable[[], None]]) -> list[Child]:
        """Start each function under its name, as one stage."""
        self._stages.append([Child(name, function) for name, function in functions.items()])
        return self._stages[-1]


def stop(children: list[Child]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.wait_or_kill(deadline)


def tethered(command: Sequence[str]) -> list[str]:
    """The command, with a shell beside it that stops it when its standard input is closed.

    So it does not outlive whoever holds the other end of that pipe, even one that is killed.
    """
    # A background shell waits for the end of the input, and then kills the pid `$$`, which `exec`
    # has given to the command. It reads a copy, since a background job gets no standard input.
    script = 'exec 3<&0; { read _ <&3; kill $$; } 2>/dev/null & exec "$@"'
    return ["/bin/sh", "-c", script, "sh", *command]


def become(command: Sequence[str], folder: Path, errors: Path) -> NoReturn:
    """In a child: give the process over to another program, and with it all of Python's memory."""
    parent = multiprocessing.parent_process()
    assert parent, "only a `Child` has a supervisor to be tethered to"
    os.dup2(parent.sentinel, 0)
    with errors.open("wb") as file:
        os.dup2(file.fileno(), 2)
    os.chdir(folder)
    program, *_ = words = tethered(command)
    os.execv(program, words)


def _child_main(name: str, function: Callable[[], None], parent: int) -> None:
    # In a session of its own, the child does not see Ctrl-C, and is stopped in its turn.
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Padded to fill the old title, or tools such as psutil would take it for a single word.
    setproctitle(f"motewatch {name}".ljust(len(getproctitle()) + 1))
    threading.Thread(target=_stop_when_orphaned, args=(parent,), daemon=True).start()
    try:
        function()
    except Refusal as refusal:
        sys.exit(f"motewatch: {refusal}")


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)

"""Runs programs, either to their end or in the background."""

import contextlib
import os
import re
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Any, Callable, Mapping, Sequence

from bench.lab.environment import DEADLINE_SECONDS, Failure, T, wait_until

Argv = Sequence[object]
Environment = Mapping[str, object]

# Each of larder's daemons logs this once it serves.
LARDER_READY = r"\bready\b"


def _environment(extra: Environment | None) -> dict[str, str]:
    return {**os.environ, **{name: str(value) for name, value in (extra or {}).items()}}


def run(*argv: object, env: Environment | None = None, **options: Any) -> subprocess.CompletedProcess:
    """Calls subprocess.run, by default with no input and with the output captured as text. `env` adds variables."""
    defaults: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    return subprocess.run([str(word) for word in argv], env=_environment(env), **{**defaults, **options})


def check_exit(result: subprocess.CompletedProcess) -> subprocess.CompletedProcess:
    if result.returncode != 0:
        raise Failure(f"{' '.join(result.args)} exited with {result.returncode}:\n{result.stderr}\n{result.stdout}")
    return result


class Process:
    """A program in a process group of its own, with its stdout and stderr in one log.

    `ready` is a pattern that its log matches once it has started. The options go to subprocess.Popen.
    """

    def __init__(self, argv: Argv, log_path: Path, env: Environment | None = None, ready: str = "",
                 **options: Any) -> None:
        self.argv = [str(word) for word in argv]
        self.name = log_path.stem
        self.pid = 0  # This is 0 until the first start.
        self._log_path = log_path
        self._log_start = 0
        self._ready = ready
        self._options = {"stdin": subprocess.DEVNULL, "env": _environment(env), **options}

    def start(self, wait: bool = True) -> "Process":
        self.kill()
        with self._log_path.open("ab") as log:
            self._log_start = log.tell()
            options: dict[str, Any] = {"stdout": log, "stderr": log, **self._options}
            self._child = subprocess.Popen(self.argv, start_new_session=True, **options)
        self.pid = self._child.pid
        if wait:
            self.wait_until(self.is_ready, "to be ready")
        return self

    def restart(self) -> "Process":
        """Kills it if it still runs, and starts the same command again."""
        return self.start()

    def is_ready(self) -> object:
        return re.search(self._ready, self.log)

    @property
    def log(self) -> str:
        """Returns what it has written since its latest start."""
        return self._log_path.read_bytes()[self._log_start:].decode(errors="replace")

    def whole_log(self) -> str:
        return self._log_path.read_text(errors="replace") if self._log_path.exists() else ""

    def failure(self, what: str) -> Failure:
        return Failure(f"{self.name} {what}:\n{self.log[-2000:]}")

    @property
    def exit_code(self) -> int | None:
        """Returns None while it runs, and minus the signal's number if a signal ended it."""
        if self._child.returncode is not None:
            return int(self._child.returncode)
        # It stays a zombie until kill(), so that its id cannot come to name another process group.
        status = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if status is None:
            return None
        return status.si_status if status.si_code == os.CLD_EXITED else -status.si_status

    @property
    def running(self) -> bool:
        return self.pid != 0 and self.exit_code is None

    def children(self) -> list[int]:
        """Returns the ids of its live child processes."""
        pids: list[int] = []
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                pids += map(int, (task / "children").read_text().split())
        return sorted(pid for pid in pids if _stat(pid)[0] != "Z")

    def wait_until(self, condition: Callable[[], T], what: str, interval: float | None = None) -> T:
        """Like the function wait_until(), but fails at once if the process ends."""
        def holds() -> T:
            exit_code = self.exit_code
            value = condition()
            if not value and exit_code is not None:
                raise self.failure(f"exited with {exit_code}")
            return value
        return wait_until(holds, f"{self.name} {what}", interval=interval)

    def wait_for_log(self, pattern: str) -> re.Match[str] | None:
        return self.wait_until(lambda: re.search(pattern, self.log), f"to log {pattern!r}")

    def wait(self, timeout: float = DEADLINE_SECONDS) -> int | None:
        wait_until(lambda: not self.running, f"{self.name} to exit", timeout)
        return self.exit_code

    def signal(self, number: int) -> None:
        """Signals the process alone, and not its children. Requires that it has been started."""
        assert self.pid != 0
        os.kill(self.pid, number)

    def terminate(self) -> int | None:
        """Sends SIGTERM, and returns the exit code."""
        self.signal(SIGTERM)
        return self.wait()

    def kill(self) -> None:
        """Sends SIGKILL to the process and all of its children, and waits until they are dead."""
        if self.pid != 0 and self._child.returncode is None:
            os.killpg(self.pid, SIGKILL)
            wait_until(lambda: not _group_lives(self.pid), f"the processes of {self.name} to die")
            with self._child:  # Leaving this block closes any pipes and reaps the process.
                pass

    def pause(self) -> None:
        self.signal(SIGSTOP)
        wait_until(lambda: is_paused(self.pid), f"{self.name} to stop")

    def resume(self) -> None:
        self.signal(SIGCONT)


def _stat(pid: int | str) -> list[str]:
    """Returns the fields of /proc/PID/stat, from the state on. A process that is gone reads as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z", "0", "0"]


def is_paused(pid: int) -> bool:
    return _stat(pid)[0] == "T"


def _group_lives(group: int) -> bool:
    stats = (_stat(name) for name in os.listdir("/proc") if name.isdigit())
    return any(state != "Z" and int(its_group) == group for state, _, its_group, *_ in stats)

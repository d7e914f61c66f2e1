"""Child processes that never outlive a test, and whose sanitizer reports fail it."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from .environment import DEADLINE_SECONDS, wait_until

_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: |Assertion '.*' failed")


def _environment(extra):
    return {**os.environ, "UBSAN_OPTIONS": "print_stacktrace=1", **{k: str(v) for k, v in (extra or {}).items()}}


def _check_sanitizers(name, log):
    if found := _SANITIZER_REPORT.search(log):
        raise AssertionError(f"a sanitizer stopped {name}:\n{log[max(0, found.start() - 200):][:8000]}")


def run(*argv, check=True, env=None, text=True, timeout=2 * DEADLINE_SECONDS, **options):
    """subprocess.run with captured output. `env` adds to the environment; `check` demands exit code 0."""
    argv = [str(word) for word in argv]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(argv, env=_environment(env), text=text, timeout=timeout, **options)
    errors = result.stderr.decode(errors="replace") if isinstance(result.stderr, bytes) else result.stderr or ""
    _check_sanitizers(argv[0], errors)
    if check and result.returncode != 0:
        raise AssertionError(f"{' '.join(argv)} exited with {result.returncode}:\n{errors}\n{result.stdout}")
    return result


class Process:
    """A program in a process group of its own, with its stdout and stderr in one log."""

    def __init__(self, argv, log_path, env=None, **options):
        self.argv = [str(word) for word in argv]
        self.name = Path(log_path).stem
        self.pid = None
        self._log_path = Path(log_path)
        self._log_start = 0
        self._options = {"stdin": subprocess.DEVNULL, "env": _environment(env), **options}
        self._child = None

    def start(self, wait=True):
        self._reap()
        with self._log_path.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(self.argv, stdout=log, stderr=log, start_new_session=True, **self._options)
        self.pid = self._child.pid
        if wait:
            self.wait_until(self.is_ready, "to be ready")
        return self

    def is_ready(self):
        return True

    @property
    def log(self):
        """What it has written since its latest start."""
        return self._log_path.read_bytes()[self._log_start:].decode(errors="replace")

    def log_tail(self):
        return self._whole_log()[-6000:]

    @property
    def exit_code(self):
        """None while it runs; minus the signal's number if one ended it."""
        if self._child.returncode is not None:
            return self._child.returncode
        # It stays a zombie until _reap(), so that its id cannot come to name another process group.
        status = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if status is None:
            return None
        return status.si_status if status.si_code == os.CLD_EXITED else -status.si_status

    @property
    def running(self):
        return self.exit_code is None

    def fate(self):
        if self._child is None:
            return "never started"
        return "running" if self.running else f"ended with {self.exit_code}"

    def children(self):
        """The ids of its live child processes."""
        pids = []
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                pids += map(int, (task / "children").read_text().split())
        return sorted(pid for pid in pids if _state(pid) != "Z")

    def wait_until(self, condition, what):
        """Like wait_until(), but fails at once if the process ends."""
        def holds():
            exit_code = self.exit_code
            value = condition()
            assert value or exit_code is None, f"{self.name} exited with {exit_code}:\n{self.log_tail()}"
            return value
        return wait_until(holds, f"{self.name} {what}")

    def wait_for_log(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log), f"to log {pattern!r}")

    def wait(self, timeout=DEADLINE_SECONDS):
        wait_until(lambda: not self.running, f"{self.name} to exit", timeout)
        return self.exit_code

    def signal(self, number):
        """Signals the process alone, not its children."""
        os.kill(self.pid, number)

    def terminate(self):
        """SIGTERM; returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """kill -9 of the process and all of its children."""
        self._reap()

    def pause(self):
        self.signal(signal.SIGSTOP)
        wait_until(lambda: is_paused(self.pid), f"{self.name} to stop")

    def resume(self):
        self.signal(signal.SIGCONT)

    def restart(self):
        """kill -9 if it still runs, then the same command again."""
        return self.start()

    def close(self):
        if self._child and self.running:
            # A clean exit is what makes LeakSanitizer look.
            os.killpg(self.pid, signal.SIGCONT)
            self.signal(signal.SIGTERM)
            deadline = time.monotonic() + 5
            wait_until(lambda: not self.running or time.monotonic() > deadline)
        self._reap()
        _check_sanitizers(self.name, self._whole_log())

    def _whole_log(self):
        return self._log_path.read_text(errors="replace") if self._log_path.exists() else ""

    def _reap(self):
        if self._child and self._child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            wait_until(lambda: not _group_lives(self.pid), f"the processes of {self.name} to die")
            self._child.wait()


def _stat(pid):
    """The fields of /proc/PID/stat from the state on. A process that is gone reads as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return ["Z", "0", "0"]


def _state(pid):
    return _stat(pid)[0]


def is_paused(pid):
    return _state(pid) == "T"


def _group_lives(group):
    stats = (_stat(name) for name in os.listdir("/proc") if name.isdigit())
    return any(state != "Z" and int(its_group) == group for state, _, its_group, *_ in stats)

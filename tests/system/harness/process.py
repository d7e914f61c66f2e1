"""Runs programs for a test, and fails the test if a sanitizer reports on one of them."""

import contextlib
import os
import re
import signal

from bench.lab import process
from bench.lab.environment import DEADLINE_SECONDS, Failure

_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: |Assertion [`'].*' failed")

os.environ["UBSAN_OPTIONS"] = "print_stacktrace=1"


def _check_sanitizers(name, log):
    if found := _SANITIZER_REPORT.search(log):
        raise AssertionError(f"a sanitizer stopped {name}:\n{log[max(0, found.start() - 200):][:8000]}")


def run(*argv, check=True, timeout=2 * DEADLINE_SECONDS, **options):
    """Runs a program to its end. With `check`, its exit code must be 0."""
    result = process.run(*argv, timeout=timeout, **options)
    errors = result.stderr.decode(errors="replace") if isinstance(result.stderr, bytes) else result.stderr or ""
    _check_sanitizers(argv[0], errors)
    return process.check_exit(result) if check else result


class Process(process.Process):
    def status(self):
        if not self.pid:
            return "never started"
        return "running" if self.running else f"ended with {self.exit_code}"

    def close(self):
        if self.running:
            # LeakSanitizer checks only on a clean exit, so the program gets a few seconds to make one.
            os.killpg(self.pid, signal.SIGCONT)
            self.signal(signal.SIGTERM)
            with contextlib.suppress(Failure):
                self.wait(timeout=5)
        self.kill()
        _check_sanitizers(self.name, self.whole_log())

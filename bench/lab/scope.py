"""Ends processes and removes temporary folders, however the code that made them ends."""

import contextlib
import tempfile
from pathlib import Path
from typing import Callable, Iterator


class Scopes:
    """A stack of scopes. Whatever is made belongs to the innermost one."""

    def __init__(self) -> None:
        self._scopes: list[contextlib.ExitStack] = []

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            self._scopes.append(stack)
            stack.callback(self._scopes.pop)
            yield

    def at_scope_exit(self, cleanup: Callable[[], object]) -> None:
        """Requires an open scope. Clean-ups run in reverse order."""
        self._scopes[-1].callback(cleanup)

    def folder(self, parent: Path | str = "/dev/shm") -> Path:
        """Makes an empty folder, by default in memory."""
        folder = tempfile.TemporaryDirectory(prefix="larder-lab-", dir=parent)
        self.at_scope_exit(folder.cleanup)
        return Path(folder.name)

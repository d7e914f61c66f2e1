"""What the system tests stand on. A test takes the `lab` fixture and starts everything through it."""

from .environment import BUILD, ROOT, SANITIZED, binary, data_file, free_port, require, unavailable, wait_until
from .fake_upstream import FakeUpstream, Request
from .lab import Lab
from .messages import ask, ask_raw, frame, make_query, rdata, read_frame, respond
from .process import Process, run
from .programs import Larderd, Nsd, Resolver

__all__ = [
    "BUILD", "ROOT", "SANITIZED", "binary", "data_file", "free_port", "require", "unavailable", "wait_until",
    "FakeUpstream", "Request",
    "Lab",
    "ask", "ask_raw", "frame", "make_query", "rdata", "read_frame", "respond",
    "Process", "run",
    "Larderd", "Nsd", "Resolver",
]

"""What the system tests share, on top of bench/lab/. A test starts everything through the `lab` fixture."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))  # This lets `bench.lab` be imported from any folder.

from bench.lab.environment import BUILD, ROOT, wait_until
from bench.lab.network import ask_raw, frame, free_port, http_get, read_frame

from .environment import SANITIZED, binary, data_file, require, unavailable
from .lab import Lab
from .messages import ask, make_query, rdata, respond
from .process import run

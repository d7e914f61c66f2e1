"""A client of larderd that does not use liblarder, and so can break the protocol."""

import contextlib
import fcntl
import mmap
import os
import socket
import struct

from harness.control import ATTACH, request

CONTROL_BYTES = 4096
RING_BYTES = CONTROL_BYTES + (512 << 10)


class RawClient(contextlib.closing):
    """Speaks the control protocol by hand."""

    def __init__(self, lab):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(str(lab.cache_dir / "control"))
        self.socket.settimeout(30)
        super().__init__(self.socket)

    def __enter__(self):
        return self

    def attach(self, size=RING_BYTES, seals=fcntl.F_SEAL_SHRINK, copies=1, packet=request(ATTACH)):
        with open(os.memfd_create("larder-ring", os.MFD_ALLOW_SEALING), "r+b") as file:
            file.truncate(size)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
            self.ring = mmap.mmap(file.fileno(), size)
            socket.send_fds(self.socket, [packet], [file.fileno()] * copies)
        return self

    def publish(self, data, head):
        self.ring[CONTROL_BYTES:CONTROL_BYTES + len(data)] = data
        self.ring[:4] = struct.pack("<I", head)

    def last_error(self):
        with contextlib.suppress(ConnectionResetError):
            return self.socket.recv(4096)[16:].decode()
        return self.socket.recv(4096)[16:].decode()

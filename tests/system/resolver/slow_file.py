"""Mounts a FUSE file that passes reads and appends on to a real one. Pausing this process is a disk that stands still.

Usage, in a private mount namespace: slow_file.py REAL_FILE MOUNT_POINT. The structures are those of linux/fuse.h.
"""

import ctypes
import errno
import os
import stat
import struct
import sys

GETATTR, OPEN, READ, WRITE, INIT = 3, 14, 15, 16, 26
UNANSWERED = {2, 36, 42}  # These are FORGET, INTERRUPT and BATCH_FORGET.
DIRECT_IO = 1
MAX_WRITE_BYTES = 1 << 17


def answer(file, opcode, body):
    """Returns the body of the reply, or None if the operation is not supported."""
    if opcode == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, MAX_WRITE_BYTES)
    if opcode == GETATTR:
        return struct.pack("16x2Q44x2I20x", 1, os.fstat(file).st_size, stat.S_IFREG | 0o644, 1)
    if opcode == OPEN:
        return struct.pack("8xI4x", DIRECT_IO)
    if opcode == READ:
        offset, size = struct.unpack_from("8xQI", body)
        return os.pread(file, size, offset)
    if opcode == WRITE:
        return struct.pack("I4x", os.write(file, body[40:]))
    return None


def main(real_file, mount_point):
    file, device = os.open(real_file, os.O_RDWR | os.O_APPEND), os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode={stat.S_IFREG:o},user_id={os.getuid()},group_id={os.getgid()}"
    if ctypes.CDLL(None, use_errno=True).mount(b"slow", mount_point.encode(), b"fuse", 0, options.encode()) != 0:
        sys.exit(f"cannot mount: {os.strerror(ctypes.get_errno())}")
    print("ready", flush=True)
    while True:
        request = os.read(device, 2 * MAX_WRITE_BYTES)
        opcode, unique = struct.unpack_from("4xIQ", request)
        if opcode not in UNANSWERED:
            body = answer(file, opcode, request[40:])
            error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
            os.write(device, struct.pack("IiQ", 16 + len(body), error, unique) + body)


if __name__ == "__main__":
    main(*sys.argv[1:])

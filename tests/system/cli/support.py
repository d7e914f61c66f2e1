"""Fills a cache and reads it back, using only the larder command."""

import contextlib
import json
import os
import pty
import struct
import subprocess

import dns.edns
import dns.flags
import dns.message

from harness import binary, frame, make_query, respond

SOA = "example. 300 SOA ns.example. admin.example. 1 2 3 4 300"


def response(name, rdtype, *records, ad=False, cd=False, do=False, options=(), **sections):
    message = respond(make_query(name, rdtype), *records, **sections)
    message.flags |= (dns.flags.AD if ad else 0) | (dns.flags.CD if cd else 0)
    if do or options:
        message.use_edns(0, dns.flags.DO if do else 0, options=list(options))
    return message.to_wire(max_size=65535)


def address(name, ip="192.0.2.1", ttl=300, **options):
    return response(name, "A", f"{name} {ttl} A {ip}", **options)


def denial(name, rdtype="A", rcode="NXDOMAIN"):
    return response(name, rdtype, authority=[SOA], rcode=rcode)


def subnet(network, length, scope):
    return [dns.edns.ECSOption(network, length, scope)]


def numbered(template, count):
    """Returns copies of a response whose first label is "000000", each with another number there. Far faster than
    dnspython."""
    return [template.replace(b"000000", b"%06d" % number, 1) for number in range(count)]


def wire_file(responses):
    return b"".join(map(frame, responses))


def split_wire_file(data):
    position = 0
    while position < len(data):
        (size,) = struct.unpack_from("!H", data, position)
        yield data[position + 2:position + 2 + size]
        position += 2 + size


def load(lab, content, *flags, check=True):
    """Loads bytes, text or a list of responses from a file. The result has the JSON report as `report`."""
    path = lab.path / "input"
    content = wire_file(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    result = lab.cli("load", path, "--json", *flags, check=check)
    result.report = json.loads(result.stdout) if result.stdout else None
    return result


def objects(lab, *arguments, **options):
    return [json.loads(line) for line in lab.cli(*arguments, "--json", **options).stdout.splitlines()]


def questions(lab, *filters):
    return sorted(f"{entry['name']} {entry['type']}" for entry in objects(lab, "dump", *filters))


def records(entry, section="answer"):
    return sorted(record["data"] for record in entry[section])


def contents(lab, *filters):
    """Returns all that a dump says of each entry, less what changes with time and place."""
    def lasting(value):
        if isinstance(value, dict):
            return {key: lasting(member) for key, member in value.items()
                    if key not in ("ttl", "time", "age", "stored", "hits", "segment", "bytes")}
        return [lasting(element) for element in value] if isinstance(value, list) else value
    return sorted((lasting(entry) for entry in objects(lab, "dump", *filters)), key=json.dumps)


def wire_dump(lab, *filters):
    data = lab.cli("dump", "--format", "wire", *filters, text=False).stdout
    return [dns.message.from_wire(wire) for wire in split_wire_file(data)]


def one_line_error(result):
    assert result.returncode == 2, result
    assert result.stdout == "" and result.stderr.count("\n") == 1, result
    return result.stderr


@contextlib.contextmanager
def on_terminal(lab, *arguments, env=None, stdin=None):
    """Runs the command on a pseudo-terminal. Yields the process and the terminal's other end."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "LARDER_DIR": str(lab.cache_dir), "TERM": "xterm", "NO_COLOR": "", **(env or {})}
    process = subprocess.Popen([binary("larder"), *arguments], stdin=stdin or theirs, stdout=theirs, stderr=theirs,
                               env=environment)
    os.close(theirs)
    try:
        yield process, ours
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def read_terminal(terminal, until=None):
    """Returns what is written to it, up to `until` or else to its end."""
    data = b""
    with contextlib.suppress(OSError):
        while not (until and until in data):
            data += os.read(terminal, 65536)
    return data

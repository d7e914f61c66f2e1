"""`larder purge --unbound`, with a real Unbound behind larder-resolver."""

import pytest

from cli.support import address, load, one_line_error, questions
from harness import rdata, wait_until
from resolver.support import unbound


class Stack:
    """larder-resolver, Unbound behind it, and an upstream whose address for edge.test can change."""

    def __init__(self, lab):
        self.lab, self.address, self.socket = lab, "192.0.2.66", lab.path / "unbound.ctl"
        upstream = lab.upstream(self.answer)
        behind = unbound(lab, f'module-config: "iterator"\nlocal-zone: "test." nodefault\nforward-zone:\n name: "."\n'
                              f" forward-addr: 127.0.0.1@{upstream.port}\n"
                              f"remote-control:\n control-enable: yes\n control-interface: {self.socket}")
        lab.larderd()
        self.resolver = lab.resolver(behind)

    def answer(self, request):
        alias = [] if request.name == "edge.test." else [f"{request.name} 300 CNAME edge.test."]
        return request.respond(*alias, f"edge.test. 300 A {self.address}")

    def resolve(self, name):
        reply = self.resolver.ask(name, "A")
        wait_until(lambda: f"{name}. A" in questions(self.lab))
        return [data for data in rdata(reply) if data[0].isdigit()]


@pytest.mark.parametrize("name, flags, names", [
    ("edge.test", ["edge.test"], ""),
    ("alias.test", ["test", "--subtree"], ""),
    ("alias.test", ["--mentions", "192.0.2.66"], ""),
    ("alias.test", ["--mentions", "edge.test"], ""),
    ("edge.test", ["--all"], ""),
    ("edge.test", ["--from", "-"], "a\\032b.test\nedge.test"),
    ("edge.test", ["--from", "-"], "".join(f"{number}.test\n" for number in range(100)) + "edge.test"),
], ids=["name", "subtree", "address", "target", "all", "short list", "long list"])
def test_only_a_purge_that_flushes_unbound_lasts(lab, name, flags, names):
    stack = Stack(lab)
    assert stack.resolve(name) == ["192.0.2.66"]
    stack.address = "192.0.2.1"
    lab.cli("purge", *flags, "--unbound", stack.socket, "--dry-run", input=names)
    lab.cli("purge", *flags, input=names)
    assert stack.resolve(name) == ["192.0.2.66"]
    lab.cli("purge", *flags, "--unbound", stack.socket, input=names)
    assert stack.resolve(name) == ["192.0.2.1"]


def test_nothing_is_purged_unless_unbound_is_flushed(lab):
    lab.larderd()
    load(lab, [address("a.example.")])
    other = lab.path / "cachedb.sock"
    lab.start(lab.binary("larder-cachedb"), "--listen", other).wait_for_log("ready")
    causes = {lab.path / "absent": "cannot reach Unbound", other: "is it Unbound's", "x" * 200: "too long"}
    for path, cause in causes.items():
        assert cause in one_line_error(lab.cli("purge", "a.example", "--unbound", path, check=False))
    assert questions(lab) == ["a.example. A"]

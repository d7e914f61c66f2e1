"""What `larder doctor` says of the attached clients. The tests against releases cover old clients."""

from harness import wait_until


def test_resolvers_with_different_upstreams_are_warned_about_only_if_they_share_a_tag(lab):
    lab.larderd()
    one, other = lab.upstream(), lab.upstream()
    for upstream, tag in (one, "office"), (one, "office"), (other, "guests"):
        lab.resolver(upstream, "--tag", tag)
    wait_until(lambda: len(lab.stats()["clients"]) == 3, "the clients")
    assert lab.diagnosis("tags")["verdict"] == "ok"

    intruder = lab.resolver(other, "--tag", "office")
    wait_until(lambda: lab.diagnosis("tags")["verdict"] == "warning", "the warning")
    assert all(word in lab.diagnosis("tags")["finding"] for word in (one.address, other.address, "'office'"))
    intruder.kill()
    wait_until(lambda: lab.diagnosis("tags")["verdict"] == "ok", "the warning to go")

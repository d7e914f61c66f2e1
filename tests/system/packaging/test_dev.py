"""./dev itself."""

import os
import re
import shutil
import signal

from harness import BUILD, ROOT, ask, free_port, rdata, require
from harness.machine import Machine


def test_run_shows_a_hit_after_kill_9_and_leaves_nothing(lab):
    require("nsd")
    require("dig")
    shown = lab.run("packaging/dev/demo", cwd=ROOT, env={"LARDER_BUILD": BUILD}).stdout
    assert re.search(r"-> a miss.*-> a hit.*kill -9( \d+){4}\n.*-> a hit.*probation.*blog.example.com", shown, re.S)
    assert not os.path.exists(re.search(r"/dev/shm/larder-demo\.\w+", shown)[0])


def test_run_fleet_shows_a_shared_answer_and_a_shared_purge(lab):
    for program in "nsd", "dig", "redis-server":
        require(program)
    shown = lab.run("packaging/dev/demo-fleet", cwd=ROOT, env={"LARDER_BUILD": BUILD}).stdout
    assert re.search(r"-> a miss.*-> a hit.*purged 1 entry here and 1 in Valkey.*-> a miss.*-> a hit", shown, re.S)


def test_run_serves_until_it_is_told_to_stop_and_then_leaves_nothing(lab):
    upstream, port = lab.upstream(), free_port()
    demo = lab.start("packaging/dev/demo", "--upstream", upstream.address, "--listen", f"127.0.0.1:{port}",
                     cwd=ROOT, env={"LARDER_BUILD": BUILD})
    cache_dir = demo.wait_for_log(r"--dir (\S+) top")[1]
    assert rdata(ask(port, "www.example.")) == ["192.0.2.1"]
    children = demo.children()

    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait() == 0
    assert not os.path.exists(cache_dir)
    assert children and not [pid for pid in children if os.path.exists(f"/proc/{pid}")]


def test_run_passes_on_the_resolvers_complaint_about_a_bad_flag(lab):
    result = lab.run("packaging/dev/demo", "--upstream", "nonsense", cwd=ROOT, env={"LARDER_BUILD": BUILD}, check=False)
    assert result.returncode == 2
    assert re.search("larder-resolver: .*nonsense", result.stderr)


def test_installing_says_what_it_adds_and_lets_no_service_start_now_or_at_boot(lab):
    require("apt-get")
    require("systemctl")
    machine = Machine(lab)
    shutil.copytree(ROOT / "packaging", machine.path("/tmp/packaging"))
    shutil.copy(ROOT / "dev", machine.path("/tmp"))
    machine.path("/tmp/packaging/packages/some.txt").write_text(
        "# A comment\r\nbash | spare\r\n\r\nunknown-to-apt | peer  # Not installed\r\ndpkg")
    machine.replace_program("/usr/sbin/policy-rc.d", "exit 0 # The owner's own.")
    # This stand-in for apt-get enables and starts a service, as a daemon's postinst does.
    machine.replace_program("/usr/bin/apt-get", """
        case "$*" in *install*peer) ;; *) exit 0 ;; esac
        printf '[Service]\\nExecStart=/bin/true\\n[Install]\\nWantedBy=multi-user.target\\n' \\
            >/etc/systemd/system/peer.service
        systemctl enable peer || exit 1
        /usr/sbin/policy-rc.d peer start
        echo $? >/tmp/verdict
    """)
    links = set(machine.path("/etc/systemd/system").glob("*.wants/*"))

    assert machine.run("/tmp/dev", "install", "some").stderr.splitlines()[0].endswith("no service: peer")
    assert machine.path("/tmp/verdict").read_text() == "101\n"
    assert set(machine.path("/etc/systemd/system").glob("*.wants/*")) == links
    assert "The owner's own" in machine.path("/usr/sbin/policy-rc.d").read_text()

"""The versions of the hosts and of the library that the plug-ins take or refuse."""

import pytest

from bench.lab import peers
from harness import free_port, rdata, require
from harness.peers import (check_dnsdist_config, dnsdist_program, library_host_environment, setup_line, start_dnsdist,
                           start_knot)
from plugins.cases import wait_until_stored

YAML_RULE = "query_rules:\n  - selector: {type: All}\n    action: {type: Drop}\n"


@pytest.mark.parametrize("arguments", [
    "--config dnsdist.lua", "--config=dnsdist.yml", "-C dnsdist.yml", "-vCdnsdist.lua"])
def test_dnsdist_with_a_yaml_file_is_refused(lab, arguments):
    folder = lab.new_folder()
    (folder / "dnsdist.lua").write_text(f'enableLuaConfiguration() {setup_line("dnsdist", lab)}')
    (folder / "dnsdist.yml").write_text(YAML_RULE)
    result = lab.run(dnsdist_program("debian13-security"), "--check-config", *arguments.split(), cwd=folder,
                     check=False, env=library_host_environment())
    assert result.returncode != 0
    assert "the rules of 'dnsdist.yml' after the cache, so a hit would skip them" in result.stdout + result.stderr


@pytest.mark.parametrize("origin, config, yaml", [
    ("debian13-security", "a.conf", "a.yml"), ("debian13-security", "a.lua", "b.yml"), ("debian13", "a.lua", "a.yml")])
def test_a_yaml_file_that_dnsdist_does_not_load_is_no_obstacle(lab, origin, config, yaml):
    (lab.path / config).write_text(setup_line("dnsdist", lab))
    (lab.path / yaml).write_text(YAML_RULE)
    lab.run(dnsdist_program(origin), "--check-config", "-C", lab.path / config, env=library_host_environment())


@pytest.mark.parametrize("before, fields, complaint", [
    ('package_version = function() return "6.0.8" end', "", "Knot Resolver 6.0.8 applies local data and RPZ after"),
    ("", "ecs = true", "Knot Resolver sends no client subnet upstream"),
], ids=["version 6", "ecs"])
def test_knot_refuses_what_it_cannot_do_safely(lab, before, fields, complaint):
    command = peers.knot(lab.new_folder(), free_port(), free_port(), 10 << 20,
                         f'{before} {setup_line("knot", lab, fields)}')
    result = lab.run(require("kresd"), *command[1:], check=False, env=library_host_environment())
    assert result.returncode != 0 and complaint in result.stdout + result.stderr


def test_a_released_library_serves_both_plug_ins_without_the_later_fields(lab, release):
    library, = release.prefix.glob("lib*/**/liblarder.so.0")
    field = f'library = "{library}"'  # Of two fields with one name, Lua keeps the last.
    lab.larderd()
    upstream = lab.upstream()
    servers = [start_dnsdist(lab, require("dnsdist"), upstream, setup_line("dnsdist", lab, field)),
               start_knot(lab, upstream, setup_line("knot", lab, field))]
    for name, (first, second) in ("a.example.net", servers), ("b.example.net", servers[::-1]):
        first.ask(name, want_dnssec=True)
        wait_until_stored(lab, name)
        asked = upstream.count()
        assert (rdata(second.ask(name)), upstream.count()) == (["192.0.2.1"], asked)
    if "LARDER_1" not in library.read_text("latin-1"):
        line = setup_line("dnsdist", lab, f"{field}, serve_stale = 60")
        assert "is too old for serve_stale and ecs" in check_dnsdist_config(lab, require("dnsdist"), line)

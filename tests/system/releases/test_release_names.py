"""Every name that a release gave its users is still there. Each list is read from the release's own build."""

import itertools
import json
import re

import pytest

from cli.support import address, load, objects, wire_file
from fleet.support import Valkey
from harness import ROOT, free_port, http_get, require, run, wait_until
from harness.consumer import unsanitized_only
from releases.support import WWW, fill
from resolver.support import start


def check_kept(released, todays, sample):
    """`sample` is one name that the release is known to have. It shows that the list was read properly."""
    assert sample in released
    assert sorted(set(released) - set(todays)) == []


def subcommands(side, program):
    listed = side.run(side.binary(program), "--help").stdout.lower().partition("\nsubcommands:\n")[2]
    return re.findall(r"^  ([a-z][\w-]*) ", listed.lstrip("\n").partition("\n\n")[0], re.M)


def flags(side, program):
    """Returns each flag of the program and its subcommands, with "=" if it takes a value, and with each of its
    choices."""
    found = set()
    for command in [[], *([name] for name in subcommands(side, program))]:
        text = side.run(side.binary(program), *command, "--help").stdout
        for names, value in re.findall(r"^ {2,10}((?:-\w, *)?--[\w-]+)(?: ([^\s:]+)(?!\S))?", text, re.M):
            # A description may follow a long flag after one space. A value's name is in capitals, or lists choices.
            choices = value.split("|") if "|" in value and value.islower() else []
            endings = ["=", *(f"={choice}" for choice in choices)] if choices or value.isupper() else [""]
            found |= {" ".join([program, *command, name.strip() + ending])
                      for name in names.split(",") for ending in endings}
    return found


def test_flags(lab, old, release):
    programs = [path.name for path in (release.prefix / "bin").iterdir()]
    released, todays = ({flag for program in programs for flag in flags(side, program)} for side in (old, lab))
    check_kept(released, todays, "larder dump --format=wire")


def key_paths(value, path):
    """Returns where each value lies, and its JSON type: "stats.clients[].pid: number"."""
    if isinstance(value, dict):
        return {f"{path}: object"}.union(*(key_paths(member, f"{path}.{key}") for key, member in value.items()))
    if isinstance(value, list):
        return {f"{path}: array"}.union(*(key_paths(element, f"{path}[]") for element in value))
    return {f"{path}: {({bool: 'boolean', str: 'string', int: 'number', float: 'number'}).get(type(value), 'null')}"}


def frames_of_top(side, resolver):
    """Makes new names popular until a frame has a row in every table."""
    top = side.start(side.binary("larder"), "top", "--json", "--frames", 0, "--interval", "1s")
    names = (f"hot{number}.example." for number in itertools.count())

    def full_frames():
        name = next(names)
        for _ in range(20):
            resolver.ask(name)
        frames = [json.loads(line) for line in top.log.split("\n")[:-1]]
        return [frame for frame in frames if "hit_ratio" in frame and [] not in frame.values()]
    frames = top.wait_until(full_frames, "to fill its tables")
    top.kill()
    return frames


def json_keys(side, commands):
    side.cache_dir = side.new_cache_dir()
    side.larderd()
    fill(side)
    valkey = Valkey(side)
    log, saved, damaged = (side.path / f"{name}-{valkey.port}" for name in ("queries", "saved", "input"))
    damaged.write_bytes(wire_file([address("zero.example.", ttl=0), address("new.example."), bytes(13)]))
    resolver = start(side, side.upstream(), settings=f'query_log = "{log}"')
    arguments = {"get": [[WWW], [WWW, "--explain"]], "load": [[damaged]], "snapshot": [[saved]], "restore": [[saved]],
                 "resize": [["16M"]], "doctor": [[], ["--size", "64G"]],
                 "purge": [["a." + WWW], ["--fleet", "--valkey", valkey.address, "a." + WWW]]}
    outputs = {"top": frames_of_top(side, resolver), "stats": [side.stats()]}
    for command in commands:
        if command not in outputs:
            outputs[command] = [line for words in arguments.get(command, [[]])
                                for line in objects(side, command, *words, check=False)]
        assert outputs[command], f"{command} printed nothing"
    outputs["query log"] = [json.loads(log.read_text().partition("\n")[0])]
    return {path for source, lines in outputs.items() for line in lines for path in key_paths(line, source)}


def test_json_keys(lab, old):
    commands = subcommands(old, "larder")
    check_kept(json_keys(old, commands), json_keys(lab, commands), "stats.clients[].pid: number")


def serve_pages(side, upstream, valkey):
    """Returns the HTTP ports of a larderd and a resolver that have every optional metric."""
    side.cache_dir = side.new_cache_dir()
    ports = free_port(), free_port()
    side.larderd("--metrics", f"127.0.0.1:{ports[0]}", "--snapshot", side.path / f"snapshot-{ports[0]}")
    side.resolver(upstream, "--metrics", f"127.0.0.1:{ports[1]}", "--valkey", valkey.address).ask(WWW)
    load(side, [address("loaded.example.")])
    return ports


def series(port):
    """Returns each metric's type, and each series with its labels. A label more or less would break a user's queries
    too."""
    text = re.sub(r'version="[^"]*"', 'version=""', http_get(port, "/metrics")[1])
    return re.findall(r"^# TYPE .*", text, re.M) + re.findall(r"^([^#\n].*) \S+$", text, re.M)


def test_metrics_and_routes(lab, old):
    upstream, valkey = lab.upstream(), Valkey(lab)
    samples = 'larder_arena_use_bytes{use="live"}', 'larder_resolver_valkey_lookups_total{result="hit"}'
    for released, todays, sample in zip(*(serve_pages(side, upstream, valkey) for side in (old, lab)), samples):
        check_kept(series(released), series(todays), sample)
        # The page for an unknown route lists the known routes.
        routes = re.findall(r" (/\S+)", http_get(released, "/no-such-page")[1])
        assert "/metrics" in routes
        for route in routes:
            assert http_get(todays, route)[0] != 404, route
            wait_until(lambda: http_get(todays, route)[0] == 200, f"{route} to report no trouble")


def symbols(library, *flags):
    """A version counts whether or not it is the symbol's default one."""
    listed = run(require("nm"), *flags, "--defined-only", "--extern-only", "--format=just-symbols", library).stdout
    return [name for name in listed.replace("@@", "@").split() if name.startswith("larder_")]


def test_exported_symbols_with_their_versions(lab, old):
    check_kept(*(symbols(side.prefix / "lib/liblarder.so", "--dynamic") for side in (old, lab)), "larder_open@LARDER_0")
    check_kept(*(symbols(side.prefix / "lib/liblarder.a") for side in (old, lab)), "larder_open")
    check_kept(*(re.findall(r"SONAME\s+(\S+)", run("objdump", "-p", side.prefix / "lib/liblarder.so").stdout)
                 for side in (old, lab)), "liblarder.so.0")


def test_the_constants_and_the_layout_of_the_c_header(lab, release):
    header = re.sub(r"/\*.*?\*/", "", (release.prefix / "include/larder/larder.h").read_text(), flags=re.S)
    numbers = re.findall(r"^(?:#define| ) (LARDER_\w+) (?:= |[\d(])", header, re.M)
    for body, name in re.findall(r"typedef enum \w+ \{(.*?)\} (\w+);", header, re.S):
        numbers += [f"sizeof({name})", *re.findall(r"LARDER_\w+", body)]
    for body, name in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", header, re.S):
        numbers += [f"sizeof({name})", *(f"offsetof({name}, {field})" for field in re.findall(r"(\w+);", body))]
    lines = "".join(f'printf("{number} %lld\\n", (long long)({number}));\n' for number in numbers)

    def values(include):
        source = f"#include <larder/larder.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
        run(require("cc"), f"-I{include}", "-xc", "-", "-o", lab.path / "values", input=source)
        return run(lab.path / "values").stdout.splitlines()
    check_kept(values(release.prefix / "include"), values(ROOT / "client/lib/include"),
               "offsetof(larder_lookup, query) 0")


def test_cmake_options_and_alerts(release):
    for file, pattern, sample in [("CMakeLists.txt", r"^option\((\w+)", "LARDER_TESTS"),
                                  ("packaging/prometheus/alerts.yml", r"alert: (\w+)", "LarderdDown")]:
        check_kept(*(re.findall(pattern, (top / file).read_text(), re.M) for top in (release.source, ROOT)), sample)


@pytest.fixture(scope="module")
def prefix(module_lab):
    run(require("cmake"), "--install", module_lab.prefix, "--prefix", module_lab.path / "prefix")
    return module_lab.path / "prefix"


def installed_files(prefix):
    """Leaves out the manual's pages, and files whose names hold the version or the type of the build."""
    libdir = str(next(prefix.rglob("liblarder.so")).parent.relative_to(prefix))
    paths = (str(path.relative_to(prefix)).replace(f"{libdir}/", "lib/", 1) for path in prefix.rglob("*")
             if path.is_file())
    return [path for path in paths if not re.search(r"^share/doc/larder/docs/|\.so\.\d+\.|/larderConfig-", path)]


@unsanitized_only
def test_installed_files(release, prefix):
    check_kept(installed_files(release.prefix), installed_files(prefix), "share/larder/dnsdist/larder.lua")


@unsanitized_only
def test_a_cmake_project_that_asks_for_the_release_finds_its_targets(lab, release, prefix):
    targets = re.findall(r"^add_library\((\S+)", (release.prefix / "lib/cmake/larder/larderConfig.cmake").read_text(),
                         re.M)
    assert "larder::static" in targets
    (lab.path / "CMakeLists.txt").write_text("\n".join([
        "cmake_minimum_required(VERSION 3.22)", "project(consumer LANGUAGES C)",
        f"find_package(larder {release.version} REQUIRED NO_DEFAULT_PATH PATHS {prefix})",
        *(f"get_target_property(type {target} TYPE)" for target in targets), ""]))
    run(require("cmake"), "-S", lab.path, "-B", lab.path / "build")

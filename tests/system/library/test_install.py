"""`cmake --install`, and what can be built on what it installs."""

import re

import dns.message
import pytest

from harness import BUILD, ROOT, make_query, rdata, require, respond, run
from harness.consumer import build_consumer, check_consumer, check_example_resolver, unsanitized_only

pytestmark = unsanitized_only


@pytest.fixture(scope="module")
def prefix(module_lab):
    run(require("cmake"), "--install", BUILD, "--prefix", module_lab.path / "prefix")
    return module_lab.path / "prefix"


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("liblarder.so")).parent


def pkg_config(libdir, *flags):
    return run(require("pkg-config"), *flags, "larder", env={"PKG_CONFIG_LIBDIR": libdir / "pkgconfig"}).stdout.split()


def test_the_library_exports_the_calls_of_its_header_with_a_version_and_nothing_else(prefix, libdir):
    declared = re.findall(r"^LARDER_API .*?(larder_\w+)\(", (prefix / "include/larder/larder.h").read_text(), re.M)
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", libdir / "liblarder.so").stdout
    assert "larder_answer" in declared
    symbols = [symbol.partition("@@") for symbol in exported.split() if not symbol.startswith("LARDER_")]
    assert sorted(name for name, _, _ in symbols) == sorted(declared)
    assert {version for _, _, version in symbols} == {"LARDER_0", "LARDER_1"}


def test_every_call_is_in_the_library_s_man_page(prefix):
    declared = re.findall(r"^LARDER_API .*?(larder_\w+)\(", (prefix / "include/larder/larder.h").read_text(), re.M)
    source = prefix / "share/man/man3/larder.3"
    assert run(require("man"), "--warnings", "-l", source).stderr == ""
    assert set(re.findall(r"\blarder_\w+", source.read_text())) - {"larder_status"} == set(declared)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_installed_manual_leads_to_a_file_and_a_heading(prefix):
    links = [(page, *link.partition("#")[::2]) for page in (prefix / "share/doc").rglob("*.md")
             for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]
    assert len(links) > 100
    dead = [f"{page.name}: {path}#{anchor}" for page, path, anchor in links
            if not (target := page.parent / (path or page.name)).exists() or anchor and anchor not in anchors(target)]
    assert dead == []


def test_the_library_brings_its_host_no_allocator_and_no_other_library(libdir):
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", run("objdump", "-p", libdir / "liblarder.so").stdout)
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld")} <= {"libc", "libm", "libgcc_s", "libstdc++"}


def test_the_headers_need_no_boost_and_the_c_header_is_c99(prefix):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror", f"-I{prefix}/include"]
    run("cc", "-std=c99", *strict, "-fsyntax-only", "-xc", "-", input="#include <larder/larder.h>\n")
    included = run("c++", "-std=c++20", *strict, "-fsyntax-only", "-H", "-xc++", "-",
                   input="#include <larder/larder.hpp>\n").stderr
    assert "larder/larder.h" in included
    assert "/boost/" not in included


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_example_builds_with_pkg_config_and_resolves(lab, prefix, libdir, linking):
    flags = pkg_config(libdir, "--cflags", "--libs", *["--static"] * (linking == "static"))
    flags.append("-static" if linking == "static" else f"-Wl,-rpath,{libdir}")
    run("cc", prefix / "share/doc/larder/examples/resolver.c", *flags, "-o", lab.path / "resolver")
    lab.larderd()
    check_example_resolver(lab, lab.path / "resolver")
    for port in "", "dns", "5300x", "70000":
        assert "usage" in lab.run(lab.path / "resolver", port, "127.0.0.1", 5300, check=False).stderr


# The query comes from standard input, the upstream's response from a file, and the reply goes to standard output.
AROUND_THE_README = """
#include <stdio.h>
#include <stdlib.h>
#include <larder/larder.h>
#define ask_upstream(query, size, to) fread(to, 1, 512, fopen(argv[1], "r"))
#define send_to_client(from, size) fwrite(from, 1, size, stdout)
int main(int argc, char** argv) {
  uint8_t query[512], reply[512];
  size_t query_size = fread(query, 1, sizeof query, stdin);
  %s
  return larder_flush(cache, 30000);
}
"""


def test_the_c_in_the_readme_caches(lab, libdir):
    (lines,) = re.findall(r"```c\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    run("cc", "-xc", "-", *pkg_config(libdir, "--cflags", "--libs"), f"-Wl,-rpath,{libdir}", "-o", lab.path / "embed",
        input=AROUND_THE_README % lines)
    lab.larderd()
    query = make_query("www.example.", "A")
    for upstream_says in "192.0.2.1", "192.0.2.2":
        (lab.path / "response").write_bytes(respond(query, f"www.example. 300 A {upstream_says}").to_wire())
        reply = lab.run(lab.path / "embed", lab.path / "response", input=query.to_wire(), text=False).stdout
        assert rdata(dns.message.from_wire(reply)) == ["192.0.2.1"]


def test_a_cmake_project_finds_the_package(lab, prefix):
    check_consumer(lab, build_consumer(lab, f"-DCMAKE_PREFIX_PATH={prefix}"))


def test_a_cmake_project_in_plain_c_links_the_archive(lab, prefix):
    (lab.path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(plain LANGUAGES C)
        find_package(larder REQUIRED)
        add_executable(resolver {prefix}/share/doc/larder/examples/resolver.c)
        target_link_libraries(resolver PRIVATE larder::static)
    """)
    run("cmake", "-S", lab.path, "-B", lab.path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", lab.path / "build")
    lab.larderd()
    check_example_resolver(lab, lab.path / "build/resolver")


@pytest.mark.parametrize("command", ["larderd", "larder-resolver", "larder-cachedb", "larder", "larder dump"])
def test_every_flag_is_in_the_man_page_and_the_completion(prefix, command):
    program, *words = command.split()
    flags = set(re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", run(prefix / "bin" / program, *words, "--help").stdout, re.M))
    assert len(flags) >= 3
    page = run(require("man"), "--warnings", "-l", prefix / f"share/man/man1/{program}.1", env={"MANWIDTH": 120})
    assert page.stderr == ""
    assert flags <= set(re.findall(r"--[\w-]+", page.stdout))
    assert flags <= set(complete(prefix, f"{command} --"))


def complete(prefix, line):
    words = line.split(" ")
    script = """
        source "$1"; shift
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        "_${1//-/_}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    completion = prefix / "share/bash-completion/completions" / words[0]
    return run("bash", "-c", script, "bash", completion, *words).stdout.split()


def test_completion_knows_commands_and_choices_and_leaves_files_to_the_shell(prefix):
    assert complete(prefix, "larder seg") == ["segments"]
    assert complete(prefix, "larder --dir /x dump --format j") == ["json"]
    assert complete(prefix, "larderd --hugepages ") == ["auto", "require", "off"]
    assert complete(prefix, "larder --dir ") == []
    assert complete(prefix, "larder load ") == []

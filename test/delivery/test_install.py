"""An installed copy, at a prefix that the loader does not know, with its sources gone."""
import os
import re

import pytest

from tools import ROOT, run
from user import CHEAP, GREETINGS, HELLO, assert_dpv_works, own_libraries_needed, work

LIBRARIES = ["dpverbs", "dpverbs-disk", "dpverbs-net"]
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wundef", "-pedantic", "-Werror"]

# Each call fails, and leaves its reason in the one copy of libdpverbs that there must be.
ALL_LIBRARIES = """
#include <stdio.h>
#include <dpverbs/disk.h>
#include <dpverbs/net.h>

int main(void)
{
    dpv_set_error(1, "unchanged");
    if (!dpv_disk_open(NULL, NULL, NULL))
        puts(dpv_last_error());
    dpv_set_error(1, "unchanged");
    if (!dpv_net_open(NULL, NULL, NULL))
        puts(dpv_last_error());
    return 0;
}
"""


def assert_both_calls_fail(program, installed):
    reasons = run(program, env={"LD_LIBRARY_PATH": str(installed.libdir)}).stdout
    assert len(reasons.splitlines()) == 2 and "unchanged" not in reasons


def symbols(*words):
    listing = run("nm", "--defined-only", *words).stdout
    return set(re.findall(r"^\w+ [^A] ([^@\s]+)", listing, re.M))


def test_the_tarball_holds_what_a_clone_does(release):
    assert (release.differences.returncode, release.differences.stdout) == (0, "")


def test_dpv_works_even_when_moved(installed, tmp_path):
    moved = installed.prefix.rename(tmp_path / "moved")
    try:
        assert_dpv_works(tmp_path, env={"PATH": f"{moved}/bin:{os.environ['PATH']}"})
    finally:
        moved.rename(installed.prefix)


@pytest.mark.parametrize("name", ["libdpverbs-disk.so", "libdpverbs-net.so",
                                  "dpverbs/libdpverbs-compat.so",
                                  "nbdkit/plugins/nbdkit-dpverbs-plugin.so"])
def test_a_library_finds_the_others(name, installed):
    found = re.findall(r"libdpverbs\S* => (\S+)", run("ldd", installed.libdir / name).stdout)
    assert found and {os.path.dirname(os.path.realpath(path)) for path in found} == {
        str(installed.libdir)}


def test_hello_links_the_shared_library(installed, tmp_path):
    run("cc", HELLO, *installed.flags("--cflags", "--libs", "dpverbs"), "-o", tmp_path / "hello")
    assert own_libraries_needed(tmp_path / "hello") == {"libdpverbs.so.1"}
    env = {"LD_LIBRARY_PATH": str(installed.libdir)}
    assert run(tmp_path / "hello", env=env).stdout == GREETINGS


def test_a_program_gets_none_of_dpdks_compiler_flags(installed):
    assert installed.flags("--static", "--cflags", *LIBRARIES) == [f"-I{installed.prefix}/include"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_hello_links_the_archive(compiler, installed, tmp_path):
    run(compiler, "-fno-lto", HELLO, *installed.flags("--static", "--cflags", "--libs", "dpverbs"),
        "-o", tmp_path / "hello")
    assert own_libraries_needed(tmp_path / "hello") == set()
    for port in ("host", "net_ring0"):
        assert run(tmp_path / "hello", env={"DPV_PORT": port}).stdout == GREETINGS


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("packages", [LIBRARIES, LIBRARIES[:0:-1]], ids=" ".join)
def test_cxx_links_every_library(static, packages, installed, tmp_path):
    (tmp_path / "all.cc").write_text(ALL_LIBRARIES)
    flags = installed.flags("--cflags", "--libs", *["--static"] * static, *packages)
    run("g++", tmp_path / "all.cc", *flags, "-o", tmp_path / "all")
    assert own_libraries_needed(tmp_path / "all") == {
        f"lib{name}.so.1" for name in LIBRARIES if not static}
    assert_both_calls_fail(tmp_path / "all", installed)


@pytest.mark.parametrize("name", LIBRARIES)
def test_an_archive_defines_only_what_the_shared_library_exports(name, installed):
    exported = symbols("-D", installed.libdir / f"lib{name}.so")
    assert exported and symbols("-g", installed.libdir / f"lib{name}.a") == exported


def test_an_archive_made_with_lto_suits_another_compiler(installed, tmp_path):
    """All are made alike, so the one that is quickest to compile stands for them."""
    archive = tmp_path / "build/packaging/libdpverbs-disk.a"
    work("meson", "setup", tmp_path / "build", ROOT, *CHEAP, "-Db_lto=true")
    work("ninja", "-C", tmp_path / "build", "packaging/libdpverbs-disk.a")
    assert symbols("-g", archive) == symbols("-D", installed.libdir / "libdpverbs-disk.so")
    assert ".gnu.lto_" not in run("objdump", "-h", archive).stdout
    (tmp_path / "all.c").write_text(ALL_LIBRARIES)
    run("clang", tmp_path / "all.c", archive, "-o", tmp_path / "all",
        *installed.flags("--cflags", "--libs", "dpverbs-net", "liburing"))
    assert_both_calls_fail(tmp_path / "all", installed)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("language", ["c99", "c11", "c++11", "c++20"])
def test_each_header_stands_alone(compiler, language, installed, tmp_path):
    headers = sorted(path.name for path in installed.prefix.glob("include/dpverbs/*"))
    assert headers == sorted(os.listdir(ROOT / "include/dpverbs"))
    for header in headers:
        (tmp_path / f"{header}.c").write_text(f"#include <dpverbs/{header}>\n")
    run(compiler, "-x", language.rstrip("0123456789"), f"-std={language}", *STRICT, "-fsyntax-only",
        *installed.flags("--cflags", *LIBRARIES), *tmp_path.glob("*.c"))

"""What a user does with a delivered copy."""
import re
import subprocess

from tools import ROOT, environment, run

HELLO = ROOT / "app/examples/hello.c"
GREETINGS = "hello by SEND\nhello by RDMA WRITE\n"
CHEAP = ["-Doptimization=0", "-Ddebug=false", "-Db_lto=false"]
# Neither a user's git settings nor a hook's repository may reach the ones made here.
OWN_GIT = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}


def work(*command, cwd=None, env=None):
    """The output of a step that may take as long as a build does."""
    inherited = {name: value for name, value in environment().items()
                 if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=inherited | OWN_GIT | (env or {}), text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def own_libraries_needed(program):
    return set(re.findall(r"NEEDED +(libdpverbs\S*)", run("objdump", "-p", program).stdout))


class Installed:
    def __init__(self, prefix):
        self.prefix, self.dpv = prefix, prefix / "bin/dpv"
        self.libdir = next(prefix.glob("**/libdpverbs.so")).parent

    def flags(self, *words):
        return run("pkg-config", *words,
                   env={"PKG_CONFIG_PATH": str(self.libdir / "pkgconfig")}).stdout.split()


def assert_dpv_works(folder, *before, env=None):
    said = run(*before, ROOT / "test/delivery/use-dpv", cwd=folder, env=env).stdout
    assert re.search(r'"verified": ?200\b', said) and "dpv0" in said and "disk is copied" in said

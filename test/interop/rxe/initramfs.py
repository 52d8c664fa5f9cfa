"""The guest's only file system: BusyBox, the modules, and copies of this machine's programs."""
import os
import re
import stat
from pathlib import Path

import pytest

from network import installed
from tools import run

HERE = Path(__file__).resolve().parent
FOLDERS = ["dev", "proc", "sys", "tmp", "var", "var/run"]


def provider():
    """libibverbs loads it by name, so no program lists it among its libraries."""
    found = sorted(Path("/usr/lib/x86_64-linux-gnu/libibverbs").glob("librxe-rdmav*.so"))
    if not found:
        pytest.skip("ibverbs-providers is not installed")
    return found[-1]


def contents(modules, programs, files):
    """Each file's path in the guest, and where it comes from. Those of `files` keep theirs."""
    programs = [Path(program) for program in (installed("busybox"), *programs)]
    # BusyBox may be static, which ldd takes for a failure.
    needed = run("sh", "-c", 'ldd "$@" || true', "sh", provider(), *programs, *files).stdout
    # glibc loads libgcc_s only when a thread is cancelled or exits, as rping's are.
    libraries = [provider(), "/lib/x86_64-linux-gnu/libgcc_s.so.1", *files,
                 *re.findall(r"(/\S+) \(0x", needed)]
    return {"init": HERE / "init",
            "etc/libibverbs.d/rxe.driver": Path("/etc/libibverbs.d/rxe.driver"),
            **{f"bin/{program.name}": program for program in programs},
            **{os.path.normpath(library)[1:]: Path(library) for library in libraries},
            **{f"modules/{order:02}-{module.name}": module for order, module in enumerate(modules)}}


def padded(data):
    return data + bytes(-len(data) % 4)


def entry(name, mode=0, data=b""):
    """One member of a cpio archive in the newc format."""
    fields = [0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0]
    header = "070701" + "".join(f"{field:08x}" for field in fields)
    return padded(f"{header}{name}\0".encode()) + padded(data)


def write(target, files):
    folders = {str(folder) for name in files for folder in Path(name).parents[:-1]}
    with target.open("wb") as archive:
        for folder in sorted({*FOLDERS, *folders}):
            archive.write(entry(folder, stat.S_IFDIR | 0o755))
        # The loader must know a library that has two names for one.
        first_names = {}
        for name, source in files.items():
            if (first := first_names.setdefault(source.resolve(), name)) == name:
                archive.write(entry(name, stat.S_IFREG | 0o755, source.read_bytes()))
            else:
                archive.write(entry(name, stat.S_IFLNK | 0o777, f"/{first}".encode()))
        archive.write(entry("TRAILER!!!"))

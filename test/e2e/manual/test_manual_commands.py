"""Each shell command of the manual is run, page by page, unless it is listed here with a reason."""
import os
import re

import pytest

from network import Network
from pages import PAGES
from reader import INSTALLED, Reader
from tools import BUILD, ROOT, run

# These tables go by how a command starts.
NOT_RUN = {
    "it builds in the checkout and installs packages, and may run this test": ["./run "],
    "it installs packages": ["sudo apt-get install "],
    "it changes the machine's hugepages": ["echo 512 | sudo tee ", "echo 0 | sudo tee "],
    "it needs a NIC": ["dpdk-devbind.py ", "sudo dpdk-devbind.py ", "sudo modprobe vfio-pci",
                       "sudo ip link set eth1 ", "sudo devlink ", "sudo chown $USER /dev/vfio/"],
    "test/delivery does the like": ["meson setup ", "meson install ", "python3 test/delivery/abi",
                                    "cc program.c $(pkg-config --static "],
    "test/interop/clients does the like": ["mpirun "],
    "it is a suite of its own": ["TEST_BUILD=$PWD/build /usr/bin/python3 -m pytest "],
    "it boots two guests, and takes minutes": ["/usr/bin/python3 test/interop/rxe/speed.py"],
    "it needs a finding to replay": ["FUZZ_TARGET="],
}

# What the text around a command takes to be there.
GIVEN = {
    "dpv top PID": ["dpv bw --server &"],
    "dpv run --port eth1":
        ["stdbuf -oL dpv run --port eth1 --ip 192.0.2.2/24 -- rping -s -d & # on B"],
    "echo /dpverbs/": ["dpv bw --server --port net_ring0 &"],
    "dpv disk serve /dev/sdb": ["truncate -s 1M sdb"],
    "DPV_PORT=eth1 DPV_IP=192.0.2.2/24 nbdkit":
        ["dpv disk serve disk.img --port eth1 --ip 192.0.2.1/24 & # on B"],
}

# For the commands whose status does not show that they worked.
PRINTS = {
    "dpv top -n": r"^echo_server.* device 0: host",
    "echo /dpverbs/": r'"port": ?"net_ring0"',
    "tshark": r"SRD",
    "./first": r"^4096$",
}

STAND_INS = [
    (r"^sudo (?=dpv )", ""),
    (r"0000:3b:00\.0|eth1", "wire"),
    (r"/dev/sdb", "sdb"),
    (r"DPV_CPUS=\S+", "DPV_CPUS=$(taskset -cp $$ | grep -o '[0-9]*$')"),
]

# Each run is cut to 50 ms, 4 messages at each size, or 2 seeds.
SHORTER = [
    (r" -D \d+", " -D 50ms"),
    (r"(dpv (?:bw|lat) .*)-n \d+", r"\1-n 4"),
    (r"(dpv (?:bw|lat))(?!.* (?:-n|-D|--server)\b)", r"\1 -n 4"),
    (r"ib_write_bw", "ib_write_bw -n 5"),
    (r"--seeds 1-\d+", "--seeds 1-2"),
]

STARTS_NOT_RUN = tuple(sum(NOT_RUN.values(), []))
COMMANDS = [command for page in PAGES.values() for command in page.commands]


def is_run(command):
    return not command.startswith(STARTS_NOT_RUN)


def adapted(command):
    for pattern, replacement in STAND_INS + SHORTER:
        command = re.sub(pattern, replacement, command)
    assert not re.search(r"sudo|/dev/|/sys/|apt-get", command), "this would change the machine"
    return command


def entries(table, command):
    return [value for start, value in table.items() if command.startswith(start)]


@pytest.mark.parametrize("page", [page for page in PAGES.values()
                                  if any(map(is_run, page.commands))], ids=str)
def test_commands_work(page, namespaces):
    if "--tap" in "".join(page.commands) and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("this user may not open /dev/net/tun")
    with Network(namespaces) as network:
        reader = Reader(network)
        (reader.folder / "program").symlink_to(BUILD / "app/examples/hello")
        (reader.folder / "program.c").symlink_to(ROOT / "app/examples/hello.c")
        for program in page.programs:
            (reader.folder / "first.c").write_text(program)
        for block in page.blocks:
            with reader.block():
                for command in filter(is_run, block):
                    for earlier in sum(entries(GIVEN, command), []):
                        reader.type(adapted(earlier))
                    output = reader.type(adapted(command))
                    for pattern in entries(PRINTS, command):
                        assert re.search(pattern, output, re.M), f"{command}\n{output}"


def test_a_page_builds_the_program_that_it_lists():
    for page in PAGES.values():
        if page.programs:
            builds = [each for each in page.commands if re.match(r"cc \S*(first|hello)\.c", each)]
            assert len(builds) == len(page.programs) == 1, page.name


def test_each_entry_of_the_tables_is_needed():
    assert [start for start in (*STARTS_NOT_RUN, *GIVEN, *PRINTS)
            if not any(command.startswith(start) for command in COMMANDS)] == []


@pytest.mark.parametrize("command",
                         ["demo", "build", "package", "test", "interop", "lint", "check"])
def test_run_starts_nothing_that_it_was_not_asked_for(command):
    assert run(ROOT / "run", command, "--help").stdout.startswith("usage:")
    assert run(ROOT / "run", command, "nonsense", status=2).stderr.startswith("usage:")


def test_the_reader_has_the_settings_that_the_manual_gives():
    [line] = [each for each in COMMANDS if each.startswith("export PATH=")]
    given = dict(word.replace("$PWD/build", str(BUILD)).split("=") for word in line.split()[2:])
    assert given == {name: value for name, value in INSTALLED.items() if name != "PATH"}


def test_run_has_each_command_that_is_named():
    named = re.findall(r"\./run (\w+)", "".join(page.text for page in PAGES.values()))
    offered = re.findall(r"^  (\w+) ", run(ROOT / "run", "help").stdout, re.M)
    assert set(named) - {"help"} <= set(offered)

"""How dpv disk starts, stops and refuses."""
import os
import re
import select
import signal
import socket
from pathlib import Path

import pytest

from ends import MIB, PLUGIN, Attachment, preload
from tools import DPV, PATIENCE, dpv, finish, run, started


@pytest.mark.parametrize("words, complaint", [
    ("", "serve or attach"),
    ("mount", "'mount' is not a role"),
    ("serve", "name a file"),
    ("serve x --piece 2K", "--piece takes a multiple of 512 from 4K to 1M"),
    ("serve x --piece 5000", "--piece takes a multiple"),
    ("serve x --piece 2M", "--piece takes at most"),
    ("serve x --io aio", "--io takes uring or threads"),
    ("serve x --max-hosts 0", "--max-hosts takes a whole number from 1 to 256"),
    ("serve x --listen :65536", "not a port"),
    ("serve x --allow=", "--allow takes a subnet"),
    ("serve x --nbd y", "unknown flag '--nbd'"),
    ("attach --nbd x", "name the controller"),
    ("attach 127.0.0.1", "--nbd"),
    ("attach 127.0.0.1 127.0.0.2 --nbd x", "name one controller"),
    ("attach 127.0.0.1:0 --nbd x", "has port 0"),
    ("attach [::1 --nbd x", "not an address"),
    ("attach 127.0.0.1 --nbd " + "x" * 108, "--nbd takes a path of 1 to 107 bytes"),
    ("attach 127.0.0.1 --nbd x --lun 256", "--lun takes a whole number from 0 to 255"),
    ("attach 127.0.0.1 --nbd x --depth 129", "--depth takes a whole number from 1 to 128"),
    ("attach 127.0.0.1 --nbd x --timeout 5e6", "--timeout takes at most"),
])
def test_bad_usage(machine, words, complaint):
    assert complaint in machine.fail(*words.split(), status=2)


def test_help():
    assert "dpv disk attach ADDRESS" in dpv("disk --help").stdout
    assert "--max-hosts" in dpv("disk serve --help").stdout
    assert "--nbd" in dpv("disk attach --help").stdout


def test_what_cannot_be_served(machine):
    image, missing = machine.image(size=MIB), machine.path("missing")
    assert re.search(f"{missing}.*No such file", machine.fail("serve", image, missing))
    for unfit in (machine.image(size=1000), machine.image(size=0), "/dev/null"):
        assert str(unfit) in machine.fail("serve", unfit, status=2)
    assert "not a subnet" in machine.fail("serve", image, "--allow", "10.0.0.0/33", status=2)
    machine.serve(image)
    assert "7480" in machine.fail("serve", machine.image(size=MIB))


def test_a_file_has_one_writer_or_many_readers(machine):
    image = machine.image(size=MIB)
    addresses = {machine.serve(image, "--read-only", "--listen", ":0").announced["listening"]
                 for _ in range(2)}
    assert len(addresses) == 2
    assert re.search(f"{image}.*lock|lock.*{image}", machine.fail("serve", image))


def test_both_ends_speak_plainly_and_stop_at_ctrl_c(machine):
    path, env = machine.path("nbd"), preload() | {"DPV_PORT": machine.link}
    with started(DPV, "disk", "serve", machine.image(size=MIB), env=env) as controller:
        assert re.match(r"serving 1 unit at \S+:7480, with", controller.stdout.readline())
        with started(DPV, "disk", "attach", "127.0.0.1", "--nbd", path, env=env) as host:
            uri = host.stdout.readline().split()[-1]
            assert run("nbdinfo", "--size", uri).stdout == f"{MIB}\n"
            os.killpg(host.pid, signal.SIGINT)
            assert finish(host).stdout.startswith("reconnects ")
        controller.send_signal(signal.SIGINT)
        assert re.match(r"commands [1-9]\d*, failed 0,", finish(controller).stdout)
    assert (controller.returncode, host.returncode, path.exists()) == (0, 0, False)


def refusal(machine, *words, **options):
    """What attach says, having left no socket behind."""
    path = machine.path("nbd")
    said = machine.fail("attach", "127.0.0.1", "--nbd", path, *words, **options)
    assert not path.exists()
    assert re.fullmatch(r"dpv: .*\n(Try .*\n)?", said)
    return said


def test_what_cannot_be_attached(machine):
    assert "nbdkit: it is not installed" in refusal(machine, env={"PATH": str(machine.folder)})
    assert "cannot open the device" in refusal(machine, "--faults", "drop=2", status=2)
    assert refusal(machine).startswith("dpv: cannot attach to 127.0.0.1:7480: ")
    machine.serve(machine.image(size=MIB))
    assert "unit 1" in refusal(machine, "--lun", 1)


def test_only_allowed_subnets_are_served(machine):
    image = machine.image(size=MIB)
    controller = machine.serve(image, "--allow", "192.0.2.0/24", "--allow", "::/0")
    assert "allow" in refusal(machine)
    assert controller.stop()["commands"] == 0
    machine.serve(image, "--allow", "127.0.0.0/8", "--allow", "192.0.2.0/24")
    assert machine.attach().connect().read(0, 512) == bytes(512)


def test_max_hosts(machine):
    machine.serve(machine.image(size=MIB), "--max-hosts", 1)
    client = machine.attach().connect()
    assert "hosts" in refusal(machine)
    assert client.read(0, 512) == bytes(512)


def test_a_path_that_is_taken_is_left_alone(machine):
    def complaint(path):
        return machine.fail("attach", "127.0.0.1", "--nbd", path)

    file, stale = machine.image(b"precious"), machine.path("stale")
    assert "is not a socket" in complaint(file) and file.read_bytes() == b"precious"
    with socket.socket(socket.AF_UNIX) as gone:
        gone.bind(str(stale))
    assert "is stale" in complaint(stale) and stale.is_socket()
    assert "No such file" in complaint(machine.path("folder") / "nbd")
    machine.serve(machine.image(size=MIB))
    host = machine.attach()
    assert "is in use" in complaint(host.socket)
    assert host.connect().size == MIB


@pytest.fixture
def host(machine):
    machine.serve(machine.image(size=MIB))
    return machine.attach()


def nbdkit_of(host):
    pid = host.process.pid
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def test_an_idle_client_does_not_keep_a_host_from_stopping(host):
    host.connect().read(0, 512)
    host.process.terminate()
    assert host.status() == 0 and not host.socket.exists()


def test_a_host_removes_only_its_own_socket(host):
    host.socket.unlink()
    host.socket.write_text("another's")
    host.process.terminate()
    assert host.status() == 0 and host.socket.read_text() == "another's"


@pytest.mark.parametrize("how, complaint", [(signal.SIGKILL, "nbdkit died"),
                                            (signal.SIGTERM, "nbdkit was stopped")])
def test_the_end_of_nbdkit_is_a_failure(host, how, complaint):
    os.kill(nbdkit_of(host), how)
    assert host.status() == 1 and not host.socket.exists()
    assert complaint in host.log()


def test_a_host_under_nohup_outlasts_a_hangup_of_its_group(machine):
    machine.serve(machine.image(size=MIB))
    host = Attachment(machine, machine.path("nbd"), "127.0.0.1", "--port", machine.link,
                      before=["nohup"])
    os.killpg(host.process.pid, signal.SIGHUP)
    assert os.getsid(nbdkit_of(host)) != host.process.pid
    assert host.connect().read(0, 512) == bytes(512)
    host.stop()


def test_a_host_ends_at_once_while_it_is_still_attaching(machine):
    """This nbdkit never attaches, and is as deaf to SIGTERM as one that is trying to."""
    path, nbdkit = machine.path("nbd"), machine.folder / "nbdkit"
    nbdkit.write_text(f"#!/bin/sh\ntrap '' TERM\necho trying\nexec sleep {PATIENCE}\n")
    nbdkit.chmod(0o755)
    with started(DPV, "disk", "attach", "127.0.0.1", "--nbd", path,
                 env={"PATH": f"{machine.folder}:{os.defpath}"}) as host:
        assert host.stdout.readline() == "trying\n"
        host.terminate()
        done = finish(host)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not path.exists()


def test_nbdkit_does_not_outlive_its_command(host):
    client, ending = host.connect(), os.pidfd_open(nbdkit_of(host))
    assert client.size == MIB
    host.kill()
    assert select.select([ending], [], [], PATIENCE)[0]
    os.close(ending)


@pytest.mark.parametrize("words, complaint", [
    ([], "name a controller"), (["127.0.0.1", "timeout=0"], "timeout takes seconds"),
    (["127.0.0.1", "speed=11"], "unknown parameter 'speed'")])
def test_the_plugin_checks_its_parameters(machine, words, complaint):
    env = preload() | {"DPV_PORT": machine.link}
    assert complaint in run("nbdkit", "-fU", "-", PLUGIN, *words, env=env, status=1).stderr

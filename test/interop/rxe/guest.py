"""Linux, with or without Soft-RoCE, under QEMU's software emulation."""
import json
import re
import shlex
import socket
from collections import Counter
from contextlib import ExitStack, contextmanager

import initramfs
import kernel
from job import DIE_WITH_US, Job, Lines
from network import installed
from switch import address, mac
from tools import started

# Emulating ERMS makes every copy slow.
MACHINE = "-nodefaults -display none -no-reboot -accel tcg -cpu max,-erms".split()
# Without offloads, frames are whole and have checksums.
VIRTIO_NET = ",".join(["virtio-net-pci", "rx_queue_size=1024", *(f"{offload}=off" for offload in """
    csum gso host_tso4 host_tso6 host_ecn host_ufo guest_csum guest_tso4 guest_tso6 guest_ecn
    guest_ufo""".split())])
CHANNEL_USES = """-device virtio-serial-pci,max_ports=3 -device virtserialport,chardev=channel0
    -device virtserialport,chardev=channel1 -mon channel2,mode=control""".split()
# The check of the timer can fail on a busy machine.
BOOT_OPTIONS = "console=ttyS0 loglevel=5 panic=-1 mitigations=off cryptomgr.notests no_timer_check"

# By its path, or the shell would prefer BusyBox's, which lacks netem.
TC = "/bin/tc"

# The shell's lines around a program's output.
STARTED, ENDED = "job started:", "job ended:"


def nic(model, name, number, backend):
    """QEMU's options for a NIC. The monitor knows it by the name."""
    return ["-netdev", f"{backend},id={name}-wire",
            "-device", f"{model},id={name},netdev={name}-wire,mac={mac(number)},romfile="]


def wire(end):
    """The backend for one end of a socket pair, whose other end is another guest's."""
    return f"socket,fd={end.fileno()}"


class GuestJob(Job):
    def __init__(self, shell, script):
        super().__init__(shell)
        script = shlex.quote(f"echo {STARTED} $$; {script}")
        shell.write(f'sh -c {script}; printf "\\n{ENDED} %d\\n" $?')
        # What came before is the shell's complaint at any input that the last job left unread.
        while STARTED not in (line := self._read_shell()):
            pass
        self.pid = int(line.split()[-1])

    def _read_shell(self):
        line = self.lines.read()
        assert line is not None, "the guest has stopped"
        return line

    def read(self):
        if not (line := self._read_shell()).startswith(ENDED):
            return line
        self.status = int(line.split()[-1])
        return None


class Guest(ExitStack):
    """It runs one job at a time, and short commands beside it."""

    def boot(self, folder, hardware, modules, programs, files=(), wires=(), enter=(), options=""):
        """QEMU inherits the wires."""
        qemu, images = installed("qemu-system-x86_64"), kernel.fetch()
        root, log = folder / "initramfs", folder / "console"
        initramfs.write(root, initramfs.contents(
            [images / f"{name}.ko" for name in (*kernel.VIRTIO, *modules)], programs, files))
        ours, theirs = zip(*(socket.socketpair() for _ in range(3)))
        self.commands, self.jobs, self.monitor = (Lines(self.enter_context(end)) for end in ours)
        channels = [word for index, end in enumerate(theirs)
                    for word in ("-chardev", f"socket,id=channel{index},fd={end.fileno()}")]
        with log.open("w") as console, theirs[0], theirs[1], theirs[2]:
            self.enter_context(started(
                *enter, *DIE_WITH_US, qemu, *MACHINE, *hardware, *channels, *CHANNEL_USES,
                "-kernel", images / "vmlinux", "-initrd", root,
                "-append", f"{BOOT_OPTIONS} {options}", "-serial", "stdio", stdout=console,
                stderr=console, pass_fds=[end.fileno() for end in (*theirs, *wires)]))
        self.console = self.enter_context(log.open(errors="replace"))
        for shell in self.commands, self.jobs:
            assert shell.read() == "ready", self.console.read()
        self.ask_qemu("qmp_capabilities")

    def ask_qemu(self, command, **arguments):
        self.monitor.write(json.dumps({"execute": command, "arguments": arguments}))
        while "return" not in (answer := json.loads(self.monitor.read())):
            assert "error" not in answer, answer

    def add_rxe(self, device, interface, number):
        """Adding it between the addresses fixes the order of its GIDs: link-local, IPv4, IPv6."""
        self.run(f"""set -e
            ip link set {interface} up
            until grep -q 1 /sys/class/net/{interface}/carrier; do sleep 0.01; done
            ip address add {address(number, 4)}/24 dev {interface}
            rdma link add {device} type rxe netdev {interface}
            ip address add {address(number, 6)}/64 dev {interface}
            until grep -q ^2001 /sys/class/infiniband/{device}/ports/1/gids/2; do sleep 0.01; done
            """)

    def remove_rxe(self, device, interface):
        self.run(f"rdma link delete {device} && ip address flush dev {interface} && "
                 f"ip link set {interface} down")

    def run(self, script):
        return GuestJob(self.commands, script).succeed()

    @contextmanager
    def started(self, *command):
        job = GuestJob(self.jobs, f"exec {shlex.join(map(str, command))}")
        try:
            yield job
        finally:
            if job.status is None:
                self.run(f"kill -KILL {job.pid} || true")
                job.finish()

    def set_mtu(self, mtu, interface="eth0"):
        self.run(f"ip link set {interface} mtu {mtu}")

    def counters(self):
        """Those of rxe0, which count from boot."""
        # The kernel would otherwise give values up to 10 ms old.
        found = self.run("cd /sys/class/infiniband/rxe0/ports/1/hw_counters && "
                         "echo 0 >lifespan && grep '' *")
        return Counter({name: int(value) for name, value in re.findall(r"(\w+):(\d+)", found)})

    @contextmanager
    def losing(self, share):
        """Lose frames as they leave the guest."""
        self.run(f"{TC} qdisc add dev eth0 root netem limit 100000 loss {share:%}")
        try:
            yield
        finally:
            self.run(f"{TC} qdisc del dev eth0 root")

    def frames_lost(self):
        return int(re.search(r"dropped (\d+)", self.run(f"{TC} -s qdisc show dev eth0"))[1])

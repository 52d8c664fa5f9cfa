"""A private network namespace, which needs no root and ends with the process that made it."""
import os
import socket
import subprocess
import sys

import pytest

from programs import PATIENCE, installed

# Without IPv6 the kernel sends nothing unasked, so counters can be compared exactly.
HOLD = """
conf=/proc/sys/net/ipv6/conf/default
[ ! -d $conf ] || echo 1 > $conf/disable_ipv6 || exit
echo ready
exec cat
"""

LEND_SOCKET = """
import socket, sys
raw = socket.socket(*map(int, sys.argv[1:]))
socket.send_fds(socket.socket(fileno=0), [b"."], [raw.fileno()])
"""


class Namespace:
    def __init__(self):
        if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            pytest.skip("net_tap needs access to /dev/net/tun")
        root = os.geteuid() == 0
        self._enter = [installed("nsenter"), "--net"]
        if not root:
            self._enter += ["--user", "--preserve-credentials"]
        self._holder = subprocess.Popen(
            [installed("unshare"), "-n" if root else "-Urn", "sh", "-c", HOLD], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if not self._holder.stdout.readline():
            pytest.skip(f"cannot make a network namespace: {self._holder.communicate()[1]}")

    def close(self):
        self._holder.communicate()

    def command(self, *argv):
        return [*self._enter, f"--target={self._holder.pid}", *argv]

    def run(self, program, *arguments, **options):
        done = subprocess.run(self.command(installed(program), *arguments), text=True,
                              capture_output=True, timeout=2 * PATIENCE,
                              env=os.environ | {"LC_ALL": "C"}, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def add_link(self, name, kind, *options):
        done = subprocess.run(self.command(installed("ip"), "link", "add", "name", name, "type",
                                           kind, *options), capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"cannot make a {kind}: {done.stderr}")
        self.run("ip", "link", "set", name, "up")

    def socket(self, family=socket.AF_PACKET, kind=socket.SOCK_RAW, protocol=0):
        """A socket stays in the namespace where it was made, whoever holds it."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.run(sys.executable, "-c", LEND_SOCKET, f"{family:d}", f"{kind:d}", f"{protocol:d}",
                     stdin=theirs)
            return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])

"""Someone who types the manual's commands, on hosts that are network namespaces."""
import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools import BUILD, PATIENCE, ROOT, run, started, wait_until

# The build folder stands in for an installed copy.
INSTALLED = {
    "PATH": f"{BUILD}/app:{os.environ['PATH']}:/usr/sbin:/sbin",
    "PKG_CONFIG_PATH": f"{BUILD}/meson-uninstalled",
    "LD_LIBRARY_PATH": f"{BUILD}/lib:{BUILD}/lib/ulp",
}

# A job is ready once it has printed a line. These are once the kernel lists their socket.
LISTENERS = {"ib_write_bw": ("tcp", r" 0A "), "nbdkit -f": ("unix", r" 00010000 .*\.sock")}


class Reader:
    """A command runs on A unless its comment names another host, and `&` leaves it running."""

    def __init__(self, network):
        a, b = network.bridge()
        for host in a, b:
            host.ip("link set lo up", "link set wire mtu 4200")
            network.middle.ip(f"link set to{host.number} mtu 4200")
        a.ip("link add name eth2 up type veth peer name beyond", "link set beyond up")
        wait_until(lambda: network.middle.run("bridge", "link").count("state forwarding") == 2)
        self.hosts = {"A": a, "B": b, "a third machine": network.middle}
        self.exports = dict.fromkeys(self.hosts, "")
        self.jobs, self.stack = [], None
        # Not pytest's folder, whose name is too long for the sockets in it.
        self.folder = Path(network.enter_context(tempfile.TemporaryDirectory()))
        for name in "app", "contrib":
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "build").mkdir()
        for name in "app", "lib", "meson-uninstalled", "test":
            (self.folder / "build" / name).symlink_to(BUILD / name)
        self.options = {"cwd": self.folder, "stderr": subprocess.STDOUT,
                        "env": INSTALLED | {"USER": "root", "RUNTIME_DIRECTORY": str(self.folder)}}

    @contextmanager
    def block(self):
        """At its end, what still runs must stop cleanly when it is asked to."""
        self.jobs = []
        with ExitStack() as self.stack:
            yield
            for job, log in reversed(self.jobs):
                job.terminate()
                assert job.wait(PATIENCE) in (0, -signal.SIGTERM), log.read_text()

    def type(self, line):
        """Returns the output of a command that is waited for. PID is that of the latest job."""
        command, _, comment = (part.strip() for part in line.partition(" # "))
        place = re.match(f"on ({'|'.join(self.hosts)})", comment)
        name = place[1] if place else "A"
        if self.jobs:
            command = command.replace("PID", str(self.jobs[-1][0].pid))
        shell = [*self.hosts[name].enter, "bash", "-o", "pipefail", "-ec"]
        if job := re.fullmatch(r"(.*) &( sleep 1)?", command):
            self._start([*shell, f"{self.exports[name]}exec env {job[1]}"], self.hosts[name])
            return ""
        output = run(*shell, self.exports[name] + command, **self.options).stdout
        if command.startswith(("export ", "unset ")):
            self.exports[name] += f"{command}\n"
        return output

    def _start(self, words, host):
        log = self.folder / f"job{len(self.jobs)}.log"
        with log.open("w") as output:
            job = self.stack.enter_context(started(*words, stdout=output, **self.options))
        self.jobs.append((job, log))
        place, sign = next(((Path(f"/proc/{host.pid}/net", table), sign)
                            for name, (table, sign) in LISTENERS.items() if name in words[-1]),
                           (log, "\n"))
        wait_until(lambda: job.poll() is not None or re.search(sign, place.read_text()))
        assert not job.poll(), log.read_text()

"""The programs that run on a host. Each ends with the network."""
import json
import os
import select
import signal
import subprocess
import tempfile

from tools import BUILD, DPV, PATIENCE, SANITIZER_REPORT, started, wait_until

MEMBER = BUILD / "test/e2e/hosts/member"
MULTICAST_QP = 0xffffff

# An ACK timeout of 0.5 s, with which a connection outlasts 14 s of silence.
PATIENT = 17


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", value)]


class Program:
    def __init__(self, host, *command, **options):
        self._log = host.stack.enter_context(tempfile.TemporaryFile("a+"))
        host.stack.callback(self._show_log)
        options = {"stdout": self._log, "stderr": self._log} | options
        self.process = host.stack.enter_context(started(*host.enter, *command, **options))

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def _show_log(self):
        print(self.log(), end="")
        assert not SANITIZER_REPORT.search(self.log())

    def await_words(self, words):
        wait_until(lambda: self.process.poll() is not None or words in self.log())
        assert words in self.log()

    def status(self):
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        assert self.status() == -signal.SIGKILL


class Share(Program):
    def __init__(self, host, **settings):
        super().__init__(host, DPV, "share", *flags(host.settings() | settings))
        self.await_words("sharing")

    def stop(self):
        self.process.terminate()
        assert self.status() in (0, -signal.SIGTERM)


class Member(Program):
    """An application, on the host link unless its settings name a port."""

    def __init__(self, host, command=(MEMBER,), env=None, **settings):
        variables = {f"DPV_{name.upper()}": value for name, value in settings.items()}
        super().__init__(host, *command, env=variables | (env or {}), stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)
        self.answer()

    def tell(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def answer(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "no answer came"
        line = self.process.stdout.readline()
        assert line.endswith("\n"), self.log()
        return json.loads(line)

    def ask(self, *words):
        self.tell(*words)
        return self.answer()

    def gids(self):
        return self.ask("port")["gids"]

    def counter(self, name):
        return self.ask("counters")[name]

    def next_event(self):
        return wait_until(lambda: self.ask("event")["event"])

    def dial(self, address, port, ack_timeout=PATIENT, timeout_ms=1000 * PATIENCE):
        self.tell("connect", address, port, ack_timeout, timeout_ms)

    def try_connect(self, address, port, **terms):
        self.dial(address, port, **terms)
        return self.answer()

    def start_stream(self, address, port, **terms):
        connection = self.try_connect(address, port, **terms)
        assert not connection["error"], connection
        self.ask("start")
        return connection

    def verified(self, command="progress"):
        progress = self.ask(command)
        assert not progress["failure"]
        return progress["verified"]

    def await_echoes(self, count=20):
        """More than can have been on their way already."""
        goal = self.verified() + count
        wait_until(lambda: self.verified() >= goal)

    def finish_stream(self, count=20):
        self.await_echoes(count)
        self.verified("stop")

    def exchange(self, address, port, count=20, **terms):
        connection = self.start_stream(address, port, **terms)
        self.finish_stream(count)
        return connection

    def make_ud(self):
        return self.ask("ud")["qp"]

    def send(self, text, address, qp=MULTICAST_QP, gid_index=0):
        self.ask("send", address, qp, gid_index, text)

    def receive(self):
        return self.ask("receive")["text"]


def owner(host, **settings):
    """An application that has the host's port to itself."""
    return Member(host, **host.settings() | settings)


def sharer(host, **settings):
    """An application behind a new share."""
    Share(host, **settings)
    return Member(host)

"""The device under test: the program in puppet/ on a tap, and the numbers of the public header."""
import json
import os
import select
import signal
import subprocess
from contextlib import contextmanager
from enum import IntEnum, IntFlag

from programs import PATIENCE, built

TAP = "dpv0"
DEVICE_IP = "192.0.2.2"
DEVICE_IPV6 = "2001:db8::2"

Access = IntFlag("Access", dict(LOCAL_WRITE=1, REMOTE_WRITE=2, REMOTE_READ=4, REMOTE_ATOMIC=8,
                                MW_BIND=16, FLUSH_GLOBAL=256))
ALL_ACCESS = Access(15) | Access.FLUSH_GLOBAL
QpType = IntEnum("QpType", dict(RC=2, UC=3, UD=4, RAW_IPV6=5, RAW_ETHERTYPE=6, RD=7, XRC_SEND=9,
                                XRC_RECV=10, SRD=11))
Flag = IntFlag("Flag", "FENCE SIGNALED SOLICITED INLINE")
State = IntEnum("State", dict(RESET=0, INIT=1, RTR=2, RTS=3, SQE=5, ERR=6))
Wr = IntEnum("Wr", dict(WRITE=0, WRITE_IMM=1, SEND=2, SEND_IMM=3, READ=4, COMPARE_SWAP=5,
                        FETCH_ADD=6, LOCAL_INV=7, BIND_MW=8, SEND_INV=9, FLUSH=14, ATOMIC_WRITE=15))
Wc = IntEnum("Wc", dict(SEND=0, WRITE=1, READ=2, COMPARE_SWAP=3, FETCH_ADD=4, BIND_MW=5,
                        LOCAL_INV=6, FLUSH=8, ATOMIC_WRITE=9, RECV=128, RECV_WRITE_IMM=129))
Mask = IntFlag("Mask", {name: 1 << bit for name, bit in dict(
    STATE=0, ACCESS_FLAGS=3, PKEY_INDEX=4, PORT=5, QKEY=6, AV=7, PATH_MTU=8, TIMEOUT=9,
    RETRY_CNT=10, RNR_RETRY=11, RQ_PSN=12, MAX_QP_RD_ATOMIC=13, MIN_RNR_TIMER=15, SQ_PSN=16,
    MAX_DEST_RD_ATOMIC=17, DEST_QPN=20).items()})


def word(value):
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str) else str(int(value))


class Device:
    def __init__(self, namespace, **settings):
        settings = dict(port=f"net_tap0,iface={TAP}", ip=f"{DEVICE_IP}/24") | settings
        self.addresses = [(entry.split("/")[0], int(entry.partition("@")[2] or 0))
                          for entry in settings["ip"].split(",")]
        self.pkeys = [int(pkey, 0) for pkey in settings.get("pkeys", "0xffff").split(",")]
        env = {name: value for name, value in os.environ.items() if not name.startswith("DPV_")}
        env |= {f"DPV_{name.upper()}": str(value) for name, value in settings.items()}
        self._puppet = subprocess.Popen(namespace.command(built("puppet")), env=env, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.mac = bytes.fromhex(self.call("query_port")["mac"]).hex(":")

    def close(self):
        try:
            self._puppet.communicate(timeout=PATIENCE)
        finally:
            self._puppet.kill()
        assert self._puppet.returncode == 0, "the puppet failed, or a sanitizer found fault"

    def call(self, *words):
        """Run a verb, and return its results or raise its errno."""
        print(*map(word, words), file=self._puppet.stdin, flush=True)
        if not select.select([self._puppet.stdout], [], [], PATIENCE)[0]:
            self._puppet.kill()
        line = self._puppet.stdout.readline()
        assert line, f"the puppet died or hung in {words[0]}"
        results = json.loads(line)
        for name in results.keys() & {"error", "event", "status", "why"}:
            results[name] = bytes.fromhex(results[name]).decode()
        if errno := results.pop("errno"):
            raise OSError(errno, results["error"])
        return results

    def set_neighbour(self, ip, mac):
        self.call("set_neighbour", ip, *([mac.replace(":", "")] if mac else []))

    def take_events(self):
        """The names of the waiting events, each with its object's handle."""
        events = []
        while event := self.call("get_async_event"):
            events.append((event["event"], event["element"]))
        return events

    @contextmanager
    def stopped(self):
        """Frames sent meanwhile wait in the tap, and the device then finds them all at once."""
        self._puppet.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._puppet.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self._puppet.send_signal(signal.SIGCONT)

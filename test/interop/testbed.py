"""A device in a namespace of its own, and a raw socket on the kernel's side of its tap."""
import socket
import struct
import time
from collections import deque
from contextlib import ExitStack, contextmanager

from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import Ether

from device import DEVICE_IP, TAP, Device
from namespace import Namespace
from programs import PATIENCE
from roce import is_probe, tagged

# The kernel has neither address, so it leaves this peer's traffic alone.
PEER_IP, PEER_MAC = "192.0.2.3", "02:00:00:00:00:03"
PEER_IPV6 = "2001:db8::3"
ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, TP_STATUS_VLAN_VALID = 3, 263, 8, 0x10
FAR_END = "dpv1"
MARKER = b"all that came before has been dealt with"


class Testbed(ExitStack):
    __test__ = False

    def __init__(self, veth=False, **settings):
        super().__init__()
        with ExitStack() as stack:
            self.namespace = Namespace()
            stack.callback(self.namespace.close)
            if veth:
                self.namespace.add_link(TAP, "veth", "peer", "name", FAR_END)
                self.namespace.run("ip", "link", "set", FAR_END, "up")
                settings["port"] = FAR_END
            self.device = Device(self.namespace, **settings)
            stack.callback(self.device.close)
            self._socket = stack.enter_context(self.namespace.socket())
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
            self._socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
            self._socket.settimeout(PATIENCE)
            self._socket.bind((TAP, ETH_P_ALL))
            self.device.set_neighbour(PEER_IP, PEER_MAC)
            self.push(stack.pop_all())
        self._marker = bytes(self.ether() / IP(src=PEER_IP, dst=DEVICE_IP) / ICMP() / MARKER)
        self._waiting = deque()
        self.sent, self.received = [], []
        self.sent_at = self.received_at = None

    def ether(self, **fields):
        return Ether(**dict(src=PEER_MAC, dst=self.device.mac) | fields)

    def send(self, frame):
        self.sent.append(bytes(frame))
        self.sent_at = time.monotonic()
        self._socket.send(self.sent[-1])

    def _read(self, probe=False):
        while True:
            frame, [(_, _, details)], _, (_, _, direction, _, _) = self._socket.recvmsg(65536, 64)
            if direction != socket.PACKET_OUTGOING:
                # The kernel takes the tag out of the frame.
                status, control = struct.unpack("I12xH2x", details)
                if status & TP_STATUS_VLAN_VALID:
                    frame = tagged(frame, control)
                self.received.append(frame)
                # This peer is so slow that any request may draw some. Unanswered, they do nothing.
                if is_probe(frame) == probe:
                    self.received_at = time.monotonic()
                    return frame
                assert not probe, "another frame came in place of a probe"

    def receive_probe(self):
        return self._read(probe=True)

    def receive(self):
        """The device's next frame."""
        return self._waiting.popleft() if self._waiting else self._read()

    def settle(self):
        """Wait until the device has acted on all that it has been given.

        It takes frames in order, but the step that answers one echo may send more behind that
        answer. A second echo is answered by a later step.
        """
        for _ in range(2):
            self.send(self._marker)
            while not (frame := self._read()).endswith(MARKER):
                self._waiting.append(frame)

    def drain(self):
        """Every frame that the device has to send, short of a timer firing."""
        self.settle()
        frames, self._waiting = list(self._waiting), deque()
        return frames

    def counters(self):
        self.settle()
        return self.device.call("query_counters")

    @contextmanager
    def counting(self, **expected):
        """Check how far the named counters move, and that no other kind of drop is counted."""
        before = self.counters()
        yield
        after = self.counters()
        moved = {name: after[name] - before[name] for name in after}
        drops = {name for name in moved if name.startswith("rx_") and moved[name]}
        drops -= {"rx_frames", "rx_bytes", "rx_sequence_naks", "rx_rnr_naks"}
        assert {name: moved[name] for name in drops | expected.keys()} == expected

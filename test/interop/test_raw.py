"""Raw QPs on a tap, with the kernel's sockets as the other end."""
import socket

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from cases import AT
from device import DEVICE_IP, DEVICE_IPV6, TAP, QpType, State, Wc, Wr
from messages import noise
from neighbours import send_each_way
from programs import PATIENCE
from queue_pair import QueuePair
from testbed import PEER_MAC, Testbed

KERNEL_IP, KERNEL_IPV6, KERNEL_MAC = "192.0.2.1", "2001:db8::1", "02:00:00:00:00:01"
# All are set aside for experiments.
ETHERTYPE, OTHER_ETHERTYPE, NEXT_HEADER, OTHER_NEXT_HEADER = 0x88b5, 0x88b6, 253, 254
LINK_MTU, IPV6_LEN = 1500, 40
IPV4, IPV6_AUTOFLOWLABEL = 0x0800, 70


def octets(mac):
    return bytes.fromhex(mac.replace(":", ""))


class KernelTestbed(Testbed):
    """The scapy peer hears only what is sent to it."""

    def _read(self):
        while not (frame := super()._read()).startswith(octets(PEER_MAC)):
            pass
        return frame


@pytest.fixture(scope="module")
def shared_testbed():
    with KernelTestbed(ip=f"{DEVICE_IP}/24,{DEVICE_IPV6}/64") as testbed:
        testbed.namespace.run("sh", "-ec", f"""
            echo 0 > /proc/sys/net/ipv6/conf/{TAP}/disable_ipv6
            PATH=$PATH:/usr/sbin:/sbin
            ip link set {TAP} address {KERNEL_MAC}
            ip address add {KERNEL_IP}/24 dev {TAP}
            ip address add {KERNEL_IPV6}/64 dev {TAP} nodad""")
        yield testbed


class Raw(QueuePair):
    """A raw QP, and the kernel's socket for its protocol."""

    def __init__(self, testbed, kernel, **attributes):
        super().__init__(testbed.device, **attributes)
        self.testbed, self.kernel = testbed, self.enter_context(kernel)
        self.protocol = attributes["protocol"]
        self.kernel.settimeout(PATIENCE)
        self.modify(State.INIT, State.RTR, State.RTS)

    def send(self, data):
        self.memory.store(0, data)
        self.expect_sent(self.post_send(Wr.SEND, (0, len(data))), opcode=Wc.SEND)

    def expect_nothing(self):
        self.testbed.settle()
        assert not self.poll(self.recv_cq)


class Ethertype(Raw):
    """The kernel writes and reads its own Ethernet headers."""

    def __init__(self, testbed, protocol=ETHERTYPE, **options):
        super().__init__(testbed, testbed.namespace.socket(kind=socket.SOCK_DGRAM),
                         qp_type=QpType.RAW_ETHERTYPE, protocol=protocol, **options)
        self.kernel.bind((TAP, protocol))

    def to_kernel(self, data):
        self.send(octets(KERNEL_MAC + self.device.mac) + self.protocol.to_bytes(2, "big") + data)
        found, (_, _, direction, _, source) = self.kernel.recvfrom(2000)
        assert (found, direction, source) == (data, socket.PACKET_HOST, octets(self.device.mac))

    def kernel_sends(self, data, mac=None, ethertype=None):
        mac, ethertype = octets(mac or self.device.mac), ethertype or self.protocol
        self.kernel.sendto(data, (TAP, ethertype, 0, 0, mac))
        return mac + octets(KERNEL_MAC) + ethertype.to_bytes(2, "big") + data

    def from_kernel(self, data, mac=None, receive=None):
        receive = receive or self.post_recv((AT, 2000))
        frame = self.kernel_sends(data, mac)
        self.expect_received(receive, opcode=Wc.RECV, byte_len=len(frame), grh=False)
        self.memory.expect(AT, frame)
        self.memory.check()


class NextHeader(Raw):
    """Each end finds the other by neighbour discovery."""

    def __init__(self, testbed, protocol=NEXT_HEADER, **options):
        super().__init__(testbed, testbed.namespace.socket(socket.AF_INET6, protocol=protocol),
                         qp_type=QpType.RAW_IPV6, protocol=protocol, ip=KERNEL_IPV6, sgid_index=1,
                         hop_limit=7, traffic_class=0xb8, **options)
        for name, value in dict(RECVHOPLIMIT=1, RECVTCLASS=1, UNICAST_HOPS=9, TCLASS=0x28).items():
            self.kernel.setsockopt(socket.IPPROTO_IPV6, getattr(socket, f"IPV6_{name}"), value)
        self.kernel.setsockopt(socket.IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0)

    def to_kernel(self, data):
        self.send(data)
        found, details, _, (source, *_) = self.kernel.recvmsg(2000, 100)
        assert (found, source) == (data, DEVICE_IPV6)
        assert {name: memoryview(value).cast("i")[0] for _, name, value in details} == {
            socket.IPV6_HOPLIMIT: 7, socket.IPV6_TCLASS: 0xb8}

    def from_kernel(self, data):
        receive = self.post_recv((AT, 2000))
        self.kernel.sendto(data, (DEVICE_IPV6, 0))
        self.expect_received(receive, opcode=Wc.RECV, byte_len=IPV6_LEN + len(data), grh=True)
        self.memory.expect(AT, bytes(IPv6(src=KERNEL_IPV6, dst=DEVICE_IPV6, nh=self.protocol,
                                          hlim=9, tc=0x28, plen=len(data))) + data)
        self.memory.check()


def test_frames_of_an_ethertype_go_both_ways(testbed):
    with Ethertype(testbed) as qp:
        for size in 1, 46, 47, LINK_MTU:
            qp.to_kernel(noise(size))
            qp.from_kernel(noise(size, "back"))
        for group in "ff:ff:ff:ff:ff:ff", "03:00:00:00:00:01":
            qp.from_kernel(noise(50, group), group)


def test_an_ethertype_qp_gets_no_other_frames(testbed):
    with Ethertype(testbed) as qp:
        receive = qp.post_recv((AT, 2000))
        qp.kernel_sends(noise(50), ethertype=OTHER_ETHERTYPE)
        qp.kernel_sends(noise(50), mac="02:00:00:00:00:09")
        qp.expect_nothing()
        qp.from_kernel(noise(51), receive=receive)


def test_packets_of_a_next_header_go_both_ways(testbed):
    with NextHeader(testbed) as qp:
        for size in 1, 6, 61, LINK_MTU - IPV6_LEN:
            qp.from_kernel(noise(size, "back"))
            qp.to_kernel(noise(size))


def test_each_next_header_has_its_own_qp(testbed):
    with NextHeader(testbed) as qp, NextHeader(testbed, OTHER_NEXT_HEADER, memory=qp.memory) as two:
        qp.post_recv((0, 100))
        two.from_kernel(noise(8))
        two.to_kernel(noise(8))
        qp.expect_nothing()


def test_raw_frames_roce_and_ping_share_the_port(testbed, qp):
    with (Ethertype(testbed, memory=qp.memory) as frames,
          NextHeader(testbed, memory=qp.memory) as packets):
        for psn, address in enumerate([DEVICE_IP, DEVICE_IPV6]):
            for raw in frames, packets:
                raw.from_kernel(noise(100, psn))
                raw.to_kernel(noise(101, psn))
            testbed.namespace.run("ping", "-c1", f"-W{PATIENCE:.0f}", address)
            send_each_way(qp, psn)


def test_a_qp_for_ipv4_gets_only_what_the_device_has_no_use_for(testbed, qp):
    with Ethertype(testbed, IPV4, memory=qp.memory) as raw:
        receive = raw.post_recv((AT, 2000))
        testbed.namespace.run("ping", "-c1", f"-W{PATIENCE:.0f}", DEVICE_IP)
        send_each_way(qp)
        raw.expect_nothing()
        raw.from_kernel(bytes(IP(src=KERNEL_IP, dst=DEVICE_IP) / UDP(dport=9) / noise(50)),
                        receive=receive)

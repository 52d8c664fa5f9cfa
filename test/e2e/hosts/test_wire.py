"""What a share lets out and in, seen from the other end of its wire."""
import struct

import pytest
from scapy.contrib.igmp import IGMP
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import (ICMPv6MLQuery, ICMPv6MLReport, ICMPv6ND_NA, ICMPv6ND_NS,
                                ICMPv6NDOptDstLLAddr, ICMPv6NDOptSrcLLAddr, IPv6, in6_chksum)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from actors import Member, Share
from network import FAR, NEAR
from tools import PATIENCE, wait_until

MAC, PEER_MAC, EVERYONE = "02:00:00:00:00:01", "02:00:00:00:00:02", "ff:ff:ff:ff:ff:ff"
OURS, PEER, OTHER = (NEAR.address(4, number) for number in (1, 2, 3))
OURS6, PEER6, OTHER6 = (NEAR.address(6, number) for number in (1, 2, 3))
GROUP, GROUP_MAC = "239.1.2.3", "01:00:5e:01:02:03"
GROUP6 = "ff0e::123"
UD_SEND, CM_QKEY, PEER_QP = 0x64, 0x01234567, 0x100
SOL_PACKET, PACKET_AUXDATA, TP_STATUS_VLAN_VALID = 263, 8, 0x10


class Wire:
    def __init__(self, network):
        self.host = network.stub()
        self._socket = network.middle.packet_socket("stub")
        self._socket.settimeout(PATIENCE)
        self._socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)

    def send(self, *frames):
        for frame in frames:
            self._socket.send(bytes(frame))

    def _receive(self):
        """The kernel takes a VLAN tag out, and hands it over separately."""
        data, [(_, _, details)], _, _ = self._socket.recvmsg(1 << 16, 64)
        status, *_, control, _ = struct.unpack("IIIHHHH", details)
        if status & TP_STATUS_VLAN_VALID:
            data = data[:12] + struct.pack("!HH", 0x8100, control) + data[12:]
        return Ether(data)

    def until(self, is_last):
        """The frames that the host sends, up to and with the first such."""
        frames = []
        while not frames or not is_last(frames[-1]):
            assert len(frames) < 1000
            frames.append(self._receive())
        return frames

    def first(self, is_wanted):
        return self.until(is_wanted)[-1]


@pytest.fixture
def wire(network):
    return Wire(network)


def ether(dst=MAC, vlan=0):
    header = Ether(src=PEER_MAC, dst=dst)
    return header / Dot1Q(vlan=vlan) if vlan else header


def datagram(qp, text, src=PEER, dst=OURS, mac=MAC, vlan=0):
    """scapy gives only IPv4 its ICRC, which a share does not look at."""
    assert len(text) % 4 == 0
    ip, icrc = (IPv6, 0) if ":" in dst else (IP, None)
    flags = {"flags": "DF"} if ip is IP else {}
    deth = CM_QKEY.to_bytes(4, "big") + PEER_QP.to_bytes(4, "big")
    return (ether(mac, vlan) / ip(src=src, dst=dst, **flags) /
            UDP(sport=0xc000, dport=4791, chksum=0) / BTH(opcode=UD_SEND, dqpn=qp, icrc=icrc) /
            (deth + text.encode()))


def announcement(address):
    return ether(EVERYONE) / ARP(op="who-has", hwsrc=PEER_MAC, psrc=address, pdst=address)


def advertisement(address, src=PEER6):
    return (ether() / IPv6(src=src, dst=OURS6) / ICMPv6ND_NA(tgt=address, R=0) /
            ICMPv6NDOptDstLLAddr(lladdr=PEER_MAC))


def carries(text):
    return lambda frame: BTH in frame and text.encode() in bytes(frame)


def test_what_claims_to_be_the_host_or_is_for_another_stays_out(wire):
    Share(wire.host, ip=f"{OURS},{OURS6}")
    member = Member(wire.host)
    qp = member.make_ud()
    member.ask("join", GROUP)
    unwelcome = {
        "our address": datagram(qp, "evil", src=OURS),
        "our IPv6 address": datagram(qp, "evil", src=OURS6, dst=OURS6),
        "loopback": datagram(qp, "evil", src="127.0.0.1"),
        "more loopback": datagram(qp, "evil", src="127.9.9.9"),
        "IPv6 loopback": datagram(qp, "evil", src="::1", dst=OURS6),
        "mapped loopback": datagram(qp, "evil", src="::ffff:127.0.0.1", dst=OURS6),
        "ours, to a group": datagram(0xffffff, "evil", src=OURS, dst=GROUP, mac=GROUP_MAC),
        "to loopback": datagram(qp, "evil", dst="127.0.0.1"),
        "to another address": datagram(qp, "evil", dst=OTHER),
        "to another MAC": datagram(qp, "evil", mac="02:00:00:00:00:03"),
        "on another VLAN": datagram(qp, "evil", vlan=7),
        "ARP for our address": announcement(OURS),
        "ARP for loopback": announcement("127.0.0.2"),
        "advertising our address": advertisement(OURS6),
    }

    def passed(frame):
        before = member.counter("rx_frames")
        wire.send(frame, datagram(qp, "good"))
        while member.receive() != "good":
            pass
        return member.counter("rx_frames") - before - 1

    assert [passed(frame) for frame in (datagram(qp, "fine"), announcement(PEER),
                                        datagram(qp, "fine", src=PEER6, dst=OURS6),
                                        advertisement(PEER6))] == [1] * 4
    assert [name for name, frame in unwelcome.items() if passed(frame)] == []


@pytest.mark.parametrize("own, peer, group", [
    (OTHER, NEAR.address(4, 4), GROUP),
    (OTHER6, NEAR.address(6, 4), GROUP6),
    (f"{OURS}@7", NEAR.address(4, 4), GROUP),
    (f"{OURS6}@7", NEAR.address(6, 4), GROUP6),
])
def test_a_member_with_another_ip_gets_nothing_out(wire, own, peer, group):
    """Its second address is the share's. A datagram from that shows that the rest has been seen."""
    good, good_peer = FAR.address(4, 1), FAR.address(4, 2)
    Share(wire.host, ip=f"{OURS},{OURS6},{good}")
    member = Member(wire.host, ip=f"{own},{good}")
    member.make_ud()
    for known in peer, good_peer:
        member.ask("neighbour", known, PEER_MAC.replace(":", ""))
    member.send("evil", peer, PEER_QP)
    member.send("evil", group)
    member.ask("join", group)
    unknown = peer[:-1] + "5"
    assert member.try_connect(unknown, 7000, timeout_ms=50)["error"]
    wait_until(lambda: member.counter("tx_group_messages"))
    wait_until(lambda: member.counter("tx_nd_solicitations" if ":" in own else "tx_arp_requests"))
    member.send("good", good_peer, PEER_QP, gid_index=1)

    def is_forbidden(frame):
        return (Dot1Q in frame or carries("evil")(frame) or
                ARP in frame and frame[ARP].pdst == unknown or ICMPv6ND_NS in frame or
                IP in frame and frame[IP].src == OTHER)

    assert [frame.summary() for frame in wire.until(carries("good")) if is_forbidden(frame)] == []


@pytest.mark.parametrize("vlan", [0, 100])
def test_members_find_a_neighbour_under_its_mac_and_vlan(wire, vlan):
    tag = f"@{vlan}" if vlan else ""
    Share(wire.host, ip=f"{OURS}/24{tag},{OURS6}/64{tag}")
    member = Member(wire.host)
    seen = []

    # A connection keeps asking for longer than a datagram does.
    member.dial(PEER, 7000)
    seen.append(wire.first(lambda frame: ARP in frame and frame[ARP].pdst == PEER))
    assert (seen[-1][ARP].hwsrc, seen[-1][ARP].psrc) == (MAC, OURS)
    wire.send(ether(vlan=vlan) / ARP(op="is-at", hwsrc=PEER_MAC, psrc=PEER, hwdst=MAC, pdst=OURS))
    seen.append(wire.first(lambda frame: BTH in frame))
    assert (seen[-1].dst, seen[-1][IP].src) == (PEER_MAC, OURS)

    second = Member(wire.host)
    second.dial(PEER6, 7000)
    seen.append(wire.first(lambda frame: ICMPv6ND_NS in frame))
    solicitation = seen[-1][ICMPv6ND_NS]
    assert (solicitation.tgt, solicitation[ICMPv6NDOptSrcLLAddr].lladdr) == (PEER6, MAC)
    assert in6_chksum(58, seen[-1][IPv6], bytes(solicitation)) == 0
    wire.send(ether(vlan=vlan) / advertisement(PEER6)[IPv6])
    seen.append(wire.first(lambda frame: BTH in frame and IPv6 in frame))
    assert (seen[-1].dst, seen[-1][IPv6].src) == (PEER_MAC, OURS6)

    for frame in seen:
        assert (frame.src, frame[Dot1Q].vlan if Dot1Q in frame else 0) == (MAC, vlan)
    third = Member(wire.host)
    qp = third.make_ud()
    wire.send(datagram(qp, "evil", vlan=100 - vlan), datagram(qp, "good", vlan=vlan))
    assert third.receive() == "good"


def test_members_answer_queries_for_their_groups(wire):
    def is_igmp_report(frame):
        return IGMP in frame and (frame[IGMP].type, frame[IGMP].gaddr) == (0x16, GROUP)

    def is_mld_report(frame):
        return ICMPv6MLReport in frame and frame[ICMPv6MLReport].mladdr == GROUP6

    Share(wire.host)
    member = Member(wire.host)
    member.make_ud()
    for group in GROUP, GROUP6:
        member.ask("join", group)
    queries = {
        is_igmp_report: ether("01:00:5e:00:00:01") / IP(src=PEER, dst="224.0.0.1", ttl=1) /
        IGMP(type=0x11, mrcode=1),
        is_mld_report: ether("33:33:00:00:00:01") / IPv6(src="fe80::2", dst="ff02::1", hlim=1) /
        ICMPv6MLQuery(mrd=1),
    }
    # Only two reports come unasked.
    for is_report, query in queries.items():
        for _ in range(3):
            wire.send(query)
            assert wire.first(is_report).src == MAC

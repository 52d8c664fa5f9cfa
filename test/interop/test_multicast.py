"""UD multicast, with IGMPv2 (RFC 2236) and MLDv1 (RFC 2710)."""
import errno
import itertools
import json
import time
from ipaddress import ip_address

import pytest
from scapy.layers.inet import IP, IPOption_Router_Alert
from scapy.layers.inet6 import ICMPv6MLQuery, IPv6, IPv6ExtHdrHopByHop, RouterAlert
from scapy.layers.l2 import Ether
from scapy.utils import checksum

import roce
import tshark
from cases import AT, table
from connection import Connection
from device import DEVICE_IP, DEVICE_IPV6, TAP, QpType, Wr
from groups import IGMP, GroupTestbed
from messages import QKEY, datagram, noise
from neighbours import group_mac, solicited_node
from programs import PATIENCE
from queue_pair import PEER_QPN
from roce import BTH, IP_AT, UDP_AT
from testbed import PEER_IP, PEER_IPV6, PEER_MAC

ADDRESSES = f"{DEVICE_IP}/24,{DEVICE_IPV6}/64"
MULTICAST_QPN, GRH = 0xffffff, 40
GROUPS = itertools.count(1)


class Ipv4:
    index, peer, all_hosts, all_routers = 0, PEER_IP, "224.0.0.1", "224.0.0.2"
    first_group, same_mac = "239.129.2.0", 1 << 23
    report, leave = 0x16, 0x17

    @staticmethod
    def query(group=None, damage=0, **ip):
        dest = group or Ipv4.all_hosts
        address = ip_address(group or 0).packed
        total = checksum(b"\x11\x01" + address) ^ damage
        return (Ether(src=PEER_MAC, dst=group_mac(dest))
                / IP(src=PEER_IP, dst=dest, ttl=1, proto=IGMP, options=IPOption_Router_Alert(),
                     **ip) / (b"\x11\x01" + total.to_bytes(2, "big") + address))

    @staticmethod
    def area(frame):
        return bytes(20) + frame[IP_AT:UDP_AT]


class Ipv6:
    index, peer, all_hosts, all_routers = 1, PEER_IPV6, "ff02::1", "ff02::2"
    first_group, same_mac = "ff0e::8182:8300", 1 << 32
    report, leave = 131, 132

    @staticmethod
    def query(group=None, damage=0, **ip):
        dest = group or Ipv6.all_hosts
        return (Ether(src=PEER_MAC, dst=group_mac(dest))
                / IPv6(**dict(src="fe80::3", dst=dest, hlim=1) | ip)
                / IPv6ExtHdrHopByHop(options=[RouterAlert()])
                / ICMPv6MLQuery(mrd=0, mladdr=group or "::", cksum=damage or None))

    @staticmethod
    def area(frame):
        return frame[IP_AT:IP_AT + GRH]


@pytest.fixture(scope="module")
def shared_testbed():
    with GroupTestbed(ip=ADDRESSES) as testbed:
        yield testbed


@pytest.fixture(params=[Ipv4, Ipv6])
def family(request):
    return request.param


def new_group(family):
    return str(ip_address(family.first_group) + next(GROUPS))


@pytest.fixture
def group(family):
    return new_group(family)


@pytest.fixture
def member(connect, family, group):
    """Make a QP whose sends go to the group, and attach it to the groups given."""
    def make(*groups, **attributes):
        qp = connect(qp_type=QpType.UD, ip=group, mac=group_mac(group), dest_qp=MULTICAST_QPN,
                     sgid_index=family.index, **attributes)
        # The device has one memory, in which each QP gets a buffer of its own.
        made.append(qp)
        qp.memory, qp.buffer = made[0].memory, AT * len(made)
        for each in groups:
            qp.attach(each)
        return qp

    made = []
    return make


def arrive(qp, family, group, dqpn=MULTICAST_QPN):
    """Send a datagram to a group, and return what a receive should then hold."""
    qp.send(datagram(0, noise(61), PEER_QPN), ether=dict(src=PEER_MAC, dst=group_mac(group)),
            ip=dict(src=family.peer, dst=group), bth=dict(dqpn=dqpn))
    return family.area(qp.testbed.sent[-1]) + noise(61)


def expect_copies(receives, data, source_qp=PEER_QPN):
    for qp, receive in receives:
        qp.expect_received(receive, byte_len=len(data), grh=True, src_qp=source_qp)
        qp.memory.expect(qp.buffer, data)


def post_receives(*qps):
    return [(qp, qp.post_recv((qp.buffer, 200))) for qp in qps]


def test_the_first_attach_reports_and_the_last_detach_leaves(testbed, family, group, member,
                                                             tmp_path):
    first, second = member(group, group), member(group)
    testbed.await_messages(group, 1)
    first.detach(group)
    assert set(testbed.kinds(group)) == {family.report}
    second.detach(group)
    assert testbed.kinds(group)[-1] == family.leave
    frames = testbed.messages(group)
    rows = tshark.read_frames([frames[0], frames[-1]], tmp_path, """
        eth.src eth.dst ip.src ip.dst ip.ttl ip.opt.ra ip.checksum.status igmp.type igmp.maddr
        igmp.checksum.status ipv6.src ipv6.dst ipv6.hlim ipv6.opt.router_alert icmpv6.type
        icmpv6.mld.multicast_address icmpv6.checksum.status _ws.malformed""".split())
    for row, kind, dest in zip(rows, (family.report, family.leave), (group, family.all_routers),
                               strict=True):
        if family is Ipv4:
            wanted = [DEVICE_IP, dest, "1", "0", "1", hex(kind), group, "1"]
        else:
            assert ip_address(row.pop("ipv6.src")).is_link_local
            wanted = [dest, "1", "0", str(kind), group, "1"]
        assert list(row.values()) == [testbed.device.mac, group_mac(dest), *wanted]


def test_queries_are_answered_for_the_groups_that_they_name(testbed, member, family, group):
    other, foreign = new_group(family), new_group(Ipv6 if family is Ipv4 else Ipv4)
    groups = group, other, foreign
    member(*groups, family.all_hosts)

    def expect_reports(*counts):
        for each, count in zip(groups, counts):
            testbed.await_messages(each, count)
        assert tuple(len(testbed.kinds(each)) for each in groups) == counts

    # A join is reported twice, in case one is lost.
    expect_reports(2, 2, 2)
    for query, counts in (group, (3, 2, 2)), (None, (4, 3, 2)), (other, (4, 4, 2)):
        testbed.send(family.query(query))
        expect_reports(*counts)
    assert set(testbed.kinds(group)) == {family.report}
    assert testbed.kinds(family.all_hosts) == []


def test_the_group_for_solicitations_is_reported_too(testbed):
    group = solicited_node(DEVICE_IPV6)
    before = len(testbed.kinds(group))
    testbed.send(Ipv6.query(group))
    testbed.await_messages(group, before + 1)
    assert set(testbed.kinds(group)) == {Ipv6.report}


@table("query", {
    "IGMP checksum": Ipv4.query(damage=1),
    "IGMP cut short": Ipv4.query(len=28),
    "MLD checksum": Ipv6.query(damage=1),
    "MLD cut short": Ipv6.query(plen=12),
    "MLD from beyond the link": Ipv6.query(src=PEER_IPV6),
})
def test_a_bad_query_is_counted_and_dropped(testbed, query):
    with testbed.counting(rx_malformed=1):
        testbed.send(query)


def test_a_datagram_reaches_each_attached_qp_once_and_no_other(member, family, group):
    twice, once, gone = member(group, group), member(group), member(group)
    gone.detach(group)
    alias = str(ip_address(int(ip_address(group)) ^ family.same_mac))
    receives = post_receives(twice, once)
    post_receives(twice, gone, member(), member(alias))
    expect_copies(receives, arrive(once, family, group))


def test_a_member_that_cannot_take_a_datagram_costs_the_others_nothing(testbed, member, family,
                                                                       group):
    first, _, wrong_key, last = (member(group, qkey=QKEY + (i == 2)) for i in range(4))
    *receives, _ = post_receives(first, last, wrong_key)
    with testbed.counting(rx_no_receive=1, rx_bad_qkey=1):
        expect_copies(receives, arrive(first, family, group))


def test_a_group_that_was_left_is_not_for_us(testbed, member, family, group):
    qp = member(group)
    qp.detach(group)
    post_receives(qp)
    with testbed.counting(rx_not_for_us=1):
        arrive(qp, family, group)


def test_a_group_and_the_multicast_qp_number_go_together(member, family, group):
    qp, outsider = member(group), member()
    post_receives(qp, outsider)
    arrive(qp, family, group, dqpn=outsider.qp_num)
    qp.send(datagram(0, b"", PEER_QPN), ether=dict(src=PEER_MAC), ip=dict(src=family.peer),
            bth=dict(dqpn=MULTICAST_QPN))


@pytest.mark.parametrize("attached", [False, True], ids=["outsider", "member"])
def test_our_datagram_reaches_the_wire_and_our_own_members(testbed, member, family, group,
                                                           attached):
    sender, listener = member(*[group] * attached, hop_limit=5), member(group)
    receives = post_receives(listener, sender)
    sender.expect_sent(sender.post_send(Wr.SEND, (0, 61), remote_qpn=MULTICAST_QPN))
    [frame] = testbed.drain()
    assert sender.decode(frame).payload == sender.memory.at(0, 61)
    expect_copies(receives[:1 + attached], family.area(frame) + sender.memory.at(0, 61),
                  sender.qp_num)


def test_the_reply_to_a_group_datagram_goes_to_its_sender(testbed, member, family, group):
    testbed.device.set_neighbour(family.peer, PEER_MAC)
    qp = member(group)
    expect_copies(post_receives(qp), arrive(qp, family, group))
    qp.expect_sent(qp.post_send(Wr.SEND, ah=qp.create_ah_to_sender(qp.buffer)))
    _, layers = roce.decode(testbed.receive())
    assert (layers.dst, layers.payload.src, layers.payload.dst, layers[BTH].dqpn) == (
        PEER_MAC, qp.own_ip, family.peer, PEER_QPN)


def test_only_a_ud_qp_joins_and_only_a_group(connect, member, family, group):
    for call, gid in ((connect().attach, group), (member().attach, family.peer),
                      (member().detach, group)):
        with pytest.raises(OSError) as failure:
            call(gid)
        assert failure.value.errno == errno.EINVAL


def test_a_snooping_bridge_learns_our_groups():
    groups = {new_group(Ipv4), new_group(Ipv6)}
    with GroupTestbed(ip=ADDRESSES) as testbed, Connection(testbed, qp_type=QpType.UD) as qp:
        run = testbed.namespace.run
        testbed.namespace.add_link("switch", "bridge")
        run("ip", "link", "set", TAP, "master", "switch")
        run("bridge", "link", "set", "dev", TAP, "fastleave", "on")

        def await_groups(wanted):
            deadline = time.monotonic() + PATIENCE
            while wanted != groups & {entry["grp"] for entry in
                                      json.loads(run("bridge", "-json", "mdb"))[0]["mdb"]}:
                assert time.monotonic() < deadline

        for group in groups:
            qp.attach(group)
        await_groups(groups)
        for group in groups:
            qp.detach(group)
        await_groups(set())

"""Several addresses on one port, their VLANs and gateways, and P_Keys."""
import errno

import pytest
from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, ICMPv6ND_NA, IPv6
from scapy.layers.l2 import ARP, Ether

import roce
from cases import AT, table
from connection import Connection
from device import QpType, State, Wr
from groups import GroupTestbed
from messages import ack, datagram, noise, write
from neighbours import (advertisement, check_discovery, check_solicitation, group_mac,
                        send_each_way, solicitation)
from queue_pair import PEER_QPN
from roce import BTH, tag_of, tagged
from testbed import PEER_MAC

# Each address, with a peer on its subnet and its gateway.
SUBNETS = {
    "192.0.2.2/24": ("192.0.2.3", "192.0.2.1"),
    "192.0.2.12/24": ("192.0.2.3", "192.0.2.1"),
    "2001:db8::2/64": ("2001:db8::3", "2001:db8::1"),
    "2001:db8::12/64": ("2001:db8::3", "2001:db8::1"),
    "198.51.100.2/24@100": ("198.51.100.3", "198.51.100.1"),
    "2001:db8:1::2/64@4094": ("2001:db8:1::3", "2001:db8:1::1"),
}
PEERS, GATEWAYS = zip(*SUBNETS.values())
PKEYS = [0xffff, 0x8001, 0x0002]
BROADCAST = "ff:ff:ff:ff:ff:ff"
each_address = pytest.mark.parametrize("index", range(len(SUBNETS)), ids=list(SUBNETS))
each_vlan = pytest.mark.parametrize("index", [4, 5], ids=["IPv4", "IPv6"])


def open_testbed(**settings):
    testbed = GroupTestbed(ip=",".join(SUBNETS), gateway=",".join(dict.fromkeys(GATEWAYS)),
                           pkeys=",".join(map(hex, PKEYS)), **settings)
    for peer in PEERS:
        testbed.device.set_neighbour(peer, PEER_MAC)
    return testbed


@pytest.fixture(scope="module")
def shared_testbed():
    with open_testbed() as testbed:
        yield testbed


def on_vlan(frame, vlan):
    return tagged(frame, vlan) if vlan else frame


def questions(testbed, index):
    """A request for the MAC of an address, and an echo, both without a tag."""
    own, peer = testbed.device.addresses[index][0], PEERS[index]
    if ":" in own:
        return [solicitation(peer, PEER_MAC, own),
                testbed.ether() / IPv6(src=peer, dst=own) / ICMPv6EchoRequest()]
    return [testbed.ether(dst=BROADCAST) / ARP(hwsrc=PEER_MAC, psrc=peer, pdst=own),
            testbed.ether() / IP(src=peer, dst=own) / ICMP()]


@each_address
def test_each_address_answers_on_its_vlan(testbed, index):
    (own, vlan), peer = testbed.device.addresses[index], PEERS[index]
    for frame in questions(testbed, index):
        testbed.send(on_vlan(frame, vlan))
    found, echo = map(Ether, testbed.drain())
    assert tag_of(found) == tag_of(echo) == ((vlan, 0) if vlan else None)
    if ":" in own:
        check_discovery(testbed, found, ICMPv6ND_NA, PEER_MAC, own, peer, own)
        ip = echo[ICMPv6EchoReply].underlayer
    else:
        assert (found.op, found.hwsrc, found.psrc, found.pdst) == (2, testbed.device.mac, own, peer)
        ip = echo[IP]
    assert (ip.src, ip.dst) == (own, peer)


@each_address
def test_each_address_carries_a_connection_with_its_tag(connect, index):
    send_each_way(connect(ip=PEERS[index], sgid_index=index, sl=index + 2))


@each_address
def test_the_reply_to_a_datagram_leaves_from_the_address_that_it_came_to(connect, testbed, index):
    qp = connect(qp_type=QpType.UD)
    own, vlan = testbed.device.addresses[index]
    receive = qp.post_recv((AT, 40))
    qp.send(datagram(0, b"", PEER_QPN), ip=dict(src=PEERS[index], dst=own), vlan=vlan)
    packet = testbed.sent[-1][18 if vlan else 14:]
    qp.memory.expect(AT, packet[:40] if ":" in own else bytes(20) + packet[:20])
    qp.expect_received(receive)
    qp.expect_sent(qp.post_send(Wr.SEND, ah=qp.create_ah_to_sender(AT)))
    _, layers = roce.decode(testbed.receive())
    ip = layers[IPv6 if ":" in own else IP]
    assert (ip.src, ip.dst, tag_of(layers)) == (own, PEERS[index], (vlan, 0) if vlan else None)


@each_vlan
def test_a_full_packet_fits_behind_a_tag(connect, index):
    qp = connect(qp_type=QpType.UD, ip=PEERS[index], sgid_index=index, sl=5)
    qp.expect_sent(qp.post_send(Wr.SEND, (0, 1024)))
    qp.expect(datagram(0, qp.memory.at(0, 1024), qp.qp_num))


@pytest.mark.parametrize("index, vlan", [(0, 100), (2, 4094), (4, 0), (4, 101), (4, 4094), (5, 0),
                                         (5, 100)])
def test_a_frame_on_the_wrong_vlan_is_not_for_us(connect, testbed, index, vlan):
    qp = connect(ip=PEERS[index], sgid_index=index)
    with testbed.counting(rx_not_for_us=3):
        qp.send(write(0, AT, noise(8)), vlan=vlan)
        for frame in questions(testbed, index):
            testbed.send(on_vlan(frame, vlan))


@each_address
def test_the_priority_of_an_inbound_tag_is_ignored(connect, index):
    qp = connect(ip=PEERS[index], sgid_index=index)
    qp.send(write(0, AT, noise(8)), vlan=0xf000 | qp.vlan)
    qp.expect(ack(0))
    qp.memory.expect(AT, noise(8))


@each_vlan
def test_tags_pass_through_af_packet(index):
    with open_testbed(veth=True) as testbed, \
            Connection(testbed, ip=PEERS[index], sgid_index=index, sl=3) as qp:
        qp.establish()
        send_each_way(qp)
        with testbed.counting(rx_not_for_us=1):
            qp.send(write(1, AT, noise(8)), vlan=0)
        qp.check_nothing_else_happened()


@each_vlan
def test_a_group_is_joined_on_each_vlan_of_its_ip_version(testbed, index):
    own, vlan = testbed.device.addresses[index]
    group = "ff0e::1:2" if ":" in own else "239.1.2.3"
    with Connection(testbed, qp_type=QpType.UD) as qp:
        qp.attach(group)
        testbed.await_messages(group, 2)
        reports = map(Ether, testbed.messages(group))
    assert {(each.dst, tag_of(each)) for each in reports} == {
        (group_mac(group), None), (group_mac(group), (vlan, 0))}


@pytest.mark.parametrize("index, other", [(0, 1), (1, 0), (2, 3), (3, 2)])
def test_a_connection_accepts_only_its_own_pair_of_addresses(connect, testbed, index, other):
    qp = connect(ip=PEERS[index], sgid_index=index)
    with testbed.counting(rx_wrong_source=2):
        qp.send(write(0, 0, noise(8)), ip=dict(dst=testbed.device.addresses[other][0]))
        qp.send(write(0, 0, noise(8)), ip=dict(src=GATEWAYS[index]))
    send_each_way(qp)


@pytest.mark.parametrize("index", [1, 3, 4, 5])
def test_each_subnet_asks_for_its_own_gateway(testbed, index):
    (own, vlan), gateway = testbed.device.addresses[index], GATEWAYS[index]
    far, mac = "2001:db8:f::7" if ":" in own else "203.0.113.7", f"02:00:00:00:02:0{index}"
    with Connection(testbed, qp_type=QpType.UD, ip=far, sgid_index=index, mac=mac) as qp:
        qp.modify(State.INIT, State.RTR, State.RTS)
        request = qp.post_send(Wr.SEND, (0, 8))
        question = Ether(testbed.receive())
        assert tag_of(question) == ((vlan, 0) if vlan else None)
        if ":" in own:
            check_solicitation(testbed, question, gateway, own)
            answer = advertisement(testbed, gateway, mac, dict(dst=own))
        else:
            assert (question.op, question.psrc, question.pdst) == (1, own, gateway)
            answer = testbed.ether(src=mac) / ARP(op=2, hwsrc=mac, psrc=gateway, pdst=own)
        testbed.send(on_vlan(answer, vlan))
        qp.expect_sent(request)
        [frame] = [frame for frame in testbed.drain() if BTH in Ether(frame)]
        assert qp.decode(frame).payload == qp.memory.at(0, 8)


@table("attributes", {
    "another IP version": dict(sgid_index=2),
    "no such address": dict(sgid_index=len(SUBNETS)),
    "a reserved priority": dict(sl=8),
    "no such P_Key": dict(pkey_index=len(PKEYS)),
})
def test_a_bad_path_is_refused(testbed, attributes):
    with Connection(testbed) as qp, pytest.raises(OSError) as failure:
        qp.attributes |= attributes
        qp.modify(State.INIT, State.RTR)
    assert failure.value.errno == errno.EINVAL


@pytest.mark.parametrize("qp_type", [QpType.RC, QpType.UC, QpType.UD], ids=lambda each: each.name)
@pytest.mark.parametrize("index, accepted", enumerate([{0xffff, 0x7fff}, {0x8001, 1}, {0x8002}]),
                         ids=list(map(hex, PKEYS)))
def test_p_keys_match_if_one_is_a_full_member(connect, testbed, qp_type, index, accepted):
    qp = connect(qp_type=qp_type, pkey_index=index)
    is_ud = qp_type == QpType.UD
    qp.post_send(Wr.SEND, flags=0)
    roce.decode(testbed.receive(), PKEYS[index])
    receives = [qp.post_recv((AT, 40)) for _ in accepted]
    refused = {0xffff, 0x7fff, 0x8001, 1, 0x8002, 2, 0x8000, 0} - accepted
    with testbed.counting(rx_bad_pkey=len(refused)):
        for pkey in refused:
            qp.send(datagram(0, b"", PEER_QPN), bth=dict(pkey=pkey))
    qp.expect_no_completion()
    for psn, (pkey, receive) in enumerate(zip(accepted, receives)):
        qp.send(datagram(psn, b"", PEER_QPN), bth=dict(pkey=pkey))
        if is_ud:
            qp.memory.expect(AT, bytes(20) + testbed.sent[-1][14:34])
        qp.expect_received(receive)
    assert all(packet.is_ack() for packet in qp.drain())


def test_a_limited_member_takes_no_ack_from_another(connect, testbed):
    qp = connect(pkey_index=2)
    request = qp.post_send(Wr.SEND)
    qp.receive()
    with testbed.counting(rx_bad_pkey=1):
        qp.send(ack(0), bth=dict(pkey=2))
    qp.expect_no_completion()
    qp.send(ack(0))
    qp.expect_sent(request)

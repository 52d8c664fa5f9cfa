"""ARP, ICMP echo and routing, against the kernel's own stack and against scapy."""
import errno
import itertools
import json

import pytest
from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import ARP, Ether

import roce
from cases import table
from connection import Connection
from device import DEVICE_IP, TAP, QpType, State, Wr
from messages import ack, noise
from programs import PATIENCE
from testbed import PEER_IP, PEER_MAC, Testbed

KERNEL_IP, KERNEL_MAC = "192.0.2.1", "02:00:00:00:00:01"
FAR_IP = "198.51.100.7"
MAC, NEW_MAC, BROADCAST = "02:00:00:00:01:01", "02:00:00:00:01:02", "ff:ff:ff:ff:ff:ff"
WHO_HAS, IS_AT = 1, 2
HOSTS = itertools.count(100)


@pytest.fixture
def ip():
    """An address that the device has never met."""
    return f"192.0.2.{next(HOSTS)}"


@pytest.fixture(scope="module")
def routed_testbed():
    """A testbed whose kernel has an address, and is the device's gateway."""
    with Testbed(gateway=KERNEL_IP) as testbed:
        testbed.namespace.run("ip", "link", "set", TAP, "address", KERNEL_MAC)
        testbed.namespace.run("ip", "address", "add", f"{KERNEL_IP}/24", "dev", TAP)
        yield testbed


@pytest.fixture
def routed(routed_testbed):
    routed_testbed.drain()
    return routed_testbed


def arp(op, ip, mac, dst=BROADCAST, **fields):
    return Ether(src=mac, dst=dst) / ARP(**dict(op=op, psrc=ip, hwsrc=mac, pdst=DEVICE_IP) | fields)


def expect_arp_request(testbed, ip):
    request = Ether(testbed.receive())
    assert (request.src, request.dst) == (testbed.device.mac, BROADCAST)
    assert (request.op, request.hwsrc, request.psrc, request.pdst) == (
        WHO_HAS, testbed.device.mac, DEVICE_IP, ip)


def next_frame(testbed):
    """ARP runs on timers of its own, so its frames may come at any point."""
    while ARP in Ether(frame := testbed.receive()):
        pass
    return frame


def next_roce(qp):
    return qp.decode(next_frame(qp.testbed))


def exchange(qp, psn):
    request = qp.post_send(Wr.SEND, (0, 8))
    packet = next_roce(qp)
    assert (packet.psn, packet.payload) == (psn, qp.memory.at(0, 8))
    qp.send(ack(psn))
    qp.expect_sent(request)


def bring_up(qp):
    qp.modify(State.INIT, State.RTR, State.RTS)


def test_the_tap_carries_a_path_mtu_of_1024(testbed):
    port = testbed.device.call("query_port")
    assert (port["state"], port["link_mtu"], port["active_mtu"]) == (4, 1500, 1024)
    with Connection(testbed, mtu=2048) as qp, pytest.raises(OSError) as failure:
        bring_up(qp)
    assert failure.value.errno == errno.EINVAL


@pytest.mark.parametrize("size", [0, 1, 17, 56, 1001, 1472])
def test_the_kernel_resolves_and_pings_us(routed, size):
    routed.namespace.run("ip", "neighbour", "flush", "dev", TAP)
    output = routed.namespace.run("ping", "-n", "-c1", f"-W{PATIENCE}", f"-s{size}", "-pa5c31e",
                                  DEVICE_IP)
    assert f"{size + 8} bytes from {DEVICE_IP}" in output
    assert not any(word in output for word in ("wrong data", "BAD CHECKSUM", "truncated", "DUP"))
    [entry] = json.loads(routed.namespace.run("ip", "-json", "neighbour", "show", DEVICE_IP))
    assert entry["lladdr"] == routed.device.mac


@pytest.mark.parametrize("peer", [KERNEL_IP, FAR_IP], ids=["itself", "beyond it"])
def test_we_resolve_the_kernel_as_a_peer_and_as_a_gateway(routed, peer):
    asked = routed.counters()["tx_arp_requests"]
    with Connection(routed, ip=peer, mac=KERNEL_MAC) as qp:
        bring_up(qp)
        exchange(qp, 0)
    assert routed.counters()["tx_arp_requests"] > asked


@pytest.mark.parametrize("peer", [KERNEL_IP, FAR_IP], ids=["itself", "beyond it"])
def test_a_datagram_waits_for_the_kernel_to_answer_arp(routed, peer):
    asked = routed.counters()["tx_arp_requests"]
    with Connection(routed, qp_type=QpType.UD, ip=peer, mac=KERNEL_MAC) as qp:
        bring_up(qp)
        qp.expect_sent(qp.post_send(Wr.SEND, (0, 8)))
        assert next_roce(qp).payload == qp.memory.at(0, 8)
    assert routed.counters()["tx_arp_requests"] > asked


def test_a_peer_on_the_subnet_is_not_reached_through_the_gateway(routed):
    with Connection(routed) as qp:
        bring_up(qp)
        exchange(qp, 0)


def test_another_subnet_is_unreachable_without_a_gateway(testbed):
    with Connection(testbed, ip=FAR_IP) as qp:
        with pytest.raises(OSError) as failure:
            bring_up(qp)
        assert qp.query()["state"] == State.INIT
    assert failure.value.errno == errno.ENETUNREACH and FAR_IP in failure.value.strerror


@pytest.fixture
def stranger(testbed, ip):
    """A QP whose peer's MAC the device has yet to learn."""
    with Connection(testbed, ip=ip, mac=MAC) as qp:
        yield qp


def test_a_request_waits_for_arp_which_asks_again(testbed, stranger, ip):
    bring_up(stranger)
    request = stranger.post_send(Wr.SEND)
    for _ in range(2):
        expect_arp_request(testbed, ip)
    testbed.send(arp(IS_AT, ip, MAC, testbed.device.mac))
    assert next_roce(stranger).psn == 0
    stranger.send(ack(0))
    stranger.expect_sent(request)


def test_a_peer_that_never_answers_arp_gives_retry_exc_err(testbed, ip):
    with Connection(testbed, ip=ip, timeout=8, retry_cnt=1) as qp:
        bring_up(qp)
        qp.expect_sent(qp.post_send(Wr.SEND), status="RETRY_EXC_ERR")
    assert {Ether(frame).pdst for frame in testbed.drain()} == {ip}


def test_a_silent_address_holds_up_its_own_qp_and_no_other(testbed):
    with Connection(testbed, qp_type=QpType.UD) as held, \
            Connection(testbed, qp_type=QpType.UD) as free:
        bring_up(held)
        bring_up(free)
        # A machine that stalls for the whole wait shows nothing either way, so it gets more tries.
        for _ in range(5):
            silent = held.create_ah(f"192.0.2.{next(HOSTS)}")
            requests = [held.post_send(Wr.SEND, (0, 8), ah=silent), held.post_send(Wr.SEND, (8, 8))]
            free.expect_sent(free.post_send(Wr.SEND, (16, 8)))
            late = bool(held.poll(held.send_cq))
            held.expect_sent(*requests[late:])
            sent = [roce.decode(next_frame(testbed))[0].payload for _ in range(2)]
            if not late:
                break
        else:
            pytest.fail("the other QP's datagram never overtook those that waited")
        assert sent == [free.memory.at(16, 8), held.memory.at(8, 8)]
    assert all(ARP in Ether(frame) for frame in testbed.drain())


@table("announce", {
    "gratuitous": lambda ip: arp(WHO_HAS, ip, NEW_MAC, pdst=ip),
    "request": lambda ip: arp(WHO_HAS, ip, NEW_MAC),
    "reply": lambda ip: arp(IS_AT, ip, NEW_MAC),
})
def test_a_connected_qp_follows_a_changed_mac(testbed, stranger, ip, announce):
    bring_up(stranger)
    testbed.send(arp(IS_AT, ip, MAC, testbed.device.mac))
    exchange(stranger, 0)
    testbed.send(announce(ip))
    testbed.settle()
    stranger.mac = NEW_MAC
    exchange(stranger, 1)


def test_a_static_neighbour_is_not_asked_for_and_only_we_change_it(testbed, stranger, ip):
    with testbed.counting(tx_arp_requests=0):
        testbed.device.set_neighbour(ip, MAC)
        stranger.establish()
        testbed.send(arp(IS_AT, ip, NEW_MAC, testbed.device.mac))
        testbed.settle()
        exchange(stranger, 0)
        testbed.device.set_neighbour(ip, NEW_MAC)
        stranger.mac = NEW_MAC
        exchange(stranger, 1)


def test_once_a_static_entry_is_gone_silence_makes_us_ask(testbed, ip):
    testbed.device.set_neighbour(ip, MAC)
    with Connection(testbed, ip=ip, mac=NEW_MAC, timeout=15) as qp:
        bring_up(qp)
        testbed.device.set_neighbour(ip, None)
        request = qp.post_send(Wr.SEND)
        while ARP not in (frame := Ether(testbed.receive())):
            assert frame.dst == MAC
        assert frame.pdst == ip
        testbed.send(arp(IS_AT, ip, NEW_MAC, testbed.device.mac))
        testbed.drain()
        assert next_roce(qp).psn == 0
        qp.send(ack(0))
        qp.expect_sent(request)


def test_an_arp_request_is_answered(testbed, ip):
    with testbed.counting(tx_arp_replies=1):
        testbed.send(arp(WHO_HAS, ip, MAC))
    [reply] = map(Ether, testbed.drain())
    assert (reply.src, reply.dst, reply.op) == (testbed.device.mac, MAC, IS_AT)
    assert (reply.hwsrc, reply.psrc, reply.hwdst, reply.pdst) == (reply.src, DEVICE_IP, MAC, ip)


def echo(testbed, ip={}, icmp={}):
    return (testbed.ether() / IP(**dict(src=PEER_IP, dst=DEVICE_IP) | ip)
            / ICMP(**dict(id=0x1234, seq=77) | icmp) / noise(33))


def test_an_echo_is_answered_with_its_data(testbed):
    testbed.send(bytes(echo(testbed)) + b"trailer")
    [reply] = map(Ether, testbed.drain())
    assert (reply.dst, reply[IP].src, reply[IP].dst) == (PEER_MAC, DEVICE_IP, PEER_IP)
    assert bytes(reply[ICMP]) == bytes(ICMP(type="echo-reply", id=0x1234, seq=77) / noise(33))


@table("make, counter", {
    "ARP for another host": (lambda _: arp(WHO_HAS, "192.0.2.98", MAC, pdst="192.0.2.99"),
                             "rx_not_for_us"),
    "ARP cut short": (lambda _: bytes(arp(WHO_HAS, PEER_IP, MAC))[:41], "rx_malformed"),
    "ARP with a wrong address length": (
        lambda _: bytes(arp(WHO_HAS, PEER_IP, MAC)).replace(b"\6\4", b"\6\5", 1) + bytes(18),
        "rx_malformed"),
    "echo for another host": (lambda bed: echo(bed, ip=dict(dst="192.0.2.99")), "rx_not_for_us"),
    "echo reply": (lambda bed: echo(bed, icmp=dict(type="echo-reply")), "rx_not_for_us"),
    "echo with a bad checksum": (lambda bed: echo(bed, icmp=dict(chksum=1)), "rx_malformed"),
    "echo cut short": (lambda bed: bytes(echo(bed))[:-1], "rx_malformed"),
    "echo without a whole header": (lambda bed: echo(bed, ip=dict(len=24)), "rx_malformed"),
})
def test_no_answer(testbed, make, counter):
    with testbed.counting(**{counter: 1}):
        testbed.send(make(testbed))
    assert testbed.drain() == []

"""Neighbour discovery (RFC 4861), and traffic that shows a path to work."""
from ipaddress import ip_address

from scapy.layers.inet6 import (ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptDstLLAddr,
                                ICMPv6NDOptSrcLLAddr, IPv6, in6_chksum)
from scapy.layers.l2 import Ether

from cases import AT
from device import DEVICE_IPV6, Wr
from messages import ack, noise, send

ICMPV6 = 58


def group_mac(group):
    raw = ip_address(group).packed
    mac = b"\x33\x33" + raw[-4:] if len(raw) == 16 else bytes([1, 0, 0x5e, raw[1] & 0x7f, *raw[2:]])
    return mac.hex(":")


def solicited_node(ip):
    return str(ip_address("ff02::1:ff00:0") + (int(ip_address(ip)) & 0xffffff))


def solicitation(source, mac, target=DEVICE_IPV6, ip={}, icmp={}, option={}):
    group = solicited_node(target)
    frame = (Ether(src=mac, dst=group_mac(group))
             / IPv6(**dict(src=source, dst=group, hlim=255) | ip) / ICMPv6ND_NS(tgt=target, **icmp))
    return frame if option is None else frame / ICMPv6NDOptSrcLLAddr(lladdr=mac, **option)


def advertisement(testbed, target, mac, ip={}, **fields):
    return (testbed.ether(src=mac) / IPv6(**dict(src=target, dst=DEVICE_IPV6, hlim=255) | ip)
            / ICMPv6ND_NA(**dict(tgt=target, R=0, S=1, O=1) | fields)
            / ICMPv6NDOptDstLLAddr(lladdr=mac))


def check_discovery(testbed, frame, kind, dst_mac, source, dest, target):
    ip = frame[IPv6]
    assert (frame.src, frame.dst) == (testbed.device.mac, dst_mac)
    assert (ip.src, ip.dst, ip.hlim) == (source, dest, 255)
    assert (ip[kind].code, ip[kind].tgt, ip[kind].lladdr) == (0, target, testbed.device.mac)
    assert (ICMPv6NDOptSrcLLAddr if kind is ICMPv6ND_NS else ICMPv6NDOptDstLLAddr) in ip
    assert in6_chksum(ICMPV6, ip, bytes(ip[kind])) == 0


def check_solicitation(testbed, frame, target, source=DEVICE_IPV6):
    group = solicited_node(target)
    check_discovery(testbed, frame, ICMPv6ND_NS, group_mac(group), source, group, target)


def send_each_way(qp, psn=0):
    request = qp.post_send(Wr.SEND, (0, 8))
    qp.expect(send(psn, qp.memory.at(0, 8)))
    qp.send(ack(psn))
    qp.expect_sent(request)
    receive = qp.post_recv((AT, 8))
    qp.send(send(psn, noise(8)))
    qp.expect(ack(psn))
    qp.expect_received(receive)
    qp.memory.expect(AT, noise(8))

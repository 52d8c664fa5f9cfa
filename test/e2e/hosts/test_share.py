"""`dpv share`: the processes of a host behind one port and one address."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from actors import MEMBER, Member, Program, Share, flags, owner, sharer
from network import NEAR, installed
from tools import BUILD, DPV, wait_until

LOOPBACK = "127.0.0.1"
PORT = 7000


def shared_gids(host):
    return [host.address(), host.address(), host.address(6), LOOPBACK]


@pytest.mark.parametrize("link_mtu, path_mtu", [(1500, 1024), (9000, 4096)])
def test_members_take_its_addresses_and_mtu_whichever_starts_first(network, link_mtu, path_mtu):
    a, b = network.veth(link_mtu)
    early = Member(a)
    early.ask("serve", PORT)
    assert early.ask("port") == {"mtu": 4096, "gids": [LOOPBACK, LOOPBACK]}
    assert early.try_connect(b.address(), PORT)["error"] == "ENETUNREACH"

    Share(a)
    late = Member(a)
    assert early.next_event() == "GID_CHANGE"
    for member in early, late:
        assert member.ask("port") == {"mtu": path_mtu, "gids": shared_gids(a)}
        assert not member.ask("event")["event"]

    peer = owner(b)
    peer.ask("serve", PORT)
    assert peer.exchange(a.address(), PORT)["mtu"] == path_mtu
    for member, version in (early, 4), (late, 6):
        connection = member.exchange(b.address(version), PORT)
        assert (connection["local"], connection["mtu"]) == (a.address(version), path_mtu)


@pytest.mark.parametrize("address", [LOOPBACK, NEAR.address(4, 1)])
def test_within_the_host_the_wires_mtu_does_not_count(network, address):
    host = network.stub()
    server, client = sharer(host), Member(host)
    server.ask("serve", PORT)
    assert client.exchange(address, PORT)["mtu"] == 4096


def test_a_connection_within_the_host_outlives_its_coming_and_going(network):
    host = network.stub()
    server, client = Member(host), Member(host)
    server.ask("serve", PORT)
    client.start_stream(LOOPBACK, PORT)
    share = Share(host)
    assert client.next_event() == server.next_event() == "GID_CHANGE"
    client.await_echoes()
    share.stop()
    client.await_echoes()
    Share(host, ip=NEAR.address(4, 9))
    assert client.next_event() == "GID_CHANGE"
    assert client.gids() == [NEAR.address(4, 9), NEAR.address(4, 9), LOOPBACK]
    client.finish_stream()


def test_it_answers_the_kernel_once_however_many_members_it_has(network):
    host, _ = network.bridge()
    Share(host)
    for members in 0, 2:
        for _ in range(members):
            Member(host)
        network.middle.ip("neigh flush dev switch")
        for address in host.address(4), host.address(6):
            out = network.middle.run("ping", "-n", "-c3", "-i0.01", "-w30", address)
            assert "DUP" not in out and "duplicates" not in out
            assert host.mac in network.middle.run("ip", "neigh", "show", address)


@pytest.mark.parametrize("topology", ["tap", "router"])
def test_two_shares_connect_both_ways_under_loss(network, topology):
    a, b = getattr(network, topology)()
    members = [sharer(host, faults=f"drop=0.01,seed={host.number}") for host in (a, b)]
    for member in members:
        member.ask("serve", PORT)
    for version in 4, 6:
        for member, peer in zip(members, (b, a)):
            member.exchange(peer.address(version), PORT, count=40, ack_timeout=14)
    assert all(member.counter("retransmits") for member in members)


@pytest.mark.parametrize("topology, version, end, new_mac", [
    ("veth", 4, Share.stop, None),
    ("bridge", 4, Share.kill, "02:00:00:00:00:77"),
    ("veth", 6, Share.kill, "02:00:00:00:00:77"),
    ("router", 4, Share.stop, "02:00:00:00:00:77"),
    ("router", 6, Share.kill, "02:00:00:00:00:77"),
])
def test_a_restart_looks_like_brief_loss(network, topology, version, end, new_mac):
    a, b = getattr(network, topology)()
    share = Share(a)
    member, peer = Member(a), sharer(b)
    for each in member, peer:
        each.ask("serve", PORT)
    member.start_stream(b.address(version), PORT)
    peer.start_stream(a.address(version), PORT)
    member.await_echoes()

    end(share)
    if new_mac:
        a.ip(f"link set wire address {new_mac}")
    Share(a)
    for each in member, peer:
        each.finish_stream()
    assert member.counter("retransmits") + peer.counter("retransmits")
    assert not member.ask("event")["event"]
    assert member.gids() == shared_gids(a)


def test_one_of_four_is_killed_and_a_fifth_takes_its_port(network):
    a, b = network.veth()
    Share(a)
    peer = owner(b)
    peer.ask("serve", PORT)
    victim, *others = members = [Member(a) for _ in range(4)]
    victim.ask("serve", PORT)
    peer.start_stream(a.address(), PORT)
    for member in members:
        member.start_stream(b.address(), PORT)
    for member in peer, *members:
        member.await_echoes()

    victim.kill()
    for member in others:
        member.await_echoes()
    assert peer.try_connect(a.address(), PORT)["error"] == "ECONNREFUSED"
    fifth = Member(a)
    fifth.ask("serve", PORT)
    fifth.start_stream(b.address(), PORT)
    peer.start_stream(a.address(), PORT)
    for member in *others, fifth, peer:
        member.finish_stream()


@pytest.mark.parametrize("group, gid_index", [("239.1.2.3", 0), ("ff0e::123", 2)])
def test_multicast_passes_and_a_snooping_bridge_learns_of_it(network, group, gid_index):
    def is_known():
        return f"port to1 grp {group} " in network.middle.run("bridge", "mdb", "show")

    a, b = network.bridge()
    share = Share(a)
    first, second, peer = everyone = Member(a), Member(a), sharer(b)
    assert not is_known()
    for member in everyone:
        member.make_ud()
        member.ask("join", group)
    wait_until(is_known)

    # A second copy of one would be taken for the next.
    for sender, text in (peer, "in"), (first, "out"), (second, "again"), (peer, "last"):
        sender.send(text, group, gid_index=gid_index)
        assert [member.receive() for member in everyone] == [text] * 3

    share.stop()
    network.middle.ip("link set to1 nomaster", "link set to1 master switch",
                      "link set to1 type bridge_slave fastleave on")
    assert not is_known()
    Share(a)
    wait_until(is_known)
    for member in first, second:
        member.ask("leave", group)
    wait_until(lambda: not is_known())


def test_a_host_link_has_one_share_and_a_named_link_another(network):
    a, b = network.veth()
    member = sharer(a)
    other = {"port": "net_null0", "ip": "203.0.113.1"}
    second = Program(a, DPV, "share", *flags(other))
    assert second.status() == 1
    assert "already shares" in second.log()

    Share(a, name="other", **other)
    assert Member(a, port="host,name=other").gids()[0] == other["ip"]
    assert member.gids() == shared_gids(a)
    member.ask("serve", PORT)
    owner(b).exchange(a.address(), PORT)


@pytest.fixture
def as_user():
    """The arguments of a Member with a user id, from a copy that any user can reach."""
    mapped = sum(map(int, Path("/proc/self/uid_map").read_text().split()[2::3]))
    if os.geteuid() or mapped < 65536:
        pytest.skip("only root can run processes as several users")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for file in MEMBER, *BUILD.glob("lib/libdpverbs.so*"):
            if file.is_file():
                os.chmod(shutil.copy(file, folder), 0o755)
        yield lambda uid: {
            "command": [installed("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
                        Path(folder, MEMBER.name)],
            "env": {"LD_LIBRARY_PATH": folder}}


def test_root_serves_one_user_and_no_other(network, as_user):
    served, stranger = 60001, 60002
    a, b = network.veth()
    early, outsiders = Member(a, **as_user(served)), [Member(a, **as_user(stranger))]
    Share(a, user=served)
    late, peer = Member(a, **as_user(served)), owner(b)
    outsiders += [Member(a, **as_user(stranger)), Member(a)]
    assert early.next_event() == "GID_CHANGE"
    peer.ask("serve", PORT)
    for port, member in enumerate((early, late), PORT):
        member.ask("serve", port)
        member.exchange(b.address(), PORT)
        peer.exchange(a.address(), port)

    for port, outsider in enumerate(outsiders, PORT + 2):
        outsider.ask("serve", port)
        assert outsider.gids() == [LOOPBACK, LOOPBACK]
        assert outsider.try_connect(b.address(), PORT)["error"] == "ENETUNREACH"
        assert outsider.try_connect(LOOPBACK, PORT)["error"] == "ECONNREFUSED"
        assert peer.try_connect(a.address(), port)["error"] == "ECONNREFUSED"

"""dpverbs in a second guest, on DPDK's PCI drivers, against Soft-RoCE in the first."""
import errno
import json
import os
from contextlib import contextmanager
from dataclasses import replace

import pytest

from ends import PEER, End, Pair, Puppet
from guest import GuestJob
from handshake import establish
from nics import E1000E, FAR_END, HUGEPAGES, NEAR_END, NICS, VIRTIO, NicGuest, device_flags
from switch import JUMBO, address, mac
from tools import ATOMICS, BUILD, DPV

THOROUGH = bool(os.environ.get("TEST_THOROUGH"))
REOPEN = BUILD / "test/interop/rxe/reopen"
# In each direction. virtio has a quarter as many.
DESCRIPTORS = 1024
LAPS = 40 if THOROUGH else 6
PORT_ACTIVE, PORT_ERR = 9, 10


def on(*cards):
    """A thorough run takes every NIC."""
    return pytest.mark.parametrize("card", NICS if THOROUGH else cards, indirect=True,
                                   ids=lambda card: card.name)


@pytest.fixture(scope="module")
def booted_with_nics(booted, wires, tmp_path_factory):
    with NicGuest() as machine:
        machine.boot_with_nics(tmp_path_factory.mktemp("nics"), [end for end, _ in wires],
                               [PEER], [REOPEN])
        yield machine


@pytest.fixture
def machine(booted_with_nics, guest):
    yield booted_with_nics
    said = booted_with_nics.console.read()
    print(said, end="")
    assert "DMAR" not in said and "vtd_" not in said, "the IOMMU refused a DMA"


@pytest.fixture(scope="module")
def card(request, booted, booted_with_nics):
    """A NIC on vfio-pci, with Soft-RoCE at the other end of its wire."""
    card = request.param
    booted_with_nics.bind(card, "vfio-pci")
    booted.set_mtu(JUMBO, card.far_interface)
    booted.add_rxe("rxe1", card.far_interface, FAR_END)
    yield card
    booted.remove_rxe("rxe1", card.far_interface)


@contextmanager
def connected(machine, guest, card, *flags):
    """A pair whose requester is dpverbs, with its `counters` after the block."""
    command = [DPV, "run", *device_flags(f"{card.address},mtu={JUMBO}"), *flags,
               "--counters", "/tmp/counters", "--", "peer"]
    with guest.started("peer", "rxe1") as theirs, machine.started(*command) as ours:
        pair = Pair(End(ours, NEAR_END, "dpv0"), End(theirs, FAR_END, "rxe1"), 4096)
        yield pair
        pair.close()
        for end in pair:
            end.quit()
    pair.counters = json.loads(machine.run("cat /tmp/counters && rm /tmp/counters"))["counters"]
    assert (pair.counters["rx_bad_icrc"], pair.counters["rx_malformed"]) == (0, 0)


def carry_everything(pair):
    """The longest frames span two of e1000e's buffers, and the shortest need padding."""
    for direction in pair, pair.reversed():
        for operation in "send", "write", "read":
            for size in 0, 1, 3 * pair.mtu - 1:
                direction.transfer(operation, 8, size)
        for operation in ATOMICS:
            direction.transfer(operation, 20, 8)


def lap_the_rings(pair, laps):
    pair = replace(pair, mtu=256)
    pair.join("RC")
    for _ in range(laps):
        for direction in pair, pair.reversed():
            direction.transfer("write", DESCRIPTORS // 32, 32 * pair.mtu)
    pair.close()


@on(VIRTIO, E1000E)
def test_every_operation_and_many_laps_of_the_rings(machine, guest, card):
    with connected(machine, guest, card) as pair:
        assert machine.free_hugepages() < HUGEPAGES
        pair.join("RC", version=6)
        carry_everything(pair)
        pair.close()
        for direction in pair, pair.reversed():
            establish(direction, version=4)
            direction.transfer("send", 8, 2 * pair.mtu + 1)
            pair.close()
        lap_the_rings(pair, LAPS)
    assert min(pair.counters["rx_frames"], pair.counters["tx_frames"]) > LAPS * DESCRIPTORS
    assert machine.free_hugepages() == HUGEPAGES


@on(*NICS)
def test_a_second_worker_and_a_cable_that_is_pulled_during_a_transfer(machine, guest, card):
    with connected(machine, guest, card, "--workers", 2) as pair:
        pair.requester.ask("spare")
        pair.join("RC")
        pair.reversed().transfer("write", 64, 4 * pair.mtu)
        pair.prepare("write", 64, 4 * pair.mtu)
        with machine.unplugged(card):
            pair.post()
            machine.run("sleep 0.3")
        pair.finish()
    assert pair.counters["rx_handed_over"] > 0


def open_on(program, slot, card):
    program.ask("open", slot, card.address, address(NEAR_END))


def assert_frames_pass(program, slot):
    assert program.ask("knock", slot, address(FAR_END)) == {"errno": errno.ECONNREFUSED}


@on(VIRTIO, E1000E)
def test_a_process_closes_and_reopens_beside_another_nic_and_sees_the_link(machine, card):
    other = E1000E if card == VIRTIO else VIRTIO
    machine.bind(other, "vfio-pci")
    with machine.started(REOPEN) as job:
        program, closed = Puppet(job), []
        for beside in False, True, False:
            if beside:
                open_on(program, 1, other)
            open_on(program, 0, card)
            if beside:
                program.ask("close", 1)
            assert_frames_pass(program, 0)
            closed.append(program.ask("close", 0))
        assert closed[0] == closed[-1]

        open_on(program, 0, card)
        with machine.unplugged(card):
            assert program.ask("event", 0) == {"event": PORT_ERR, "active": 0}
        assert program.ask("event", 0) == {"event": PORT_ACTIVE, "active": 1}
        assert_frames_pass(program, 0)
        # The NIC is left running, as by a crash.
    assert info(machine, "--port", card.address)["port"]["state"] == "active"


@on(E1000E)
@pytest.mark.parametrize("driver, hugepages", [("uio_pci_generic", HUGEPAGES), ("vfio-pci", 0)])
def test_hugepages_or_an_iommu_are_enough(machine, guest, card, driver, hugepages):
    # vfio-pci pins all of EAL's memory, which takes an emulator long.
    flags = [] if hugepages else ["--eal", "-m 48"]
    with machine.changed(card, driver, hugepages), connected(machine, guest, card, *flags) as pair:
        lap_the_rings(pair, LAPS // 3)


def info(machine, *flags, status=0):
    job = GuestJob(machine.commands, f"{DPV} info --json {' '.join(flags)} 2>/dev/null")
    assert job.finish() == status, job.output
    return json.loads(job.output)


@on(VIRTIO, E1000E)
def test_info_describes_the_nic_by_its_short_address(machine, card):
    found = info(machine, "--port", card.address.removeprefix("0000:").upper())
    port = found["port"]
    assert (port["driver"], port["state"], port["link_mtu"]) == (card.dpdk_driver, "active", 1500)
    assert port["mac"] == mac(NEAR_END)
    listed = {each["name"]: each for each in found["ports"] if each["kind"] == "pci"}
    assert list(listed) == [each.address for each in NICS]
    assert (listed[card.address]["driver"], listed[card.address]["remedy"]) == ("vfio-pci", None)


@pytest.mark.parametrize("driver, hugepages, words", [
    (None, HUGEPAGES, "is bound to no driver, not vfio-pci; run 'dpdk-devbind.py --bind"),
    ("e1000e", HUGEPAGES, "is bound to e1000e, not vfio-pci"),
    ("uio_pci_generic", 0, "needs 128 MiB of free hugepages; run 'sysctl vm.nr_hugepages")],
    ids=["unbound", "kernel", "no_hugepages"])
def test_a_nic_that_cannot_be_used_names_the_remedy(machine, driver, hugepages, words):
    with machine.changed(E1000E, driver, hugepages):
        assert words in info(machine, "--port", E1000E.address, status=1)["error"]

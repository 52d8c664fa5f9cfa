"""A guest with an IOMMU and three PCI NICs, which dpverbs drives through DPDK's own drivers."""
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from guest import VIRTIO_NET, Guest, nic, wire
from kernel import PCI
from switch import WIRED, address
from tools import BUILD, DPV

# The numbers of a wire's two ends.
FAR_END, NEAR_END = WIRED + 1, WIRED + 2
HUGEPAGES = 80
HARDWARE = "-m 768 -machine q35 -device intel-iommu,intremap=on".split()
# Only vfio-pci then translates, and uio_pci_generic can use physical addresses.
BOOT_OPTIONS = "intel_iommu=on iommu=pt"
DPDK_DRIVERS = ["bus_pci", "bus_vdev", "mempool_ring", "net_e1000", "net_virtio"]


@dataclass
class Nic:
    name: str
    model: str
    bus: int
    dpdk_driver: str
    kernel_driver: str
    far_interface: str

    @property
    def address(self):
        return f"0000:{self.bus:02x}:00.0"

    @property
    def folder(self):
        return f"/sys/bus/pci/devices/{self.address}"


# Behind an IOMMU with small pages, QEMU 7.2 misdirects writes to a ring that is longer than one.
VIRTIO = Nic("virtio", f"{VIRTIO_NET},rx_queue_size=256,disable-legacy=on,iommu_platform=on", 1,
             "net_virtio", "virtio-pci", "eth1")
E1000E = Nic("e1000e", "e1000e", 2, "net_e1000_em", "e1000e", "eth2")
# Its DPDK driver claims a second queue, which it lacks.
E1000 = Nic("e1000", "e1000", 3, "net_e1000_em", "e1000", "eth3")
NICS = [VIRTIO, E1000E, E1000]


def dpverbs_files():
    drivers = [sorted(Path("/usr/lib/x86_64-linux-gnu/dpdk").glob(f"pmds-*/librte_{name}.so.*"))
               for name in DPDK_DRIVERS]
    if not all(drivers):
        pytest.skip(f"DPDK lacks one of the drivers {', '.join(DPDK_DRIVERS)}")
    return [DPV, *(BUILD / "lib/compat").glob("*.so"), *(found[-1] for found in drivers)]


def device_flags(port, number=NEAR_END):
    return ["--port", port, "--ip", f"{address(number, 4)}/24,{address(number, 6)}/64"]


class NicGuest(Guest):
    def boot_with_nics(self, folder, ends, programs, files=(), number=NEAR_END, modules=()):
        hardware = [word for each, end in zip(NICS, ends) for word in (
            "-device", f"pcie-root-port,id=port{each.bus},chassis={each.bus},hotplug=off",
            *nic(f"{each.model},bus=port{each.bus}", each.name, number, wire(end)))]
        self.boot(folder, [*HARDWARE, *hardware], [*PCI, *modules], programs,
                  [*dpverbs_files(), *files], ends, options=BOOT_OPTIONS)
        # vfio-pci resets a NIC between processes, or it would follow the last one's rings.
        # QEMU's e1000e offers a reset that does nothing.
        self.run(f"echo bus >{E1000E.folder}/reset_method")
        self.set_hugepages(HUGEPAGES)
        print(self.console.read())

    def free_hugepages(self):
        return int(self.run("cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"))

    def set_hugepages(self, count):
        assert self.run(f"cd /proc/sys/vm && echo {count} >nr_hugepages && "
                        "cat nr_hugepages").split() == [str(count)]

    def bind(self, card, driver):
        """A driver of None leaves it unbound."""
        self.run(f"""set -e; cd {card.folder}
            echo {driver} >driver_override
            [ ! -e driver ] || echo {card.address} >driver/unbind
            echo {card.address} >/sys/bus/pci/drivers_probe""")

    @contextmanager
    def changed(self, card, driver, hugepages):
        self.bind(card, driver)
        self.set_hugepages(hugepages)
        try:
            yield
        finally:
            self.bind(card, "vfio-pci")
            self.set_hugepages(HUGEPAGES)

    @contextmanager
    def unplugged(self, card):
        self.ask_qemu("set_link", name=card.name, up=False)
        try:
            yield
        finally:
            self.ask_qemu("set_link", name=card.name, up=True)

"""A bridge in a private network namespace, for the guest and for ports of dpverbs."""
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from network import Namespace

JUMBO = 4200
# DPDK's tap takes no jumbo frames.
LINK_MTUS = {"tap": 1500, "af_packet": JUMBO}
# The bridge has a number for programs that meet over TCP.
GUEST, BRIDGE = 1, 254
# Numbers from here on are in another subnet, for the wires between guests.
WIRED = 256


def address(number, version=4):
    subnet, host = divmod(number, WIRED)
    if version == 4:
        return f"{['192.0.2', '198.51.100'][subnet]}.{host}"
    return f"{['2001:db8', '2001:db8:1'][subnet]}::{host}"


def mac(number):
    return f"02:00:00:00:{number // WIRED:02x}:{number % WIRED:02x}"


@dataclass
class Port:
    number: int
    name: str
    path_mtu: int
    enter: list[str]
    folder: Path

    @property
    def flags(self):
        addresses = f"{address(self.number, 4)}/24,{address(self.number, 6)}/64"
        return ["--port", self.name, "--ip", addresses]


class Switch(Namespace):
    def __init__(self, stack, folder):
        super().__init__(stack, ["unshare", "-n"])
        self.folder = folder
        self.numbers = count(GUEST + 1)
        # Where netfilter sees bridged frames, it is more than a wire.
        self.run("sh", "-c", 'for hook in /proc/sys/net/bridge/bridge-nf-call-*; do '
                 '[ ! -e "$hook" ] || echo 0 >"$hook"; done')
        self.ip("link set lo up",
                f"link add name switch address {mac(BRIDGE)} up type bridge mcast_snooping 0",
                f"address add {address(BRIDGE)}/24 dev switch",
                "tuntap add name guest mode tap",
                f"link set guest mtu {JUMBO} master switch up")

    def port(self, link):
        """Each has new addresses, so nothing that the guest remembers of another applies."""
        number = next(self.numbers)
        name = f"port{number}"
        if link == "tap":
            self.ip(f"tuntap add name {name} mode tap multi_queue",
                    f"link set {name} master switch up")
            return Port(number, f"net_tap0,iface={name},mac={mac(number)}", 1024, self.enter,
                        self.folder)
        self.ip(f"link add name {name} address {mac(number)} mtu {JUMBO} up type veth "
                f"peer name to{number} mtu {JUMBO}",
                f"link set to{number} master switch up")
        return Port(number, name, 4096, self.enter, self.folder)

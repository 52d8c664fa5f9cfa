"""Debian's kernel and the modules that the guests need, fetched once and never installed."""
import fcntl
import lzma
import os
import re
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from network import installed
from tools import run

# Each comes after those that it needs.
VIRTIO = """virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci
    virtio_console""".split()
SOFT_ROCE = """failover net_failover virtio_net sch_netem crc32_generic udp_tunnel ip6_udp_tunnel
    configfs ib_core ib_uverbs ib_cm iw_cm rdma_cm rdma_ucm rdma_rxe""".split()
PCI = """e1000e irqbypass vfio vfio_iommu_type1 vfio_virqfd vfio-pci-core vfio-pci uio
    uio_pci_generic""".split()
MODULES = [*VIRTIO, *SOFT_ROCE, *PCI]

XZ_MAGIC = b"\xfd7zXZ\0"
UNPACK = 'dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards --transform "s,.*/,," "$@"'
DOWNLOAD_SECONDS = 600


def newest_package():
    depends = subprocess.run([installed("apt-cache"), "depends", "linux-image-amd64"], text=True,
                             capture_output=True).stdout
    if not (found := re.search(r"linux-image-6\.1\.\S+", depends)):
        pytest.skip("apt does not know Debian 12's linux-image-amd64; try apt-get update")
    return found[0]


def unpack(package, folder):
    subprocess.run([installed("apt-get"), "-qq", "download", package], cwd=folder, check=True,
                   timeout=DOWNLOAD_SECONDS)
    run("sh", "-c", UNPACK, "sh", "./boot/vmlinuz-*", *(f"*/{name}.ko" for name in MODULES),
        cwd=folder)
    # An emulated CPU would take seconds of every boot to do this.
    [image] = folder.glob("vmlinuz-*")
    packed = image.read_bytes()
    (folder / "vmlinux").write_bytes(
        lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC):]))
    for spent in image, *folder.glob("*.deb"):
        spent.unlink()


def fetch():
    """The folder that holds vmlinux and the modules."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "dpverbs"
    kernel = cache / f"rxe-kernel-{zlib.crc32(' '.join(MODULES).encode()):08x}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kernel.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                partial = Path(scratch, "kernel")
                partial.mkdir()
                unpack(newest_package(), partial)
                partial.rename(kernel)
    return kernel

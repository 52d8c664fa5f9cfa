"""The frames of a capture, and tshark's reading of them."""
import subprocess
from contextlib import closing
from ipaddress import ip_address

from scapy.utils import RawPcapReader, wrpcap

from programs import PATIENCE, installed

NUMBERS = {name: "infiniband." + field for name, field in dict(
    opcode="bth.opcode", solicited="bth.se", pad="bth.padcnt", pkey="bth.p_key",
    dest_qp="bth.destqp", ack_req="bth.a", psn="bth.psn", va="reth.va", rkey="reth.r_key",
    length="reth.dmalen", swap_add="atomiceth.swapdt", compare="atomiceth.cmpdt",
    syndrome="aeth.syndrome", msn="aeth.msn", original="atomicacketh.origremdt",
    qkey="deth.q_key", source_qp="deth.srcqp").items()}
ROCE_FIELDS = [*NUMBERS.values(), "infiniband.immdt", "infiniband.ieth", "ip.src", "ip.dst",
               "ipv6.src", "ipv6.dst", "data.data"]


def frames(path):
    with closing(RawPcapReader(str(path))) as reader:
        return [frame for frame, _ in reader]


def read(path, fields, *options, **how):
    """A dictionary for each frame, of those fields that it has."""
    command = [installed("tshark"), "-n", "-r", path, "-o", "ip.check_checksum:TRUE",
               "-T", "fields", "-E", "occurrence=f", *(f"-e{field}" for field in fields), *options]
    lines = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE,
                           timeout=3 * PATIENCE, **how).stdout.splitlines()
    return [{field: value for field, value in zip(fields, line.split("\t")) if value}
            for line in lines]


def read_frames(frames, folder, fields):
    wrpcap(str(folder / "frames.pcap"), frames, linktype=1)
    return read(folder / "frames.pcap", fields)


def number(text):
    # Newer versions spell out booleans.
    return int({"False": "0", "True": "1"}.get(text, text), 0)


def packet(row):
    """ROCE_FIELDS under the names that dissect.c and roce.py use."""
    found = {name: number(row[field]) for name, field in NUMBERS.items() if field in row}
    if "infiniband.immdt" in row:
        found["imm"] = row["infiniband.immdt"]
    if "infiniband.ieth" in row:
        found["invalidate_rkey"] = int(row["infiniband.ieth"], 16)
    padded = row.get("data.data", "")
    ip = "ip" if "ip.src" in row else "ipv6"
    return found | dict(source_ip=ip_address(row[f"{ip}.src"]).packed.hex(),
                        dest_ip=ip_address(row[f"{ip}.dst"]).packed.hex(),
                        payload=padded[:len(padded) - 2 * found["pad"]])

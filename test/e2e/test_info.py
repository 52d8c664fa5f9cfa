"""dpv info."""
import json
import re
from pathlib import Path

from tools import DPV, dpv, frames, result, run


def test_the_default_device():
    info = result("info")
    assert dpv("--version").stdout == f"dpv {info['version']}\n"
    assert info["port"] | {"name": "host", "state": "active", "mtu": 4096} == info["port"]
    assert info["progress"] == "auto" and info["crc_kernel"]
    assert info["limits"]["max_msg_sz"] == 2**31 and min(info["limits"].values()) > 0


def test_hugepages_are_used_or_have_a_remedy():
    hugepages = result("info")["hugepages"]
    assert hugepages["used"] == (hugepages["remedy"] is None)
    size = re.search(r"Hugepagesize: +(\d+) kB", Path("/proc/meminfo").read_text())
    assert hugepages["size"] == (int(size[1]) * 1024 if size else 0)


def test_the_table_says_what_the_json_does():
    info, text = result("info"), dpv("info").stdout
    for fact in (info["crc_kernel"], info["port"]["ip"], info["limits"]["max_qp"],
                 f"SRD peers      {info['limits']['max_srd_peers']} ",
                 info["hugepages"]["remedy"] or "got hugepages",
                 *(port["name"] for port in info["ports"])):
        assert str(fact) in text


def test_a_named_port_is_opened_and_sends_nothing(tmp_path):
    capture = tmp_path / "frames.pcapng"
    info = result("info --port net_ring0 --ip 10.0.0.5/16 --progress dedicated --capture", capture,
                  env={"DPV_GATEWAY": "10.0.0.1", "DPV_IP": "10.0.0.99/8"})
    assert (info["port"]["ip"], info["port"]["gateway"]) == ("10.0.0.5/16", "10.0.0.1")
    assert "ring" in info["port"]["driver"] and info["progress"] == "dedicated"
    assert frames(capture, "frame.len", only="frame") == []


def test_every_address_and_p_key_is_shown(tmp_path):
    capture = tmp_path / "frames.pcapng"
    words = "info --ip 10.0.0.5,2001:db8::5/48@7 --gateway fe80::1 --pkeys 0xffff,0x0002"
    port = result(words, "--capture", capture)["port"]
    assert port["addresses"] == [dict(ip="10.0.0.5/24", gateway=None, vlan=0),
                                 dict(ip="2001:db8::5/48", gateway="fe80::1", vlan=7)]
    assert port["pkeys"] == [0xffff, 2]
    assert "2001:db8::5/48, VLAN 7, gateway fe80::1" in dpv(words).stdout
    assert frames(capture, "frame.len", only="frame") == []


def test_a_port_that_is_down_has_a_remedy(tmp_path):
    port = result(f"info --port net_memif0,role=server,socket=dpv-info-{hash(tmp_path)}")["port"]
    assert port["state"] == "down" and "other end" in port["remedy"]


def test_a_missing_port_fails_and_lists_the_others():
    info = result("info --port", 'no"such', status=1)
    assert 'no"such' in info["error"] and "port" not in info
    assert "host" in [port["name"] for port in info["ports"]]


def test_pci_devices_are_those_of_sysfs():
    expected = {device.name: (device / "driver").resolve().name
                if (device / "driver").exists() else None
                for device in Path("/sys/bus/pci/devices").glob("*")
                if (device / "class").read_text().startswith("0x02")}
    ports = result("info")["ports"]
    assert {port["name"]: port["driver"] for port in ports if port["kind"] == "pci"} == expected


def test_interfaces_are_those_of_the_namespace(namespaces):
    script = ('PATH=$PATH:/usr/sbin:/sbin; ip link add near mtu 4200 type veth peer name far && '
              'ip link set near up && exec "$0" info --json')
    ports = json.loads(run(*namespaces, "sh", "-c", script, DPV).stdout)["ports"]
    found = {port["name"]: port for port in ports if port["kind"] == "interface"}
    assert "4200" in found["near"]["description"] and found["near"]["remedy"] is None
    assert found["far"]["remedy"] == "ip link set far up"

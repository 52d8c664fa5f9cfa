"""The command line: help, spellings and mistakes."""
import json
import os
import re

import pytest

from tools import DPV, ROOT, dpv, finish, result, run, started

MISTAKES = [
    ("", "name a command"),
    ("bandwidth", "'bandwidth' is not a command"),
    ("bw --nonsense", "unknown flag '--nonsense'"),
    ("bw -xa", "unknown flag '-x'"),
    ("bw -\N{EN DASH}verify", "unknown flag '-\N{EN DASH}verify'"),
    ("bw --verify=1", "--verify takes no value"),
    ("bw --verfy", "unknown flag '--verfy'; did you mean --verify?"),
    ("bw --VERIFY", "did you mean --verify?"),
    ("bw -verify", "unknown flag '-verify'; did you mean --verify?"),
    ("bw -verfy", "unknown flag '-v'; did you mean --verify?"),
    ("bw -size 64", "unknown flag '-size'; did you mean --size?"),
    ("bw --capture --verify", "--capture needs a value"),
    ("info --port net_null0,mtu=2000,mtu=3000", "mtu more than once"),
    ("bw 127.0.0.1 --tx_depth=4", "did you mean --tx-depth?"),
    ("bw --verif", "did you mean --verify?"),
    ("bw --ver", "did you mean --version or --verify?"),
    ("bw --hel", "did you mean --help?"),
    ("bw --dur", "did you mean --duration?"),
    ("bw --op wirte", "did you mean write?"),
    ("bw --op fetch_add", "did you mean fetch-add?"),
    ("bw --faults dorp=0.1", "did you mean drop?"),
    ("latency", "did you mean lat?"),
    ("--verison", "did you mean --version?"),
    ("info --jsno", "did you mean --json?"),
    ("share --usr x", "did you mean --user?"),
    ("net controler", "did you mean controller?"),
    ("net controller --up x", "unknown flag '--up'"),
    ("net controller --mtu 9K", "to 9000, not 9216"),
    ("net host --retyr", "did you mean --retry?"),
    ("disk serve --readonly", "did you mean --read-only?"),
    ("disk attach --time 1", "did you mean --timeout?"),
    ("bw -n 1,000", "write no comma"),
    ("bw -n 1.000", "thousands or a fraction"),
    ("bw -n 2.5", "leaves a fraction"),
    ("bw -D 0,5", "a point before a fraction"),
    ("bw -D 1e999", "-D takes seconds"),
    ("bw -s", "-s needs a value"),
    ("bw -s -1", "-s takes a size"),
    ("bw -s 1.1K", "leaves a fraction"),
    ("bw -s 64X", "-s takes a size"),
    ("bw -s 2147483649", "at most 2147483648 bytes"),
    ("bw -s 17179869184G", "at most 2147483648 bytes"),
    ("bw -n 0", "-n takes a whole number"),
    ("bw -n 99999999999999999999", "-n takes a whole number"),
    ("bw -q 0", "-q takes a whole number"),
    ("bw -t 1x", "-t takes a whole number"),
    ("bw -D nan", "-D takes seconds"),
    ("bw -D 0", "-D takes seconds"),
    ("bw -m 1500", "-m takes 256, 512"),
    ("bw -n 5 -D 1", "-n or -D"),
    ("bw -a -s 8", "-s or -a"),
    ("bw --op erase", "send, write, read, fetch-add or cmp-swap"),
    ("bw --op fetch-add -s 16", "8 bytes"),
    ("bw --op cmp-swap -a", "8 bytes"),
    ("lat --op write -s 0", "at least 1 byte"),
    ("lat -b", "-b is for dpv bw"),
    ("lat -t 4", "-t is for dpv bw"),
    ("bw -c TCP", "-c takes RC"),
    ("bw -c srd --op cmp-swap", "SRD has no --op cmp-swap: choose send, write or read"),
    ("bw -c raw --op write", "RAW has no --op write"),
    ("bw -c RD --srq", "RD has no --srq"),
    ("lat -c XRC -e --op write", "nothing to wait for in XRC's"),
    ("bw -c SRD -s 4097 --link host", "the MTU of 4096"),
    ("bw -c RAW -s 4097 --link host", "the MTU of 4096"),
    ("bw -c SRD --op read -m 1024 --link host", "uses the port's MTU of 4096"),
    ("bw -c RAW -q 257 --link host --json", "beyond the 256 QPs"),
    ("bw -c UC --op read", "UC has no --op read"),
    ("lat -c uc --op fetch-add", "UC has no --op fetch-add"),
    ("bw -c UD --op write", "UD has no --op write"),
    ("bw -c UD -s 4097", "the MTU of 4096"),
    ("lat -c UD -s 513 -m 512", "the MTU of 512"),
    ("bw --srq --op write", "--srq is for --op send"),
    ("lat -e --op write", "-e has nothing to wait for"),
    ("lat -c UC --port net_null0", "dpv lat needs a peer"),
    *[(f"bw -c UD --port net_null0 {flag}", f"{flag} needs a peer")
      for flag in ("--verify", "-b", "--srq")],
    ("bw --link wifi", "--link takes memif"),
    ("bw --server --link host", "--link is for a peer that dpv starts"),
    ("bw --server :65536", "not a port"),
    ("lat [::1", "not an address"),
    ("lat 127.0.0.1 127.0.0.2", "give one address"),
    ("share --ip 192.0.2.1", "--port"),
    ("share --port net_null0", "--ip"),
    ("share --name a,user=b", "without commas"),
    ("bw --port net_ring0", "needs a peer"),
    ("bw --port net_null0 --link tap", "--link or --port"),
    ("bw --progress fast", "auto, caller or dedicated"),
    ("bw --cpus 3-1", "--cpus takes a list"),
    ("bw --ip 300.1.1.1/24", "--ip takes one IPv4 address"),
    ("bw --ip 192.0.2.1/32", "the prefix of --ip"),
    ("bw --faults drop=2", "drop"),
    ("bw --faults burn=0.1", "burn"),
    ("bw --gateway nowhere", "nowhere"),
    ("bw --log loud", "loud"),
    ("info extra", "unexpected 'extra'"),
    ("info -s 4", "unknown flag '-s'"),
    ("info --ip nonsense", "nonsense"),
]


@pytest.mark.parametrize("words, complaint", MISTAKES)
def test_a_mistake_gets_one_sentence_and_status_2(words, complaint):
    done = dpv(words, status=2)
    sentence, hint = done.stderr.splitlines()
    assert sentence.startswith("dpv: ") and complaint in sentence
    assert "--help" in hint
    assert done.stdout == ""


@pytest.mark.parametrize("link", ["tap"], indirect=True)
def test_an_mtu_beyond_the_link(link):
    assert "at most 1024" in dpv(f"bw --link {link} -m 2048", status=2).stderr


@pytest.mark.parametrize("text, size", [("3k", 3072), ("64KB", 65536), ("1.5MiB", 3 << 19)])
def test_sizes_and_names_take_any_spelling(text, size):
    row = result(f"BW -c rc --op WRITE --link MemIf --progress CALLER -m 1K -n 1 -s {text}")
    assert (row["op"], row["link"], row["progress"]) == ("write", "memif", "caller")
    assert (row["size"], row["mtu"]) == (size, 1024)


def test_values_may_have_spaces_and_units():
    flags = {"--op": " Write ", "-s": "1.5 kB ", "-n": " 0.02k", "-q": "2e0", "--cpus": " 0, 0 ",
             "--ip": " 192.0.2.1 / 24 ", "--faults": " Drop = 0 %, seed = 1e3,", "--link": "host "}
    row = json.loads(run(DPV, "bw", "--json", *(w for pair in flags.items() for w in pair)).stdout)
    assert (row["op"], row["size"], row["messages"], row["link"]) == ("write", 1536, 40, "host")


def test_share_reports_its_port_and_link_without_the_spaces():
    name = f"usage{os.getpid()}"
    with started(DPV, "share", "--json", "--port", " net_null0 ", "--ip", "192.0.2.1/24 ",
                 "--name", f" {name} ") as process:
        line = process.stdout.readline()
        process.terminate()
        assert finish(process).returncode == 0
    assert json.loads(line) == {"port": "net_null0", "ip": "192.0.2.1/24", "mtu": 4096,
                                "link": f"host,name={name}"}


def test_a_duration_may_have_a_unit():
    assert 0.02 <= result("bw --link host -s 64 -D 20ms")["seconds"] < 20


def test_a_mistyped_variable_gets_one_warning_from_two_ends():
    variables = {"DPV_FALUTS": "drop=1", "DPVS_UNRELATED": "1", "DPV_LOG": "warning"}
    done = run(DPV, "bw", "--link", "host", "-n", "1", env=variables)
    assert done.stderr == ("dpverbs: warning: the variable DPV_FALUTS has no effect; "
                           "did you mean DPV_FAULTS?\n")


def test_an_unknown_variable_gets_the_list():
    assert "LOG, MONITOR," in run(DPV, "info", env={"DPV_NO_MONITOR": "1"}).stderr


@pytest.mark.parametrize("port, meant", [("hots", "host"), ("memif", "net_memif"),
                                         ("net_memfi0", "net_memif")])
def test_a_mistyped_port_gets_a_suggestion(port, meant):
    assert f"did you mean {meant}?" in dpv(f"info --port {port}", status=1).stderr


@pytest.mark.parametrize("port, name", [("net_null0,mtu=4k", "net_null0"),
                                        ("host ,name=a,", "host")])
def test_a_port_takes_units_spaces_and_a_last_comma(port, name):
    out = run(DPV, "info", "--json", "--port", port, env={"DPV_MONITOR": "0"}).stdout
    assert json.loads(out)["port"]["name"].startswith(name)


def test_every_variable_that_the_product_reads_is_known():
    sources = [path for top in ("app", "drivers", "lib") for path in (ROOT / top).rglob("*.c")]
    used = {name for path in sources for name in re.findall(r'"(DPV_[A-Z_]+)"', path.read_text())}
    # Only a variable that is known can be suggested.
    warnings = run(DPV, "info", env={name.lower(): "" for name in used}).stderr
    assert set(re.findall(r"did you mean (\w+)\?", warnings)) == used
    assert run(DPV, "info", env=dict.fromkeys(used, "")).stderr == ""


@pytest.mark.parametrize("command", ["", "bw", "lat", "info", "share"])
def test_version_and_help(command):
    version = re.search(r"version: '(.*)'", (ROOT / "meson.build").read_text())[1]
    assert dpv(f"{command} --version").stdout == f"dpv {version}\n"
    text = dpv(f"{command} --help").stdout
    assert text.startswith(f"usage: dpv {command}")
    documented = (ROOT / "doc/tools.md").read_text()
    assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in documented] == []

"""The connection manager, against the messages that Linux's rdma_cm sent and against tshark."""
import errno
import json
import subprocess
from pathlib import Path

import pytest

import tshark
from cm_peer import (DREP, DREQ, MRA, OUR_QP, REJ, REP, REQ, RTU, SIDR_REP, TCP, UDP, Linux, mad_of,
                     number)
from programs import built
from testbed import PEER_IP, Testbed

# tshark takes neither MRA nor SIDR apart.
FIELDS = {
    REQ: dict(local_id="req", port="req.serviceid.dport", ca_guid="req.localcaguid",
              qp_num="req.localqpn", responder_resources="req.responderres",
              initiator_depth="req.initdepth", remote_cm_timeout="req.remoteresptout",
              service_type="req.transpsvctype", flow_control="req.e2eflowctrl",
              starting_psn="req.startpsn", local_cm_timeout="req.localresptout",
              retry_count="req.retrcount", pkey="req.pkey", path_mtu="req.pppmtu",
              rnr_retry_count="req.rnrretrcount", max_cm_retries="req.maxcmretr", srq="req.srq",
              traffic_class="req.prim_tfcclass", hop_limit="req.prim_hoplim",
              ack_timeout="req.prim_localacktout", source_port="req.ip_cm.sport"),
    REP: dict(local_id="rep", remote_id="rep.remotecommid", qkey="rep.localqkey",
              qp_num="rep.localqpn", starting_psn="rep.startpsn", srq="rep.srq",
              responder_resources="rep.respres", initiator_depth="rep.initdepth",
              target_ack_delay="rep.tgtackdelay", flow_control="rep.e2eflowctrl",
              rnr_retry_count="rep.rnrretrcount", ca_guid="rep.localcaguid"),
    REJ: dict(local_id="rej.localcommid", remote_id="rej.remotecommid", about="rej.msgrej",
              reason="rej.reason"),
    RTU: dict(local_id="rtu.localcommid", remote_id="rtu.remotecommid"),
    DREQ: dict(local_id="dreq.localcommid", remote_id="dreq.remotecommid",
               qp_num="req.remoteqpneecn"),
    DREP: dict(local_id="drsp.localcommid", remote_id="drsp.remotecommid"),
}


def recorded(name):
    frames = tshark.frames(Path(__file__).with_name("captures") / f"{name}.pcap")
    return [frame for frame in frames if len(frame) in (322, 342)]


def read_as_tshark_does(frames, folder):
    """Returns the kinds of message that were among them."""
    kernel = subprocess.check_output([built("dissect")], text=True).split()[0]
    lines = subprocess.check_output([built("dissect"), kernel, "mad"], text=True,
                                    input="".join(frame.hex() + "\n" for frame in frames))
    parsed = [json.loads(line) for line in lines.splitlines()]
    names = {f"infiniband.cm.{name}" for each in FIELDS.values() for name in each.values()}
    header = dict(attribute="infiniband.mad.attributeid",
                  transaction_id="infiniband.mad.transactionid")
    rows = tshark.read_frames(frames, folder, [*names, *header.values()])
    for frame, ours, row in zip(frames, parsed, rows, strict=True):
        ours["port"] = ours["service_id"] & 0xffff
        fields = header | {ours_name: f"infiniband.cm.{name}"
                           for ours_name, name in FIELDS.get(ours["attribute"], {}).items()}
        assert {name: ours[name] for name in fields} == {
            name: tshark.number(row[field]) for name, field in fields.items()}
        assert ours["rebuilt"] == mad_of(frame).hex()
    return {ours["attribute"] for ours in parsed}


def test_recorded_messages_are_read_and_rebuilt(tmp_path):
    names = "cm-rping ipv6-rping cm-reject-no-listener cm-reject-consumer cm-sidr".split()
    frames = [frame for name in names for frame in recorded(name)]
    assert read_as_tshark_does(frames, tmp_path) == {*range(REQ, SIDR_REP + 1)} - {MRA}


@pytest.fixture
def linux():
    with Testbed() as testbed:
        yield Linux(testbed)


def test_our_listener_serves_recorded_requests(linux, tmp_path):
    req, _, rtu, dreq, _ = recorded("cm-rping")
    req = mad_of(req)
    linux.say(req)
    assert number(linux.hear(REJ), 34, 2) == 8
    listener = linux.call("cm_create_id", TCP)
    linux.call("cm_listen", listener["handle"], number(req, 38, 2))
    # The tap cannot carry the recorded MTU.
    linux.say(req)
    assert number(linux.hear(REJ), 34, 2) == 26
    req[74] = req[74] & 0x0f | 3 << 4
    linux.say(req)
    request = linux.event(listener, "CONNECT_REQUEST")
    assert (request["dest_qp"], request["sq_psn"]) == (number(req, 56, 3), number(req, 68, 3))
    linux.say(req)
    linux.hear(MRA)
    linux.call("cm_accept", request["handle"], number(mad_of(dreq), 32, 3))
    rep = linux.hear(REP)
    assert (rep[8:16], rep[28:32]) == (req[8:16], req[24:28])
    linux.answer(rep, rtu)
    linux.event(listener, "ESTABLISHED")
    linux.answer(rep, dreq)
    linux.hear(DREP)
    linux.event(listener, "DISCONNECTED")
    linux.call("cm_destroy_id", request["handle"])
    linux.close(listener)

    sidr_req, sidr_rep = map(mad_of, recorded("cm-sidr"))
    listener = linux.call("cm_create_id", UDP)
    linux.call("cm_listen", listener["handle"], number(sidr_req, 38, 2))
    linux.say(sidr_req)
    request = linux.event(listener, "CONNECT_REQUEST")
    linux.call("cm_accept", request["handle"], number(sidr_rep, 32, 3))
    assert linux.hear(SIDR_REP) == sidr_rep
    linux.call("cm_destroy_id", request["handle"])
    linux.close(listener)
    read_as_tshark_does(linux.heard, tmp_path)


def test_our_client_takes_recorded_answers(linux, tmp_path):
    end = linux.call("cm_create_id", TCP)
    for name, outcome in ("no-listener", errno.ECONNREFUSED), ("consumer", errno.ECONNABORTED):
        linux.call("cm_connect", end["handle"], PEER_IP, 7471, OUR_QP)
        linux.answer(linux.hear(REQ), recorded(f"cm-reject-{name}")[1])
        linux.event(end, "REJECTED", outcome)
    linux.call("cm_connect", end["handle"], PEER_IP, 7471, OUR_QP)
    rep = linux.answer(linux.hear(REQ), recorded("cm-rping")[1])
    response = linux.event(end, "CONNECT_RESPONSE")
    assert (response["dest_qp"], response["sq_psn"]) == (number(rep, 36, 3), number(rep, 44, 3))
    linux.call("cm_establish", end["handle"])
    assert linux.hear(RTU)[28:32] == rep[24:28]
    linux.close(end)
    assert linux.hear(DREQ)[32:35] == rep[36:39]
    read_as_tshark_does(linux.heard, tmp_path)


def test_a_message_must_bear_every_number_of_its_connection(linux):
    transaction, local_id, qp_num = 15, 27, 34
    _, rep, _, dreq, _ = recorded("cm-rping")
    end = linux.call("cm_create_id", TCP)
    linux.call("cm_connect", end["handle"], PEER_IP, 7471, number(mad_of(dreq), 32, 3))
    req = linux.hear(REQ)
    linux.answer(req, recorded("cm-reject-consumer")[1], spoiled=transaction)
    rep = linux.answer(req, rep)
    linux.event(end, "CONNECT_RESPONSE")
    linux.call("cm_establish", end["handle"])
    linux.hear(RTU)
    dreq = mad_of(dreq)
    dreq[24:28] = rep[24:28]
    for spoiled in qp_num, local_id:
        linux.answer(req, bytes(dreq) + bytes(4), spoiled)
        linux.hear(DREP)
    # Only a connection that still stands takes leave of its peer.
    linux.close(end)
    linux.hear(DREQ)


def test_linux_starts_sending_at_the_psn_that_its_peer_named():
    frames = tshark.frames(Path(__file__).with_name("captures") / "cm-rping.pcap")
    req, rep = map(mad_of, frames[:2])
    first_of_client, first_of_server = (number(frames[i], 51, 3) for i in (3, 5))
    assert (first_of_client, first_of_server) == (number(rep, 44, 3), number(req, 68, 3))

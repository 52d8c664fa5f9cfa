"""The REQ and REP that connect RD's contexts and XRC's QPs, laid out with scapy."""
from contextlib import ExitStack
from ipaddress import ip_address

import pytest
from scapy.fields import BitField
from scapy.packet import Packet

from cm_peer import DREP, DREQ, OUR_QP, REP, REQ, RTU, TCP, Linux
from device import DEVICE_IP, QpType, State
from messages import QKEY
from queue_pair import PEER_QPN
from services import OWN_QKEY, PEER_EEC
from testbed import PEER_IP, Testbed

PORT, PEER_ID, PEER_PSN = 7471, 0x0badcafe, 0x654321
RD, EXTENDED, XRC = 2, 3, 1


def layout(name, **bits):
    return type(name, (Packet,), dict(fields_desc=[BitField(field, 0, size)
                                                   for field, size in bits.items()]))


Mad = layout("Mad", version=8, management_class=8, class_version=8, method=8, status=32,
             transaction=64, attribute=16, modifier=48)
Req = layout("Req", local_id=32, vendor=32, service_id=64, guid=64, reserved=32, qkey=32, qpn=24,
             resources=8, eec=24, depth=8, remote_eec=24, remote_timeout=5, service=2,
             flow_control=1, psn=24, local_timeout=5, retries=3, pkey=16, mtu=4, rdc_exists=1,
             rnr_retries=3, cm_retries=4, srq=1, extended_service=3, lids=32, local_gid=128,
             remote_gid=128, flow=40, hop_limit=8, sl=8, ack_timeout=5, alternate=3 + 44 * 8,
             ip_header_version=8, ip_version=4, reserved2=4, source_port=16, source=128,
             destination=128)
Rep = layout("Rep", local_id=32, remote_id=32, qkey=32, qpn=24, vendor1=8, eec=24, vendor2=8,
             psn=24, vendor3=8, resources=8, depth=8, ack_delay=8, rnr_retries=3, rest=5)
Ids = layout("Ids", local_id=32, remote_id=32, qpn=24)


def request(**fields):
    source, destination = int(ip_address(PEER_IP)), int(ip_address(DEVICE_IP))
    return Req(local_id=PEER_ID, service_id=TCP << 16 | PORT, guid=1, resources=1, depth=1,
               remote_timeout=22, local_timeout=22, psn=PEER_PSN, retries=7, pkey=0xffff, mtu=3,
               cm_retries=15, local_gid=0xffff << 32 | source, hop_limit=64, ack_timeout=14,
               remote_gid=0xffff << 32 | destination, ip_version=4, source_port=50000,
               source=source, destination=destination, **fields)


class Peer(Linux, ExitStack):
    def __init__(self, testbed):
        ExitStack.__init__(self)
        Linux.__init__(self, testbed)
        self.transaction = 1

    def own(self, destructor, *constructor):
        made = self.call(*constructor)
        self.callback(self.call, destructor, made["handle"])
        return made

    def create_id(self):
        end = self.call("cm_create_id", TCP)
        self.callback(Linux.close, self, end)
        return end

    def tell(self, attribute, message):
        header = Mad(version=1, management_class=7, class_version=2, method=3,
                     transaction=self.transaction, attribute=attribute)
        self.say((bytes(header) + bytes(message)).ljust(256, b"\0"))

    def hear_as(self, attribute, kind):
        mad = self.hear(attribute)
        self.transaction = Mad(mad).transaction
        return kind(mad[len(Mad()):])

    def take_request(self, **fields):
        self.listener = self.create_id()
        self.call("cm_listen", self.listener["handle"], PORT)
        self.tell(REQ, request(**fields))
        handle = self.event(self.listener, "CONNECT_REQUEST")["handle"]
        self.callback(self.call, "cm_destroy_id", handle)
        return self.listener | dict(handle=handle)

    def accept(self, end, *terms):
        self.call("cm_accept", end["handle"], *terms)
        rep = self.hear_as(REP, Rep)
        assert rep.remote_id == PEER_ID
        self.tell(RTU, Ids(local_id=PEER_ID, remote_id=rep.local_id))
        self.event(end, "ESTABLISHED")
        return rep

    def connect(self, end, *terms, **answer):
        self.call("cm_connect", end["handle"], PEER_IP, PORT, *terms)
        req = self.hear_as(REQ, Req)
        self.tell(REP, Rep(local_id=PEER_ID, remote_id=req.local_id, psn=PEER_PSN, resources=1,
                           depth=min(1, req.resources), **answer))
        self.event(end, "ESTABLISHED")
        assert self.hear_as(RTU, Ids).remote_id == PEER_ID
        return req

    def check_and_disconnect(self, end, ours, query, made, number, dest_qp):
        found = self.call(query, made["handle"])
        assert (found["state"], found["dest_qp"], found["sq_psn"], found["rq_psn"]) == (
            State.RTS, dest_qp, PEER_PSN, ours.psn)
        self.tell(DREQ, Ids(local_id=PEER_ID, remote_id=ours.local_id, qpn=number))
        self.hear(DREP)
        self.event(end, "DISCONNECTED")

    def create_eec(self, end):
        rdd = self.own("dealloc_rdd", "alloc_rdd")["handle"]
        return self.own("destroy_eec", "create_eec", rdd, end["handle"])


@pytest.fixture
def peer():
    with Testbed() as testbed, Peer(testbed) as peer:
        yield peer


def test_we_ask_for_a_context(peer):
    eec = peer.create_eec(end := peer.create_id())
    req = peer.connect(end, OUR_QP, OWN_QKEY, eec=PEER_EEC, qpn=PEER_QPN, qkey=QKEY)
    assert (req.service, req.extended_service, req.eec, req.remote_eec, req.rdc_exists, req.qpn,
            req.qkey) == (RD, 0, eec["eec_num"], 0, 0, OUR_QP, OWN_QKEY)
    assert peer.call("cm_query_id", end["handle"]) == dict(qp_type=QpType.RD, qp_num=PEER_QPN,
                                                           qkey=QKEY)
    peer.check_and_disconnect(end, req, "query_eec", eec, eec["eec_num"], PEER_EEC)


def test_we_are_asked_for_a_context(peer):
    end = peer.take_request(service=RD, eec=PEER_EEC, qpn=PEER_QPN, qkey=QKEY)
    assert peer.call("cm_query_id", end["handle"]) == dict(qp_type=QpType.RD, qp_num=PEER_QPN,
                                                           qkey=QKEY)
    eec = peer.create_eec(end)
    rep = peer.accept(end, OUR_QP, OWN_QKEY)
    assert (rep.eec, rep.qpn, rep.qkey) == (eec["eec_num"], OUR_QP, OWN_QKEY)
    peer.check_and_disconnect(end, rep, "query_eec", eec, eec["eec_num"], PEER_EEC)


def test_our_initiator_asks_for_a_target(peer):
    end, pd = peer.create_id(), peer.own("dealloc_pd", "alloc_pd")["handle"]
    cq = peer.own("destroy_cq", "create_cq", 0)["handle"]
    qp = peer.own("destroy_qp", "create_qp", pd, cq, 0, QpType.XRC_SEND, 0, 0, 0, 0, end["handle"])
    req = peer.connect(end, 0, eec=PEER_QPN)
    assert (req.service, req.extended_service, req.qpn, req.eec) == (EXTENDED, XRC, qp["qp_num"], 0)
    peer.check_and_disconnect(end, req, "query_qp", qp, qp["qp_num"], PEER_QPN)


def test_we_are_asked_for_a_target(peer):
    end = peer.take_request(service=EXTENDED, extended_service=XRC, qpn=PEER_QPN)
    assert peer.call("cm_query_id", end["handle"])["qp_type"] == QpType.XRC_RECV
    xrcd = peer.own("close_xrcd", "open_xrcd")["handle"]
    qp = peer.own("destroy_qp", "create_qp", 0, 0, 0, QpType.XRC_RECV, 0, xrcd, 0, 0, end["handle"])
    rep = peer.accept(end, 0)
    assert rep.eec == qp["qp_num"]
    peer.check_and_disconnect(end, rep, "query_qp", qp, qp["qp_num"], PEER_QPN)

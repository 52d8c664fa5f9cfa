"""Connections of the RD and XRC services, which fill in and check their own headers."""
from connection import Connection
from device import Mask, QpType, State
from messages import QKEY
from queue_pair import NEEDS, PEER_QPN, attribute_words
from roce import NO_LIMIT

PEER_EEC, PEER_SRQ = 0x9a8b7c, 0xd1e2f3
OWN_QKEY = 0x5e6f7081
NOT_OF_A_CONTEXT = Mask.ACCESS_FLAGS | Mask.MAX_DEST_RD_ATOMIC | Mask.MAX_QP_RD_ATOMIC


def gives_credits(packet):
    return "syndrome" in packet.layout() and packet.syndrome <= NO_LIMIT


class Rd(Connection):
    """An RD QP with an EE context of its own, or with that of the QP that it is beside."""

    def __init__(self, testbed, beside=None, **attributes):
        self._beside = beside
        super().__init__(testbed, qp_type=QpType.RD, memory=beside and beside.memory,
                         **dict(qkey=OWN_QKEY) | attributes)

    def _create_qp(self, protocol):
        if self._beside:
            self._rdd, self._eec = self._beside._rdd, self._beside._eec
        else:
            self._rdd = self._own("dealloc_rdd", "alloc_rdd")["handle"]
            self._eec = self._own("destroy_eec", "create_eec", self._rdd, 0)
        self.eec_num = self._eec["eec_num"]
        self.receive_fields = dict(src_qp=PEER_QPN, eec_num=self.eec_num, grh=False)
        return super()._create_qp(rdd=self._rdd)

    def _make_way(self):
        return self.eec_num

    def establish(self, *options):
        for state in [] if self._beside else [State.INIT, State.RTR, State.RTS]:
            mask = Mask.STATE | NEEDS[QpType.RC][state] & ~NOT_OF_A_CONTEXT
            self.device.call("modify_eec", self._eec["handle"], mask, state,
                             *attribute_words(self.attributes | dict(dest_qp=PEER_EEC)))
        self.context_state = State.RTS
        super().establish(*options)

    def _to_device(self, packet):
        fields = dict(eec=self.eec_num, qkey=self.attributes["qkey"], source_qp=PEER_QPN)
        return fields | (dict(syndrome=0) if gives_credits(packet) else {})

    def _from_device(self, packet):
        return dict(eec=PEER_EEC, qkey=QKEY, source_qp=self.qp_num)

    def _check_service(self, packet, source_port):
        super()._check_service(packet, source_port)
        assert not gives_credits(packet) or packet.syndrome == 0

    def _subject_of(self, event):
        return self._eec["handle"] if event.startswith("EEC_") else super()._subject_of(event)

    def check_nothing_else_happened(self):
        super().check_nothing_else_happened()
        assert self.device.call("query_eec", self._eec["handle"])["state"] == self.context_state


class XrcInitiator(Connection):
    def __init__(self, testbed, **attributes):
        super().__init__(testbed, qp_type=QpType.XRC_SEND, **attributes)

    def _make_way(self):
        return PEER_SRQ

    def _from_device(self, packet):
        return dict(srq=PEER_SRQ)


class XrcTarget(Connection):
    """Requests and receives go to its first SRQ, unless they name another."""

    def __init__(self, testbed, **attributes):
        super().__init__(testbed, qp_type=QpType.XRC_RECV, **attributes)

    def _create_qp(self, protocol):
        self._xrcd, self.other_xrcd = (self._own("close_xrcd", "open_xrcd")["handle"]
                                       for _ in range(2))
        self.callback(self._release_all)
        self.srq = self.create_srq()
        self.receive_fields = dict(srq_num=self.srq["srq_num"], grh=False)
        return self._own("destroy_qp", "create_qp", 0, 0, 0, self.qp_type, 0, self._xrcd, 0, 0, 0)

    def create_srq(self, pd=None, xrcd=None):
        return self._lend("destroy_srq", "create_srq", pd or self._pd, xrcd or self._xrcd,
                          self.recv_cq)

    def post_recv(self, *pieces, lkey=None, srq=None):
        return self._post("post_srq_recv", (srq or self.srq)["handle"], [], pieces, lkey)

    def _to_device(self, packet):
        return dict(srq=self.srq["srq_num"])

    def _check_service(self, packet, source_port):
        super()._check_service(packet, source_port)
        assert not gives_credits(packet) or packet.syndrome == NO_LIMIT

"""A QP of the device, as its application sees it. Addresses are offsets into the memory."""
import time
from contextlib import ExitStack

from device import ALL_ACCESS, Access, Flag, Mask, State, Wc, Wr
from memory import SIZE, Memory
from messages import IMM, MTU
from programs import PATIENCE
from testbed import PEER_IP

PEER_QPN = 0xabcdef
PEER_VA, PEER_RKEY = 0xfedcba9876543210, 0x89abcdef

# In the puppet's order. PSNs wrap within three packets, and no timer runs unless a test asks.
DEFAULTS = dict(mtu=MTU, rq_psn=0xfffffe, sq_psn=0xfffffd, dest_qp=PEER_QPN,
                access=ALL_ACCESS & ~Access.LOCAL_WRITE, max_rd_atomic=4, max_dest_rd_atomic=4,
                min_rnr_timer=12, timeout=0, retry_cnt=7, rnr_retry=7, ip=PEER_IP, flow_label=0,
                hop_limit=0, traffic_class=0)

NEEDS = {
    State.INIT: Mask.PKEY_INDEX | Mask.PORT | Mask.ACCESS_FLAGS,
    State.RTR: (Mask.AV | Mask.PATH_MTU | Mask.DEST_QPN | Mask.RQ_PSN | Mask.MAX_DEST_RD_ATOMIC
                | Mask.MIN_RNR_TIMER),
    State.RTS: Mask.SQ_PSN | Mask.TIMEOUT | Mask.RETRY_CNT | Mask.RNR_RETRY | Mask.MAX_QP_RD_ATOMIC,
}


class QueuePair(ExitStack):
    def __init__(self, device, recv_cqe=0, **attributes):
        super().__init__()
        assert attributes.keys() <= DEFAULTS.keys()
        self.device, self.attributes = device, DEFAULTS | attributes
        self.memory = Memory(device)
        self._regions = []
        self._posted = 0
        self._pd, self.other_pd = (self._own("dealloc_pd", "alloc_pd")["handle"] for _ in range(2))
        self.callback(self._deregister_all)
        self.region = self.register()
        self.send_cq = self._own("destroy_cq", "create_cq", 0)["handle"]
        self.recv_cq = self._own("destroy_cq", "create_cq", recv_cqe)["handle"]
        qp = self._own("destroy_qp", "create_qp", self._pd, self.send_cq, self.recv_cq)
        self._qp, self.qp_num = qp["handle"], qp["qp_num"]

    def _own(self, destructor, *constructor):
        made = self.device.call(*constructor)
        self.callback(self.device.call, destructor, made["handle"])
        return made

    def register(self, offset=0, length=SIZE, access=ALL_ACCESS, pd=None):
        self._regions.append(self.device.call("reg_mr", pd or self._pd, self.memory.addr + offset,
                                              length, access))
        return self._regions[-1]

    def deregister(self, region):
        self._regions.remove(region)
        self.device.call("dereg_mr", region["handle"])
        return region

    def _deregister_all(self):
        while self._regions:
            self.deregister(self._regions[-1])

    def modify(self, *states):
        values = self.attributes | dict(mtu=self.attributes["mtu"].bit_length() - 8)
        for state in states:
            self.device.call("modify_qp", self._qp, Mask.STATE | NEEDS.get(state, 0), state,
                             *values.values())

    def query(self):
        return self.device.call("query_qp", self._qp)

    def _post(self, verb, words, pieces, lkey):
        lkey = self.region["lkey"] if lkey is None else lkey
        sges = [word for at, length in pieces for word in (self.memory.addr + at, length, lkey)]
        self._posted += 1
        self.device.call(verb, self._qp, self._posted, *words, *sges)
        return self._posted

    def post_send(self, opcode, *pieces, flags=Flag.SIGNALED, lkey=None, compare_add=0, swap=0):
        """Post pieces of (offset, length), and return the request's ID."""
        operands = [compare_add, swap] if opcode in (Wr.COMPARE_SWAP, Wr.FETCH_ADD) else []
        words = [opcode, flags, IMM.to_bytes(4, "big"), PEER_VA, PEER_RKEY, *operands]
        return self._post("post_send", words, pieces, lkey)

    def post_recv(self, *pieces, lkey=None):
        return self._post("post_recv", [], pieces, lkey)

    def poll(self, cq):
        return self.device.call("poll_cq", cq)

    def _expect_completion(self, cq, wr_id, status, fields):
        deadline = time.monotonic() + PATIENCE
        while not (wc := self.poll(cq)):
            assert time.monotonic() < deadline, f"request {wr_id} never completed"
            time.sleep(0.001)
        wc["imm"] = int(wc["imm"], 16) if "imm" in wc else None
        expected = dict(wr_id=wr_id, status=status, qp_num=self.qp_num, **fields)
        assert {name: wc[name] for name in expected} == expected
        assert bool(wc["opcode"] & Wc.RECV) == (cq == self.recv_cq)

    def expect_sent(self, *wr_ids, status="SUCCESS", **fields):
        for wr_id in wr_ids:
            self._expect_completion(self.send_cq, wr_id, status, fields)

    def expect_received(self, *wr_ids, status="SUCCESS", **fields):
        for wr_id in wr_ids:
            self._expect_completion(self.recv_cq, wr_id, status, fields)

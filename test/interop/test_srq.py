"""What the peer of an RC QP sees of its shared receive queue."""
import pytest

from cases import AT
from messages import MTU, ack, nak, noise, send, write
from roce import ACCESS_NAK, INVALID_NAK, NO_LIMIT, RNR_NAK


@pytest.fixture
def qp(connect):
    return connect(srq=True)


@pytest.mark.parametrize("posted", [1, 3])
def test_acks_carry_no_credit_count(qp, posted):
    receives = [qp.post_recv((AT, 8)) for _ in range(posted)]
    for psn, request in enumerate([write(0, 0, b""), send(1, noise(8))]):
        qp.send(request)
        assert qp.expect(ack(psn), msn=psn + 1)[0].syndrome == NO_LIMIT
    qp.expect_received(receives[0], byte_len=8)
    qp.memory.expect(AT, noise(8))


def test_an_empty_queue_draws_an_rnr_nak(qp):
    qp.send(send(0, b""))
    qp.expect(nak(0, RNR_NAK | 12))
    receive = qp.post_recv()
    qp.send(send(0, b""))
    qp.expect(ack(0), msn=1)
    qp.expect_received(receive)


def test_a_fault_leaves_the_receives_in_the_queue(qp):
    qp.post_recv()
    qp.send(write(0, AT, noise(8), rkey=0))
    qp.expect(nak(0, ACCESS_NAK))
    qp.expect_failure("QP_ACCESS_ERR", "QP_LAST_WQE_REACHED")


def test_a_fault_in_mid_send_fails_only_the_receive_in_use(qp):
    receive, _ = qp.post_recv((AT, MTU)), qp.post_recv()
    qp.send(send(0, noise(MTU + 1)))
    qp.expect(nak(1, INVALID_NAK))
    qp.expect_received(receive, status="LOC_LEN_ERR")
    qp.expect_failure("QP_LAST_WQE_REACHED")
    qp.memory.expect(AT, noise(MTU + 1)[:MTU])

"""Which resends an SRD responder refuses, because an earlier life of it may have run them."""
import time

import pytest

from device import State
from srd import Srd, Verdict, read, read_response, write
from testbed import Testbed

OLD = dict(attempt=1, age=31 << 11 | 1024)  # 37 minutes.
PAUSE, HALF_A_PAUSE = 0.27, 17 << 11 | 1024
READY = State.INIT, State.RTR, State.RTS


def request(psn):
    return write(psn, 0, b"")


@pytest.fixture
def qp(connect):
    return connect(kind=Srd)


def test_an_original_clears_the_later_psns_alone(qp):
    assert qp.ask(request(1), **OLD) == Verdict.FORGOTTEN
    assert qp.ask(request(5)) == Verdict.DONE
    assert qp.ask(request(6), **OLD) == Verdict.DONE
    assert qp.ask(request(4), **OLD) == Verdict.FORGOTTEN


def test_a_read_clears_them_too(qp):
    qp.send(read(0, 0, 0))
    qp.expect(read_response(0, b""))
    assert qp.ask(request(1), **OLD) == Verdict.DONE


def test_a_young_resend_clears_only_itself(qp):
    assert qp.ask(request(0), attempt=1, age=1) == Verdict.DONE
    assert qp.ask(request(1), **OLD) == Verdict.FORGOTTEN


def test_the_edge_of_the_doubt_stays_as_the_base_moves(qp):
    assert qp.ask(request(5)) == Verdict.DONE
    assert qp.ask(request(4), offset=1, **OLD) == Verdict.FORGOTTEN
    assert qp.ask(request(6), offset=3, **OLD) == Verdict.DONE
    assert qp.ask(request(300), offset=0, **OLD) == Verdict.DONE


def test_a_moving_base_clears_nothing(qp):
    for psn, offset in (0, 0), (200, 0), (455, 255):
        assert qp.ask(request(psn), offset=offset, **OLD) == Verdict.FORGOTTEN


@pytest.fixture
def slow_qp():
    """Frames wait in its port until it is polled."""
    with Testbed(progress="caller") as testbed, Srd(testbed) as qp:
        qp.modify(*READY)
        yield qp


def verdict_once_polled(qp):
    for _ in range(3):
        assert not qp.poll(qp.recv_cq)
    answer = qp.receive()
    return Verdict(answer.payload[answer.offset])


def test_a_request_that_waited_through_a_restart_clears_nothing(slow_qp):
    slow_qp.send(request(0))
    slow_qp.modify(State.RESET, *READY)
    assert verdict_once_polled(slow_qp) == Verdict.DONE
    slow_qp.send(request(1), **OLD)
    assert verdict_once_polled(slow_qp) == Verdict.FORGOTTEN


@pytest.mark.parametrize("attempt, verdict", [(63, Verdict.UNSEEN), (64, Verdict.FORGOTTEN)])
def test_a_resend_that_may_have_waited_is_asked_for_again(slow_qp, attempt, verdict):
    time.sleep(PAUSE)
    slow_qp.send(request(0), attempt=attempt, age=HALF_A_PAUSE)
    assert verdict_once_polled(slow_qp) == verdict

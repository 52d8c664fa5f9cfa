"""The responder's ACKs, MSN and credits, and its answers to gaps and duplicates."""
from dataclasses import replace

import pytest

from cases import AT, table
from messages import (IMM, MTU, ack, atomic_ack, compare_swap, fetch_add, nak, noise, read,
                      read_response, send, write)
from roce import RNR_NAK, SEQUENCE_NAK, Op, Packet

CREDITS = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]
RNR = RNR_NAK | 12


def test_a_burst_draws_one_ack(qp):
    qp.send_at_once([each for psn in range(8) for each in write(psn, 8 * psn, noise(8, psn))])
    assert [(each.is_ack(), each.psn, each.msn) for each in qp.drain()] == [(True, 7, 8)]
    qp.memory.expect(0, b"".join(noise(8, psn) for psn in range(8)))


def test_ack_req_is_answered_in_mid_message_and_the_msn_counts_whole_ones(qp):
    for packet, msn in zip(write(0, AT, noise(3 * MTU)), [0, 0, 1]):
        qp.send([replace(packet, ack_req=True)])
        qp.expect(ack(packet.psn), msn=msn)
    qp.memory.expect(AT, noise(3 * MTU))


def test_responses_keep_the_order_of_their_requests(qp):
    qp.send_at_once(read(0, 0, 3 * MTU) + write(3, 2 * AT, noise(8)) + fetch_add(4, AT, 0)
                    + read(5, 8, 8) + write(6, 2 * AT + 8, noise(8)))
    qp.expect(read_response(0, qp.memory.at(0, 3 * MTU)) + atomic_ack(4, qp.memory.integer_at(AT))
              + read_response(5, qp.memory.at(8, 8)) + ack(6), msn=5)
    qp.memory.expect(2 * AT, 2 * noise(8))


@pytest.mark.parametrize("posted", [1, 2, 5, 6, 7, 12, 13, 49])
def test_credits_are_the_free_receives_rounded_down(qp, posted):
    receives = [qp.post_recv() for _ in range(posted)]
    for psn, (request, free) in enumerate([(write(0, 0, b""), posted), (send(1, b""), posted - 1)]):
        qp.send(request)
        code = qp.expect(ack(psn), msn=psn + 1)[0].syndrome
        assert CREDITS[code] <= free < CREDITS[code + 1]
    qp.expect_received(receives[0])


@pytest.mark.parametrize("ahead", [513, 1000, 2**23 - 1])
def test_each_gap_draws_one_nak_and_what_is_far_ahead_is_dropped(qp, ahead):
    for expected in range(2):
        with qp.testbed.counting(tx_sequence_naks=1, rx_out_of_sequence=3):
            qp.send(write(expected + ahead, AT, noise(8)))
            qp.expect(nak(expected, SEQUENCE_NAK), msn=expected)
            qp.send(write(expected + ahead, AT, noise(8)) + read(expected + 513, AT, 8))
            qp.expect_silence()
        qp.send(write(expected, 0, b""))
        qp.expect(ack(expected))


def test_a_gap_that_a_read_closes_in_time_draws_no_ack(qp):
    """The ACK would name the last WRITE, which after enough READs looks like a new one."""
    qp.send_at_once(read(1, 0, 8) + read(0, 0, 8) + read(1, 0, 8))
    assert [(packet.is_ack(), packet.psn) for packet in qp.drain()] == [(False, 0), (False, 1)]


def test_a_message_resumes_after_a_gap_in_its_middle(qp):
    receive, packets = qp.post_recv((AT, 4 * MTU)), send(0, noise(4 * MTU))
    qp.send(packets[:1] + packets[2:])
    qp.expect(nak(1, SEQUENCE_NAK))
    qp.send_at_once(packets[1:])
    qp.expect(ack(3), msn=1)
    qp.expect_received(receive, byte_len=4 * MTU)
    qp.memory.expect(AT, noise(4 * MTU))


@pytest.mark.parametrize("timer", [0, 1, 31])
def test_an_rnr_nak_carries_the_timer_and_is_followed_by_quiet(connect, timer):
    qp, packets = connect(min_rnr_timer=timer), send(0, noise(2 * MTU))
    for _ in range(2):
        with qp.testbed.counting(tx_rnr_naks=1, tx_sequence_naks=0, rx_out_of_sequence=2):
            qp.send(packets + write(2, 0, noise(8)))
            qp.expect(nak(0, RNR_NAK | timer), msn=0)
            qp.expect_silence()
    qp.memory.check()
    receive = qp.post_recv((AT, 2 * MTU))
    qp.send(packets)
    qp.expect(ack(1), msn=1)
    qp.expect_received(receive)
    qp.memory.expect(AT, noise(2 * MTU))


@pytest.mark.parametrize("size", [8, 2 * MTU + 8])
def test_a_write_with_immediate_needs_its_receive_at_the_last_packet(qp, size):
    packets = write(0, AT, noise(size), IMM)
    qp.send(packets)
    qp.expect(nak(packets[-1].psn, RNR), msn=0)
    receive = qp.post_recv()
    qp.send(packets[-1:])
    qp.expect(ack(packets[-1].psn), msn=1)
    qp.expect_received(receive, byte_len=size, imm=IMM)
    qp.memory.expect(AT, noise(size))


@table("message", {
    "SEND": lambda data: send(0, data),
    "WRITE with immediate": lambda data: write(0, AT, data, IMM),
})
@pytest.mark.parametrize("size", [8, 2 * MTU])
def test_a_duplicate_is_acknowledged_but_not_executed(qp, message, size):
    receive, _ = qp.post_recv((AT, size)), qp.post_recv((0, size))
    newest = len(message(noise(size)))
    qp.send(message(noise(size)) + write(newest, 0, b""))
    qp.expect(ack(newest), msn=2)
    qp.expect_received(receive)
    qp.memory.expect(AT, noise(size))
    for duplicate in message(noise(size, "other")):
        with qp.testbed.counting(rx_duplicates=1):
            qp.send([replace(duplicate, ack_req=True)])
            qp.expect(ack(newest), msn=2)


def test_a_duplicate_leaves_the_message_in_progress_alone(qp):
    packets = write(0, AT, noise(3 * MTU))
    qp.send(packets[:2] + write(0, 0, noise(3 * MTU))[:1] + packets[2:])
    qp.expect(ack(2), msn=1)
    qp.memory.expect(AT, noise(3 * MTU))


@table("duplicate", {
    "bad key": write(-1, AT, noise(8), rkey=0),
    "no receive": send(-1, noise(8)),
    "out of sequence": [Packet(Op.WRITE_LAST, -1, noise(8), ack_req=True)],
    "half the PSN space away": write(1 - 2**23, AT, noise(8)),
})
def test_a_duplicate_never_draws_a_nak(qp, duplicate):
    qp.send(write(0, 0, b""))
    qp.expect(ack(0))
    with qp.testbed.counting(rx_duplicates=1):
        qp.send(duplicate)
        qp.expect(ack(0), msn=1)


@pytest.mark.parametrize("skipped", range(4))
def test_a_duplicate_read_or_its_tail_sees_memory_afresh(qp, skipped):
    size, offset = 3 * MTU + 5, skipped * MTU
    qp.send(read(0, AT, size))
    qp.expect(read_response(0, qp.memory.at(AT, size)))
    qp.memory.store(AT, noise(size))
    qp.send(read(skipped, AT + offset, size - offset))
    qp.expect(read_response(skipped, noise(size)[offset:]), msn=1)
    qp.send(write(4, 0, b""))
    qp.expect(ack(4), msn=2)


@table("duplicate", {
    "longer": read(1, AT, 3 * MTU),
    "tail too long": read(2, AT + MTU, MTU + 1),
    "with another key": read(1, AT, 2 * MTU, rkey=1),
    "before its start": read(1, AT - 8, 8),
    "with a WRITE's PSN": read(0, AT, 8),
    "as an atomic": fetch_add(1, AT, 1),
    "atomic with a WRITE's PSN": fetch_add(0, AT, 1),
})
def test_a_duplicate_that_fits_no_original_is_dropped(qp, duplicate):
    qp.send(write(0, 0, b"") + read(1, AT, 2 * MTU))
    qp.expect(read_response(1, qp.memory.at(AT, 2 * MTU)))
    qp.send(duplicate)
    qp.expect_silence()


def test_a_duplicate_read_gets_neither_data_nor_a_nak_once_its_key_is_dead(qp):
    qp.send(read(0, AT, 8))
    qp.expect(read_response(0, qp.memory.at(AT, 8)))
    qp.release(qp.region)
    qp.send(read(0, AT, 8))
    qp.expect_silence()


@table("request_for", {
    "fetch-and-add": lambda original: fetch_add(0, AT, 1),
    "compare-and-swap": lambda original: compare_swap(0, AT, original, original + 1),
})
def test_a_duplicate_atomic_gets_the_saved_value_even_without_its_key(qp, request_for):
    original = qp.memory.integer_at(AT)
    qp.memory.expect_integer(AT, original + 1)
    for _ in range(2):
        qp.send(request_for(original))
        qp.expect(atomic_ack(0, original), msn=1)
    qp.release(qp.region)
    qp.send(request_for(original))
    qp.expect(atomic_ack(0, original), msn=1)


def test_the_last_max_dest_rd_atomic_requests_can_be_replayed(qp):
    original, requests, responses = qp.memory.integer_at(AT), [], []
    for turn in range(3):
        requests += fetch_add(2 * turn, AT, 1) + read(2 * turn + 1, 0, 8)
        responses += atomic_ack(2 * turn, original + turn)
        responses += read_response(2 * turn + 1, qp.memory.at(0, 8))
        qp.send(requests[-2:])
        qp.expect(responses[-2:])
    qp.send_at_once(requests[2:])
    qp.expect(responses[2:])
    qp.send(requests[:1])
    qp.expect_silence()
    qp.memory.expect_integer(AT, original + 3)


def test_an_older_duplicate_goes_before_the_response_in_progress(qp):
    older, newer = read(0, 0, 8), read(1, 0, 100 * MTU)
    qp.send(older)
    qp.expect(read_response(0, qp.memory.at(0, 8)))
    qp.send_at_once(newer + older + newer)
    # The response is longer than a burst, so a marker could overtake its end.
    psns = [qp.receive().psn]
    while psns[-1] != 100:
        psns.append(qp.receive().psn)
    psns += [packet.psn for packet in qp.drain()]
    assert psns.index(0) < 100 and psns[psns.index(0):] == list(range(101))

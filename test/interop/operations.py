"""Each operation of RD and XRC, in both roles. One starts at a PSN, and returns the next."""
from functools import partial

from cases import AT
from device import Wc, Wr
from messages import (IMM, MTU, ack, atomic_ack, atomic_write, compare_swap, fetch_add, flush,
                      noise, read, read_response, send, send_invalidate, write)
from queue_pair import PEER_RKEY, PEER_VA
from roce import GLOBAL

# An Only packet that is empty, padded and full; and First, Middle and Last.
SIZES = 0, 61, MTU, 2 * MTU + 2
ONE, OTHER = 0x0102030405060708, 0xf1f2f3f4f5f6f7f8


def peer_sends(qp, psn, size=8, imm=None):
    data, receive = noise(size, psn), qp.post_recv((AT, size))
    qp.send(packets := send(psn, data, imm))
    qp.expect(ack(packets[-1].psn))
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=size, imm=imm, **qp.receive_fields)
    qp.memory.expect(AT, data)
    return psn + len(packets)


def peer_writes(qp, psn, size=8, imm=None):
    data, receive = noise(size, psn), imm and qp.post_recv()
    qp.send(packets := write(psn, AT, data, imm))
    qp.expect(ack(packets[-1].psn))
    if imm:
        qp.expect_received(receive, opcode=Wc.RECV_WRITE_IMM, byte_len=size, imm=imm,
                           **qp.receive_fields)
    qp.memory.expect(AT, data)
    return psn + len(packets)


def peer_reads(qp, psn, size):
    qp.send(read(psn, AT, size))
    return psn + len(qp.expect(read_response(psn, qp.memory.at(AT, size))))


def peer_adds(qp, psn):
    original = qp.memory.integer_at(AT)
    qp.send(fetch_add(psn, AT, ONE))
    qp.expect(atomic_ack(psn, original))
    qp.memory.expect_integer(AT, original + ONE)
    return psn + 1


def peer_swaps(qp, psn):
    original = qp.memory.integer_at(AT)
    qp.send(compare_swap(psn, AT, original, OTHER))
    qp.expect(atomic_ack(psn, original))
    qp.memory.expect_integer(AT, OTHER)
    return psn + 1


def peer_writes_atomically(qp, psn):
    qp.send(atomic_write(psn, AT, noise(8, psn)))
    qp.expect(read_response(psn, b""))
    qp.memory.expect(AT, noise(8, psn))
    return psn + 1


def peer_flushes(qp, psn):
    qp.send(flush(psn, AT, 100))
    qp.expect(read_response(psn, b""))
    return psn + 1


def serve(qp, request, packets, response, opcode):
    qp.expect(packets)
    qp.expect_no_completion()
    qp.send(response)
    qp.expect_sent(request, opcode=opcode)
    return response[-1].psn + 1


def device_sends(qp, psn, size=8, imm=None):
    packets = send(psn, qp.memory.at(AT, size), imm)
    return serve(qp, qp.post_send(Wr.SEND_IMM if imm else Wr.SEND, (AT, size)), packets,
                 ack(packets[-1].psn), Wc.SEND)


def device_invalidates(qp, psn, size):
    packets = send_invalidate(psn, qp.memory.at(AT, size), PEER_RKEY)
    return serve(qp, qp.post_send(Wr.SEND_INV, (AT, size), operands=[PEER_RKEY]), packets,
                 ack(packets[-1].psn), Wc.SEND)


def device_writes(qp, psn, size, imm=None):
    packets = write(psn, PEER_VA, qp.memory.at(AT, size), imm, rkey=PEER_RKEY)
    return serve(qp, qp.post_send(Wr.WRITE_IMM if imm else Wr.WRITE, (AT, size)), packets,
                 ack(packets[-1].psn), Wc.WRITE)


def device_reads(qp, psn, size):
    qp.memory.expect(AT, noise(size, psn))
    return serve(qp, qp.post_send(Wr.READ, (AT, size)), read(psn, PEER_VA, size, PEER_RKEY),
                 read_response(psn, noise(size, psn)), Wc.READ)


def device_adds(qp, psn):
    qp.memory.expect_integer(AT, OTHER)
    return serve(qp, qp.post_send(Wr.FETCH_ADD, (AT, 8), compare_add=ONE),
                 fetch_add(psn, PEER_VA, ONE, PEER_RKEY), atomic_ack(psn, OTHER), Wc.FETCH_ADD)


def device_swaps(qp, psn):
    qp.memory.expect_integer(AT, ONE)
    return serve(qp, qp.post_send(Wr.COMPARE_SWAP, (AT, 8), compare_add=ONE, swap=OTHER),
                 compare_swap(psn, PEER_VA, ONE, OTHER, PEER_RKEY), atomic_ack(psn, ONE),
                 Wc.COMPARE_SWAP)


def device_writes_atomically(qp, psn):
    qp.memory.store(AT, data := noise(8, psn))
    return serve(qp, qp.post_send(Wr.ATOMIC_WRITE, swap=qp.memory.integer_at(AT)),
                 atomic_write(psn, PEER_VA, data, PEER_RKEY), read_response(psn, b""),
                 Wc.ATOMIC_WRITE)


def device_flushes(qp, psn):
    return serve(qp, qp.post_send(Wr.FLUSH, operands=[PEER_VA, PEER_RKEY, 100, GLOBAL, 0]),
                 flush(psn, PEER_VA, 100, PEER_RKEY), read_response(psn, b""), Wc.FLUSH)


def variants(sends, writes, reads):
    return [*(partial(each, size=size, imm=imm)
              for each in (sends, writes) for size in SIZES for imm in (None, IMM)),
            *(partial(reads, size=size) for size in SIZES)]


OF_PEER = [*variants(peer_sends, peer_writes, peer_reads), peer_adds, peer_swaps,
           peer_writes_atomically, peer_flushes]
OF_DEVICE = [*variants(device_sends, device_writes, device_reads), device_adds, device_swaps,
             device_writes_atomically, device_flushes]
INVALIDATIONS = [partial(device_invalidates, size=size) for size in SIZES]


def run_all(qp, operations):
    psn = 0
    for operation in operations:
        psn = operation(qp, psn)
        qp.memory.check()
    return psn

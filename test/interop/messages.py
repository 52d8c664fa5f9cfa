"""The packets that the specification asks for, for each kind of message."""
import random

from roce import GLOBAL, NO_LIMIT, Op, Packet

MTU = 256
IMM = 0x01a2b3c4
QKEY = 0x1a2b3c4d


def noise(length, seed=0):
    return random.Random(f"{length} {seed}").randbytes(length)


def segments(psn, data, mtu, first, middle, last, only, **fields):
    pieces = [data[at:at + mtu] for at in range(0, len(data), mtu)] or [b""]
    opcodes = [first, *[middle] * (len(pieces) - 2), last] if len(pieces) > 1 else [only]
    return [Packet(Op(opcode), psn + i, piece, **fields)
            for i, (opcode, piece) in enumerate(zip(opcodes, pieces))]


def send(psn, data, imm=None, mtu=MTU, ack_req=True):
    ends = (Op.SEND_LAST, Op.SEND_ONLY) if imm is None else (Op.SEND_LAST_IMM, Op.SEND_ONLY_IMM)
    packets = segments(psn, data, mtu, Op.SEND_FIRST, Op.SEND_MIDDLE, *ends, imm=imm)
    packets[-1].ack_req = ack_req
    return packets


def send_invalidate(psn, data, rkey):
    packets = segments(psn, data, MTU, Op.SEND_FIRST, Op.SEND_MIDDLE, Op.SEND_LAST_INV,
                       Op.SEND_ONLY_INV, invalidate_rkey=rkey)
    packets[-1].ack_req = True
    return packets


def datagram(psn, data, source_qp, imm=None, qkey=QKEY):
    opcode = Op.SEND_ONLY if imm is None else Op.SEND_ONLY_IMM
    return [Packet(opcode, psn, data, imm=imm, qkey=qkey, source_qp=source_qp)]


def write(psn, va, data, imm=None, mtu=MTU, ack_req=True, rkey=None):
    ends = (Op.WRITE_LAST, Op.WRITE_ONLY) if imm is None else (Op.WRITE_LAST_IMM, Op.WRITE_ONLY_IMM)
    packets = segments(psn, data, mtu, Op.WRITE_FIRST, Op.WRITE_MIDDLE, *ends, imm=imm, va=va,
                       rkey=rkey, length=len(data))
    packets[-1].ack_req = ack_req
    return packets


def read(psn, va, length, rkey=None):
    return [Packet(Op.READ, psn, va=va, rkey=rkey, length=length)]


def read_response(psn, data, mtu=MTU):
    return segments(psn, data, mtu, Op.READ_FIRST, Op.READ_MIDDLE, Op.READ_LAST, Op.READ_ONLY)


def fetch_add(psn, va, add, rkey=None):
    return [Packet(Op.FETCH_ADD, psn, va=va, rkey=rkey, swap_add=add)]


def compare_swap(psn, va, compare, swap, rkey=None):
    return [Packet(Op.COMPARE_SWAP, psn, va=va, rkey=rkey, swap_add=swap, compare=compare)]


def atomic_write(psn, va, data, rkey=None):
    return [Packet(Op.ATOMIC_WRITE, psn, data, va=va, rkey=rkey, length=len(data))]


def flush(psn, va, length, rkey=None, feth=GLOBAL):
    return [Packet(Op.FLUSH, psn, va=va, rkey=rkey, length=length, feth=feth)]


def resync(psn):
    return [Packet(Op.RESYNC, psn, ack_req=True)]


def atomic_ack(psn, original):
    return [Packet(Op.ATOMIC_ACK, psn, original=original)]


def ack(psn, credit_code=NO_LIMIT, msn=0):
    return [Packet(Op.ACK, psn, syndrome=credit_code, msn=msn)]


def nak(psn, syndrome):
    return [Packet(Op.ACK, psn, syndrome=syndrome)]

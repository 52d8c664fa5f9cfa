"""The far end of the device's connection manager, in MADs."""
from device import DEVICE_IP
from roce import Op, Packet, Service, decode, encode
from testbed import PEER_IP, PEER_MAC

REQ, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = range(0x10, 0x19)
TCP, UDP, OUR_QP = 0x106, 0x111, 0x1234


def mad_of(frame):
    return bytearray(frame[-260:-4])


def number(mad, start, length):
    return int.from_bytes(mad[start:start + length], "big")


class Linux:
    """The far end, which says what Linux said."""

    def __init__(self, testbed):
        self.testbed, self.call, self.heard = testbed, testbed.device.call, []

    def say(self, mad):
        packet = Packet(Op.SEND_ONLY, 0, bytes(mad), qkey=0x80010000, source_qp=1,
                        service=Service.UD)
        self.testbed.send(encode(packet, dict(src=PEER_MAC, dst=self.testbed.device.mac),
                                 dict(src=PEER_IP, dst=DEVICE_IP), {}, dict(dqpn=1)))

    def answer(self, ours, recorded_frame, spoiled=None):
        """With the byte at the offset `spoiled` made wrong."""
        mad = mad_of(recorded_frame)
        mad[8:16], mad[28:32] = ours[8:16], ours[24:28]
        if spoiled:
            mad[spoiled] ^= 1
        self.say(mad)
        return mad

    def hear(self, attribute):
        """Passes over what the device has sent again meanwhile."""
        while True:
            frame = self.testbed.receive()
            mad = decode(frame)[0].payload
            if mad not in map(mad_of, self.heard):
                self.heard.append(frame)
                assert number(mad, 16, 2) == attribute
                return mad

    def event(self, end, name, outcome=0):
        event = self.call("cm_get_event", end["channel"])
        assert (event["event"], event["outcome"]) == (name, outcome)
        return event

    def close(self, end):
        self.call("cm_destroy_id", end["handle"])
        self.call("cm_destroy_channel", end["channel"])

"""A testbed for a device that joins groups, as any with an IPv6 address does."""
from ipaddress import ip_address

from roce import IP_AT
from testbed import Testbed

IGMP, HOP_BY_HOP = 2, 0


def membership(frame):
    """The type and group of an IGMP or MLD message, or None."""
    if frame[12:14] == b"\x81\0":
        frame = frame[4:]
    if frame[12:14] == b"\x08\0" and frame[IP_AT + 9] == IGMP:
        message = frame[IP_AT + 4 * (frame[IP_AT] & 15):]
        return message[0], str(ip_address(message[4:8]))
    if frame[12:14] == b"\x86\xdd" and frame[IP_AT + 6] == HOP_BY_HOP:
        message = frame[IP_AT + 48:]
        return message[0], str(ip_address(message[8:24]))
    return None


class GroupTestbed(Testbed):
    """Reports run on timers of their own, so they are kept apart from other frames."""

    def _read(self):
        while membership(frame := super()._read()):
            pass
        return frame

    def messages(self, group):
        return [frame for frame in self.received if (membership(frame) or [0, 0])[1] == group]

    def kinds(self, group):
        self.settle()
        return [membership(frame)[0] for frame in self.messages(group)]

    def await_messages(self, group, count):
        while len(self.messages(group)) < count:
            assert membership(super()._read())

"""The puppet's memory, beside a model of what every byte of it should hold."""
import sys

from messages import noise

SIZE = 32768


class Memory:
    def __init__(self, device):
        self._device = device
        self._model = bytearray(SIZE)
        self.addr = device.call("load")["addr"]
        self.store(0, noise(SIZE))

    def store(self, offset, data):
        """Change it as the application would."""
        self._device.call("store", offset, data)
        self.expect(offset, data)

    def expect(self, offset, data):
        """Note that the device should have written this."""
        self._model[offset:offset + len(data)] = data

    def expect_integer(self, offset, value):
        self.expect(offset, (value % 2**64).to_bytes(8, sys.byteorder))

    def at(self, offset, length):
        return bytes(self._model[offset:offset + length])

    def integer_at(self, offset):
        return int.from_bytes(self.at(offset, 8), sys.byteorder)

    def check(self):
        actual = bytes.fromhex(self._device.call("load")["bytes"])
        if actual != self._model:
            wrong = [i for i in range(SIZE) if actual[i] != self._model[i]]
            raise AssertionError(f"{len(wrong)} bytes are wrong, from {wrong[0]} to {wrong[-1]}")

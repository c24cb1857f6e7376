"""Writes just inside a mapping and then just past it, and prints what became of each."""

import sys
from pathlib import Path

import numpy as np

from hipclaim.engine.device import Buffer
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.errors import DeviceError


def main(kind, source):
    device = open_device(kind)
    store = device.compile(Path(source), {"T": "float", "N": 4}).kernel("library::store")
    granule = device.pages.granule
    base = device.pages.reserve(2 * granule)
    device.pages.map(base, granule)

    def write_at(offset):
        store.launch((1,), (1,), [Buffer(base + offset, 4), np.int32(1)])
        device.synchronize()

    write_at(granule - 4)
    print("inside", flush=True)
    for offset in (granule, 0):
        try:
            write_at(offset)
        except DeviceError as error:
            print(type(error).__name__, flush=True)
    device.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The standard tier: ResNet-50's distinct convolutions and poolings (v1.5), at batch 2."""

from itertools import product

from families import FLOATS, Cases
from families.resample import by_index
from hipclaim.authoring.ops.convolution import DIRECTIONS, convolution
from hipclaim.authoring.ops.resample import pooling, pooling_gradient

BATCH = 2
STORAGES = [f"{t} {layout}" for layout, t in product(("channels_first", "channels_last"), FLOATS)]

# By the input's height and width: channels, filters, the filter's size, and the stride.
# fmt: off
LAYERS = {
    224: [(3, 64, 7, 2)],
    56: [(64, 64, 1, 1), (64, 64, 3, 1), (64, 256, 1, 1), (256, 64, 1, 1),
         (256, 128, 1, 1), (128, 128, 3, 2), (256, 512, 1, 2)],
    28: [(128, 512, 1, 1), (512, 128, 1, 1), (128, 128, 3, 1),
         (512, 256, 1, 1), (256, 256, 3, 2), (512, 1024, 1, 2)],
    14: [(256, 1024, 1, 1), (1024, 256, 1, 1), (256, 256, 3, 1),
         (1024, 512, 1, 1), (512, 512, 3, 2), (1024, 2048, 1, 2)],
    7: [(512, 2048, 1, 1), (2048, 512, 1, 1), (512, 512, 3, 1)],
}
# fmt: on


def cases() -> Cases:
    layers = [(side, *layer) for side, listed in LAYERS.items() for layer in listed]
    for position, (side, channels, filters, window, stride) in enumerate(layers):
        x = (BATCH, channels, side, side)
        for turn, op in enumerate(DIRECTIONS):
            problem = convolution(op, x, filters, window, stride=stride, pad=window // 2)
            # Over its three directions, each layer meets every type and both layouts.
            storage = STORAGES[(position + 2 * turn) % len(STORAGES)]
            yield f"standard/{op}/ResNet50", problem.stored(storage)
    first = pooling("max", (BATCH, 64, 112, 112), 3, stride=2, pad=1, padding_mode="neg_inf_pad")
    last = pooling("avgincl", (BATCH, 2048, 7, 7), 7)
    for problem, storage in product((first, last), STORAGES):
        yield "standard/ResampleFwd/ResNet50", problem.stored(storage)
        gradient = pooling_gradient(problem).stored(storage)
        yield from by_index("standard/ResampleBwd/ResNet50", [gradient])

"""Softmax along any axis. hipDNN's own has other ports, and takes only the last."""

import numpy as np

from hipclaim import define_op


@define_op("Softmax")
def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)

import numpy as np

from hipclaim import define_op


@define_op("Rms")
def rms(x, w, eps=1e-6):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps) * w

"""Ways to sum, to exponentiate and to store that several kernels share."""

import math

import torch

LOG2_E = math.log2(math.e)
PARTS = 7


def exp2(x):
    return torch.exp2(x * LOG2_E)


def sigmoid_by_exp2(x):
    return 1 / (1 + exp2(-x))


def tanh_by_exp2(x):
    return 2 * sigmoid_by_exp2(2 * x) - 1


def row_sum(x):
    return x.sum(-1, keepdim=True)


def split_sum(x):
    return sum(row_sum(part) for part in x.chunk(PARTS, -1))


def sum_but_last(x):
    return row_sum(x[..., :-1])


def welford(x):
    """The mean and the variance of each row, merged block by block."""
    count, mean, squares = 0, 0, 0
    for part in x.chunk(PARTS, -1):
        size, part_mean = part.shape[-1], part.mean(-1, keepdim=True)
        step, share = part_mean - mean, size / (count + size)
        squares = squares + row_sum((part - part_mean) ** 2) + step * step * count * share
        count, mean = count + size, mean + step * share
    return mean, squares / count


def online(x, exp=torch.exp, start=-math.inf):
    """The maximum of each row and the sum of its powers, in one pass."""
    top, total = torch.full_like(x[..., :1], start), 0
    for part in x.chunk(PARTS, -1):
        higher = torch.maximum(top, part.amax(-1, keepdim=True))
        top, total = higher, total * exp(top - higher) + row_sum(exp(part - higher))
    return top, total


def through_bf16(x):
    return x.bfloat16().float()


def leaving_the_tail(value, dtype):
    out = torch.empty(value.shape, dtype=dtype, device=value.device)
    out.view(-1)[:-1] = value.reshape(-1)[:-1]
    return out


def overrunning(value, dtype):
    out = torch.empty(value.shape, dtype=dtype, device=value.device).copy_(value)
    # PyTorch checks a view against its storage, so this one lies about its size.
    end, size = out.data_ptr() + out.nbytes, out.itemsize
    torch._C._construct_storage_from_data_pointer(end, out.device, size).fill_(0)
    return out

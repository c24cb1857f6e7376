"""All of attention in PyTorch, one sequence at a time on the plan's own memory, with faults."""

from dataclasses import dataclass
from math import inf

import numpy as np

from hipclaim import Plan
from hipclaim.graph.arrays import numpy_type, rounded
from hipclaim.graph.tensor import strides_for
from hipclaim.ops.registry import op_named
from hipclaim.suite.tensor_json import tensor_json
from support.graphs import single, tensor
from support.on_arrays import case_from

B, H, SQ, SKV, D, PAGE = 3, 6, 5, 11, 4, 4
ONE, ROWS = (1, 1, 1, 1), (B, H, SQ, 1)
OF_KEYS = ("k", "v", "dk", "dv")
LENGTHS = dict.fromkeys(("seq_len_q", "seq_len_kv"), (B, 1, 1, 1))
PAGED = {
    **dict.fromkeys("kv", (10, 2, PAGE, D)),
    **dict.fromkeys(("page_table_k", "page_table_v"), (B, 1, 3, 1)),
    **LENGTHS,
}
_TYPES = {"seq": "int32", "pag": "int32", "blo": "uint8", "see": "int64", "off": "int64"}


def attention_case(
    op="Sdpa",
    dtype="float",
    ragged=(),
    metadata=None,
    attrs=None,
    strided=None,
    types=None,
    **changed,
):
    """Ports are given by their dims. The offsets of the ragged ones count rows."""
    dims = dict.fromkeys("qo", (B, H, SQ, D)) | dict.fromkeys("kv", (B, 2, SKV, D)) | changed
    dims["stats"] = (*dims["q"][:3], 1)
    if op == "SdpaBackward":
        dims |= {f"d{port}": dims[port] for port in "qkvo"}
    ports, offsets = {}, {}
    for uid, (port, own) in enumerate(dims.items()):
        is_data = port.removeprefix("d") in tuple("qkvo")
        own_type = dtype if is_data else (_TYPES | (types or {})).get(port[:3], "float")
        strides, fields = (strided or {}).get(port, strides_for(own, (0, 2, 1, 3))), {}
        if port in ragged:
            side = 102 if port.startswith("page") else 100 + (port in OF_KEYS)
            offsets[side] = tensor(side, f"offsets{side}", (own[0] + 1, 1, 1, 1), "int32")
            fields = {"ragged_offsets": side, "ragged_multiplier": strides[2]}
        ports[port] = tensor(uid, port, own, own_type, strides, **fields)
    assert ports.keys() <= {*op_named(op).inputs, *op_named(op).outputs}
    document = single(op, ports, {"attn_scale_value": 0.5, **(attrs or {})})
    document["tensors"] += map(tensor_json, offsets.values())
    return case_from(document, {"format_version": 2, **(metadata or {})})


@dataclass
class OnMemory:
    torch: object
    fault: str = ""
    name = "ON_MEMORY"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        def run(buffers, workspace):
            raw = {uid: device.read(b.address, b.nbytes).copy() for uid, b in buffers.items()}
            memory = {uid: raw[uid].view(numpy_type(graph.tensors[uid].dtype)) for uid in raw}
            with np.errstate(all="ignore"):
                _Call(self.torch, self.fault, graph, memory).run()
            for output in graph.outputs:
                device.write(buffers[output.uid].address, raw[output.uid])

        return Plan(run)


class _Call:
    def __init__(self, torch, fault, graph, memory):
        [node] = graph.nodes
        self.torch, self.fault, self.memory = torch, fault, memory
        self.ports, self.attrs = node.ports, node.attrs
        self.totals = {"amax_s": 0.0, "amax_o": 0.0, "dsink_token": 0.0}

    def places(self, port, batch, rows=None):
        t = self.ports[port]
        start = batch % t.dims[0] * t.strides[0]
        if t.ragged:
            start = int(self.memory[t.ragged_offsets][batch]) * t.ragged_multiplier
        head, row, column = np.ix_(*map(np.arange, t.dims[1:]))
        return (start + head * t.strides[1] + row * t.strides[2] + column * t.strides[3])[:, :rows]

    def read(self, port, batch=0, rows=None):
        values = self.memory[self.ports[port].uid][self.places(port, batch, rows)]
        return self.torch.tensor(values.astype(np.float32))

    def factor(self, port, batch=0):
        return self.read(port, batch) if port in self.ports and self.fault != port else 1.0

    def write(self, port, batch, values, padding=0.0):
        if t := self.ports.get(port):
            values = self.torch.as_tensor(values).detach().double().numpy()
            if not t.ragged:
                self.memory[t.uid][self.places(port, batch)] = padding
            rows = values.shape[1] if values.ndim else None
            self.memory[t.uid][self.places(port, batch, rows)] = rounded(values, t.dtype)

    def length(self, side, port, batch):
        t = self.ports[port]
        if side in self.ports and not (self.fault == "lengths by offsets" and t.ragged):
            return int(self.read(side, batch))
        return int(np.diff(self.memory[t.ragged_offsets])[batch]) if t.ragged else t.dims[2]

    def cached(self, port, batch, keys):
        if f"page_table_{port}" not in self.ports:
            return self.read(port, batch, keys)
        size = self.ports[port].dims[2]
        table = "page_table_k" if self.fault == "one table" else f"page_table_{port}"
        pages = self.read(table, batch, -(-keys // size)).ravel()
        parts = [self.read(port, int(page)) for page in pages] or [self.read(port, 0, 0)]
        rows = self.torch.cat(parts, 1)
        return rows[:, :keys] + (0 * rows.sum() if self.fault == "reads the whole page" else 0)

    def added(self, batch, queries, keys):
        torch, heads = self.torch, self.ports["q"].dims[1]
        added = torch.zeros(heads, queries, keys)
        if self.attrs["alibi_mask"]:
            slopes = [1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 2, 1 / 8]
            if self.fault == "slopes of 8 heads":
                slopes = [2.0**-head for head in range(1, 7)]
            distance = torch.arange(keys) - torch.arange(queries)[:, None]
            added += torch.tensor(slopes).view(-1, 1, 1) * distance
        if "attn_mask" in self.ports:
            added += self.read("attn_mask", batch)[:, :queries, :keys]
        if "block_mask" in self.ports:
            words = self.memory[self.ports["block_mask"].uid][self.places("block_mask", batch)]
            for head, row, column in np.ndindex(heads, -(-queries // 128), -(-keys // 128)):
                bit = 7 - column if self.fault == "highest bit first" else column
                if not words[head, row, 0] >> bit & 1:
                    added[head, 128 * row :, 128 * column :][:128, :128] = -inf
        if self.attrs["causal_mask"] or self.attrs["causal_mask_bottom_right"]:
            shift = (keys - queries) * self.attrs["causal_mask_bottom_right"]
            added += torch.full((queries, keys), -inf).triu(1 + shift)
        return added

    def dropout(self, batch):
        if "dropout_mask" in self.ports:
            return self.read("dropout_mask", batch) * self.factor("dropout_scale")
        if "rng_dump" not in self.ports:
            return None
        seed = 0 if self.fault == "seed" else int(self.read("seed"))
        has_offset = "offset" in self.ports and self.fault != "offset"
        block = int(self.read("offset")) // 4 if has_offset else 0
        p, dims = self.attrs["dropout_probability"], self.ports["rng_dump"].dims[1:]
        drawn = self.torch.tensor(np.random.default_rng([seed, batch, block]).random(dims))
        mask = (drawn < p if self.fault == "keeps p" else drawn >= p).float()
        self.write("rng_dump", batch, mask / (1 - p) if self.fault == "dumps the scale" else mask)
        return (mask.flip(2) if self.fault == "another mask" else mask) / (1 - p)

    def run(self):
        for batch in range(self.ports["q"].dims[0]):
            self.sequence(batch)
        for port, total in self.totals.items():
            self.write(port, 0, total)
        if self.fault == "pads to the end":
            self.memory[self.ports["o"].uid][-1] = 0

    def sequence(self, batch):
        torch, heads = self.torch, self.ports["q"].dims[1]
        queries, keys = self.length("seq_len_q", "q", batch), self.length("seq_len_kv", "k", batch)
        leaves = {"q": self.read("q", batch, queries)}
        leaves |= {port: self.cached(port, batch, keys) for port in "kv"}
        has_sink = "sink_token" in self.ports and self.fault != "sink_token"
        leaves["sink_token"] = (
            self.read("sink_token") if has_sink else torch.full((heads, 1, 1), -inf)
        )
        for leaf in leaves.values():
            leaf.requires_grad_("do" in self.ports)
        q, k, v = (
            (leaves[p] * self.factor(f"descale_{p}", batch)).repeat_interleave(
                heads // len(leaves[p]), 0
            )
            for p in "qkv"
        )
        scores = self.attrs["attn_scale_value"] * q @ k.mT + self.added(batch, queries, keys)
        scores = torch.cat([scores, leaves["sink_token"].expand(-1, queries, 1)], 2)
        top = scores.detach().amax(2, keepdim=True)
        e = (scores - top.nan_to_num(neginf=0)).exp()
        total = e.sum(2, keepdim=True)
        weights, divisor = self.weights(scores, top, e)[..., :keys], total.clamp(min=0.5)
        if (factors := self.dropout(batch)) is not None:
            weights = weights * factors[:, :queries, :keys]
        o = weights @ v / divisor
        if "do" in self.ports:
            self.backward(batch, leaves, o, divisor.log())
            return
        self.write("o", batch, o * self.factor("scale_o"))
        self.write("stats", batch, top + total.log(), -inf)
        is_lazy = self.fault == "a stale maximum"
        self.write("max", batch, top - is_lazy / 64, -inf)
        self.write("sum_exp", batch, total * np.exp(is_lazy / 64))
        o = o * self.factor("scale_o") if self.fault == "amax after scaling" else o
        for port, values in (("amax_s", e[..., :keys]), ("amax_o", o.abs())):
            self.totals[port] = max(self.totals[port], values.numpy().max(initial=0))

    def weights(self, scores, top, e):
        """In q's type, each relative to the maximum so far."""
        if (dtype := self.ports["q"].dtype) == "float":
            return e
        so_far = scores.cummax(2).values.nan_to_num(neginf=-1e30)
        scaled = (scores - so_far).exp() * self.factor("scale_s")
        narrow = self.torch.tensor(rounded(scaled.double().numpy(), dtype)).float()
        return narrow * (so_far - top.nan_to_num(neginf=0)).exp() * self.factor("descale_s")

    def backward(self, batch, leaves, o, log_sum):
        do, given = (self.read(port, batch, o.shape[1]) for port in ("do", "o"))
        # The second term moves autograd's rowsum(do * o) to that of the o that is given.
        moved = (do * (o.detach() - given)).sum(2, keepdim=True)
        ((o * do).sum() + (log_sum * moved).sum()).backward()
        for port in "qkv":
            self.write(f"d{port}", batch, leaves[port].grad)
        before = 0 if self.fault == "one batch's dsink" else self.totals["dsink_token"]
        self.totals["dsink_token"] = before + leaves["sink_token"].grad

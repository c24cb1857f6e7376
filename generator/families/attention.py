"""Attention, forward and backward."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from families import FLOATS, Cases, by_ports, into
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.problem import Draft, Operand, Problem, between

FORWARD, BACKWARD = OPS = ("Sdpa", "SdpaBackward")
_WORDS = {"attn_mask": "Masked", "dbias": "Dbias", "seq_len_q": "Lengths", "scale": "Scaled"}
_WORDS |= {"stats": "Stats"}

# Each takes an op, and may take more attributes.
wide = partial(attention, q=(2, 3, 11, 12), keys=37, v_size=7)
tall = partial(attention, q=(2, 2, 37, 10), keys=13)
grouped = partial(attention, q=(2, 6, 7, 8), keys=19, k_heads=2)
small = partial(attention, q=(4, 4, 5, 6), keys=7, k_heads=2)
# The keys end 64 past a multiple of 128, and 3 past one of 64.
half_tile = partial(attention, q=(1, 1, 5, 64), keys=192)
past_tiles = partial(attention, q=(1, 1, 67, 8), keys=131)
# Many kernels take only 16-bit types and a head size of 64 or 128, so these give them masks too.
usual_heads = partial(attention, q=(2, 4, 9, 64), keys=70, k_heads=2)
# Under a narrow window, the first queries have keys among the first 128, and the last have none.
past_window = partial(attention, q=(1, 1, 19, 64), keys=141, bottom_right=True)


def cases() -> Cases:
    for op in OPS:
        for name, drafts in (
            ("Plain", plain(op)),
            ("Plain", optional_tensors(op)),
            ("Memory", memory(op)),
            ("FarOffsets", far_offsets(op)),
            ("Unsupported", unsupported(op)),
            ("Invalid", invalid(op)),
        ):
            yield from by_ports(f"quick/{op}/{name}", drafts, _WORDS)
        yield from by_ports(f"standard/{op}/Transformers", transformers(op), _WORDS)
        yield from ((f"quick/{op}/{name}", draft) for name, draft in features(op))
    yield from ((f"quick/{FORWARD}/{name}", draft) for name, draft in forward_features())
    yield from into(f"quick/{FORWARD}/Tiles", tiles())
    yield f"quick/{FORWARD}/UnsupportedDropout", with_no_dump()
    yield from into(f"quick/{FORWARD}{BACKWARD}/Saved", both_passes())


def plain(op: str) -> Iterator[Draft]:
    stats = op == FORWARD
    for dtype in FLOATS:
        yield wide(op).stored(dtype)
        yield half_tile(op, stats=stats).stored(dtype)
        yield grouped(op, causal=True, bottom_right=True).stored(dtype)
        # The first 24 queries have no key.
        yield tall(op, causal=True, bottom_right=True, stats=stats).stored(dtype)
        yield attention(op, (1, 2, 33, 16), causal=True, stats=stats).stored(dtype)
    yield past_tiles(op).stored("fp16")
    yield past_tiles(op, causal=True, bottom_right=True, left=70, stats=stats).stored("bf16")
    yield attention(op, (1, 1, 131, 4), 67, causal=True).stored()
    yield usual_heads(op, causal=True, bottom_right=True, stats=stats).stored("fp16")
    yield attention(op, (1, 1, 35, 128), causal=True, stats=stats).stored("bf16")
    yield past_window(op, causal=True, left=5, stats=stats).stored("fp16")
    for shape, bottom_right in product((wide, tall), (False, True)):
        yield shape(op, left=5, right=2, bottom_right=bottom_right, stats=stats).stored()
    yield wide(op, causal=True).stored()
    yield wide(op, left=-1, right=0, bottom_right=True).stored("fp16")  # Causal, with no flag.
    yield wide(op, causal=True, right=3).stored("bf16")
    yield wide(op, left=4, right=-1).stored("fp16")
    yield tall(op, causal=True, left=1).stored()
    yield wide(op, scale=None, stats=stats).stored()
    yield wide(op, scale=-0.5).stored("fp16")
    yield grouped(op, v_heads=3).stored()
    yield grouped(op, k_heads=1, v_heads=6, v_size=13).stored("fp16")
    yield attention(op, (1, 2, 5, 128), 9).stored("bf16")
    yield attention(op, (1, 1, 4, 192), 6, v_size=136, stats=stats).stored("fp16")
    yield attention(op, (3, 2, 1, 1), 1).stored("oddunit")
    for dtype in ("fp16", "bf16"):  # Long sums over the keys, and over the queries.
        yield attention(op, (1, 2, 1, 8), 1031, k_heads=1).stored(dtype)
        yield attention(op, (1, 2, 263, 4), 3, k_heads=1).stored(dtype)
    # A row's scores lie hundreds apart, so its maximum must be the whole row's.
    peaked = attention(op, (1, 2, 9, 16), 133, scale=1.0, stats=stats)
    large = between(-16, 16) if op == FORWARD else between(-8, 8)
    yield peaked.filled("peaked", q=large, k=large).stored()


def tiles() -> Iterator[Draft]:
    """In 16 bits, and past a tile of 128 in both queries and keys."""
    sdpa = partial(attention, FORWARD, stats=True)
    yield sdpa((1, 2, 131, 16), 137, k_heads=1, causal=True, bottom_right=True).stored("bf16 bshd")
    yield sdpa((1, 1, 133, 24), 130, v_size=20).stored("fp16")


def optional_tensors(op: str) -> Iterator[Draft]:
    stats, dbias = op == FORWARD, op == BACKWARD
    masks = ((2, 3, 11, 37), (1, 3, 11, 37), (2, 1, 1, 37), (11, 37), (37,), (3, 11, 1))
    for mask, dtype in zip(masks, 2 * FLOATS, strict=True):
        yield wide(op, mask=mask, stats=stats, dbias=dbias).stored(dtype)
    yield attention(op, (1, 2, 5, 8), 131, mask=(5, 131)).stored("fp16")
    # A row can have whole tiles of 256 keys masked, both before a key that counts and after one.
    yield attention(op, (1, 1, 4, 4), 547, mask=(4, 547), stats=stats).stored()
    if op == FORWARD:
        yield attention(op, (1, 1, 2, 64), 531, mask=(2, 531)).stored("fp16")
    yield attention(op, (3, 1, 1, 4), 1, lengths=True, stats=stats).stored()
    yield grouped(op, causal=True, mask=(1, 6, 7, 19)).stored("bf16", attn_mask="fp32")
    yield tall(op, lengths=True, stats=stats).stored("fp16")
    yield wide(op, lengths=True, causal=True, bottom_right=True, stats=stats).stored("bf16")
    given = ((5, 0, 3, 2), (7, 4, 0, 1))
    yield small(op, lengths=given, stats=stats).stored()
    yield small(op, lengths=given, left=2, right=1, bottom_right=True, stats=stats).stored()
    # Whole tiles of keys lie past the second length.
    short = attention(op, (2, 1, 5, 64), 131, lengths=((5, 3), (131, 7)), stats=stats)
    yield short.stored("fp16")
    yield wide(op, scale=0.375, scale_as="baked").stored("fp16")
    yield wide(op, scale=0.375, scale_as="runtime").stored("bf16")
    yield wide(op, scale=0.375, scale_as="tensor").stored()


def features(op: str) -> Cases:
    """By the name of its bundle. Each has one feature, for an engine that has no other."""
    stats = op == FORWARD
    few = partial(attention, op, (2, 2, 5, 6), 7, k_heads=1)
    varlen = partial(small, op, ragged=True, causal=True, bottom_right=True, stats=stats)
    yield "Ragged", varlen().stored("fp16 bshd")
    yield "RaggedLengths", varlen(lengths=True, v_size=3).stored("bf16 bshd")
    yield "DropoutByMask", few(dropout="mask", stats=stats).stored("fp16")
    yield "DropoutBySeed", few(dropout="seed", causal=True).stored("bf16")
    # The first two queries have the sink and no key.
    sunk = attention(op, (2, 3, 7, 6), 5, causal=True, bottom_right=True, sink=True, stats=stats)
    yield "Sink", sunk.stored("fp16")
    yield "Alibi", attention(op, (1, 6, 5, 4), alibi=True, stats=stats).stored("fp16")


def forward_features() -> Cases:
    sdpa = partial(attention, FORWARD)
    chunk = partial(sdpa, (3, 4, 3, 6), 19, k_heads=2, causal=True, bottom_right=True)
    yield "Paged", chunk(page=3).stored("fp16")
    yield "Paged", sdpa((2, 2, 1, 64), 35, k_heads=1, page=16).stored("bf16 bshd")
    mixed = chunk(page=4, left=6, ragged=True, sink=True, stats=True)
    yield "PagedRaggedSink", mixed.stored("bf16 bshd")
    rows = sdpa((1, 2, 7, 6), 5, causal=True, bottom_right=True, row_outputs=True)
    yield "RowOutputs", rows.stored("fp16")
    # A second row of tiles, and a second byte of them.
    yield "BlockMask", sdpa((1, 1, 129, 1), 130, block_mask=True, left=4, right=2).stored("fp16")
    yield "BlockMask", sdpa((1, 2, 1, 2), 1027, block_mask=True).stored("bf16")
    narrow = partial(sdpa, (2, 4, 3, 8), 7, k_heads=2)
    yield "Fp8", narrow(fp8="e4m3", per_head=True).stored("bf16")
    yield "Fp8", narrow(fp8="e4m3_fnuz", causal=True).stored("bf16")
    yield "Fp8Scales", narrow(fp8="e4m3", scales=True).stored("fp8_e4m3")
    yield "Fp8Scales", narrow(fp8="e5m2", scales=True, causal=True).stored("bf16")


def memory(op: str) -> Iterator[Draft]:
    """Other layouts, strides, alignments and mixes of types."""
    out = "o" if op == FORWARD else "dk"
    for dtype in FLOATS:
        yield grouped(op, causal=True).stored(f"{dtype} bshd")
    yield wide(op).stored("fp16 padded")
    yield wide(op).stored("bf16 channels_last spread")
    yield attention(op, (2, 2, 8, 16)).stored("fp16 unaligned")
    # Tensors of one shape, so that each one's strides would do for another if both were packed.
    for port in ("q", "k", "v", out):
        yield attention(op, (2, 3, 7, 8)).stored(**{port: "bshd"})
    yield wide(op).stored("fp16", **{out: "fp32"})
    masked = wide(op, mask=(2, 1, 11, 37), lengths=True, stats=op == FORWARD, dbias=op == BACKWARD)
    yield masked.stored("padded", attn_mask="channels_last spread", stats="bshd")


def far_offsets(op: str) -> Iterator[Draft]:
    ports = ("q", "k", "v", "o") if op == FORWARD else ("do", "stats", "dq", "dk", "dv")
    for port, far in zip(ports, ("far31", "far32", "far32dim2", "far32", "far31"), strict=False):
        yield small(op).stored(**{port: far})
    yield small(op).stored("fp16 far24")
    yield small(op).stored("bf16 far32")


def both_passes() -> Iterator[Draft]:
    """o and stats are virtual."""
    forward, backward = (grouped(op, causal=True, stats=op == FORWARD) for op in OPS)
    both = forward.then(backward, **{port: port for port in forward.operands})
    yield from (both.stored(dtype) for dtype in ("fp32", "bf16"))


def unsupported(op: str) -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    yield grouped(op).with_attrs(alibi_mask=True).with_operands("alibi").stored("fp16 bshd padded")
    yield grouped(op).stored("fp64")


def with_no_dump() -> Draft:
    one = Operand((1, 1, 1, 1), "int64")
    plain = grouped(FORWARD)
    attrs = {**plain.steps[0].attrs, "dropout_probability": 0.1}
    operands = {**plain.operands, "seed": one, "offset": one}
    problem = Problem.of_op(FORWARD, f"{plain.label}_dropout", operands, attrs)
    return problem.stored("fp16 bshd padded")


def invalid(op: str) -> Iterator[Draft]:
    yield grouped(op).with_wrong_dims("k", (2, 4, 19, 8)).stored("bf16 spread", v="fp16")
    yield grouped(op).with_wrong_dims("v", (2, 2, 18, 8)).stored("bf16 spread", v="fp16")


def transformers(op: str) -> Iterator[Draft]:
    stats = op == FORWARD
    encoder = partial(attention, op, (2, 12, 384, 64), stats=stats)
    decoder = partial(attention, op, (1, 16, 512, 128), k_heads=4, causal=True, stats=stats)
    yield from (encoder().stored(dtype) for dtype in FLOATS)
    yield encoder(mask=(1, 12, 384, 384), dbias=op == BACKWARD).stored("fp16 bshd")
    yield encoder(lengths=True).stored("bf16 bshd")
    yield attention(op, (2, 12, 197, 64), stats=stats).stored("bf16 bshd")  # Image patches.
    yield attention(op, (1, 8, 1024, 40), 77, stats=stats).stored("fp16 bshd")  # Over a prompt.
    yield from (decoder().stored(f"{dtype} bshd") for dtype in ("fp16", "bf16"))
    yield decoder(left=128).stored("bf16")
    yield decoder(keys=768, bottom_right=True).stored("fp16")
    yield attention(op, (1, 4, 512, 192), v_size=128, causal=True, stats=stats).stored("bf16")
    if op == FORWARD:
        yield attention(op, (1, 2, 1029, 96), causal=True, left=300, stats=True).stored("bf16")
        yield attention(op, (1, 2, 515, 256), k_heads=1, causal=True, stats=True).stored("fp16")
        # The next token.
        yield attention(op, (2, 32, 1, 128), 4099, k_heads=8, stats=True).stored("bf16 bshd")

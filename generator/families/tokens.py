"""The small ops of a language model: Rope, Softmax, Topk, Gather, PagedCacheStore and MoeRouting.

Their formulas choose the awkward values: ties, NaN, negative slots, and ids of no expert.
"""

from collections.abc import Iterator

from families import Cases, into
from hipclaim.authoring.problem import Draft, Problem, between
from hipclaim.authoring.registry import form_named


def _of(op: str, **settings: object) -> Problem:
    return form_named(op)[0].build(**settings)


def cases() -> Cases:
    families = {
        "Rope": rope,
        "Softmax": softmax,
        "Topk": topk,
        "Gather": gather,
        "PagedCacheStore": paged_cache_store,
        "MoeRouting": moe_routing,
    }
    for op, family in families.items():
        for bundle, draft in family():
            yield f"quick/{op}/{bundle}", draft
    yield from into("quick/SoftmaxTopk/Router", router())


def rope() -> Cases:
    whole = _of("Rope", x=(2, 3, 5, 6), freqs=(1, 1, 5, 6))
    yield "Plain", whole.stored()
    # Without an offset, the last elements rotate.
    yield "Plain", _of("Rope", x=(3, 5, 13), freqs=(3, 1, 6), rope_dim=6).stored("bf16")
    inner = _of(
        "Rope", x=(5, 137), freqs=(5, 130), rope_dim=130, rope_offset_ext=3, output_scale=0.7
    )
    yield "Plain", inner.stored("fp16")
    yield "Memory", whole.stored("fp16 channels_last", y="bshd padded")
    yield "FarOffsets", whole.stored(x="far32dim2", y="far31dim1")


def softmax() -> Cases:
    yield "Plain", _of("Softmax", p=(5, 67)).stored("fp16")
    yield "Plain", _of("Softmax", p=(3, 1)).stored("bf16")
    yield "PlainStats", _of("Softmax", p=(3, 1031), stats=True).stored()
    log2 = _of("Softmax", p=(2, 2, 33), stats=True, stats_use_log2=True)
    yield "PlainStats", log2.stored("bf16", s="fp32")
    yield "Memory", _of("Softmax", p=(2, 3, 5)).stored("channels_last", s="spread")
    yield "FarOffsets", _of("Softmax", p=(4, 5)).stored(p="far32", s="far31dim1")


def topk() -> Cases:
    yield "Plain", _of("Topk", x=(3, 263), k=1).stored("bf16")
    yield "PlainValues", _of("Topk", x=(5, 67), k=5, values=True).stored()
    all_of_them = _of("Topk", x=(2, 3, 7), k=7, largest=False, values=True, index_type="int64")
    yield "PlainValues", all_of_them.stored("fp16")
    yield "Memory", _of("Topk", x=(2, 3, 9), k=2).stored("channels_last", indices="spread")
    yield "FarOffsets", _of("Topk", x=(4, 5), k=3).stored(x="far32", indices="far31")


def gather() -> Cases:
    yield "Plain", _of("Gather", x=(11, 67), indices=(2, 7)).stored("bf16")
    yield "Plain", _of("Gather", x=(3, 300, 2), indices=(9,), axis=1, index_type="int64").stored()
    last = _of("Gather", x=(2, 3, 5), indices=(7,), axis=2)
    yield "Memory", last.stored("fp16 channels_last", y="padded", indices="spread")
    yield "FarOffsets", _of("Gather", x=(5, 3), indices=(9,)).stored(x="far32")


def paged_cache_store() -> Cases:
    packed = {"x": (13, 2, 9), "slot_mapping": (13,), "container": (6, 2, 3, 9)}
    batched = {"x": (2, 3, 5, 7), "slot_mapping": (2, 5), "container": (4, 3, 4, 7)}
    yield "Plain", _of("PagedCacheStore", **packed).stored("fp16")
    yield "Plain", _of("PagedCacheStore", **batched, index_type="int64").stored()
    for cache in ("fp8_e4m3", "fp8_e5m2_fnuz"):
        scaled = _of("PagedCacheStore", **packed, scale=(1,), cache_type=cache)
        yield "PlainScaled", scaled.stored("bf16")
    yield "Memory", _of("PagedCacheStore", **batched).stored("channels_last", x="bshd padded")
    yield "FarOffsets", _of("PagedCacheStore", **packed).stored(container="far32")


def moe_routing() -> Cases:
    few = _of("MoeRouting", topk_ids=(5, 3), num_experts=4)
    # More pairs than a block has threads; then more experts, most of which get no token.
    yield "Plain", _of("MoeRouting", topk_ids=(67, 4), num_experts=7).stored("int32")
    sparse = _of("MoeRouting", topk_ids=(9, 2), num_experts=259, index_type="int64")
    yield "Plain", sparse.filled("local", topk_ids=between(0, 258)).stored("int32")
    yield "Plain", few.filled("one_expert", topk_ids=between(2, 2)).stored("int32")
    yield "Memory", few.stored("int32 spread", topk_ids="transposed padded")
    yield "FarOffsets", few.stored("int32", topk_ids="far32")


def router() -> Iterator[Draft]:
    """Rounding may put close probabilities in either order."""
    choice = _of("Topk", x=(5, 19), k=3, values=True)
    yield _of("Softmax", p=(5, 19)).then(choice, x="s").stored("bf16")

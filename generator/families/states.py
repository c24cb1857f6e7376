"""CausalConv1d, Gdn and Kda. On some fills, each case of several sequences has an empty one."""

from families import Cases
from hipclaim.authoring.form import Arguments
from hipclaim.authoring.ops.states import convolved, delta_rule
from hipclaim.ops.delta_rule import gdn, kda


def cases() -> Cases:
    # A sweep's cases share their ports, so each set of optional ports has a bundle.
    plain = convolved((9, 5), taps=2, sequences=3)
    yield "quick/CausalConv1d/Plain", plain.stored("fp32")
    carried = convolved(
        (7, 33), sequences=4, initial_state=True, final_state=True, activation="silu"
    )
    yield "quick/CausalConv1d/States", carried.stored("bf16")
    pooled = convolved((11, 3), taps=5, bias=True, sequences=3, pool=5, final_state=True)
    yield (
        "quick/CausalConv1d/Pool",
        pooled.stored("fp16 padded unaligned", cu_seqlens="int64"),
    )

    gated: Arguments = {
        "safe_gate": True,
        "gate_weights": True,
        "use_qk_l2norm": True,
        "use_beta_sigmoid": True,
    }
    for op in (gdn, kda):
        plain = delta_rule(op, (5, 4, 3), (5, 2, 2), sequences=3, checkpoint_every_n_tokens=2)
        yield f"quick/{op.name}/Checkpoints", plain.stored("fp32")
        pooled = delta_rule(
            op,
            (4, 2, 5),
            (4, 4, 3),
            sequences=3,
            pool=4,
            final_state=True,
            overwrite_initial_state=True,
            allow_neg_eigval=True,
            **gated,
        )
        yield f"quick/{op.name}/Pool", pooled.stored("bf16 padded unaligned")
    carried = delta_rule(
        gdn,
        (4, 1, 7),
        sequences=3,
        initial_state=True,
        final_state=True,
        gate_domain="linear",
        scale=0.3,
    )
    yield "quick/Gdn/States", carried.stored("fp16")

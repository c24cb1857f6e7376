"""Whether a pass shows that the plan is right: could a wrong one have passed as well?"""

from dataclasses import replace

from msgspec import structs

from hipclaim.claims.findings import Finding, FindingKind
from hipclaim.claims.obstacles import Obstacle, absent_data
from hipclaim.claims.report import Result
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.engine.plan import Numerics
from hipclaim.ops.user.op import UserOp
from hipclaim.util.errors import shown
from hipclaim_runner.case.blame import EarlyEnd
from hipclaim_runner.case.context import CaseContext, Record
from hipclaim_runner.case.judges import Unverifiable
from hipclaim_runner.case.trial import Trial


def discounted(result: Result, why: Obstacle | None) -> Result:
    """A pass as one that does not count for claims. Any other result stays as it is."""
    if not why or result.outcome not in (Outcome.VERIFIED, Outcome.BUILT, Outcome.ACCEPTED):
        return result
    finding = Finding(FindingKind.NO_EVIDENCE, why.reason, why.detail)
    return structs.replace(result, gap=why.gap, findings=(finding, *result.findings))


def unused_data(context: CaseContext, record: Record) -> Obstacle | None:
    golden, settings = context.case.golden, context.settings
    if absent := absent_data(context.case):
        return absent
    if path := golden.altered_file():
        remedy = "run `dvc pull --force`, or `dvc commit` to keep the change"
        reason = f"its stored data is not what its pointer lists: {remedy}"
        return Obstacle(Gap.STORED_DATA, reason, detail=f"{shown(path)} differs")
    if (golden.inputs or golden.outputs) and "own" not in settings.fills:
        reason = "its stored data serves the own fill, which --fills leaves out"
    elif golden.outputs and "golden" not in record.references:
        reason = f"--reference {settings.reference} leaves its stored outputs unused"
    else:
        return None
    return Obstacle(Gap.STORED_DATA, reason)


def shortfall(record: Record) -> Obstacle | None:
    if record.unguarded:
        return Obstacle(Gap.UNGUARDED, record.unguarded)
    reason = f"it needed {record.lax_override}, which would let an output of zeros pass"
    return Obstacle(Gap.OVERRIDE, reason) if record.lax_override else None


def require_zeros_to_fail(context: CaseContext, record: Record, own_numerics: Numerics) -> None:
    """Raises `Unverifiable` if an output passed only by a bound that zeros pass on every fill.

    Zeros that pass a derived bound with no declaration are the right result, to within rounding.
    """
    graph, wider = context.case.graph, context.plan.numerics
    weak = {tensor.uid for tensor in graph.outputs if not record.zeros_fail.get(tensor.uid)}
    for narrower in (own_numerics, Numerics()):
        if not weak or narrower == wider:
            continue
        passes, again = _trial_under(narrower, context)
        judged = {uid for uid in weak if again.zeros_fail.get(uid)}
        if judged and not passes:
            needed = ", ".join(sorted(wider.declared().keys() - narrower.declared().keys()))
            if wider != own_numerics:
                needed = context.settings.config.numerics[-1].label
            raise Unverifiable(
                f"it needed {needed}, which would let an output of zeros pass for "
                f"{graph.tensors[min(judged)].label}: try a smaller size, or a wider type"
            )
        weak, wider = weak - judged, narrower
    weak &= record.zeros_fail.keys()  # The others are all zeros.
    for node in graph.nodes:
        for port, tensor in node.outputs.items():
            if tensor.uid in weak and isinstance(node.op, UserOp) and port in node.op.bounds:
                raise Unverifiable(
                    f"the bound that {node.op.name} states would let an output of zeros pass for "
                    f"{port} on every fill: tighten it, or leave it to be derived"
                )


def _trial_under(numerics: Numerics, context: CaseContext) -> tuple[bool, Record]:
    plan, record = replace(context.plan, numerics=numerics), Record()
    try:
        Trial(replace(context, plan=plan), record, explains=False).run()
    except EarlyEnd as end:
        if end.outcome is not Outcome.WRONG:
            raise
        return False, record
    finally:
        context.prepared.loans.take_notes()  # The first trial has given them.
    return True, record

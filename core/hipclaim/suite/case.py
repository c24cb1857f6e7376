"""A case: one graph, with what it takes to run and to judge it."""

import hashlib
import json
from dataclasses import dataclass, field

import msgspec

from hipclaim.graph.graph import Graph
from hipclaim.suite.golden import Golden
from hipclaim.suite.metadata import Metadata

DIGEST_VERSION = 1


@dataclass(frozen=True)
class Case:
    test: str
    graph: Graph
    metadata: Metadata = field(default_factory=Metadata)
    golden: Golden = field(default_factory=Golden)

    def digest(self) -> str:
        """Changes when the case does, so that evidence for an older form can be refused."""
        metadata = self.metadata
        rest = [
            metadata.seed,
            {str(uid): msgspec.structs.astuple(recipe) for uid, recipe in metadata.inputs.items()},
            self.golden.checksums(),
            metadata.enforcement_level,
            metadata.no_cpu_reference,
            metadata.no_gpu_reference,
        ]
        if rules := metadata.rules_json():
            rest.append(rules)
        # Unlike msgspec, json keeps NaN and the infinities apart.
        content = self.graph.document + json.dumps(rest, sort_keys=True).encode()
        return f"{DIGEST_VERSION}:{hashlib.sha256(content).hexdigest()[:24]}"

    def unknown_keys(self) -> list[str]:
        """The places of those that it loads without understanding."""
        in_metadata = (f"metadata.{key}" for key in self.metadata.unknown_keys)
        return [*self.graph.unknown_keys, *in_metadata]

    def formula(self) -> str | None:
        """Changes when one of the user's own ops in the case does. None if it has no such op."""
        formulas = (getattr(node.op, "formula", None) for node in self.graph.nodes)
        return "+".join(dict.fromkeys(filter(None, formulas))) or None

    def work(self) -> int:
        """About how many multiply-adds one execution takes."""
        if self.metadata.expected_rejection:
            return 0
        return sum(node.op.work(node) for node in self.graph.nodes if node.op)

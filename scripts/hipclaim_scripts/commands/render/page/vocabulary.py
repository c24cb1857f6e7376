"""The other names by which a reader may search for an op, a type or a target."""

from typing import Any

from hipclaim.authoring.registry import all_forms
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.architectures import PLATFORMS
from hipclaim.engine.emulation import CLAIMABLE, hardware_arch
from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.ops._options import LAYOUT_NAMES


def vocabulary() -> dict[str, Any]:
    types = ALIASES | {name: name for name in DATA_TYPES}
    types |= {"f16": "half", "f32": "float", "f64": "double"}
    return {
        # Each with the options that it implies: `mean` is a Reduction whose mode is avg.
        "ops": [
            (form.op, alias, list(implied.values()))
            for form in all_forms()
            for alias, implied in form.aliases.items()
        ],
        "types": [(alias, DATA_TYPES[name].label) for alias, name in types.items()],
        "layouts": [name for names in LAYOUT_NAMES.values() for name in names.values()],
        "architectures": [
            {
                "arch": arch,
                "family": known.family,
                "products": CLAIMABLE[hardware_arch(arch)].products,
            }
            for arch, known in CLAIMABLE.items()
        ],
        "outcomes": [outcome.replace("_", " ") for outcome in Outcome],
        "platforms": PLATFORMS,
    }

"""The formulas and their kernels. Importing a module adds its ops to `OPS`."""

from benchmarks.formulas.catalog import OPS
from benchmarks.formulas.ops import activations, attention, choices, norms, sequences, softmaxes

__all__ = ["OPS", "activations", "attention", "choices", "norms", "sequences", "softmaxes"]

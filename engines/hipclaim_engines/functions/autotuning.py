"""Which of its configurations a `triton.autotune`d kernel takes. Each is a solver, by its name."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from triton.runtime.autotuner import Autotuner

from hipclaim import Declined

_OWN_RUN = Autotuner.run


class Tuning:
    """Of one plan. Triton's tuner still runs, with its hooks, but the first that fits wins."""

    def __init__(self, forced: str | None, times: bool) -> None:
        """If it `times`, and nothing is forced, Triton chooses as it would by itself."""
        self._forced, self._times = forced, times and forced is None
        self.met: dict[str, None] = {}  # All that Triton has had to choose from, after pruning.
        self._chosen: dict[Any, dict[Any, Any]] = {}  # In place of each tuner's own cache.
        self.taken: set[str] = set()
        self._refusal = ""

    @contextmanager
    def applied(self) -> Iterator[None]:
        with patch.object(Autotuner, "run", lambda *args, **kwargs: self._run(args, kwargs)):
            yield
        if self._forced and self._forced not in self.taken:
            others = "\n".join(["it has these:", *self.met]) if self.met else "it has no solvers"
            raise Declined(self._refusal or f"the call does not meet {self._forced}\n{others}")

    def _run(self, arguments: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tuner, *args = arguments
        named = _candidates(tuner, args, kwargs)
        self.met |= dict.fromkeys(named)
        runner, trial = tuner, _Trial()
        names = sorted(named, key=lambda name: name != self._forced)
        if not self._times:
            runner = copy.copy(tuner)
            runner.cache, runner.cache_results = self._chosen.setdefault(tuner, {}), False
            runner.prune_configs, runner.do_bench = lambda _: [*map(named.get, names)], trial
        try:
            result = _OWN_RUN(runner, *args, **kwargs)
        except Exception:
            self.taken |= set(names[: len(trial.refusals)][-1:])  # The one on trial, if any.
            raise
        tuner.best_config = runner.best_config
        self.taken |= {name for name, config in named.items() if config == runner.best_config}
        if self._forced in named and trial.refusals:
            self._refusal = f"Triton passes over it: {trial.refusals[0]}"
        return result


class _Trial:
    """In place of timing: one run of the first configuration that Triton can launch."""

    def __init__(self) -> None:
        self.refusals: list[str] = []
        self._has_run = False

    def __call__(self, launch: Callable[[], object], quantiles: list[float]) -> list[float]:
        if self._has_run:
            return [math.inf] * len(quantiles)
        try:
            launch()
        except Exception as error:  # The tuner knows which of them only rule a configuration out.
            self.refusals.append(" ".join(str(error).split()))
            raise
        self._has_run = True
        return [0.0] * len(quantiles)


def _candidates(tuner: Any, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
    named, seen = {}, Counter[str]()
    for config in dict.fromkeys(configs):
        settings = (each for each in config.all_kwargs().items() if each != ("num_ctas", 1))
        text = ",".join(f"{key}={value}" for key, value in settings).replace(" ", "")
        name = f"{tuner.base_fn.__name__}:{text}"
        seen[name] += 1  # Two may differ in their hooks alone.
        named[name if seen[name] == 1 else f"{name}+{seen[name]}"] = config
    return named

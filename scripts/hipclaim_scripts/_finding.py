"""Finding a case by the name that `run` prints."""

from hipclaim.case import Case
from hipclaim.errors import HipclaimError, shown
from hipclaim.spelling import did_you_mean
from hipclaim.suite import Suite


def find_case(suite: Suite, test: str) -> Case:
    bundles = suite.bundles()
    prefix = test.partition(".")[0]
    near = suite.entries(bundle for bundle in bundles if bundle.test_prefix == prefix)
    for entry in near:
        if entry.test == test or (entry.problem and entry.test.endswith(".*")):
            return entry.load()
    names = [entry.test for entry in near or suite.entries(bundles)]
    holding = [name for name in names if test in name]
    meant = f" (did you mean {min(holding, key=len)!r}?)" if holding else did_you_mean(test, names)
    raise HipclaimError(f"{shown(suite.bundles_folder)} has no case called {test!r}{meant}")

"""The engines that a claim may name."""

from importlib.metadata import entry_points

from hipclaim.suite import Suite


def known_engines(suite: Suite) -> set[str]:
    configured = {path.stem for path in suite.root.glob("config/*.toml")}
    return configured | entry_points(group="hipclaim.engines").names

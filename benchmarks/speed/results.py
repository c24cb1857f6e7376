"""What has been measured. Each addition is printed and saved at once, as a run may be cut off."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from benchmarks.speed.figure import Figure
from hipclaim.util.files import write_text

_VERDICTS = {True: "met", False: "MISSED", None: ""}


class Results:
    def __init__(self, path: Path | None, machine: dict[str, str], small: bool) -> None:
        self._path, self._machine, self._small = path, machine, small
        self._figures: list[dict[str, Any]] = []
        self._unmeasured: dict[str, str] = {}
        click.echo("; ".join(f"{name}: {value}" for name, value in machine.items()))
        if small:
            click.echo("With --small, the figures mean nothing.")
        self._save()

    def add(self, part: str, figure: Figure) -> None:
        derived = {"ratio": figure.ratio, "target": figure.target, "met": figure.met}
        self._figures.append({"part": part} | asdict(figure) | derived)
        click.echo(_text(figure))
        self._save()

    def add_unmeasured(self, part: str, reason: str) -> None:
        self._unmeasured[part] = reason
        click.echo(f"{'NOT RUN':8}{part}: {reason}")
        self._save()

    def summary(self) -> str:
        met = [figure["met"] for figure in self._figures if figure["met"] is not None]
        unmeasured = f" Not run, or not to the end: {', '.join(self._unmeasured)}."
        return f"{sum(met)} of {len(met)} targets met.{unmeasured if self._unmeasured else ''}"

    def _save(self) -> None:
        if self._path:
            content = {"machine": self._machine, "small": self._small, "figures": self._figures}
            text = json.dumps(content | {"unmeasured": self._unmeasured}, indent=2)
            write_text(self._path, text + "\n")


def _text(figure: Figure) -> str:
    measured = f"{figure.value:.4g} {figure.unit}"
    if figure.ratio is not None:
        baseline = f"{figure.baseline_value:.4g} {figure.unit}"
        measured += f", {figure.ratio:.3g} x {figure.baseline} ({baseline})"
    if figure.target:
        measured += f"; target: {figure.target}"
    verdict = "VOID" if figure.flaw else _VERDICTS[figure.met]
    details = (f"{'':8}{line}" for line in (measured, figure.note, figure.flaw) if line)
    return "\n".join([f"{verdict:8}{figure.work}", *details])

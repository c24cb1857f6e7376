"""What a new suite is made of, and where each part goes."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.sweep import write_sweep
from hipclaim.engine.naming import DEFAULT_ENGINE
from hipclaim.suite.suite import PROJECT_FILE, Suite
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.files import new_folder
from hipclaim.util.git import run_git, top_of

TEMPLATES = Path(__file__).with_name("templates")
ENGINE_FILE, KERNEL_FILE = "engine.py", "kernels.hip"
SAMPLES = "bundles/quick/Pointwise"
# One element, a part of a block, and several blocks with a tail.
_SHAPES = ((1,), (4, 6), (3, 5, 37))


@dataclass(frozen=True)
class Place:
    root: Path
    repository: Path | None  # The top of the working tree that will hold the suite.

    @classmethod
    def of(cls, folder: Path) -> "Place":
        try:
            root = folder.resolve()
            nearest = next(path for path in (root, *root.parents) if path.exists())
        except (OSError, RuntimeError) as error:  # The second is a loop of links.
            raise FileError(folder, f"cannot be used: {error}") from None
        if not nearest.is_dir():
            raise FileError(nearest, "is not a folder")
        place = cls(root, _repository(root, nearest))
        if "${{" in place.within or not place.within.isprintable():
            raise FileError(root, "a workflow cannot name this folder; choose a plainer name")
        return place

    @property
    def top(self) -> Path:
        """GitHub and pre-commit look for their files here, and nowhere below."""
        return self.repository or self.root

    @property
    def within(self) -> str:
        return self.root.relative_to(self.top).as_posix()

    @property
    def workflow(self) -> Path:
        name = "-".join(["hipclaim", *re.findall(r"\w+", self.within)])
        return self.top / ".github" / "workflows" / f"{name}.yml"


def write_sample_sweeps(root: Path) -> list[Path]:
    """Returns their folders. The engine declines the fp16 case, to show what that looks like."""
    unary = [pointwise("abs", dims).stored("fp32") for dims in _SHAPES]
    sweeps = {
        "Unary": [*unary, pointwise("abs", (4, 6)).stored("fp16")],
        "Binary": [pointwise("add", dims, dims).stored("fp32") for dims in _SHAPES],
    }
    with new_folder(root / SAMPLES) as folder:
        for name, drafts in sweeps.items():
            write_sweep(folder / name, drafts)
    return [root / SAMPLES / name for name in sweeps]


def sample_engine(root: Path) -> dict[Path, str]:
    return {root / name: _filled(name) for name in (ENGINE_FILE, KERNEL_FILE)}


def project_file(root: Path, has_engine: bool) -> dict[Path, str]:
    text = _filled(PROJECT_FILE, ENGINE=ENGINE_FILE if has_engine else DEFAULT_ENGINE)
    # Only the user can say that the built-in engine is the one to test.
    return {root / PROJECT_FILE: text if has_engine else text.replace("\nengine", "\n# engine")}


def git_files(place: Place) -> dict[Path, str]:
    """Those that a project may have already, and that ours can be added to."""
    return {
        place.root / ".gitattributes": _filled("gitattributes"),
        place.root / ".gitignore": _filled("gitignore"),
        place.top / ".pre-commit-config.yaml": _filled(
            "hooks.yaml", SUITE_FLAG=f"--suite={place.within}"
        ),
    }


def workflow(place: Place, source: str | None, pages: bool) -> dict[Path, str]:
    suite = Suite.at(place.root)
    text = _filled(
        "workflow.yaml",
        NAME=place.workflow.stem,
        SOURCE=source or "",
        SUITE=place.within,
        SIDECARS=suite.sidecars_folder.name if suite else "sidecars",
    )
    return {place.workflow: text + pages_jobs() if pages else text}


def pages_jobs() -> str:
    """What publishes the page, at the end of the workflow."""
    return _filled("pages.yaml")


def _repository(root: Path, nearest: Path) -> Path | None:
    try:
        top = top_of(nearest)
    except HipclaimError:
        return None
    if not root.is_relative_to(top):
        return None
    ignored = root != top and run_git(top, "check-ignore", "-q", f"{root}/").returncode == 0
    return None if ignored else top


def _filled(template: str, **values: str) -> str:
    """Each @NAME@ becomes a JSON string, which YAML and TOML read alike."""
    text = (TEMPLATES / template).read_text(encoding="utf-8")
    return re.sub(r"@([A-Z_]+)@", lambda m: json.dumps(values[m[1]], ensure_ascii=False), text)

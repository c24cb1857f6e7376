"""Evidence on a case of the user's own op lasts as long as the op's formula."""

import re

import pytest

from support import claims
from support.claimed import configure, replace_in, write_suite
from support.claims import claims_of
from support.lanes import hipclaim
from support.repositories import Repository

pytestmark = pytest.mark.slow

OPS = """from hipclaim import Bound, define_op

@define_op("Twice", bound=Bound.elementwise())
def twice(x):
    return 2 * x
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "suite", monkeypatch)
    root = write_suite(repository.root, claimed=())
    (root / "ops.py").write_text(OPS)
    replace_in(root / "hipclaim.toml", "version = 1", 'version = 1\nops = ["ops.py"]')
    assert hipclaim(root, "add", "--op", "Twice", "x=4").returncode == 0
    flags = ("--device", "host", "--filter", "*Twice*", "--report", "lane.jsonl")
    assert hipclaim(root, "run", *flags, ANSWER="2 * x").returncode == 0
    return repository


def harvest(root):
    return hipclaim(root, "harvest", "lane.jsonl", "--write").stdout


def test_a_report_proves_only_the_formula_that_it_ran(repository):
    root = repository.root
    replace_in(root / "ops.py", "2 * x", "x + 1")
    assert "formula has changed" in harvest(root)
    (root / "ops.py").write_text(f"# Back again.\n{OPS}")
    project = (root / "hipclaim.toml").read_text()
    (root / "hipclaim.toml").write_text("version = 1")
    assert "its op is not loaded" in harvest(root)
    report = (root / "lane.jsonl").read_text()
    (root / "lane.jsonl").write_text(re.sub(r'"formula":"[^"]*",', "", report))
    assert "its op is not loaded" in harvest(root)
    (root / "hipclaim.toml").write_text(project)
    assert "no fingerprint" in harvest(root)
    assert not claims_of(root)
    (root / "lane.jsonl").write_text(report)
    assert "Added 1 claim" in harvest(root)


def test_a_claim_is_lost_with_its_op(repository):
    harvest(repository.root)
    repository.commit()
    replace_in(repository.root / "hipclaim.toml", '"ops.py"', "")
    result = claims.hipclaim("diff", "HEAD", "--fail-on-loss")
    assert (result.exit_code, "no op is loaded" in result.output) == (1, True)


def test_declared_numerics_that_let_zeros_pass_prove_nothing(repository):
    root = repository.root
    harvest(root)
    replace_in(root / "ops.py", "elementwise()", 'elementwise(), domains={"x": (1e-10, 1e-9)}')
    repository.commit()
    configure(root, "numerics", filters=["*Twice*"], approximate_functions=True)
    flags = ("--device", "host", "--filter", "*Twice*")
    assert hipclaim(root, "run", *flags, "--require-claims", ANSWER="2 * x").returncode == 0
    for done in (
        hipclaim(root, "run", *flags, "--require-claims", ANSWER="x"),
        hipclaim(root, "bench", *flags, ANSWER="x"),
        hipclaim(root, "diff", "HEAD", "--fail-on-loss"),
    ):
        assert done.returncode == 1, done.stdout
        assert re.search("numerics #1.* would let an output of zeros pass", done.stdout)

"""`hipclaim solvers`, which needs no device."""

from pathlib import Path

import pytest

from hipclaim.engine.solver import SolverEngine
from hipclaim.engine.tuning import Store
from hipclaim.util.errors import HipclaimError
from hipclaim_engines.hip import Engine
from hipclaim_runner.engines.loading import load_engine
from support.graphs import write_json

# Add each release's new ones, and change none: stores and reports hold both the id and the name.
SHIPPED = {
    1: "naive",
    2: "direct_tiled",
    3: "depthwise",
    4: "gemm_1x1",
    5: "im2col_gemm",
    6: "winograd_3x3",
    7: "fft",
    8: "fused_bias_activation",
    9: "implicit_gemm",
    10: "implicit_gemm_atomic",
    11: "matmul_tiled",
    12: "matmul_tiled_fp8",
    15: "matmul_general",
    16: "attention_general",
    17: "attention_backward_general",
    19: "implicit_gemm_matrix",
    22: "attention_fused",
    24: "assembly_3x3",
}
RETIRE = ("solvers", "retire", "blocked", "--store", "tuning.jsonl")


def test_no_shipped_id_or_name_changes_or_is_dropped():
    pairs = [*((s.id, s.name) for s in Engine.all_solvers), *Engine.retired_solvers.items()]
    assert set(pairs) >= SHIPPED.items()


@pytest.mark.parametrize("retired", [{1: "old"}, {99: "naive"}])
def test_a_retired_id_or_name_cannot_be_used_again(retired):
    members = {"all_solvers": Engine.all_solvers, "retired_solvers": retired}
    with pytest.raises(HipclaimError, match="share"):
        type("Reusing", (SolverEngine,), members)()


def test_a_misspelt_switch_gets_its_likely_meaning_and_no_traceback(monkeypatch):
    monkeypatch.setenv("HIPCLAIM_ONLY_SOLVER", "niave")
    with pytest.raises(HipclaimError, match=r"^engine \w+: HIPCLAIM_ONLY_SOLVER: .*'naive'\?\)$"):
        load_engine("HIP_ENGINE")


def rows(done):
    return [line.split() for line in done.output.splitlines()]


def test_the_list(toys):
    listed = rows(toys.hipclaim("solvers"))
    assert ["general", "1", "yes", "yes", "no", "plain"] in listed
    assert ["blocked", "2", "yes", "yes", "yes", "plain"] in listed
    assert ["ancient", "5", "retired"] in listed
    assert ["two", "4"] in rows(toys.hipclaim("solvers", "--arch", "gfx942", engine="Plain"))


def test_explain(toys):
    done = toys.hipclaim("solvers", "explain", "quick_Pointwise_Abs.n128", "--arch", "gfx1100")
    assert ["blocked", "1", "us", "0", "B", "block=32", "never", "measured"] in rows(done)
    assert "needs a wavefront of 64" in done.output
    assert "Chosen: blocked, by its estimate" in done.output
    typo = toys.hipclaim("solvers", "explain", "n128", "--arch", "gfx1100")
    assert (typo.exit_code, "did you mean" in typo.output) == (2, True)


def test_retiring_a_solver_from_start_to_end(toys):
    toys.remember(8, "blocked", 2, "block=64", 1e-6)
    toys.remember(8, "general", 1, "", 3e-6)
    toys.remember(11, "blocked", 2, "block=64", 1e-6)
    before = toys.store.read_text()
    toys.claim(["n8", "n128"], "gfx942", "gfx1100")
    refused = toys.hipclaim(*RETIRE, "--write")
    assert (refused.exit_code, toys.store.read_text()) == (1, before)
    assert refused.output.count("only it covers quick_Pointwise_Abs.n128") == 1
    assert "n8: 1 us; then general, 3 us, 3.00 times as long" in refused.output
    assert "n11: 1 us; then general, never measured" in refused.output
    assert toys.hipclaim(*RETIRE, engine="WithoutBlocked").exit_code == 1

    toys.claim(["n8", "n128"], "gfx942")
    assert (toys.hipclaim(*RETIRE).exit_code, toys.store.read_text()) == (0, before)
    done = toys.hipclaim(*RETIRE, "--write")
    assert (done.exit_code, '2: "blocked" to retired_solvers' in done.output) == (0, True)
    assert [entry.solver for entry in Store.read(toys.store).entries()] == ["general"]
    assert ["blocked", "2", "retired"] in rows(toys.hipclaim("solvers", engine="WithoutBlocked"))
    assert toys.hipclaim(*RETIRE, engine="WithoutBlocked").exit_code == 0


def test_a_successor_that_is_known_to_fail_keeps_no_claim(toys):
    toys.claim(["n8"], "gfx942")
    Path("config").mkdir()
    entry = 'filters = ["*"]\nsolvers = ["general"]\nreason = "wrong"'
    Path("config/TOY.toml").write_text(f"[meta]\nversion = 1\n[[known_failures]]\n{entry}")
    assert toys.hipclaim(*RETIRE[:3]).exit_code == 1


def test_nor_does_a_bad_successor_where_only_the_store_chooses_the_solver(toys):
    toys.claim(["n8"], "gfx942")
    toys.remember(8, "general", 1, "", 1e-6, arch="gfx942")
    Path("config").mkdir()
    entry = 'filters = ["*"]\nsolvers = ["blocked"]\nreason = "wrong"'
    Path("config/TOY.toml").write_text(f"[meta]\nversion = 1\n[[test_skips]]\n{entry}")
    before = toys.store.read_text()
    done = toys.hipclaim("solvers", "retire", "general", "--store", toys.store, "--write")
    assert (done.exit_code, toys.store.read_text()) == (1, before)
    assert "its successor blocked is in test_skips #1" in done.output


def test_a_claim_under_one_name_for_many_targets_must_survive_on_each(toys):
    toys.claim(["n128"], "any")
    assert toys.hipclaim(*RETIRE[:3], engine="OneName").exit_code == 1


def test_retire_names_the_engines_that_it_could_not_ask(toys):
    claims = {"COUSIN": [{"cases": ["n128"], "support": {"gfx1100": ["linux"]}}]}
    write_json(Path("sidecars/quick/Pointwise/Abs/support.json"), {"version": 1, "claims": claims})
    assert "Not checked: the claims of COUSIN" in toys.hipclaim(*RETIRE[:3]).output


def test_retire_does_not_guess(toys, monkeypatch):
    toys.claim(["n8"], "gfx9999")
    for arguments, words in [
        (RETIRE[:3], "whose limits are not known"),
        (("solvers", "retire", "bloked"), "did you mean 'blocked'"),
        ((*RETIRE[:3], "--write"), "name one with --store"),
        ((*RETIRE[:3], "--arch", "gfx942"), "no bearing"),
        (RETIRE, "cannot be read"),
    ]:
        done = toys.hipclaim(*arguments)
        assert (done.exit_code, words in done.output) == (2, True), done.output
    monkeypatch.setenv("HIPCLAIM_DISABLE_SOLVERS", "general")
    assert "unset it" in toys.hipclaim(*RETIRE[:3]).output

"""`hipclaim diff`, against real commits."""

import hashlib
import json
import shutil

import pytest

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.graph.tensor import channels_last, strides_for
from hipclaim.suite.bundle import Entry
from support.claimed import replace_in
from support.claims import add_claim, entries_of, hipclaim
from support.graphs import abs_json, conv_json, write_abs_sweep, write_json, write_single
from support.repositories import Repository, write_sweep

NOTHING = "No claim lost; 0 gained. Cases: 0 added, 0 removed, 0 altered under a claim."
ONE_ALTERED = NOTHING.replace("0 altered", "1 altered")
SWEEP = "bundles/quick/Pointwise/Abs/sweep.json"
SIDECAR = "sidecars/quick/Pointwise/Abs/support.json"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    return Repository.create(tmp_path / "my kernels", monkeypatch)


@pytest.fixture
def root(repository):
    fill(repository.root)
    repository.commit()
    return repository.root


def fill(suite):
    """Cases a, b and One are claimed, and c is not."""
    write_sweep(suite, {"a": 1, "b": 2, "c": 3})
    write_single(suite, "quick/Abs/One", abs_json())
    for case in ("a", "b", "One"):
        add_claim(entries_of(suite)[case])


def diff(*args, status=0):
    result = hipclaim("diff", "HEAD", "--fail-on-loss", *args)
    assert result.exit_code == status, result.output
    return result.stdout


def test_every_kind_of_change(root):
    assert NOTHING in diff()
    write_sweep(root, {"a": 9, "c": 9, "d": 4})
    for arch in ("gfx90a", "gfx950"):
        add_claim(entries_of(root)["d"], arch=arch)
    assert diff(status=1).split("\n", 2)[2].replace("\n\n", "\n") == (
        "**1 claim lost**; 2 gained. Cases: 1 added, 1 removed, 1 altered under a claim.\n"
        "#### Claims lost\n- E: 1 lost on gfx942: `quick_Pointwise_Abs.b`\n"
        "#### Cases altered under a claim\n- 1 altered: `quick_Pointwise_Abs.a`\n"
        "#### Claims gained\n- E: 1 gained on each of gfx90a, gfx950: `quick_Pointwise_Abs.d`\n"
        "#### Cases removed\n- 1 removed: `quick_Pointwise_Abs.b`\n"
        "#### Cases added\n- 1 added: `quick_Pointwise_Abs.d`\n"
    )
    assert hipclaim("diff", "HEAD").exit_code == 0


def test_cases_are_described_by_what_they_share(repository):
    for n in range(12):
        graph = conv_json(x=(2, 3, 7, 5 + n), dtype="bfloat16", stride=(1, 1 + n % 2))
        for tensor in graph["tensors"]:
            tensor["strides"] = strides_for(tensor["dims"], channels_last(4))
        write_single(repository.root, f"quick/Conv/N{n}", graph)
    for entry in entries_of(repository.root).values():
        add_claim(entry)
    repository.commit()
    shutil.rmtree(repository.root / "sidecars")
    [line] = (line for line in diff(status=1).splitlines() if line.startswith("-"))
    assert line.startswith("- E: 12 lost on gfx942: all bf16, NHWC, ")
    assert "in ConvolutionFwd;" in line
    assert "stride " not in line


@pytest.mark.parametrize(
    ("file", "old", "new", "altered"),
    [
        ("Pointwise/Abs/graph.template.json", '"abs"', '"neg"', 2),
        ("Pointwise/Abs/sweep.json", '"metadata": {}', '"metadata": {"seed": 1}', 2),
        ("Pointwise/Abs/sweep.json", '"metadata": {}', '"metadata": {"minimum_vram_mb": 9}', 2),
        ("Pointwise/Abs/sweep.json", '"metadata": {}', '"metadata": {"author": "me"}', 0),
        ("Pointwise/Abs/graph.template.json", "\n", "\r\n\t", 0),
        ("Abs/One.json", '"abs"', '"neg"', 1),
    ],
)
def test_what_alters_a_case(root, file, old, new, altered):
    replace_in(root / "bundles/quick" / file, old, new)
    assert NOTHING.replace("0 altered", f"{altered} altered") in diff()


def test_a_metadata_file_alters_its_graph(root):
    write_json(root / "bundles/quick/Abs/One.meta.json", {"seed": 1})
    assert ONE_ALTERED in diff()


def test_a_deleted_bundle_loses_its_claims_once(root, repository):
    shutil.rmtree((root / SWEEP).parent)
    assert "**2 claims lost**; 0 gained. Cases: 0 added, 3 removed" in diff(status=1)
    repository.commit()
    (root / SIDECAR).unlink()
    assert NOTHING in diff()


def test_a_graph_in_a_sweeps_folder_is_no_case(root):
    write_sweep(root, {"d": 4}, "quick/Abs")
    assert "**1 claim lost**; 0 gained. Cases: 1 added, 1 removed" in diff(status=1)


def test_moving_a_suite_hides_no_loss(repository):
    fill(repository.root / "old")
    repository.commit()
    suite = (repository.root / "old").rename(repository.root / "new")
    assert "No claim lost" in diff("--suite", suite)
    (suite / SIDECAR).unlink()
    assert "Could not tell whether claims were lost" in diff("--suite", suite, status=2)


def test_a_suite_in_a_subfolder_that_is_new_and_then_is_not(repository, monkeypatch):
    repository.commit()
    suite = repository.root / "qa/my suité"
    fill(suite)
    assert "3 gained. Cases: 4 added" in diff("--suite", suite)
    assert "held no suite at that revision" in diff("--suite", suite)
    repository.commit()
    (suite / SIDECAR).unlink()
    monkeypatch.chdir(suite / "bundles/quick")
    monkeypatch.setenv("GIT_DIR", str(repository.root / ".git"))  # As in a worktree's hook.
    assert "**2 claims lost**" in diff(status=1)


def test_upstreams_layout_and_a_move_to_it(root, repository):
    shutil.copytree(root / "sidecars", root / "bundles", dirs_exist_ok=True)
    shutil.rmtree(root / "sidecars")
    (root / "bundles").rename(root / "integration-test-bundles")
    assert NOTHING in diff()
    repository.commit()
    (root / "integration-test-bundles/quick/Abs/One.support.json").unlink()
    assert "1 lost on gfx942: `quick_Abs.One`" in diff(status=1)


def test_upstreams_own_files(repository, corpus):
    shutil.copytree(corpus, repository.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    repository.commit()
    sidecars = list(repository.root.rglob("*support.json"))
    count = sum(len(set(Sidecar.read(path))) for path in sidecars)
    for path in sidecars:
        path.write_text(Sidecar(path).canonical_text())
    assert f"**{count:,} claims lost**" in diff(status=1)


def test_links_are_followed_on_both_sides(root, repository, tmp_path):
    (root / "bundles/quick/Pointwise").rename(root / "common")
    (root / "bundles/quick/Pointwise").symlink_to("../../common")
    (root / "bundles/quick/loop").symlink_to("..")
    (root / "sidecars").rename(root / "claims")
    (root / "sidecars").symlink_to(root / "claims")
    (tmp_path / "way in").symlink_to(root)
    assert NOTHING in diff()
    repository.commit()
    write_sweep(root, {"a": 9, "c": 3})
    output = diff("--suite", tmp_path / "way in", status=1)
    assert "**1 claim lost**; 0 gained. Cases: 0 added, 1 removed, 1 altered" in output


def test_what_lies_outside_git_is_in_doubt(root, repository, tmp_path):
    (root / "bundles").rename(tmp_path / "elsewhere")
    (root / "bundles").symlink_to(tmp_path / "elsewhere")
    repository.commit()
    assert "- bundles, at that revision: " in diff(status=2)
    (root / SIDECAR).unlink()
    assert "**At least 2 claims lost**" in diff(status=1)


def test_claims_on_bundles_that_git_ignores_can_be_lost(repository):
    (repository.root / ".gitignore").write_text("bundles/\n")
    fill(repository.root)
    repository.commit()
    (repository.root / SIDECAR).unlink()
    assert "**2 claims lost**" in diff(status=1)


@pytest.mark.parametrize(
    "file", [SWEEP, SIDECAR, SWEEP.replace("sweep", "graph.template"), "bundles/quick/Abs/One.json"]
)
def test_a_broken_file_is_never_no_loss(root, file):
    (root / file).write_text("{,")
    output = diff(status=2)
    assert "**Could not tell whether claims were lost**" in output
    assert "#### Not compared" in output
    assert "hipclaim-diff" not in output
    (root / file).unlink()
    (root / file).symlink_to("nowhere")
    assert not diff(status=2)


@pytest.mark.parametrize(("file", "status"), [(SIDECAR, 2), (SWEEP, 0)])
def test_a_file_that_was_broken_at_the_revision(root, repository, file, status):
    (root / file).write_text("{,")
    repository.commit()
    fill_again = repository.git("show", f"HEAD~:{file}").stdout
    (root / file).write_text(fill_again)
    assert ", at that revision: " in diff(status=status)


@pytest.mark.parametrize(
    ("folder", "encoding"), [("golden/a", "utf-8"), ("../../data", "utf-8"), ("../x", "utf-16")]
)
def test_golden_data_outside_git_counts_by_its_pointer(root, repository, folder, encoding):
    def store(data):
        golden.mkdir(parents=True, exist_ok=True)
        for uid in (0, 1):
            (golden / f"tensor{uid}.bin").write_bytes(data)
        return hashlib.md5(data).hexdigest()

    golden = (root / SWEEP).parent / folder
    replace_in(
        root / SWEEP, '"id": "a",', f'"id": "a", "golden": {{"path": "{folder}/tensors.dvc"}},'
    )
    (root / SWEEP).write_text((root / SWEEP).read_text(), encoding=encoding)
    repository.commit()
    md5 = store(b"1234")
    replace_in(root / SWEEP.replace("sweep", "graph.template"), "\n", "\n ")
    assert NOTHING in diff()

    (golden / "tensors.dvc").write_text(f"outs:\n- {{path: tensor0.bin, md5: {md5}}}\n")
    (root / ".gitignore").write_text("*.bin\n")
    repository.commit()
    replace_in(golden / "tensors.dvc", md5, store(b"5678"))
    assert ONE_ALTERED in diff()

    (root / ".gitignore").unlink()
    repository.commit()
    store(b"abcd")
    assert ONE_ALTERED in diff()


def test_only_what_changed_is_loaded(root, repository, monkeypatch):
    repository.git("config", "core.autocrlf", "true")
    replace_in(root / "bundles/quick/Abs/One.json", "\n", "\r\n")
    write_sweep(root, {"a": 1, "b": 9, "c": 3})
    loaded, load = [], Entry.load
    monkeypatch.setattr(Entry, "load", lambda entry: loaded.append(entry.id) or load(entry))
    assert ONE_ALTERED in diff()
    assert loaded == ["b", "b"]


def test_thousands_of_changes_stay_short(root):
    write_sweep(root, {f"n{n}": n for n in range(1, 301)}, "quick/Pointwise/Many")
    path = root / "sidecars/quick/Pointwise/Many/support.json"
    claims = {
        Claim(f"E{engine}", f"n{n}", f"gfx{arch}", "linux")
        for engine in range(5)
        for arch in range(8)
        for n in range(1, 301 - arch)
    }
    write_json(path, json.loads(Sidecar(path).changed(add=claims).canonical_text()))
    output = diff()
    assert f"{len(claims):,} gained" in output
    assert "more, in 32 groups" in output
    assert len(output) < 2500


def test_names_stay_text(root):
    name = '<img src=x> [a](b) *c* @d "e"\n# f'
    write_abs_sweep(root, f"quick/{name}", {name: ([1], "float")})
    add_claim(entries_of(root)[name], engine=name, arch=name)
    write_single(root, f"quick/{name}2/Broken", {name: 1})
    output = diff()
    assert "1 gained" in output
    assert not any(piece in output for piece in ("<img", "[a]", "*c*", "@d", "\n# f"))


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", "^HEAD", "HEAD~5", "HEAD:bundles", ""])
def test_a_bad_revision(root, ref):
    result = hipclaim("diff", "--", ref)
    assert (result.exit_code, result.stdout) == (2, "")
    assert repr(ref) in result.stderr


def test_outside_a_repository(root):
    shutil.rmtree(root / ".git")
    result = hipclaim("diff", "HEAD")
    assert result.exit_code == 2
    assert "git rev-parse failed" in result.stderr


def test_a_commits_file_past_the_limit_is_refused(repository, root, monkeypatch):
    small = (root / SWEEP).read_text()
    (root / SWEEP).write_text(small + " " * 2**20)
    repository.commit()
    (root / SWEEP).write_text(small)
    monkeypatch.setattr("hipclaim_scripts.commands.diff.trees.MAX_FILE_BYTES", 2**20)
    result = hipclaim("diff", "HEAD")
    assert result.exit_code == 2
    assert f":{SWEEP}: is larger than the limit of 1 MiB" in result.output

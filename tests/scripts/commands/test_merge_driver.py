"""The merge driver: under real git, against a model, and beside git's own text merge."""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path

import pytest

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim_scripts.commands.merge_driver import ATTRIBUTES
from support.claims import add_claim, claims_of, entries_of, hipclaim
from support.paths import PROJECT
from support.repositories import Repository, lengths_in, sweep_text, write_sweep

SWEEP = "bundles/quick/Pointwise/Abs/sweep.json"
SIDECAR = "sidecars/quick/Pointwise/Abs/support.json"
CONFLICT = re.compile(r"^<{7} ours\n(.*?)^={7}\n(.*?)^>{7} theirs\n", re.DOTALL | re.MULTILINE)
LANES = list(itertools.product(("E", "F"), ("gfx90a", "gfx942"), ("linux", "windows")))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository.create(tmp_path / "my kernels", monkeypatch)
    assert hipclaim("merge-driver", "--install").exit_code == 0
    return repository


@pytest.fixture
def merge(tmp_path):
    """Calls the driver as git does. Gives whether the merge was clean, and its result."""

    def run(path, *versions):
        files = [tmp_path / name for name in ("base", "ours", "theirs")]
        for file, version in zip(files, versions, strict=True):
            file.write_bytes(version.encode())
        status = hipclaim("merge-driver", *files, path).exit_code
        assert status in (0, 1)
        return status == 0, files[1].read_bytes().decode()

    return run


def commit(repository, lengths, claimed="", compact=False):
    write_sweep(repository.root, lengths, compact=compact)
    (repository.root / SIDECAR).unlink(missing_ok=True)
    for case in claimed:
        add_claim(entries_of(repository.root)[case])
    repository.commit()


def diverge(repository, compact=False):
    """Each side adds a case and its claim at the same place. `topic` also removes a and a claim."""
    commit(repository, {"a": 1, "b": 2, "c": 3}, "abc", compact)
    repository.branch("topic")
    commit(repository, {"b": 2, "c": 3, "d": 4}, "cd", compact)
    repository.git("switch", "main")
    commit(repository, {"a": 1, "b": 2, "c": 9, "e": 5}, "abce", compact)


def assert_merged(root):
    lengths = lengths_in((root / SWEEP).read_text())
    assert list(lengths.items()) == [("b", 2), ("c", 9), ("d", 4), ("e", 5)]
    assert {claim.case for claim in claims_of(root)} == set("cde")
    assert hipclaim("verify", "--suite", root).exit_code == 0


@pytest.mark.parametrize("action", ["merge", "rebase", "cherry-pick"])
def test_git_merges_as_sets(repository, action):
    diverge(repository, compact=action == "rebase")
    repository.git(action, "topic")
    assert_merged(repository.root)


def test_both_sides_add_the_bundle(repository):
    repository.commit()
    repository.branch("topic")
    commit(repository, {"b": 2, "d": 4}, "d")
    repository.git("switch", "main")
    commit(repository, {"b": 2, "c": 9, "e": 5}, "ce")
    repository.git("merge", "topic")
    assert_merged(repository.root)


def test_one_id_with_two_cases_is_left_to_a_person(repository):
    commit(repository, {"b": 2})
    repository.branch("topic")
    commit(repository, {"b": 2, "c": 9, "d": 4}, "cd")
    repository.git("switch", "main")
    commit(repository, {"b": 2, "c": 3, "e": 5}, "e")
    done = repository.git("merge", "topic", check=False)
    assert done.returncode == 1
    assert "disagree on 'c'" in done.stderr
    assert repository.git("diff", "--name-only", "--diff-filter=U").stdout.split() == [SWEEP]
    assert hipclaim("verify").exit_code == 1
    sweep = repository.root / SWEEP
    sweep.write_text(CONFLICT.sub(r"\2", sweep.read_text()))
    repository.commit()
    assert_merged(repository.root)


def test_install_from_a_subfolder_of_a_worktree_with_an_odd_environment(tmp_path, monkeypatch):
    clone = Repository.create(tmp_path / "clone", monkeypatch)
    (clone.root / "click.py").write_text("raise SystemExit('a file of the repository ran')")
    attributes = clone.root / ".git/info/attributes"
    attributes.parent.mkdir(exist_ok=True)
    attributes.write_text("*.png binary")
    diverge(clone)
    worktree = Repository(tmp_path / "a worktree")
    clone.git("worktree", "add", "--detach", str(worktree.root))
    environment = tmp_path / "it's 100%A venv"
    environment.symlink_to(sys.prefix)
    python = environment / os.path.relpath(sys.executable, sys.prefix)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.chdir(worktree.root / "bundles")
    installed = set()
    for _ in range(2):
        assert "not the merge button" in hipclaim("merge-driver", "--install").stdout
        installed.add((attributes.read_text(), (clone.root / ".git/config").read_text()))
    assert len(installed) == 1
    assert attributes.read_text().splitlines() == ["*.png binary", *ATTRIBUTES]
    worktree.git("merge", "topic")
    assert_merged(worktree.root)

    environment.unlink()
    assert clone.git("merge", "topic", check=False).returncode == 1
    assert all(f'"id": "{case}"' in (clone.root / SWEEP).read_text() for case in "de")


def test_a_python_that_has_lost_hipclaim_leaves_both_sides_in_the_file(tmp_path, monkeypatch):
    clone = Repository.create(tmp_path / "clone", monkeypatch)
    diverge(clone)
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bare/bin/python"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert hipclaim("merge-driver", "--install").exit_code == 0
    assert clone.git("merge", "topic", check=False).returncode == 1
    assert all(f'"id": "{case}"' in (clone.root / SWEEP).read_text() for case in "de")


@pytest.mark.parametrize("args", [[], ["--install", __file__], [__file__], ["--install"]])
def test_misuse(tmp_path, monkeypatch, args):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert hipclaim("merge-driver", *args).exit_code == 2


@pytest.mark.parametrize("path", [SWEEP, SIDECAR, "other.json"])
@pytest.mark.parametrize(
    "head", ["{,", '{"version": 3, "cases": [', '{"version": 1, "cases": [{"id":"a"}, {"id":"a"},']
)
def test_what_does_not_parse_merges_as_text(merge, path, head):
    def text(first, last):
        return f'{head}\n{{"id": "{first}"}},\n\n\n{{"id": "{last}"}}\n]}}\n'

    assert merge(path, text("b", "y"), text("c", "y"), text("b", "z")) == (True, text("c", "z"))
    clean, merged = merge(path, text("b", "y"), text("c", "y"), text("d", "y"))
    assert not clean
    assert [CONFLICT.sub(side, merged) for side in (r"\1", r"\2")] == [text(c, "y") for c in "cd"]


def test_a_sweep_keeps_its_text(merge):
    def text(*cases, note="x"):
        listed = ",\n\t".join(cases)
        return f'{{"note": "{note}", "cases" : [\n\t{listed}\n], "version": 1}}'

    z, m, b, a = '{"id":  "z", "v": 1e-5}', '{"id": "m]é"}', '{"id": "b"}', '{ "id":"a" }'
    versions = text(z, m), text(z, m, b), text(a, z, m, note="y")
    assert merge(SWEEP, *versions) == (True, text(a, z, m, b, note="y"))
    reordered = text(z, m, a), text(z, b, m, a), text(a, z, m)
    assert merge(SWEEP, *reordered) == (True, text(a, z, b, m))


def test_formatting_is_no_edit_but_a_type_is(merge):
    def text(value, compact):
        return sweep_text([{"id": "a", "values": {"v": value}}], compact)

    assert merge(SWEEP, text(1, True), text(1, False), text(1.0, True))[1].count("1.0") == 1
    assert not merge(SWEEP, text(1, True), text(True, True), text(1.0, True))[0]


def test_upstreams_sweeps_keep_their_bytes(merge, corpus):
    for path in corpus.rglob("sweep.json"):
        text = path.read_bytes().decode()
        assert merge(SWEEP, "", text, text) == (True, text)


def changed_cases(rng, cases, rate=0.15):
    kept = {c: n for c, n in cases.items() if rng.random() > rate}
    edits = {c: rng.randint(1, 3) for c in "abcdefgh" if rng.random() < rate}
    return dict(sorted((kept | edits).items()))


def expected_cases(base, ours, theirs):
    """Each id's outcomes: one, or two if it is in conflict. None stands for no case."""
    outcomes = {}
    for case in {*ours, *theirs}:
        changes = {ours.get(case), theirs.get(case)} - {base.get(case)}
        outcomes[case] = changes or {base[case]}
    return outcomes


def expected_claims(base, ours, theirs):
    return (base | ours | theirs) - (base - ours) - (base - theirs)


def sidecar_text(path, claims):
    return Sidecar(Path(path)).changed(add=claims).canonical_text()


def test_sweeps_merge_as_a_model_does(merge):
    rng, seen = random.Random(1), Counter()
    for _ in range(200):
        compact, order = rng.random() < 0.5, rng.choice(["abcdefgh", "hcafdbge"])

        def text(cases, compact=compact, order=order):
            return sweep_text([{"id": c, "n": cases[c]} for c in order if c in cases], compact)

        base = changed_cases(rng, {}, rng.choice([0, 0.3, 0.8]))
        ours, theirs = changed_cases(rng, base, 0.25), changed_cases(rng, base, 0.25)
        clean, merged = merge(SWEEP, text(base) if base else "", text(ours), text(theirs))
        outcomes = expected_cases(base, ours, theirs)
        assert clean == all(len(outcome) == 1 for outcome in outcomes.values())
        seen[clean] += 1
        for side, group in ((ours, r"\1"), (theirs, r"\2")):
            picked = {c: side.get(c) if len(o) > 1 else next(iter(o)) for c, o in outcomes.items()}
            wanted = {case: n for case, n in picked.items() if n}
            listed = json.loads(CONFLICT.sub(group, merged))["cases"]
            assert sorted((case["id"], case["n"]) for case in listed) == sorted(wanted.items())
            assert [c["id"] for c in listed if c["id"] in ours and c["id"] in base] == [
                c for c in order if c in wanted and c in ours and c in base
            ]
            if clean and wanted:
                assert merged == (text(wanted) if order[0] == "a" else sweep_text(listed, compact))
    assert min(seen[True], seen[False]) > 20


@pytest.mark.parametrize(("path", "cases"), [(SIDECAR, "abc"), ("One.support.json", ["One"])])
def test_sidecars_merge_as_a_model_does(merge, path, cases):
    rng = random.Random(2)
    every = [Claim(e, case, arch, platform) for case in cases for e, arch, platform in LANES]
    for _ in range(40):
        base, ours, theirs = (set(rng.sample(every, rng.randint(0, 8))) for _ in range(3))
        texts = [json.dumps(json.loads(sidecar_text(path, c))) for c in (base, ours, theirs)]
        merged = merge(path, texts[0] if base else "", *texts[1:])
        assert merged == (True, sidecar_text(path, expected_claims(base, ours, theirs)))


def test_sweeps_merge_alike_in_either_direction_however_they_were_saved(tmp_path):
    rng, files = random.Random(4), [tmp_path / name for name in ("base", "ours", "theirs")]

    def merged(*versions):
        for file, cases in zip(files, versions, strict=True):
            listed = [{"id": f'{case}é"],', "n": n} for case, n in cases.items()]
            layout = {"indent": rng.choice([None, 2, "\t"]), "ensure_ascii": rng.random() < 0.5}
            text = json.dumps({"cases": listed, "version": 1}, **layout)
            encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
            file.write_text(text, encoding=encoding, newline=rng.choice(["\n", "\r\n"]))
        if hipclaim("merge-driver", *files, SWEEP).exit_code:
            return None
        return [(case["id"][0], case["n"]) for case in json.loads(files[1].read_bytes())["cases"]]

    for _ in range(25):
        base = changed_cases(rng, {}, 0.6)
        ours, theirs = changed_cases(rng, base), changed_cases(rng, base)
        outcomes = sorted(expected_cases(base, ours, theirs).items())
        is_clean = all(len(outcome) == 1 for _, outcome in outcomes)
        wanted = [(case, n) for case, [n] in outcomes if n] if is_clean else None
        assert merged(base, ours, theirs) == merged(base, theirs, ours) == wanted
        assert merged(base, base, theirs) == list(theirs.items())


def text_merge(folder, base, ours, theirs):
    """git's own result, or None for a conflict."""
    for name, text in (("base", base), ("ours", ours), ("theirs", theirs)):
        (folder / name).write_text(text)
    command = ["git", "merge-file", "--stdout", "ours", "base", "theirs"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return None if done.returncode else done.stdout


@pytest.mark.parametrize("compact", [True, False])
def test_a_text_merge_of_sweeps_conflicts_or_is_right_or_fails_verify(tmp_path, compact):
    """For added and removed cases. An edit can be misplaced: see the next test."""
    rng, seen = random.Random(3), Counter()
    for _ in range(40):
        base = {case: ord(case) for case in "acegik"}
        sides = []
        for _ in range(2):
            listed = [case for case in base.items() if rng.random() > 0.1]
            listed.insert(rng.randint(0, len(listed)), (rng.choice("xyz"), rng.randint(1, 2)))
            sides.append(dict(listed))
        texts = [write_sweep(tmp_path, v, compact=compact).read_text() for v in (base, *sides)]
        merged = text_merge(tmp_path, *texts)
        if merged is None:
            seen["conflict"] += 1
            continue
        (tmp_path / SWEEP).write_text(merged)
        if hipclaim("verify", "--suite", tmp_path).exit_code:
            seen["refused"] += 1
            continue
        seen["right"] += 1
        wanted = {case: n for case, n in expected_cases(base, *sides).items() if n != {None}}
        assert {case: {n} for case, n in lengths_in(merged).items()} == wanted
    assert len(seen) == 3


def test_an_edit_is_not_moved_to_a_case_that_took_anothers_place(merge, tmp_path):
    versions = [
        write_sweep(tmp_path, cases).read_text() for cases in ({"a": 1}, {"b": 1}, {"a": 2})
    ]
    assert lengths_in(text_merge(tmp_path, *versions)) == {"b": 2}
    assert not merge(SWEEP, *versions)[0]


def test_with_no_driver_the_attributes_stop_a_text_merge_that_invents_a_claim(
    tmp_path, monkeypatch
):
    def claim(*pairs):
        for case, arch in pairs:
            add_claim(entries_of(repository.root)[case], arch=arch)
        repository.commit()

    def claimed():
        return {(claim.case, claim.arch) for claim in claims_of(repository.root)}

    repository = Repository.create(tmp_path / "clone", monkeypatch)
    write_sweep(repository.root, {"a": 1, "b": 2})
    claim(("b", "gfx950"))
    repository.branch("topic")
    claim(("b", "gfx942"))
    repository.git("switch", "main")
    claim(("a", "gfx950"))
    right = {("a", "gfx950"), ("b", "gfx942"), ("b", "gfx950")}

    repository.git("merge", "--no-commit", "topic")
    assert claimed() == right | {("a", "gfx942")}
    assert hipclaim("verify").exit_code == 0
    repository.git("merge", "--abort")

    shutil.copy(PROJECT / ".gitattributes", repository.root)
    repository.commit()
    assert repository.git("merge", "topic", check=False).returncode == 1
    hipclaim("merge-driver", "--install")
    repository.git("checkout", "--merge", SIDECAR)
    assert claimed() == right

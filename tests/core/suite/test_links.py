"""Links in a suite, such as those to golden data that DVC makes with `cache.type = symlink`."""

import hashlib

import numpy as np
import pytest

from hipclaim.claims.sidecar import Sidecar
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from support.graphs import abs_json, write_single

DATA = np.arange(4, dtype=np.float32).tobytes()
MD5 = hashlib.md5(DATA).hexdigest()


@pytest.fixture
def link(tmp_path):
    write_single(tmp_path / "suite", "quick/Abs", abs_json((4,)))
    link = tmp_path / "suite/bundles/quick/Abs.tensor0.bin"
    cached = tmp_path / ".dvc/cache/files/md5" / MD5[:2] / MD5[2:]
    cached.parent.mkdir(parents=True)
    cached.write_bytes(DATA)
    link.symlink_to(cached)
    link.with_name("Abs.tensors.dvc").write_text(f"outs:\n- md5: {MD5}\n  path: {link.name}\n")
    return link


def names(root):
    return [entry.test for entry in Suite.find(root).entries()]


def case_of(link):
    [entry] = Suite.find(link.parent).entries()
    return entry.load()


def test_it_is_read_and_has_the_digest_of_a_copy(link):
    linked = case_of(link)
    assert linked.golden.inputs[0].read_bytes() == DATA
    digest = linked.digest()
    link.unlink()
    link.write_bytes(DATA)
    assert case_of(link).digest() == digest


def test_a_pointer_of_the_files_own_serves_too(link):
    link.with_name("Abs.tensors.dvc").rename(f"{link}.dvc")
    assert case_of(link).golden.inputs


def test_what_the_cache_lacks_is_absent(link):
    digest = case_of(link).digest()
    link.resolve().unlink()
    assert (case_of(link).golden.inputs, case_of(link).digest()) == ({}, digest)


def change_the_content(link):
    link.write_bytes(DATA[::-1])


def change_the_pointer(link):
    pointer = link.with_name("Abs.tensors.dvc")
    pointer.write_text(pointer.read_text().replace(MD5, MD5[::-1]))


def delete_the_pointer(link):
    link.with_name("Abs.tensors.dvc").unlink()


def lead_elsewhere(link):
    elsewhere = link.resolve().rename(link.resolve().with_name("private"))
    link.unlink()
    link.symlink_to(elsewhere)


def link_a_graph(link):
    link.with_name("Other.json").symlink_to(link.resolve())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (change_the_content, "run dvc pull"),
        (change_the_pointer, "run dvc pull"),
        (delete_the_pointer, "run dvc pull"),
        (lead_elsewhere, "leads outside the suite"),
        (link_a_graph, "leads outside the suite"),
    ],
)
def test_any_other_link_out_of_the_suite_is_refused(link, change, cause):
    change(link)
    with pytest.raises(FileError, match=cause):
        case_of(link)


def test_links_are_followed_and_loops_are_not(tmp_path):
    root = tmp_path / "suite"
    write_single(root, "quick/Abs/A", abs_json())
    (root / "bundles/standard").symlink_to("quick")
    (root / "bundles/quick/Abs/loop").symlink_to("..")
    (tmp_path / "link").symlink_to(root)
    (tmp_path / "inner").symlink_to(root / "bundles/quick")
    for start in (root, tmp_path / "link", tmp_path / "inner"):
        assert names(start) == ["quick_Abs.A", "standard_Abs.A"]


def test_a_broken_link_is_not_a_file_that_may_be_absent(tmp_path):
    write_single(tmp_path, "quick/Abs/A", abs_json()).with_name("A.meta.json").symlink_to("gone")
    (tmp_path / "A.support.json").symlink_to("gone")
    with pytest.raises(FileError, match=r"A\.meta\.json: is a link that leads nowhere"):
        Suite.find(tmp_path).entries()[0].load()
    with pytest.raises(FileError, match="cannot be read"):
        Sidecar.read(tmp_path / "A.support.json")


@pytest.mark.parametrize(
    "name",
    [
        "bundles/quick/B.json",
        "bundles/quick/Abs/A.tensor0.bin",
        "bundles/full",
        "sidecars/quick",
        "sidecars/quick/Abs/A.support.json",
        "config/E.toml",
        "hipclaim.toml",
        "SUPPORT_MATRIX_OVERVIEW.md",
        ".hipclaim",
    ],
)
def test_a_link_may_not_lead_outside(tmp_path, name):
    root = tmp_path / "suite"
    write_single(root, "quick/Abs/A", abs_json())
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).symlink_to(tmp_path / "suite-like")
    with pytest.raises(FileError, match=f"{name}: is a link that leads outside"):
        names(root)


@pytest.mark.parametrize("target", ["gone", "quick", "sidecars"])
@pytest.mark.parametrize("name", ["sidecars", "sidecars/quick", "bundles/full"])
def test_a_folder_that_is_gone_does_not_pass_for_an_empty_one(tmp_path, name, target):
    write_single(tmp_path, "standard/Abs/A", abs_json())
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).symlink_to(target)
    with pytest.raises(FileError, match=f"{name}: is (no folder|a link that leads nowhere)"):
        names(tmp_path)


def test_links_that_multiply_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("hipclaim.suite.walk.MAX_FOLDER_LINKS", 50)
    for level in range(10):
        (folder := tmp_path / f"bundles/{level}").mkdir(parents=True)
        for name in "ab" if level else "":
            (folder / name).symlink_to(f"../{level - 1}")
    with pytest.raises(FileError, match="limit of 50 links"):
        names(tmp_path)

"""Golden data as DVC lays it out with `cache.type = symlink`."""

import hashlib

import numpy as np
import pytest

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

"""Golden data, and the digest that covers it."""

import hashlib
import json
import os

import pytest

from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError
from support.graphs import abs_json, write_abs_sweep, write_json, write_single


def load(root):
    [entry] = Suite.find(root).entries()
    return entry.load()


def single_with(root, files, graph=None, metadata=None):
    path = write_single(root, "quick/Abs/G", graph or abs_json(dims=(2,)), metadata or {})
    for uid, data in files.items():
        path.with_name(f"G.tensor{uid}.bin").write_bytes(data)
    return load(root)


def sweep_with(root, golden_path):
    path = write_abs_sweep(root, "quick/Abs/S", {"a": ([2], "half")})
    sweep = json.loads(path.read_text())
    sweep["cases"][0]["golden"] = {"path": golden_path}
    return write_json(path, sweep).parent


@pytest.mark.parametrize(
    ("present", "inputs", "outputs", "missing"),
    [([], [], [], 0), ([0], [0], [], 0), ([1], [], [], 1), ([0, 1], [0], [1], 0)],
)
def test_outputs_count_only_with_their_inputs(tmp_path, present, inputs, outputs, missing):
    golden = single_with(tmp_path, dict.fromkeys(present, bytes(8))).golden
    assert (list(golden.inputs), list(golden.outputs)) == (inputs, outputs)
    assert len(golden.missing) == missing


def test_baked_scalars_and_virtual_tensors_need_no_file(tmp_path):
    graph = abs_json(dims=(1,))
    like = graph["tensors"][0]
    baked = like | {"uid": 5, "value": 1.0, "value_type": "Float32Value"}
    graph["tensors"] += [baked, like | {"uid": 6, "virtual": True}]
    assert list(single_with(tmp_path, {0: bytes(4), 1: bytes(4)}, graph).golden.outputs) == [1]


def test_a_file_holds_the_holes_and_nothing_after_the_last_element(tmp_path):
    graph = abs_json(dims=(2, 3), strides=(5, 1))
    assert single_with(tmp_path, {0: bytes(32)}, graph).golden.inputs
    with pytest.raises(FileError, match=r"G.tensor0.bin: has 40 bytes.* need 32"):
        single_with(tmp_path, {0: bytes(40)}, graph)


@pytest.mark.parametrize("written", ["golden/a/tensors.dvc", "golden\\a\\tensors.dvc", "golden/a"])
def test_a_sweeps_case_names_its_folder(tmp_path, written):
    folder = sweep_with(tmp_path, written) / "golden/a"
    folder.mkdir(parents=True)
    (folder / "tensor0.bin").write_bytes(bytes(4))
    assert dict(load(tmp_path).golden.inputs) == {0: folder / "tensor0.bin"}


@pytest.mark.parametrize("written", ["../../../../x/t.dvc", "/x/t.dvc", "C:\\x\\t.dvc", "a\0/t"])
def test_a_golden_path_stays_in_the_suite(tmp_path, written):
    sweep_with(tmp_path, written)
    with pytest.raises(FileError, match=r"case 'a': golden\.path: .* leads outside"):
        load(tmp_path)


def test_a_golden_path_stays_out_of_folders_whose_links_go_unchecked(tmp_path):
    sweep_with(tmp_path, ".hidden/tensors.dvc")
    with pytest.raises(FileError, match="begins with a dot"):
        load(tmp_path)


def test_a_pipe_is_not_taken_for_absent_data(tmp_path):
    os.mkfifo(sweep_with(tmp_path, "tensors.dvc") / "tensor0.bin")
    with pytest.raises(FileError, match=r"tensor0\.bin: is a folder, a pipe"):
        load(tmp_path)


def test_a_golden_path_that_no_system_takes_is_an_error(tmp_path):
    sweep_with(tmp_path, "x" * 5000)
    with pytest.raises(FileError, match="case 'a': golden data cannot be read"):
        load(tmp_path)


def test_the_digest_is_the_same_with_the_data_or_only_its_pointer(tmp_path):
    bare = single_with(tmp_path, {}).digest()
    with_data = single_with(tmp_path, {0: bytes(8)})
    digest, path = with_data.digest(), with_data.golden.inputs[0]
    path.unlink()
    md5 = hashlib.md5(bytes(8)).hexdigest()
    pointer = path.with_name("G.tensors.dvc")
    pointer.write_text(f"outs:\n- md5: {md5}\n  size: 8\n  path: {path.name}\n")
    assert load(tmp_path).digest() == digest != bare
    assert single_with(tmp_path, {0: b"\1" * 8}).digest() != digest
    pointer.write_text("outs: [")
    with pytest.raises(FileError, match="no DVC pointer"):
        load(tmp_path).digest()


def test_the_digest_follows_what_is_run_and_nothing_else(tmp_path):
    def digest(graph=None, **metadata):
        return single_with(tmp_path, {}, graph, metadata).digest()

    reordered = dict(reversed(abs_json(dims=(2,)).items()))
    assert digest() == digest(reordered) == digest(seed=42, generator="another")
    others = [
        digest(abs_json(dims=(3,))),
        digest(abs_json(dims=(2,), dtype="half")),
        digest(seed=1),
        digest(enforcement_level="buildable"),
        digest(inputs={"0": {"kind": "fixed", "value": 1}}),
        digest(inputs={"0": {"kind": "fixed", "value": 2}}),
        digest(inputs={"0": {"kind": "fixed", "value": float("nan")}}),
        digest(inputs={"0": {"kind": "fixed", "value": float("inf")}}),
        digest(no_cpu_reference=True),
    ]
    assert len({digest(), *others}) == 1 + len(others)
    assert digest().startswith("1:")

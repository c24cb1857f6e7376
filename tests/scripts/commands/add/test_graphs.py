"""`hipclaim add --from-graph`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim_scripts.cli import main
from support.adding import add, cases, disguised, graph_file
from support.claims import snapshot


def test_a_graph_of_unknown_nodes_with_the_metadata_beside_it(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["nodes"][0]["type"] = "RopeAttributes"
    path = graph_file(suite, document)
    add(suite, "--from-graph", path)
    recipe = {"inputs": {"900": {"kind": "fixed", "value": 2}}}
    graph_file(suite, recipe, "graph.meta.json")
    add(suite, "--from-graph", graph_file(suite, disguised(document)))
    assert "Added 0" in add(suite, "--from-graph", path)
    plain, fixed = cases(suite).values()
    assert plain.test.startswith("quick_Rope_Default.abs_3_fp32_")
    assert (plain.graph.to_dict(), fixed.metadata.inputs[0].value) == (document, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_graph_as_people_save_it_or_pipe_it(suite, encoding):
    document = pointwise("abs", (3,)).stored().graph
    saved = json.dumps(document, indent=2).replace("\n", "\r\n").encode(encoding)
    words = ["add", "--suite", str(suite), "--from-graph", "-"]
    assert "Added 1 case" in CliRunner().invoke(main, words, input=saved).output
    (path := suite.parent / "Zoë's graph.json").write_bytes(saved)
    assert "Added 0 cases; 1 there" in add(suite, "--from-graph", path)
    assert [case.graph.to_dict() for case in cases(suite).values()] == [document]
    refused = CliRunner().invoke(main, words, input='{"nodes": [],}')
    assert refused.exit_code == 1 and "<stdin>" in refused.output and "not JSON" in refused.output


def test_a_key_that_means_nothing_is_named(suite):
    document = pointwise("abs", (3,)).stored().graph
    assert "warning" not in add(suite, "--from-graph", graph_file(suite, document))
    document["wibble"] = 3
    assert "no meaning to wibble" in add(suite, "--from-graph", graph_file(suite, document))


def test_no_name_in_a_graph_leads_out_of_the_suite(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["nodes"][0]["type"] = "../../../OutAttributes"
    document["nodes"][0]["inputs"]["operation"] = "../" * 200
    np.savez(npz := suite.parent / "bug.npz", in_0=np.zeros(3))
    path = graph_file(suite, document)
    add(suite, "--from-graph", path, "--inputs", npz)
    assert set(suite.parent.iterdir()) == {suite, npz, path}
    [case] = cases(suite).values()
    assert case.golden.inputs[0].resolve().is_relative_to(suite / "bundles/quick")


def test_a_graph_that_contradicts_itself_is_refused(suite):
    document = pointwise("abs", (3,)).stored().graph
    document["tensors"][0]["dims"] = [2]
    assert "do not broadcast" in add(suite, "--from-graph", graph_file(suite, document), status=1)
    assert snapshot(suite) == {}


def test_a_graph_is_not_added_without_the_data_beside_it(suite):
    path = graph_file(suite, pointwise("add", (3,), (3,)).stored().graph)
    first, second = (path.with_suffix(f".tensor{uid}.bin") for uid in (0, 1))
    first.write_bytes(bytes(12))
    assert "lacks graph.tensor1.bin" in add(suite, "--from-graph", path, status=1)
    first.unlink()
    outs = "".join(f"- md5: {'0' * 32}\n  path: {file.name}\n" for file in (first, second))
    path.with_suffix(".tensors.dvc").write_text(f"outs:\n{outs}")
    assert "run `dvc pull`" in add(suite, "--from-graph", path, status=1)
    assert snapshot(suite) == {}
    np.savez(npz := suite.parent / "bug.npz", in_0=np.ones(3), in_1=np.ones(3))
    assert "Added 1" in add(suite, "--from-graph", path, "--inputs", npz)
    first.write_bytes(bytes(12))
    second.write_bytes(bytes(12))
    assert "Added 1" in add(suite, "--from-graph", path)


def test_another_seed_is_another_case(suite):
    path = graph_file(suite, pointwise("abs", (3,)).stored().graph)
    add(suite, "--from-graph", path)
    graph_file(suite, {"seed": 7}, "graph.meta.json")
    add(suite, "--from-graph", path)
    assert "Added 0" in add(suite, "--from-graph", path)
    assert sorted(case.metadata.seed for case in cases(suite).values()) == [7, 42]


@pytest.mark.parametrize("flag", ["--op", "--from-miopen", "--from-graph", "--inputs"])
def test_a_second_source_does_not_replace_the_first(suite, flag):
    path = graph_file(suite, pointwise("abs", (3,)).stored().graph)
    assert f"{flag} is given twice" in add(suite, flag, path, f"{flag}={path}", status=2)

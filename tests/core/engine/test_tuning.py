"""The tuning store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hipclaim.engine.tuning import Store
from hipclaim.graph.identity import problem_text
from support.graphs import abs_json, conv_json, graph_of, single, tensor


def test_the_key_holds_the_problem_and_no_names():
    ports = {"in_0": tensor(7, "a", (3, 5, 7)), "out_0": tensor(4, "b", (3, 5, 7))}
    renamed = single("Pointwise", ports, {"operation": "abs"})
    assert problem_text(graph_of(renamed)) == problem_text(graph_of(abs_json()))
    different = [
        abs_json(),
        abs_json((3, 5, 8)),
        abs_json(dtype="half"),
        abs_json(strides=(40, 8, 1)),
        abs_json(strides=(80, 8, 1)),
        abs_json(alignment=4),
        single("Pointwise", ports, {"operation": "neg"}),
        conv_json(),
        conv_json("ConvolutionBwd"),
    ]
    assert len({problem_text(graph_of(each)) for each in different}) == len(different)


def test_writers_at_once_lose_nothing_and_keep_a_bad_line(toys):
    toys.store.write_text('{"tuning_store_version": 1}\n=======\n')
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: toys.remember(n, "general", 1, "", 1.0), range(1, 13)))
    store, (_, *lines, last) = Store.read(toys.store), toys.store.read_text().splitlines()
    assert (len(store.entries()), lines, last) == (12, sorted(lines), "=======")
    assert "tuning.jsonl: line 14 is passed over" in store.warnings[0]


@pytest.mark.parametrize(
    ("right", "typo"), [("linux", "Linux"), ("gfx942", "MI300X"), ("gfx942", "gfx942:xnack-")]
)
def test_a_misspelt_target_is_named_and_its_line_kept(toys, right, typo):
    toys.remember(8, "general", 1, "", 1.0, arch="gfx942")
    toys.store.write_text(toys.store.read_text().replace(right, typo))
    toys.remember(8, "general", 1, "", 1.0, arch="gfx1250")
    store = Store.read(toys.store)
    [warning] = store.warnings
    assert f"{typo!r} (did you mean {right!r}?)" in warning
    assert [entry.arch for entry in store.entries()] == ["gfx1250"]

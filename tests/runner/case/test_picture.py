"""Where a finding says that the wrong elements lie."""

import msgspec
import numpy as np
import pytest

from hipclaim_runner.case import outputs, picture
from hipclaim_runner.case.compare import Comparison, Expected
from support.graphs import abs_json, graph_of
from support.numpy_engines import InNumpy, run


def spoilt_at(place):
    def function(x):
        y = np.abs(x)
        y[place] = -1
        return y

    return InNumpy(function)


def drawn(wrong, indices=None):
    [tensor] = graph_of(abs_json(wrong.shape)).outputs
    indices = range(wrong.size) if indices is None else indices
    zeros = np.zeros(len(indices))
    got = wrong.ravel()[indices].astype(float)
    return picture.drawn([Comparison(Expected("cpu", tensor, indices, zeros, zeros), got)])


def test_it_goes_by_index_whatever_the_layout(host):
    graph = graph_of(abs_json((2, 3, 4), strides=(12, 1, 3)))
    found = run(host, graph, spoilt_at(np.s_[1, :, 3])).findings[0].picture
    assert (found.seen, found.wrong, found.along) == (24, 3, (".o", "ooo", "...x"))
    assert (found.plane, found.grid) == ((0, 2), ("....", "...#"))


def test_a_pass_draws_nothing(host, monkeypatch):
    monkeypatch.setattr(picture, "drawn", None)
    assert run(host, graph_of(abs_json()), InNumpy(np.abs)).outcome == "verified"


def test_a_huge_output_is_sampled_beyond_its_first_wrong_chunk(host, monkeypatch):
    monkeypatch.setattr(outputs, "CHUNK", 64)
    monkeypatch.setattr(picture, "_SAMPLED", 200)
    engine = spoilt_at(np.s_[[2, 7]])
    finding = run(host, graph_of(abs_json((8, 64))), engine, reference="gpu").findings[0]
    assert finding.picture.along[0] == "..#....#"
    assert 64 < finding.picture.wrong < finding.count == 128
    assert finding.picture.seen <= 264


def test_what_a_sample_missed_is_not_shown_as_right():
    found = drawn(np.eye(3, dtype=bool), np.array([0, 1, 8]))
    assert (found.seen, found.grid) == (3, ("#.?", "???", "??#"))


@pytest.mark.parametrize("dims", [(1,), (1000,), (1, 77, 1), (33, 65, 40), (3,) * 8])
def test_one_wrong_element_shows_in_its_span_of_a_small_picture(dims):
    place = tuple(map(int, np.random.default_rng(0).integers(dims)))
    wrong = np.zeros(dims, bool)
    wrong[place] = True
    found = drawn(wrong)
    for shades, size, at in zip(found.along, dims, place, strict=True):
        marked = [span for span, shade in enumerate(shades) if shade != "."]
        assert marked == [at * len(shades) // size]
    assert len(msgspec.json.encode(found)) < 1000

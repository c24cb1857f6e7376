import pytest

from hipclaim.suite.metadata import InputRecipe, parse_metadata
from hipclaim.util.errors import FieldError
from support.graphs import abs_json, graph_of


def parse(document):
    return parse_metadata(document, graph_of(abs_json(dims=(3,))), "metadata")


def test_null_means_the_default_and_unknown_keys_are_provenance():
    metadata = parse({"seed": None, "generator": {"steps": [1]}, "used": True})
    assert (metadata.seed, metadata.enforcement_level) == (42, "full")
    assert metadata.provenance["generator"]["steps"] == (1,)


def test_recipes_go_by_uid():
    metadata = parse({"inputs": {"0": {"kind": "free", "lo": 0, "seed": 3}}})
    assert dict(metadata.inputs) == {0: InputRecipe("free", lo=0.0, hi=1.0, seed=3)}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "metadata: must be an object"),
        ({"format_version": 3}, "metadata.format_version"),
        ({"enforcement_level": "ful"}, "did you mean 'full'"),
        ({"enforcement_level": "x"}, "use one of applicability, buildable, full"),
        ({"expected_rejections": True}, "did you mean 'expected_rejection'"),
        ({"no_cpu_reference": "false"}, "expected `bool`"),
        ({"seed": "7"}, "seed: expected `int`"),
        ({"sede": 7}, "did you mean 'seed'"),
        ({"gpu_architecture": "MI300X"}, "gpu_architecture: .*did you mean 'gfx942'"),
        ({"archs": ["gfx950"]}, "archs: needs format_version 2"),
        ({"format_version": 2, "archs": []}, "archs: expected `array` of length"),
        ({"format_version": 2, "archs": "gfx950"}, "archs: expected `array`"),
        ({"format_version": 2, "archs": ["gfx942:xnack-"]}, "without features"),
        ({"format_version": 2, "archs": ["MI300X"]}, "did you mean 'gfx942'"),
        ({"format_version": 2, "arch": ["gfx942"]}, "did you mean 'archs'"),
        ({"minimum_vram_mb": float("nan")}, "minimum_vram_mb"),
        ({"inputs": {"x": {}}}, "did you mean '0'"),
        ({"inputs": {"0": {"kind": "free", "min": 0}}}, "unknown field `min`; use one of kind, lo"),
        ({"inputs": {"0": {"kind": "free", "value": 0}}}, "without the kind 'fixed'"),
        ({"inputs": {"7": {}}}, "inputs.7: no tensor"),
        ({"inputs": {"0": {"kind": "gaussian"}}}, "inputs.0.kind"),
        ({"inputs": {"0": {"lo": 0}}}, "without the kind 'free'"),
        ({"inputs": {"0": {"kind": "free", "lo": 2}}}, "no range"),
        ({"inputs": {"0": {"kind": "values", "values": [1]}}}, "format_version 2"),
        (
            {
                "format_version": 2,
                "inputs": {"0": {"kind": "values", "values": [1], "repeat": False}},
            },
            "1 do not fill 3",
        ),
    ],
)
def test_a_slip_is_never_a_silent_default(document, message):
    with pytest.raises(FieldError, match=message):
        parse(document)


def test_at_version_1_a_note_may_resemble_a_later_key():
    assert parse({"arch": "gfx942"}).provenance == {"arch": "gfx942"}


@pytest.mark.parametrize(
    ("dtype", "value"), [("int32", 0.5), ("int32", 2**31), ("uint8", -1), ("int64", 2**53 + 1)]
)
def test_exact_contents_are_never_rounded_to_fit_an_integer(dtype, value):
    document = {"format_version": 2, "inputs": {"0": {"kind": "values", "values": [1.0, value]}}}
    with pytest.raises(FieldError, match=rf"inputs.0.values\[1\]: .*{value}"):
        parse_metadata(document, graph_of(abs_json(dtype=dtype)), "metadata")

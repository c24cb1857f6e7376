import pytest

from hipclaim.suite.config import EngineConfig, config_path, near_misses
from hipclaim.util.errors import FileError
from support.graphs import tensor

META = "[meta]\nversion = 1\n"
SKIP = META + '[[test_skips]]\nfilters = ["*"]\n'
TOLERANCE = META + '[[tolerance_overrides]]\nfilters = ["*"]\n'
VALIDATOR = META + '[[validator_overrides]]\nfilters = ["*"]\ntensors = ["y"]\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a table [meta]"),
        ("[meta]\nversion = 2", "meta.version"),
        (META + "[[test_skip]]", "did you mean 'test_skips'"),
        (META + "[test_skips]", "with double brackets"),
        (SKIP, "test_skips #1: object missing required field `reason`"),
        (SKIP + 'reason = " "', "test_skips #1.reason: may not be blank"),
        (SKIP + 'reason = "x"\narch = ["gfx9"]', "did you mean 'archs'"),
        (SKIP + 'reason = "x"\narchs = "gfx9"', "test_skips #1.archs: expected `array`"),
        (SKIP + 'reason = "x"\narchs = [""]', "test_skips #1.archs[0]: may not be blank"),
        (SKIP + 'reason = "x"\nplatforms = ["Linux"]', "did you mean 'linux'"),
        (SKIP + 'reason = "x"\narchs = ["gfx94O"]', "archs[0]: 'gfx94O' is part of no"),
        (SKIP + 'reason = "x"\nwhy = "y"', "unknown field `why`; use one of filters"),
        (TOLERANCE + 'atol = "1e-3"\nrtol = 0', "atol: expected `float`"),
        (META + '[[numerics]]\nfilters = ["*"]\nrounded_operands = "fp16"', "did you mean 'half'"),
        (TOLERANCE + "atol = 1", "missing required field `rtol`"),
        (TOLERANCE + "atol = -1\nrtol = 0", "tolerance_overrides #1.atol"),
        (TOLERANCE + "atol = nan\nrtol = 0", "tolerance_overrides #1.atol"),
        (TOLERANCE + "atol = 0\nrtol = inf", "tolerance_overrides #1.rtol"),
        (VALIDATOR + 'validator = "rms"', "rms_threshold goes with"),
        (VALIDATOR + 'validator = "rms"\nrms_threshold = 1\natol = 1', "do not go with"),
        (META + '[[numerics]]\nfilters = ["*"]', "declares none of"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "E.toml").write_text(text)
    with pytest.raises(FileError) as raised:
        EngineConfig.read(path)
    assert (raised.value.path, cause in raised.value.cause) == (path, True), raised.value.cause


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    (path := tmp_path / "E.toml").write_text(SKIP + 'reason = "é"', encoding, newline="\r\n")
    assert [skip.reason for skip in EngineConfig.read(path).test_skips] == ["é"]


@pytest.mark.parametrize("direction", ["fwd", "dgrad", "wrw"])
def test_hipdnns_coefficients_for_convolutions_loosen_nothing(tmp_path, direction):
    table = f"[conv_{direction}_tolerance.half.gfx90a]\nlambda = 60.0"
    (path := tmp_path / "E.toml").write_text(META + table)
    assert EngineConfig.read(path) == EngineConfig()


def test_a_pattern_of_many_stars_is_matched_without_trying_every_split(tmp_path):
    (path := tmp_path / "E.toml").write_text(SKIP.replace("*", "*a" * 40 + "*b") + 'reason = "x"')
    config = EngineConfig.read(path)
    assert not config.for_test("a" * 200).test_skips
    assert config.for_test("a" * 200 + "b").test_skips


def test_near_misses_leave_other_engines_files_alone(tmp_path):
    near = {"hip_engine.toml", "HIP-ENGINE.toml", "HIP_ENGIN.toml", "HIP.toml", "HIP_ENGINE.tml"}
    (tmp_path / "config").mkdir()
    for name in (*near, "HIP_MLOPS_ENGINE.toml", "MIOPEN_ENGINE.toml", "README.md"):
        (tmp_path / "config" / name).touch()
    assert {path.name for path in near_misses(tmp_path, "HIP_ENGINE")} == near


@pytest.mark.parametrize(
    ("own", "wanted"), [("atol = 3\nrtol = 4", (3, 4)), ("atol = 0", (0, 2)), ("", (1, 2))]
)
def test_a_validators_tolerance_replaces_the_cases_for_its_tensors_alone(tmp_path, own, wanted):
    other = TOLERANCE.removeprefix(META) + "atol = 1\nrtol = 2"
    (path := tmp_path / "E.toml").write_text(f'{VALIDATOR}validator = "allclose"\n{own}\n{other}')
    found = [EngineConfig.read(path).override_for(tensor(0, name, [1])) for name in "yz"]
    assert [(each.atol, each.rtol) for each in found] == [wanted, (1, 2)]


@pytest.mark.parametrize("name", ["maker_rope.toml", "maker:rope.toml"])
def test_a_colon_in_an_engines_name_may_be_an_underscore_in_its_files(tmp_path, name):
    (tmp_path / "config").mkdir()
    (path := tmp_path / "config" / name).touch()
    assert (config_path(tmp_path, "maker:rope"), config_path(tmp_path, "maker")) == (path, None)

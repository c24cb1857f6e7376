import pytest

from hipclaim.suite.categories import Categories
from hipclaim.util.errors import FileError, HipclaimError

FILE = """\
_shared: &shared ["*DISABLED*"]
test_categories:
  quick: &quick
    test_patterns: ["quick_*"]
    exclude: [*shared, "*.slow"]
    exclude_windows: ["*.posix"]
    labels: [quick, pre-commit]
  nightly run:
    <<: *quick
    test_patterns: ["big_*:huge_*"]
exclude_gpu:
  common: &common ["*.fp8"]
  exclude_gpu_gfx11X: {test_patterns: *common, labels: [quick, ex_gpu_gfx11X]}
  exclude_gpu_gfx9X2_windows: {test_patterns: ["*"], labels: [nightly run]}
  exclude_gpu_sm_90: {test_patterns: *common, labels: [quick]}
execution_settings:
  default_timeout: 300
  timeout_multiplier: 1.5
  category_timeouts: {quick: 60}
"""


def read(folder, text=FILE):
    (folder / "test_categories.yaml").write_text(text)
    return Categories.find(folder)


@pytest.mark.parametrize(
    ("tier", "test", "target", "held"),
    [
        ("quick", "quick_A.a", "gfx1100 linux", True),
        ("quick", "quick_A.DISABLED_a", "gfx942 linux", False),
        ("quick", "quick_A.slow", "gfx942 linux", False),
        ("quick", "quick_A.posix", "gfx942 linux", True),
        ("quick", "quick_A.posix", "gfx942 windows", False),
        ("quick", "quick_A.fp8", "gfx1151 linux", False),
        ("quick", "quick_A.fp8", "sm_90 linux", False),
        ("quick", "quick_A.fp8", "gfx1201 linux", True),
        ("quick", "quick_A.a", "gfx942 windows", True),
        ("nightly run", "quick_A.a", "gfx942 linux", False),
        ("nightly run", "big_A.fp8", "gfx1100 linux", True),
        ("nightly run", "huge_A.a", "gfx942 linux", True),
        ("nightly run", "huge_A.a", "gfx942 windows", False),
        ("nightly run", "huge_A.a", "gfx950 windows", True),
    ],
)
def test_what_a_tier_holds(tmp_path, tier, test, target, held):
    assert read(tmp_path).tier(tier).holds(test, *target.split()) is held


def test_time_limits(tmp_path):
    assert [tier.time_limit for tier in read(tmp_path).tiers.values()] == [90, 450]


def test_with_no_file_a_tier_is_its_folder_and_those_before(tmp_path):
    standard = Categories.find(tmp_path).tier("standard")
    tests = ("quick_A.a", "quick.a", "standard_A.a", "full_A.a", "quicker_A.a")
    assert [test for test in tests if standard.holds(test, "gfx942", "linux")] == list(tests[:3])
    assert standard.time_limit is None
    with pytest.raises(HipclaimError, match="did you mean 'quick'"):
        Categories.find(tmp_path).tier("qiuck")
    with pytest.raises(FileError, match="cannot be read"):
        Categories.find(tmp_path, tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("test_categories:", "test_catgories:", "did you mean 'test_categories'"),
        ("exclude: ", "excludes: ", "did you mean 'exclude'"),
        ("timeout_multiplier", "timeout_multipler", "did you mean 'timeout_multiplier'"),
        ("{quick: 60}", "{qiuck: 60}", "did you mean 'quick'"),
        ("{quick: 60}", "{quick: -1}", "category_timeouts.quick"),
        ("[quick, ex_gpu", "[quik, ex_gpu", "did you mean 'quick'"),
        ("[quick, ex_gpu", "[ex_gpu", "name none of the tiers"),
        ("2_windows", "2_window", "did you mean 'windows'"),
        ("gpu_gfx11X:", "gpu_gfx11Y:", "is not named exclude_gpu_ARCH"),
        ('"*.slow"', "*.slow", "an alias, .*line 5"),
        ('"*.slow"', "7", r"quick.exclude\[1\]"),
        ("nightly run:", "quick:", "line 8: repeats key 'quick'"),
        ('["*DISABLED*"]', "[*shared]", "nested too deeply"),
        ('["*DISABLED*"]', "!!python/name:len ''", "is not YAML"),
        ("  default_timeout", "\tdefault_timeout", "cannot start any token .at line 17"),
        ("default_timeout: ", "default_timeout:\xa0", "not YAML: .*line 18"),
        (FILE, "", "is empty"),
        ("gpu_sm_90", "gpu_sm90", "did you mean 'sm_90'"),
        ("gpu_sm_90", "gpu_MI300X_linux", "did you mean 'gfx942'"),
        ("exclude_windows", "exclude_tests", "quick.exclude_tests: use exclude, "),
        ("nightly run:", "2024:", "test_categories: expected `str`, got `int` as a key"),
        ("300", "!!bool maybe", "is not YAML"),
        ('["*DISABLED*"]', "[" * 70 + "]" * 70, "limit is 64 levels"),
        ('["*DISABLED*"]', f"[&long {'a' * 2000}{', *long' * 600}]", "limit of .* characters"),
    ],
    ids=range(24),
)
def test_a_slip_is_named(tmp_path, old, new, cause):
    with pytest.raises(FileError, match=f"test_categories.yaml: .*{cause}"):
        read(tmp_path, FILE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  category_timeouts", "category_timeouts", "category_timeouts: belongs under execution_"),
        (" {quick: 60}", "\n  quick: 60", "execution_settings.quick: belongs under category_"),
        ("  exclude_gpu_sm", "exclude_gpu_sm", "exclude_gpu_sm_90: belongs under exclude_gpu"),
        ("    labels: [quick, pre-commit]", "    b: {test_patterns: []}", "quick.b: belongs dir"),
        ("    labels: [quick, pre-commit]", "    default_timeout: 9", "timeout: belongs under"),
        ("labels: [quick]}", "labels: [quick], exclude: [a]}", "exclude: belongs under a tier"),
        ('"quick_*"', "\u201cquick_*\u201d", "quick.test_patterns: .* curly quotes"),
        ('"quick_*"', '"quick_*, big_*"', "quick.test_patterns: .* an item of its own"),
        ('["quick_*"]', "\n      - quick_*\n        big_*", "an item of its own"),
    ],
    ids=range(9),
)
def test_what_would_have_no_effect_is_named(tmp_path, old, new, cause):
    with pytest.raises(FileError, match=f"test_categories.yaml: .*{cause}"):
        read(tmp_path, FILE.replace(old, new))


def test_a_key_at_the_top_may_hold_what_tiers_share(tmp_path):
    text = "base: &base {test_patterns: [a]}\ntest_categories: {quick: {<<: *base}}"
    assert read(tmp_path, text).tier("quick").patterns == ("a",)


def test_a_tier_whose_time_is_left_blank_has_the_default(tmp_path):
    assert read(tmp_path, FILE.replace("quick: 60", "quick: ")).tier("quick").time_limit == 450


def test_a_file_that_ends_in_yml_does_not_give_way_to_the_default(tmp_path):
    (misnamed := tmp_path / "test_categories.yml").write_text(FILE)
    with pytest.raises(FileError, match=r"yml: .*call it test_categories\.yaml"):
        Categories.find(tmp_path)
    assert "nightly run" in Categories.find(tmp_path, misnamed).tiers


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_expand_only_so_far(tmp_path, form):
    levels = [f"l{n + 1}: &l{n + 1} {form.format(f'*l{n}, ' * 9)}" for n in range(12)]
    with pytest.raises(FileError, match="past the limit"):
        read(tmp_path, "\n".join(["l0: &l0 {a: b}", *levels, FILE]))


def test_upstreams_file(corpus):
    tiers = Categories.read(corpus / "config/test_categories_integration.yaml").tiers

    def holding(test):
        return [name for name, tier in tiers.items() if tier.holds(test, "gfx942", "linux")]

    assert [tier.time_limit for tier in tiers.values()] == [1200, 3600, 7200, 28800, 7200]
    assert holding("standard_A.a") == ["standard", "comprehensive", "full"]
    assert holding("quick_Pointwise_Default.2_4_8_8_fp16_nchw") == list(tiers)
    assert holding("quick_A.DISABLED_a") == []

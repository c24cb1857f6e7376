import copy
import random

import pytest

from hipclaim.suite.template import Template, TensorPatch
from hipclaim.util.errors import FieldError

TENSORS = {
    "tensors": [{"uid": uid, "dims": "${case.dims}", "tag": "${case.tag}"} for uid in (0, 1)]
}
VALUES = {"tag": "all", "tensors": [{"uid": 1, "dims": [3], "tag": "own"}, {"uid": 0, "dims": [2]}]}


@pytest.mark.parametrize("value", [None, False, 0, "${case.a}", [1, 2], {"k": 1}])
def test_a_whole_placeholder_takes_a_value_of_any_type(value):
    template = Template({"x": ["${case.a.b}"], "y": "not ${case.a.b}"})
    assert template.expand({"a": {"b": value}}) == {"x": [value], "y": "not ${case.a.b}"}


def test_a_tensors_own_entry_comes_first():
    assert Template(TENSORS).expand(VALUES)["tensors"] == [
        {"uid": 0, "dims": [2], "tag": "all"},
        {"uid": 1, "dims": [3], "tag": "own"},
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dims": [1], "tag": 1}, r"values.tensors\[uid=0\].dims: the template needs"),
        ({"tagg": 1, "tensors": VALUES["tensors"]}, "values.tag: .*a typo in 'tagg'"),
        ({"tensors": [{"uid": 0}, {"uid": 0}]}, r"tensors\[1\].uid"),
        ({"tensors": [3]}, r"values.tensors\[0\]: expected `object`"),
    ],
)
def test_a_missing_or_bad_value_is_named(values, message):
    with pytest.raises(FieldError, match=message):
        Template(TENSORS).expand(values)


def test_unused_values_are_listed():
    values = VALUES | {
        "a": {"b": 1},
        "tensors": [{"uid": 0, "dims": [], "x": 1}, {"uid": 5, "tag": 1}],
    }
    assert Template(TENSORS).unused(VALUES) == []
    assert Template(TENSORS).unused(values) == ["a.b", "tensors[uid=0].x", "tensors[uid=5].tag"]


def test_a_patch_sets_then_removes_and_touches_no_other_case():
    template = Template({"tensors": [{"uid": 4, "value": 1}]})
    patch = TensorPatch(4, set={"runtime": True, "value": 2}, remove=("value",))
    assert template.expand({}, [patch]) == {"tensors": [{"uid": 4, "runtime": True}]}
    assert template.expand({}) == {"tensors": [{"uid": 4, "value": 1}]}
    with pytest.raises(FieldError, match="no tensor has uid 5"):
        template.expand({}, [TensorPatch(5)])


@pytest.mark.parametrize("uid", ["0", 0.0, None])
def test_a_tensor_whose_uid_is_no_integer_is_named(uid):
    with pytest.raises(FieldError, match=r"tensors\.uid: expected `int`"):
        Template({"tensors": [{"uid": uid, "dims": "${case.dims}"}]})


@pytest.mark.parametrize(
    "text", ["{case.a.b}", "${case.a.b", "$case.a.b", "${a.b}", "${cases.a.b}", "${ case.a.b }"]
)
def test_a_broken_placeholder_is_not_taken_for_text(text):
    with pytest.raises(FieldError, match=r"did you mean '\$\{case.a.b\}'"):
        Template({"name": text})


@pytest.mark.parametrize("patch", [{"set": {"alignmnet": 4}}, {"remove": ("alignmnet",)}])
def test_a_slip_in_a_patch_does_not_leave_the_templates_value(patch):
    template = Template({"tensors": [{"uid": 4, "alignment": 16}]})
    with pytest.raises(FieldError, match=r"tensor_patches\[0\].*did you mean 'alignment'"):
        template.expand({}, [TensorPatch(4, **patch)])


def test_expansion_has_a_limit_that_counts_only_what_is_placed():
    values = {"large": "x" * 2**20, "small": 1}
    assert Template(["${case.large}", *["${case.small}"] * 99]).expand(values)[1:] == [1] * 99
    with pytest.raises(FieldError, match="expand past the limit"):
        Template(["${case.large}"] * 99).expand(values)


@pytest.mark.parametrize("seed", range(5))
def test_a_graph_comes_back_from_any_split_into_template_values_and_patches(seed):
    generator = random.Random(seed)
    for _ in range(100):
        wanted, holed, entries, patches, values = [], [], [], [], {}
        for uid in generator.sample(range(-3, 40), generator.randint(1, 6)):
            tensor = {key: generator.random() for key in ("dims", "strides", "virtual", "name")}
            in_template, entry, patch = {"uid": uid}, {"uid": uid}, {}
            for key, value in tensor.items():
                way = generator.choice(["literal", "own", "shared", "patch"])
                in_template[key] = f"${{case.{key}}}"
                if way == "literal":
                    in_template[key] = value
                elif way == "patch":
                    in_template[key], patch[key] = "replaced", value
                elif way == "shared" and key in ("virtual", "name"):
                    tensor[key] = values.setdefault(key, value)
                else:
                    entry[key] = value
            if removed := generator.choice([(), ("alignment",)]):
                in_template["alignment"] = 4
            wanted.append({"uid": uid} | tensor)
            holed.append(in_template)
            entries.append(entry)
            patches.append(TensorPatch(uid, patch, removed))
        values["tensors"] = generator.sample(entries, len(entries))
        before = copy.deepcopy((holed, values))
        template = Template({"tensors": holed})
        assert template.expand(values, patches) == {"tensors": wanted}
        assert template.unused(values) == []
        assert (holed, values) == before


def test_expansion_undoes_the_cutting_of_holes_in_any_document():
    generator = random.Random(0)

    def grow(depth):
        kind = generator.randrange(3) if depth else 0
        if kind == 0:
            return generator.choice([None, True, 1, 2.5, "text"])
        items = [grow(depth - 1) for _ in range(generator.randrange(4))]
        return items if kind == 1 else {f"k{at}": item for at, item in enumerate(items)}

    def cut(part, values):
        if generator.random() < 0.25:
            values[name := f"v{len(values)}"] = part
            return f"${{case.group.{name}}}"
        if isinstance(part, dict):
            return {key: cut(item, values) for key, item in part.items()}
        return [cut(item, values) for item in part] if isinstance(part, list) else part

    for _ in range(500):
        document, values = grow(4), {}
        holed = cut(document, values)
        before, template = copy.deepcopy(holed), Template(holed)
        assert template.expand({"group": values}) == document
        assert (holed, template.unused({"group": values})) == (before, [])

"""Defining an op, and loading it."""

import pickle
import subprocess
import sys

import pytest

from hipclaim import Bound, define_op
from hipclaim.ops.registry import forget_ops, named_files, op_named, use_ops
from hipclaim.ops.user.calls import OpError
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FieldError, HipclaimError
from support.graphs import single, tensor
from support.lanes import EXAMPLE, hipclaim

HEAD = "from hipclaim import Bound, define_op\n"
EXACT = Bound.exact()
ROW_SUM = """
@define_op("RowSum", shapes=lambda x, axis: (*x[:axis], 1, *x[axis + 1:]),
           bound=Bound.sum(lambda x, axis: x[axis]))
def row_sum(x, weight=None, *, axis=1, gain=1.0):
    return gain * x.sum(axis, keepdims=True)
"""


@pytest.fixture
def load(tmp_path):
    def load(source, name="ops.py"):
        (tmp_path / name).write_text(HEAD + source)
        use_ops([tmp_path / name])

    yield load
    forget_ops()


def row_sum(y=(3, 1), **attrs):
    return single("RowSum", {"x": tensor(0, "x", (3, 5)), "y": tensor(1, "y", y)}, attrs)


def test_the_signature_gives_ports_and_attributes(load):
    load(ROW_SUM)
    op = op_named("RowSum")
    assert (op.inputs, op.optional, op.outputs) == (("x", "weight"), ("weight",), ("y",))
    assert op.output_dims({"x": (3, 5)}, {}) == {"y": (3, 1)}
    assert op.output_dims({"x": (3, 5)}, {"axis": 0}) == {"y": (1, 5)}
    document = row_sum()
    assert document["nodes"][0]["attributes"] == {"axis": 1, "gain": 1.0}
    graph = parse_graph(document)
    assert graph.contradiction() is None
    assert pickle.loads(pickle.dumps(graph)).nodes[0].op is op


def test_a_case_that_contradicts_the_op_is_invalid(load):
    load(ROW_SUM)
    assert "must be [3, 1]" in parse_graph(row_sum((3, 5))).contradiction()
    cause = parse_graph(row_sum((3, 5, 1), axis=2)).contradiction()
    assert "(RowSum): its bound's terms raised IndexError" in cause
    assert "ops.py, line 4" in cause
    stale = row_sum()
    stale["nodes"][0]["attributes"]["factor"] = 2
    with pytest.raises(FieldError, match="unknown key 'factor'"):
        parse_graph(stale)


def test_shapes_are_the_functions_unless_given():
    op = define_op("Mix", bound=EXACT)(lambda a, b: a + b)
    assert op.output_dims({"a": (4, 1, 3), "b": (5, 1)}, {}) == {"y": (4, 5, 3)}
    with pytest.raises(FieldError, match="could not be broadcast"):
        op.output_dims({"a": (4,), "b": (5,)}, {})
    with pytest.raises(FieldError, match=r"must return positive dims.*not 4"):
        define_op("Mix", bound=EXACT, shapes=lambda a: a[0])(lambda a: a).output_dims(
            {"a": (4,)}, {}
        )


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (lambda x, axis: x, {}, r"an attribute has a default: \(x, axis=0\)"),
        (lambda x: x, {"using": "jax"}, 'using must be "numpy" or "torch"'),
        (lambda x, *, k: x, {}, "k needs a default"),
        (lambda x, *, name="a": x, {}, "keeps 'name' for itself"),
        (lambda *xs: xs, {}, "a plain parameter"),
        (lambda: 0, {}, "needs an input"),
        (lambda x: x, {"outputs": ["y", "y"]}, "two ports are called y"),
        (lambda x: x, {"bound": "exact"}, "must be a Bound"),
        (lambda x: x, {"bound": Bound.exact}, "must be a Bound"),
        (lambda x: x, {"bound": Bound.sum(lambda dims: 1)}, "asks for dims, but may name only: x"),
        (lambda x: x, {"shapes": (1, 2)}, "shapes must be a function"),
        (lambda x: x, {"types": {"z": "int32"}}, "no port is called 'z'"),
        (lambda x: x, {"types": {"x": "int"}}, "unknown data type 'int'"),
        (lambda x: x, {"domains": {"xx": (0, 1)}}, "no input is called 'xx'"),
        (lambda x: x, {"domains": {"x": (1, 0)}}, r"\(lowest, highest\)"),
    ],
)
def test_a_slip_in_a_definition_names_the_op(function, keywords, message):
    with pytest.raises(OpError, match=f"^op Mine: .*{message}"):
        define_op("Mine", **{"bound": EXACT} | keywords)(function)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "it has no op"),
        ("1 / 0", r"ZeroDivisionError.*ops.py, line 2"),
        ("def (", "SyntaxError"),
        ("Bound.elementwise(float('inf'))", "ulps must be finite"),
        (ROW_SUM.replace("RowSum", "row sum"), "a name is letters and digits"),
        (ROW_SUM.replace("RowSum", "matmul"), "the name matmul is taken by hipclaim"),
        (ROW_SUM + ROW_SUM.replace("row_sum", "other"), "the name RowSum is taken by ops"),
    ],
)
def test_a_file_that_does_not_load_is_named_and_forgotten(load, source, message):
    with pytest.raises(OpError, match=f"^ops .*ops.py: .*{message}"):
        load(source)
    assert named_files() == []


def test_an_op_that_is_not_loaded_says_how():
    with pytest.raises(HipclaimError, match="--ops FILE"):
        op_named("RowSum")


@pytest.mark.slow
def test_a_package_registers_ops_and_its_file_may_be_named_too(tmp_path):
    (tmp_path / "my_ops.py").write_text(HEAD + ROW_SUM)
    (info := tmp_path / "my_ops-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_ops\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hipclaim.ops]\nmine = my_ops\n")
    for flags in ((), ("--ops", "my_ops.py")):
        arguments = ("render", "--suite", EXAMPLE, "--output", "-", *flags)
        done = hipclaim(tmp_path, *arguments, PYTHONPATH=str(tmp_path))
        assert done.returncode == 0 and "RowSum" in done.stdout, done.stdout


def test_add_gives_a_port_its_own_type(load, tmp_path):
    load(ROW_SUM.replace("bound=", 'types={"weight": "int32", "y": "fp32"}, bound='))
    (tmp_path / "bundles").mkdir()
    settings = ("--op", "RowSum", "x=3x5", "weight=5", "--dtype", "fp16")
    done = hipclaim(tmp_path, "add", "--ops", "ops.py", *settings)
    assert done.returncode == 0, done.stdout
    [entry] = Suite.find(tmp_path).entries()
    types = {port: tensor.dtype for port, tensor in entry.load().graph.nodes[0].ports.items()}
    assert types == {"x": "half", "weight": "int32", "y": "float"}


def test_with_no_ops_named_numpy_is_not_imported():
    code = "import sys, hipclaim.ops.registry as r; r.known_ops(); exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

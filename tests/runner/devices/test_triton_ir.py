import pytest

from hipclaim_runner.devices.triton.ir import for_emulator


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("fmul float %49, f0x3FB8AA3B", "fmul float %49, 0x3FF7154760000000"),
        ("fmul float %1, 1.000000e-01", "fmul float %1, 0x3FB99999A0000000"),
        ("fadd double %1, 1.000000e-01", "fadd double %1, 0x3FB999999999999A"),
        ("phi half [ -inf, %inf ], [ 1.5, %2 ]", "phi half [ 0xHFC00, %inf ], [ 0xH3E00, %2 ]"),
        ("@f(bfloat +qnan, float -0.0)", "@f(bfloat 0xR7FC0, float 0x8000000000000000)"),
        ("splat (float -snan(0x1))", "splat (float 0xFFF0000020000000)"),
        ("ret float +nan(0x3FFFFF)", "ret float 0x7FFFFFFFE0000000"),
    ],
)
def test_reals_get_the_spelling_that_every_llvm_reads(newer, older):
    assert for_emulator(newer, None) == older
    assert for_emulator(older, None) == older


def test_names_and_strings_stay():
    line = '%x.1.5 = call ninf float @a-inf.2.0(float nofpclass(nan inf) %f0x1), c"float 0.1"'
    assert for_emulator(line, None) == line


def test_a_kernel_from_tritons_cache_is_placed_where_its_source_is_now():
    ir = (
        "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)\n"
        '!1 = !DIFile(filename: "k.py", directory: "/old")\n'
        '!2 = !DIFile(filename: "helper.py", directory: "/lib")'
    )
    assert for_emulator(ir, "/né/k.py").split("\n")[1:] == [
        '!1 = !DIFile(filename: "/n\\C3\\A9/k.py", directory: "")',
        '!2 = !DIFile(filename: "/lib/helper.py", directory: "")',
    ]

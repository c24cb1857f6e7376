import pytest

from hipclaim.engine.architectures import ARCHITECTURES, architecture_meant, part_meant


def test_gfx9_is_64_lanes_wide_and_other_gpus_32():
    gpus = [each for each in ARCHITECTURES.values() if each.family != "Host"]
    assert all(gpu.wave_size == (64 if gpu.name.startswith("gfx9") else 32) for gpu in gpus)


@pytest.mark.parametrize(
    ("arch", "kib"), [("gfx942", 64), ("gfx950", 160), ("gfx1250", 320), ("sm_90", 48)]
)
def test_a_target_has_its_architectures_shared_memory(arch, kib):
    assert ARCHITECTURES[arch].target("linux").max_shared_bytes == kib * 1024


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        *[(slip, "gfx942") for slip in ("GFX942", "gfx 942", "gxf942", "gfx9422", "mi300x")],
        *[(slip, "sm_90") for slip in ("sm90", "SM_90", "sm_9.0", "compute_90", "h100")],
        ("mi455x", "gfx1250"),
        ("gfx94O", "gfx940"),
        ("gfxl100", "gfx1100"),
        ("host_wave64", "host-wave64"),
        *[(new, None) for new in ("gfx1251", "gfx90c", "sm_121", "sm_90a", "cpu", "gfx942-tf32")],
    ],
)
def test_a_slip_is_told_from_a_new_architecture(word, meant):
    assert architecture_meant(word) == part_meant(word) == meant


def test_a_part_of_a_name_may_be_a_family_or_a_product():
    parts = ("gfx9", "gfx13", "sm_", "wave64", "MI300X", "NVIDIA H100", "gfx942:xnack-", " CPU")
    assert [part for part in parts if part_meant(part)] == []
    assert [part_meant(slip) for slip in ("gfx11X", "GFX9")] == ["gfx11", "gfx9"]


def test_the_host_device_agrees_with_the_table(host):
    assert host.target == ARCHITECTURES["host-wave64"].target(host.target.platform)

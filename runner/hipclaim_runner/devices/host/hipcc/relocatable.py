"""Device code from -fgpu-rdc, which the host's linker joins together with the host's own."""

import re
from pathlib import Path
from typing import Any

from hipclaim_runner.devices.compile.rtc import elf_file


def handles(ir: str) -> str:
    """The host's side leaves these for the GPU's linker to define."""
    units = re.findall(r"^@__hip_cuid_(\w+) =", ir, re.MULTILINE)
    return "".join(f"@__hip_gpubin_handle_{unit} = hidden global ptr null\n" for unit in units)


def renaming(device_object: Path) -> list[str | Path]:
    """A command. Both sides have a function of one name, and neither may get the other's."""
    table: Any = elf_file(device_object.read_bytes()).get_section_by_name(".symtab")
    names = (
        symbol.name
        for symbol in table.iter_symbols()
        if symbol["st_other"]["visibility"] == "STV_HIDDEN"
        and not symbol.name.startswith(("hipclaim.", "__hip_fatbin_", "__hip_gpubin_"))
    )
    listing = device_object.with_suffix(".names")
    listing.write_text("".join(f"{name} {name}.device\n" for name in names), encoding="utf-8")
    return ["objcopy", f"--redefine-syms={listing}", device_object]

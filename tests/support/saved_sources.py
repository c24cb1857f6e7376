"""A source and its headers, as an editor on Windows might save them."""

FILES = {
    "src/k.hip": '#include "near.h"\n#include <far.h>\n__global__ void k(int* o) { *o = A * B; }\n',
    "src/near.h": "#pragma once\n// Caf\N{LATIN SMALL LETTER E WITH ACUTE}\n#define A \\\n  7\n",
    "inc/far.h": '#include "../src/near.h"\n#define B 6\n',
}


def saved(tmp_path, encoding="utf-8-sig"):
    """The arguments of a compile whose kernel `k` stores 42."""
    folder = tmp_path / "my n\N{LATIN SMALL LETTER O WITH STROKE}rse kernels"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding, newline="\r\n")
    return folder / "src/k.hip", None, [folder / "inc"]

"""The architectures that hipclaim knows by name. A lane or a claim may name any other."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from hipclaim.engine.device import Target
from hipclaim.util.errors import FieldError
from hipclaim.util.spelling import closest, letters, mistyped

PLATFORMS = ("linux", "windows")
# How the vendors name their targets, those to come included; and how such a name may start.
_NAME = re.compile(r"gfx([6-9]|1\d)\d[0-9a-f]|sm_\d{2,3}[af]?")
_START = re.compile(r"gfx(([6-9]|1\d?)\d?)?|sm_\d?")


@dataclass(frozen=True)
class Architecture:
    name: str
    family: str  # Its first word is the product line, by which the overview groups targets.
    products: str
    wave_size: int  # RDNA can also run 64 wide, but HIP compiles for 32.
    # For one block. RDNA's 128 is for a pair of compute units; NVIDIA's more is by opting in.
    shared_kib: int

    def target(self, platform: str) -> Target:
        """Its limits, for use where there is no device to ask."""
        return gpu_target(self.name, platform, self.wave_size, self.shared_kib * 1024)


def gpu_target(name: str, platform: str, wave_size: int, shared_bytes: int) -> Target:
    """With its vendor's limits on a launch."""
    deepest_block, most_rows = (1024, 65536) if name.startswith("gfx") else (64, 65535)
    return Target(
        name,
        platform,
        wave_size,
        max_block=(1024, 1024, deepest_block),
        max_grid=(2**31 - 1, most_rows, most_rows),
        max_shared_bytes=shared_bytes,
    )


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("gfx908", "CDNA 1", "Instinct MI100", 64, 64),
        Architecture("gfx90a", "CDNA 2", "Instinct MI210, MI250, MI250X", 64, 64),
        Architecture("gfx942", "CDNA 3", "Instinct MI300A, MI300X, MI325X", 64, 64),
        Architecture("gfx950", "CDNA 4", "Instinct MI350X, MI355X", 64, 160),
        Architecture("gfx1030", "RDNA 2", "Radeon RX 6800, RX 6900 XT, PRO W6800", 32, 64),
        Architecture("gfx1100", "RDNA 3", "Radeon RX 7900 XT, RX 7900 XTX, PRO W7900", 32, 64),
        Architecture("gfx1101", "RDNA 3", "Radeon RX 7700 XT, RX 7800 XT", 32, 64),
        Architecture("gfx1102", "RDNA 3", "Radeon RX 7600, RX 7600 XT", 32, 64),
        Architecture("gfx1103", "RDNA 3", "Radeon 780M", 32, 64),
        Architecture("gfx1150", "RDNA 3.5", "Radeon 890M (Strix Point)", 32, 64),
        Architecture("gfx1151", "RDNA 3.5", "Radeon 8060S (Strix Halo)", 32, 64),
        Architecture("gfx1152", "RDNA 3.5", "Radeon graphics of Krackan", 32, 64),
        Architecture("gfx1153", "RDNA 3.5", "Radeon 820M", 32, 64),
        Architecture("gfx1200", "RDNA 4", "Radeon RX 9060, RX 9060 XT", 32, 64),
        Architecture("gfx1201", "RDNA 4", "Radeon RX 9070, RX 9070 XT", 32, 64),
        Architecture("gfx1250", "CDNA", "Instinct MI450, MI450X, MI455X", 32, 320),
        Architecture("sm_75", "NVIDIA Turing", "T4, GeForce RTX 20", 32, 48),
        Architecture("sm_80", "NVIDIA Ampere", "A100, A30", 32, 48),
        Architecture("sm_86", "NVIDIA Ampere", "A10, A40, GeForce RTX 30", 32, 48),
        Architecture("sm_89", "NVIDIA Ada", "L4, L40, GeForce RTX 40", 32, 48),
        Architecture("sm_90", "NVIDIA Hopper", "H100, H200", 32, 48),
        Architecture("sm_100", "NVIDIA Blackwell", "B200", 32, 48),
        Architecture("sm_120", "NVIDIA Blackwell", "GeForce RTX 50", 32, 48),
        Architecture("host-wave64", "Host", "A CPU that runs HIP source, 64 lanes wide", 64, 64),
        Architecture("host-wave32", "Host", "A CPU that runs HIP source, 32 lanes wide", 32, 64),
    )
}


def architecture_meant(word: str) -> str | None:
    """What a word is a typo for, such as `gfx94O`, `sm90` or `MI300X`. None if it may be new."""
    if word in ARCHITECTURES or _NAME.fullmatch(word):
        return None
    tidied = _tidied(word)
    if _NAME.fullmatch(tidied):
        return tidied
    return _by_product(word) or mistyped(word, ARCHITECTURES)


def refuse_misspelt_architecture(word: str, field: str) -> None:
    """Its features, after a colon, are not looked at."""
    if meant := architecture_meant(word.partition(":")[0]):
        raise FieldError(field, f"unknown architecture {word!r} (did you mean {meant!r}?)")


def nearest_architecture(word: str, choices: Collection[str] = ARCHITECTURES) -> str | None:
    """A freer guess, for a name that has been of no use: `942`, `MI300` or `gfx924` too."""
    name = word.partition(":")[0].strip()
    guesses = (name, architecture_meant(name), f"gfx{name}", f"sm_{name}", _by_product(f"{name}X"))
    return next((guess for guess in guesses if guess in choices), closest(name, sorted(choices)))


def likely_arch(word: str, choices: Collection[str] = ARCHITECTURES) -> str:
    """That guess as the tail of a message. Nothing for a known name, with or without features."""
    meant = nearest_architecture(word, choices)
    return f" (did you mean {meant!r}?)" if meant not in (None, word.partition(":")[0]) else ""


def part_meant(word: str) -> str | None:
    """The same for a part of an architecture's or a device's name, such as `gfx11` or `MI300X`."""
    name, colon, features = word.partition(":")
    is_product = _by_product(name) and not name.islower()  # A device's name has its model.
    if is_product or _START.fullmatch(name) or any(name in known for known in ARCHITECTURES):
        return None
    start = _tidied(name).rstrip("x")  # Tiers have wildcards, such as gfx11X; a part needs none.
    meant = start if _START.fullmatch(start) else architecture_meant(name)
    return meant + colon + features if meant else None


def _tidied(word: str) -> str:
    """With the case, the punctuation and the digits that the vendors use."""
    if not (match := re.fullmatch(r"(gfx|sm|compute)(\w{1,5})", letters(word))):
        return word
    return ("gfx" if match[1] == "gfx" else "sm_") + match[2].translate(str.maketrans("oil", "011"))


def _by_product(word: str) -> str | None:
    """A model, such as H100, may stand alone or in a device's whole name."""
    models = re.findall(r"\b[A-Z]+\d+[A-Z]?\b", word.upper())
    for known in ARCHITECTURES.values():
        products = known.products.upper().replace(",", "").split()
        if any(model in products for model in models):
            return known.name
    return None

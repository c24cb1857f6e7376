import json
import random
from itertools import product
from pathlib import Path

import pytest

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.engine.architectures import PLATFORMS
from hipclaim.util.errors import FileError
from hipclaim.util.files import write_text

SWEEP, SINGLE = Path("support.json"), Path("v1.2.support.json")


def canonical(claims):
    return json.dumps({"claims": claims, "version": 1}, indent=2, sort_keys=True) + "\n"


def test_a_missing_sidecar_has_no_claims(tmp_path):
    assert list(Sidecar.read(tmp_path / SWEEP)) == []


@pytest.mark.parametrize("case", ["é", '"\\', "\ud800"])
def test_any_id_is_escaped_as_json_does(case):
    sidecar = Sidecar(SWEEP).changed(add=[Claim("E", case, "gfx942", "linux")])
    groups = [{"cases": [case], "support": {"gfx942": ["linux"]}}]
    assert sidecar.canonical_text() == canonical({"E": groups})


def test_cases_are_grouped_by_support_and_ordered_by_first_id():
    claims = [Claim("E", case, "gfx942", "linux") for case in "cab"]
    sidecar = Sidecar(SWEEP).changed(add=[*claims, Claim("E", "b", "gfx942", "windows")])
    groups = [
        {"cases": ["a", "c"], "support": {"gfx942": ["linux"]}},
        {"cases": ["b"], "support": {"gfx942": ["linux", "windows"]}},
    ]
    assert sidecar.canonical_text() == canonical({"E": groups})
    assert sidecar.changed(remove=list(sidecar)).canonical_text() == canonical({})


def test_a_single_graphs_claim_goes_by_its_stem_and_matches_exactly():
    text = canonical({"hipkernel:a": {"gfx942": ["linux"]}})
    sidecar, claim = (
        Sidecar.parse(json.loads(text), SINGLE),
        Claim("hipkernel:a", "v1.2", "gfx942", "linux"),
    )
    assert (list(sidecar), sidecar.canonical_text()) == ([claim], text)
    assert claim in sidecar
    assert claim._replace(arch="gfx94") not in sidecar
    assert claim._replace(platform="windows") not in sidecar


@pytest.mark.parametrize(
    ("path", "document", "message"),
    [
        (SINGLE, {"version": 2, "claims": {}}, "version"),
        (SINGLE, {"version": 1, "claim": {}}, "did you mean 'claims'"),
        (SINGLE, {"version": 1, "claims": {"E": {"gfx942": ["Linux"]}}}, "did you mean 'linux'"),
        (SINGLE, {"version": 1, "claims": {"E": {"gfx942:xnack-": []}}}, "first colon"),
        (SINGLE, {"version": 1, "claims": {"E": []}}, "claims.E: expected `object`"),
        (SWEEP, {"version": 1, "claims": {"E": {}}}, "claims.E: expected `array`"),
        (SWEEP, {"version": 1, "claims": {"E": [{"cases": []}]}}, "`support`"),
        (SWEEP, {"version": 1, "claims": {"E": [{"case": []}]}}, "unknown field `case`"),
    ],
)
def test_a_bad_sidecar_names_its_field(path, document, message):
    with pytest.raises(FileError, match=f"support.json: .*{message}"):
        Sidecar.parse(document, path)


def test_any_set_of_claims_has_one_text_that_reads_back():
    generator = random.Random(0)
    words = ["a", "B", "é", 'q"\\', "10", "9", "😀", "x, y", "{[", "\n"]
    for _ in range(300):
        claims = [
            Claim(*generator.choices(words, k=3), generator.choice(PLATFORMS))
            for _ in range(generator.randrange(40))
        ]
        text = Sidecar(SWEEP).changed(add=claims).canonical_text()
        assert text == Sidecar(SWEEP).changed(add=reversed(claims)).canonical_text()
        assert text == canonical(json.loads(text)["claims"])
        read = Sidecar.parse(json.loads(text), SWEEP)
        assert (set(read), read.repeated) == (set(claims), ())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [SWEEP, SINGLE])
def test_a_file_holds_what_a_set_would_after_any_changes(tmp_path, name, seed):
    generator, path, held = random.Random(seed), tmp_path / name, set()
    cases = ["a", "B", "é", "10", "9"] if name == SWEEP else ["v1.2"]
    possible = list(map(Claim._make, product(["E", "f:g"], cases, ["gfx942", "sm_90"], PLATFORMS)))
    for _ in range(25):
        add, remove = (generator.sample(possible, generator.randrange(6)) for _ in range(2))
        held = (held | set(add)) - set(remove)
        text = Sidecar.read(path).changed(add, remove).canonical_text()
        write_text(path, text)
        encoding = generator.choice(["utf-8", "utf-8-sig", "utf-16"])
        saved = json.dumps(json.loads(path.read_bytes()), indent=generator.choice([None, 1]))
        path.write_text(saved, encoding, newline=generator.choice(["\n", "\r\n"]))
        read = Sidecar.read(path)
        assert (set(read), read.canonical_text()) == (held, text)

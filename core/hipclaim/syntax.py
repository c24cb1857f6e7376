"""Where a JSON or TOML text goes wrong, and what its writer is likely to have meant."""

import json
import re

_CONFLICT = re.compile(r"^(<{7}|={7}|>{7})", re.MULTILINE)
_TOML_PLACE = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)

# By what stands at the place of the error. The first that matches is given.
_SLIPS_IN_EITHER = {
    "[\u201c\u201d\u2018\u2019]": 'replace the curly quotes by straight ones (")',
    "[\u00a0\u202f\u200b\ufeff]": "replace the invisible character there by a plain space",
}
_JSON_SLIPS = _SLIPS_IN_EITHER | {
    r"//|/\*|#": "JSON has no comments",
    "'": 'JSON takes double quotes ("), not single ones',
    r"(True|False|None)\b": "write true, false or null",
    r"\\": "write each backslash twice, or use / in a path",
}
_TOML_SLIPS = _SLIPS_IN_EITHER | {
    r"//|/\*|;": "a comment starts with #",
    r"(True|False)\b": "write true or false",
    ":": "write = between a key and its value",
    r",\s*(#|$)": "remove the trailing comma",
}
_CUT_SHORT = "the text ends too soon: it is cut short, or a bracket or a quote is not closed"
_MISSING_COMMA = "a comma or a closing bracket is missing before it"


def json_slip(error: json.JSONDecodeError, first_line: int = 1) -> str:
    place = f"line {first_line - 1 + error.lineno}, column {error.colno}"
    return f"is not JSON at {place}: {_json_meaning(error)}"


def _json_meaning(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not before and not after:
        return "the file is empty"
    if _CONFLICT.search(error.doc):
        return "a merge conflict is unresolved"
    if not after or error.msg.startswith("Unterminated string"):
        return _CUT_SHORT
    # From 3.13, Python points at the comma itself.
    if re.match(r",\s*[]}]", after) or (before.endswith(",") and after.startswith(("]", "}"))):
        return "remove the trailing comma"
    if meaning := _first_match(_JSON_SLIPS, after):
        return meaning
    if after.startswith("\n"):
        return "the closing quote is missing, or is a curly one"
    if error.msg.startswith("Expecting ','"):
        return _MISSING_COMMA
    if error.msg.startswith(("Expecting value", "Expecting property")) and after[0].isalpha():
        return "put the word in double quotes"
    if error.msg.startswith("Extra data"):
        return "the document has ended before it; look for a bracket too many"
    return error.msg.removesuffix(" at")


def toml_slip(error: ValueError, text: str) -> str:
    # Before 3.14, `tomllib` gives the place in its message alone.
    if not (parts := _TOML_PLACE.fullmatch(str(error))):
        return f"is not TOML: {error}"
    lines = text.split("\n")
    line, column = int(parts[2] or len(lines)), int(parts[3] or len(lines[-1]) + 1)
    if _CONFLICT.search(text):
        meaning = "a merge conflict is unresolved"
    elif not parts[2]:
        meaning = f"{parts[1]}; {_CUT_SHORT}"
    else:
        meaning = _toml_meaning(parts[1], lines[line - 1], column - 1)
    return f"is not TOML at line {line}, column {column}: {meaning}"


def _toml_meaning(message: str, line: str, at: int) -> str:
    before, after = line[:at].rstrip(), line[at:]
    if meaning := _first_match(_TOML_SLIPS, after):
        return meaning
    if before.endswith(",") and after.startswith("}"):
        return "remove the trailing comma"
    if message.startswith(("Unclosed array", "Unclosed inline table")):
        return _MISSING_COMMA
    if message.startswith(("Unescaped", "Invalid hex")):
        return "write each backslash twice, or use / in a path"
    if message.startswith("Illegal character") and not after:
        return "the closing quote is missing, or is a curly one"
    if message.startswith("Invalid value") and after.strip():
        return "put the text in double quotes"
    if message.startswith("Cannot overwrite"):
        return "this key is given twice"
    return message


def _first_match(slips: dict[str, str], text: str) -> str | None:
    return next((meaning for pattern, meaning in slips.items() if re.match(pattern, text)), None)

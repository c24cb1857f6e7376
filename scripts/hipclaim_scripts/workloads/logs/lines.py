"""Finding the commands in a log, a script or a bug report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hipclaim.util.errors import HipclaimError
from hipclaim.util.limits import MAX_COMMAND_WORDS
from hipclaim_scripts.workloads.logs.api_calls import NO_COMMAND, ApiCalls
from hipclaim_scripts.workloads.logs.miopen import LOGGERS, MIOPEN
from hipclaim_scripts.workloads.logs.passage import Doubt, Passage
from hipclaim_scripts.workloads.logs.text import lines, without_prefix
from hipclaim_scripts.workloads.logs.tool import Log, Tool
from hipclaim_scripts.workloads.logs.tools import LOG_SIGNS, LOGS, OTHER_PROGRAMS, TOOLS
from hipclaim_scripts.workloads.logs.words import (
    FLAG,
    NUMERIC,
    OMISSION,
    cleaned,
    joined,
    split,
)

_BY_PROGRAM = {tool.program.lower(): tool for tool in TOOLS}
_NAMES = re.compile("|".join([*_BY_PROGRAM, OTHER_PROGRAMS]))
_PROGRAM = re.compile(
    rf"(?P<program>(?a:{_NAMES.pattern}))(?:\.exe)?"
    r"(?:[\"'`]?[:,]?(?!\S)|(?=\\$)|(?<=-bench)(?=[;|&>]))",
    re.IGNORECASE,
)
# Lists of problems often leave the program's name out.
_BASE_ALONE = re.compile(r"(?<![-\w/.=])\w++(?=[\"',]*\s+[\"']?-|\s*\\?$)")
# What the libraries' trace and profile logs write of a call, where that computes something.
_CALL = re.compile(
    r"roc(?:blas|solver|sparse)_(?!create|destroy|[gs]et_|query|start|stop|is_|log_)\w{1,80}"
    r"(?=,\w,|,(?:[^\s,]*,){0,9}-?\d| \(\w+: |\"?, \w+: )"
    r"|rocfft_plan_create(?=,\S)|rocblaslt_matmul(?=\])|function: matmul(?=, )"
)
_SENTENCE = re.compile(r"(?:^|\s)[A-Za-z']+,? [a-z]+,? \S*$")
_SIZE_FLAGS = (
    *({"-H", "-W"}, {"--in_h", "--in_w"}, {"--input", "-y"}, {"--input", "--weights"}),
    {"-m", "-n", "--lda"},
)
_SIZE_FLAG = re.compile("-[Hk]|--in|--lda")
_GEMM_SIGN = re.compile(r"\$\{?\w+\}?\"? +-|--trans(?:pose)?[AB]|-f gemm")  # Beside -m, -n and -k.
_TRACE_EVENT = re.compile(r'"cat": ?"cpu_op"')
_RECORDS = [*((log.pattern, log) for log in LOGS), (_TRACE_EVENT, None), (_CALL, None)]
_RECORD_SIGN = re.compile(f"{LOG_SIGNS}|cpu_op")  # Most lines have none, and so cost little.
_LOGGER = re.compile(r"\[(?:LogCmd|Pooling_logging_cmd)")
_NUMBERED_FLAG = re.compile(r"(?<![-\w])(--?[A-Za-z_][-\w]*)[\"',\s]+\d")
_NEARBY = 200  # How many characters before a command can tell something of it.
_WORDS_SHOWN = 9
_NO_PROBLEM = ("-h", "--help", "--version", "-j")  # The last is `make`'s.
_ARGUMENTS = re.compile(r"--?[A-Za-z]\S*[= ]\S|(?:\w+ ){1,3}\d+ ?\d")


class Command(NamedTuple):
    tool: Tool
    words: tuple[str, ...]  # From its base, such as `convfp16`.
    is_logged: bool = False  # So the library wrote it of a call, and no one typed it.
    fault: str = ""  # Why a record in a log could not be read.

    @property
    def name(self) -> str:
        base = self.words[:1] if self.tool.bases.intersection(self.words[:1]) else ()
        return " ".join([self.tool.program, *base]) or "flags with no command"

    def __str__(self) -> str:
        return " ".join([self.tool.program, *self.words])


class Found(NamedTuple):
    line: int
    command: Command
    doubts: Mapping[Doubt, int]
    calls: int = 1


class _Start(NamedTuple):
    tool: Tool
    at: int
    words_at: int  # The same, if the program is not named.


def find_commands(text: str) -> Iterator[Found]:
    """All that states a problem, whether or not it can be converted."""
    passage, recent, api_calls = None, "", ApiCalls()
    for number, line in lines(text):
        api_calls.read(number, line)
        starts = _starts(line, passage)
        before = line[: starts[0].at] if starts else line
        # The program's name shows that the line goes on after the words before it.
        shown = f"{before} {MIOPEN.program}" if starts else line
        is_taken = passage is not None and passage.read(number, shown)
        if not is_taken and _has_sizes(before):
            yield Found(number, Command(Tool(""), tuple(before.split())), {})
        if _RECORD_SIGN.search(line):
            yield from _logged_calls(number, line)
        recent = (recent + before)[-_NEARBY:]
        for start, following in zip(starts, [*starts[1:], None], strict=False):
            yield from _commands_of(passage)
            nearby = line[max(start.at - _NEARBY, 0) : start.at]
            passage = Passage(
                start.tool,
                number,
                prefix=before[:_NEARBY].split(),
                is_inline_code=nearby.count("`") % 2 == 1 or "`" in nearby.rpartition(" ")[2],
                is_in_sentence=bool(_SENTENCE.search(nearby)),
                is_named=start.at < start.words_at,
                is_logged=any(name in recent for name in LOGGERS),
            )
            recent = line[start.words_at : following.at if following else None]
            passage.add(number, recent)
    yield from _commands_of(passage)
    if re.search(f"Command {_LOGGER.pattern}", recent):
        yield Found(number, Command(MIOPEN, (), fault="the log is cut off in this line"), {})
    for number, function in api_calls.without_command():
        yield Found(number, Command(Tool(function), (), fault=NO_COMMAND), {})


def _logged_calls(number: int, line: str) -> Iterator[Found]:
    """Processes that share a log may write several on one line."""
    matches = [(found, log) for pattern, log in _RECORDS for found in pattern.finditer(line)]
    records: list[tuple[re.Match[str], Log | None]] = []
    for found, log in sorted(matches, key=lambda match: match[0].start()):
        if not records or found.start() >= records[-1][0].end():
            records.append((found, log))
    ends = [*(found.start() for found, _ in records[1:]), len(line)]
    for (found, log), end in zip(records, ends, strict=False):
        command, calls = _logged_call(found, log, line[found.start() : end])
        yield Found(number, command, {}, calls)


def _logged_call(record: re.Match[str], log: Log | None, text: str) -> tuple[Command, int]:
    if record.re is _TRACE_EVENT:
        fault = "a profiler's trace is read only from a file of its own"
        return Command(Tool("cpu_op"), (), fault=fault), 1
    if not log:
        return Command(Tool(record[0]), ()), 1
    try:
        words, calls = log.words_of(text)
    except HipclaimError as error:
        return Command(Tool(record.groupdict().get("name") or record[0]), (), fault=str(error)), 1
    return Command(log.tool, tuple(words), is_logged=True), calls


def _commands_of(passage: Passage | None) -> Iterator[Found]:
    if passage and _is_command(passage, words := cleaned(passage.words)):
        command = Command(passage.tool, tuple(words), passage.is_logged)
        if passage.is_too_long:
            fault = f"it has more than the limit of {MAX_COMMAND_WORDS:,} words"
            command = Command(passage.tool, command.words[:_WORDS_SHOWN], fault=fault)
        yield Found(passage.number, command, passage.doubts)


def _starts(line: str, passage: Passage | None) -> list[_Start]:
    programs = _PROGRAM.finditer(line) if _NAMES.search(line.lower()) else ()  # For speed.
    named = [
        _Start(_BY_PROGRAM.get(found["program"].lower()) or Tool(found["program"]), *found.span())
        for found in programs
    ]
    alone = [
        _Start(MIOPEN, found.start(), found.start())
        for found in _BASE_ALONE.finditer(line)
        if found[0] in MIOPEN.bases and not _is_within_command(line, found.start(), passage)
    ]
    return sorted(named + alone, key=lambda start: start.at)


def _is_within_command(line: str, at: int, passage: Passage | None) -> bool:
    """Whether a word such as `conv` follows the program's name, or is a value as in `-m conv`."""
    nearby = line[max(at - _NEARBY, 0) : at].rstrip("\"' \t")
    if passage and not without_prefix(nearby, passage.prefix):
        return passage.lacks_value or (passage.tool is MIOPEN and passage.is_bare)
    words = split(nearby.replace('",', " ").replace("',", " "))[-2:]
    if not words or words[-1].endswith(tuple(",;|&`")):
        return False
    last = words[-1]
    return any(map(FLAG.fullmatch, words)) or last in MIOPEN.bases or bool(_PROGRAM.search(last))


def _is_command(passage: Passage, words: Sequence[str]) -> bool:
    """Whether it gives a problem, and is no mere mention of a program or of an op."""
    flags = [word for word in words if FLAG.fullmatch(word)]
    has_base = bool(words) and words[0] in passage.tool.bases
    if flags and flags[0] in _NO_PROBLEM and not (has_base and flags[0] == "-j"):
        return False
    if not passage.tool.convert:
        return bool(_ARGUMENTS.match(" ".join(words)))
    is_variable = bool(words) and words[0][0] in "$%" and not passage.is_in_sentence
    if passage.is_named and (is_variable or any(map(_LOGGER.search, passage.prefix))):
        return True
    if not words and not passage.tool.bases:  # Something may part it from all its flags.
        return len(passage.doubts) > 1 or passage.number + 1 in passage.doubts.values()
    if passage.is_named and has_base:
        return bool(flags) or _is_command_without_flags(passage, words)
    if _has_sizes(" ".join(words)):
        return True
    if not flags or flags[0] not in words[:2]:
        return False
    if passage.is_named:
        return len(flags) > 1 or (len(words) <= 3 and not passage.is_in_sentence)
    numbered = {
        flag for flag, value in pairwise(words) if FLAG.match(flag) and NUMERIC.fullmatch(value)
    }
    has_size = not numbered.isdisjoint(("-n", "--batchsize", "--input"))
    return has_size or len(numbered) > 1 + passage.is_in_sentence or bool(passage.doubts)


def _is_command_without_flags(passage: Passage, words: Sequence[str]) -> bool:
    """`MIOpenDriver conv` runs the default problem, and is also what prose calls the driver."""
    if len(words) > 1:
        is_omission = OMISSION.match(words[1]) and not passage.is_in_sentence
        return bool(is_omission or joined(words[1]) or NUMERIC.fullmatch(words[1]))
    opens_sentence = any(word.istitle() and word[0].isalpha() for word in passage.prefix[-1:])
    is_in_prose = passage.is_in_sentence or opens_sentence
    return not (is_in_prose or passage.is_inline_code or passage.words[0].endswith("."))


def _has_sizes(text: str) -> bool:
    """Whether it has the flags of a whole problem, as MIOpen's programs or a BLAS's take them."""
    if not _SIZE_FLAG.search(text):
        return False
    flags = set(_NUMBERED_FLAG.findall(text))
    if flags >= {"-m", "-n", "-k"} and _GEMM_SIGN.search(text):
        return True
    return len(flags) >= 4 and any(flags >= sizes for sizes in _SIZE_FLAGS)

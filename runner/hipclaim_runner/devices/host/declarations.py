"""Finds the kernels in preprocessed source, so that one library can hold all the plain ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LITERAL = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)[uUL]?'(?:\\.|[^'\\\n])*'|^[ \t]*#[^\n]*""",
    re.DOTALL | re.MULTILINE,
)
# Braces in a template's arguments, as in `enable_if_t<is_same<A, B>{}>`, open no scope.
_LANDMARK = re.compile(r"(\{\s*\}\s*[>,)&|])|[{};]|\b__global__\b")
_NAMESPACE = re.compile(r"\s*(?:inline\s+)?namespace\b\s*([\w:]*)")
_ATTRIBUTE = re.compile(r"\b__attribute(?:__)?\s*(?=\()|\[\[.*?\]\]")
_NAME = re.compile(r"([\w:]+)\s*(<[^()]*>\s*)?\(")
_C_LINKAGE = '"C"'


@dataclass(frozen=True)
class Declaration:
    namespaces: tuple[str, ...]  # An unnamed one is "".
    own_name: str
    has_c_linkage: bool
    # None for a template, or if the kernel is only declared here.
    parameters: str | None

    @property
    def name(self) -> str:
        """As a GPU knows it."""
        return self.own_name if self.has_c_linkage else self._qualified(self.own_name)

    def alias(self, alias: str) -> tuple[str, str]:
        """Code that tells the kernel from its namesakes, and the name that it then has."""
        code = (
            f"constexpr auto& {alias} = static_cast<void (&)({self.parameters})>({self.own_name});"
        )
        for namespace in reversed(self.namespaces):
            code = f"namespace {namespace} {{ {code} }}"
        return code, self._qualified(alias)

    def _qualified(self, name: str) -> str:
        return "::".join(filter(None, (*self.namespaces, name)))


def kernels_in(preprocessed: str) -> Iterator[Declaration]:
    """In text where `__global__` still stands. It need not be right: the compiler will judge."""
    text = _LITERAL.sub(lambda found: found[0] if found[0] == _C_LINKAGE else " 0 ", preprocessed)
    scopes: list[str] = []  # What came before each brace that is open.
    start = 0
    for mark in _LANDMARK.finditer(text):
        if mark[0] == "__global__":
            if found := _declaration(scopes, text[start : mark.start()], text, mark.end()):
                yield found
        elif not mark[1]:
            if mark[0] == "{":
                scopes.append(text[start : mark.start()])
            elif mark[0] == "}":
                del scopes[-1:]
            start = mark.end()


def _declaration(scopes: list[str], before: str, text: str, at: int) -> Declaration | None:
    opened = [_NAMESPACE.search(scope) for scope in scopes if _C_LINKAGE not in scope]
    end = _first_outside_brackets(text, at, "{;")
    head = _without_attributes(" ".join(text[at:end].split()))
    if not all(opened) or not (found := _NAME.search(head)):
        return None
    *qualifiers, own_name = found[1].removeprefix("::").split("::")
    is_plain = text[end : end + 1] == "{" and not re.search(r"\btemplate\b", before)
    return Declaration(
        (*(namespace[1] for namespace in opened if namespace), *qualifiers),
        own_name,
        any(_C_LINKAGE in words for words in (*scopes, before)),
        _parameters(head, found.end()) if is_plain else None,
    )


def _parameters(head: str, at: int) -> str:
    """From `at` to the closing parenthesis, without default values."""
    kept = ""
    while head[(end := _first_outside_brackets(head, at, "=)")) : end + 1] == "=":
        kept += head[at:end]
        at = _first_outside_brackets(head, end, ",)")
    return kept + head[at:end]


def _without_attributes(head: str) -> str:
    while found := _ATTRIBUTE.search(head):
        end = found.end()
        if not found[0].startswith("["):
            end = _first_outside_brackets(head, end + 1, ")") + 1
        head = f"{head[: found.start()]} {head[end:]}"
    return head


def _first_outside_brackets(text: str, start: int, wanted: str) -> int:
    depth = 0
    for at in range(start, len(text)):
        if depth == 0 and text[at] in wanted:
            return at
        depth += (text[at] in "([{") - (text[at] in ")]}")
    return len(text)

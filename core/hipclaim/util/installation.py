"""Where this hipclaim came from, and how to add to it.

hipclaim is on no package index, so nothing here asks pip for it by name: whoever took that name
would answer.
"""

import json
import re
import shlex
import sys
from importlib.metadata import Distribution, distributions
from urllib.parse import urlsplit


def install_command(extra: str) -> str:
    """What installs an extra's packages into the environment that is running."""
    installed = _distribution()
    marker = re.compile(rf"(.+?)\s*;\s*extra == ['\"]{re.escape(extra)}['\"]")
    lines = (installed and installed.requires) or []
    packages = [match[1] for line in lines if (match := marker.fullmatch(line))]
    pip = [sys.executable, "-m", "pip", "install"]
    if not installed or not packages:
        return f"{shlex.join([*pip, f'.[{extra}]'])}, in a checkout of hipclaim"
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # Its environments have no pip.
        pip = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*pip, *packages])


def public_source() -> str | None:
    """What pip on another machine would take for this very hipclaim, if that is known."""
    installed = _distribution()
    try:
        record = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
        url = urlsplit(record["url"])
        if url.scheme == "file" or url.query:  # A query may hold a token.
            return None
        user, _, host = url.netloc.rpartition("@")
        source = url._replace(netloc=f"git@{host}" if user == "git" else host).geturl()
        if vcs := record.get("vcs_info"):
            source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    except (ValueError, KeyError):
        return None
    folder = record.get("subdirectory")
    return f"{source}#subdirectory={folder}" if folder else str(source)


def _distribution() -> Distribution | None:
    return next(iter(distributions(name="hipclaim")), None)

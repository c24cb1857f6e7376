"""Making a folder of bundles whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hipclaim.errors import FileError


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Gives a hidden folder to fill, which suites ignore. It takes this name once it is whole."""
    hidden = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield hidden
        hidden.rename(folder)
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror}") from None
    finally:
        shutil.rmtree(hidden, ignore_errors=True)

"""The folder that holds compiled code.

It is named by a hash of every kernel source and of the CPU, and each file by a hash of what was compiled, so
one name never stands for two kinds of code. Files appear by atomic renames, which makes the folder safe for
several processes at once. Each starts with a checksum, because damaged machine code kills the process.
"""

import hashlib
import os
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numba
import platformdirs
from numba.core.registry import cpu_target

DIGEST_LENGTH = 20
PACKAGE = Path(__file__).parents[1]
COMPILED = ("jit", "numerics", "kernels")  # the packages whose source becomes machine code


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:DIGEST_LENGTH]


@cache
def folder() -> Path:
    """Within `$SALTUS_CACHE_DIR`, or the user's cache folder."""
    sources = (path.read_bytes() for name in COMPILED for path in sorted((PACKAGE / name).rglob("*.py")))
    cpu = cpu_target.target_context.codegen().magic_tuple()
    compiler = repr((sys.version, numba.__version__, llvmlite.__version__, cpu)).encode()
    root = os.environ.get("SALTUS_CACHE_DIR") or platformdirs.user_cache_dir("saltus")
    return Path(root, digest(compiler, *sources)).absolute()


def read(name: str) -> bytes | None:
    """What was written under this name, or None if it is missing, unreadable or damaged."""
    try:
        stored = (folder() / name).read_bytes()
    except OSError:
        return None
    content = stored[DIGEST_LENGTH:]
    return content if stored.startswith(_checksum(name, content)) else None


def write(name: str, content: bytes) -> None:
    """Where the folder is read-only or full, nothing is kept, and the next process compiles again."""
    draft = folder() / f"{uuid.uuid4().hex}.draft"  # tempfile's would be closed to other users
    try:
        folder().mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(name, content) + content)
        draft.replace(folder() / name)
    except OSError:
        with suppress(OSError):
            draft.unlink()


def is_writable() -> bool:
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
    return folder().is_dir() and os.access(folder(), os.W_OK | os.X_OK)


def _checksum(name: str, content: bytes) -> bytes:
    return digest(name.encode(), content).encode()

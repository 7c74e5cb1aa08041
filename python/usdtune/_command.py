"""Runs the binary that was installed with this package."""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import files
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]
Scalar = StrPath | int | float
Option = Scalar | Iterable[Scalar] | Mapping[str, Scalar] | None

# These take their items as one value; every other option is repeated.
_JOINED = {"gravity"}
_SECONDS_TO_CLEAN_UP = 5


class Error(Exception):
    """A command could not run. The message names the file, the place and the remedy."""

    @property
    def code(self) -> str:
        """A stable name for the kind of error, such as `missing-layer`; `usage` for bad options."""
        codes = re.findall(r"^error\[([\w-]+)\]", str(self), re.MULTILINE)
        if codes:
            return str(codes[-1])
        return "usage" if str(self).startswith("error:") else "crashed"


@functools.cache
def executable() -> Path:
    """The `usdtune` binary, which need not be on the PATH."""
    name = "usdtune" + (sysconfig.get_config_var("EXE") or "")
    recorded = [Path(str(file.locate())) for file in files("usdtune") or [] if file.name == name]
    # `pip install --target` moves the binary after it has recorded it.
    for path in [*recorded, Path(__file__).parent.parent / "bin" / name]:
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError("the usdtune binary is missing: install the package again")


def _text(value: Scalar) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _flags(options: Mapping[str, Option]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or isinstance(value, bool):
            yield from [flag] if value else []
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={_text(item)}" for key, item in value.items())
        elif isinstance(value, (str, os.PathLike)) or not isinstance(value, Iterable):
            yield f"{flag}={_text(value)}"
        elif name in _JOINED:
            yield f"{flag}={','.join(map(_text, value))}"
        else:
            yield from (f"{flag}={_text(item)}" for item in value)


def _complete(arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [str(executable()), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            out, err = process.communicate()
        except BaseException:
            # A notebook interrupts only Python. Unlike a kill, this lets the command tidy up.
            process.terminate()
            try:
                process.communicate(timeout=_SECONDS_TO_CLEAN_UP)
            except subprocess.TimeoutExpired:
                process.kill()
            raise
    if process.returncode not in (0, 1):
        start = max(err.rfind("\nerror["), 0)
        raise Error(err[start:].strip() or f"usdtune ended with status {process.returncode}")
    print(err, end="", file=sys.stderr)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(command: str, *arguments: Scalar, **options: Option) -> subprocess.CompletedProcess[str]:
    """Runs any command, as in `run("convert", "bag", stage="robot.usda").stdout`.

    The result's `returncode` is 0 for yes and 1 for no. Warnings also go to `sys.stderr`, unless
    `quiet=True`.
    """
    return _complete([command, *_flags(options), *map(_text, arguments)])


def run_json(
    command: str, paths: Sequence[StrPath], options: Mapping[str, Option]
) -> dict[str, Any]:
    done = _complete([command, *_flags(options), "--format=json", "--", *map(_text, paths)])
    result: dict[str, Any] = json.loads(done.stdout)
    return result

"""Runs the real `usdtune`, and finds the public robots and recordings."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from reference.recording import Recording

CHECKOUT = Path(__file__).resolve().parents[3]
# Not a measure of speed: it turns a hang into a failure.
PATIENCE_SECONDS = 900


def data_folder() -> Path:
    """USDTUNE_DATA, or else `shared` beside the checkout."""
    folder = Path(os.environ.get("USDTUNE_DATA", CHECKOUT.parent / "shared")).resolve()
    if not (folder / "robots" / "INDEX.txt").is_file():
        raise FileNotFoundError(f"no robots/INDEX.txt in {folder}: set USDTUNE_DATA")
    return folder


@dataclass(frozen=True)
class Usdtune:
    path: Path

    @classmethod
    def find(cls) -> Self:
        """USDTUNE_BIN, or else the checkout's release build."""
        path = Path(os.environ.get("USDTUNE_BIN", CHECKOUT / "target/release/usdtune")).resolve()
        if not path.is_file():
            raise FileNotFoundError(f"no {path}: run `cargo build --release` or set USDTUNE_BIN")
        return cls(path)

    def __call__(
        self, *arguments: object, status: int | None = 0, cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Fails on any other exit status than `status`; `None` takes both yes (0) and no (1)."""
        command = [str(self.path), *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=cwd, timeout=PATIENCE_SECONDS
        )
        if done.returncode not in ((0, 1) if status is None else (status,)):
            raise AssertionError(
                f"exit status {done.returncode} from {shlex.join(command)}\n"
                f"{done.stderr[-4000:]}{done.stdout[-4000:]}"
            )
        return done

    def json(self, *arguments: object, status: int | None = 0) -> Any:
        return json.loads(self(*arguments, "--format", "json", status=status).stdout)

    def simulate(self, stage: Path, telemetry: Path, *options: object) -> Recording:
        done = self("simulate", "--stage", stage, "--telemetry", telemetry, *options)
        return Recording.parse(done.stdout)

    def fit(
        self, stage: Path, telemetry: Path, out: Path, *options: object, status: int | None = 0
    ) -> Any:
        """Returns the run's report."""
        inputs = ("--stage", stage, "--telemetry", telemetry)
        self("fit", *inputs, "--out", out, *options, status=status)
        return json.loads((out / "report.json").read_text())

"""Runs stages in each of the engines' environments."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from reference.binary import CHECKOUT
from reference.recording import Recording

# The option of `tests/engines/python` for each engine, and the loader of `play_stages`.
ENGINES = {
    "newton": ([], "newton"),
    "newton-motors": ([], "newton-motors"),
    "newton-1.6": (["--newton-1.6"], "newton"),
    "isaac-lab": (["--newton-1.6"], "isaac-lab"),
    "isaac-lab-1.9": ([], "isaac-lab"),
    "mujoco": (["--mujoco-usd"], "mujoco"),
}


def play(engine: str, commands: Path, stages: Iterable[Path]) -> dict[Path, Recording | str]:
    """The motion of each stage, or why the engine refuses it. One process runs them all."""
    environment, loader = ENGINES[engine]
    stages = list(stages)
    python = [str(CHECKOUT / "tests/engines/python"), *environment]
    script = ["-m", "reference.play_stages", loader, str(commands), *map(str, stages)]
    # MuJoCo leaves a log in the current folder.
    done = subprocess.run([*python, *script], capture_output=True, text=True, cwd=commands.parent)
    if done.returncode:
        raise AssertionError(done.stderr[-4000:])
    results: dict[Path, Recording | str] = {}
    for stage in stages:
        refusal, motion = stage.with_suffix(".refused"), stage.with_suffix(".csv")
        results[stage] = refusal.read_text() if refusal.exists() else Recording.read(motion)
        refusal.unlink(missing_ok=True)
        motion.unlink(missing_ok=True)
    return results

"""Replays a recording on a stage as MuJoCo's own USD loader reads it, but with `implicitfast`.

Usage: tests/engines/python --mujoco-usd -m reference.mujoco_loader STAGE COMMANDS OUT
"""

import sys
from pathlib import Path

from reference.play_stages import in_mujoco
from reference.recording import Recording


def main(stage: Path, commands: Path, out: Path) -> None:
    in_mujoco(stage, Recording.read(commands), force_implicitfast=True).write(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

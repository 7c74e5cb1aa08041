"""One robot of a crowded scene, beside usd-core; and 2,000 assets applied at once."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from reference.binary import CHECKOUT, Usdtune, data_folder
from reference.crowds import boxes, instance, write_scene
from reference.motion import from_rest, multisine, sample_times

ASSETS = 2000
PEER = """
import sys
from pxr import Usd
mask = Usd.StagePopulationMask([sys.argv[2]])
stage = Usd.Stage.OpenMasked(sys.argv[1], mask)
assert len(list(stage.Traverse(Usd.TraverseInstanceProxies()))) > 20
"""


def measured(*command: object) -> str:
    """Seconds and peak memory of a whole process, by GNU time."""
    timed = ["/usr/bin/time", "--format", "%e %M", *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    seconds, kibibytes = done.stderr.split()[-2:]
    return f"{seconds:>6} s {int(kibibytes) * 1024 / 1e6:5.0f} MB"


def scenes(usdtune: Usdtune, folder: Path) -> None:
    stages = (data_folder() / "robots/INDEX.txt").read_text().split()
    go2 = data_folder() / "robots" / next(stage for stage in stages if "go2" in stage.lower())
    crowds = {
        "200,000 boxes": boxes(200_000) + instance("go2_617", go2),
        "1,000 instances": "".join(instance(f"go2_{n}", go2, n) for n in range(1000)),
    }
    for name, prims in crowds.items():
        for suffix in ("usda", "usdc"):
            scene, robot = write_scene(folder / f"scene.{suffix}", prims), "/World/go2_617"
            own = min(measured(usdtune.path, "inspect", scene, "--robot", robot) for _ in range(3))
            peer = min(measured(sys.executable, "-c", PEER, scene, robot) for _ in range(3))
            print(f"{name:16} {suffix}  usdtune {own}   usd-core {peer}", flush=True)


def many_assets(usdtune: Usdtune, folder: Path) -> None:
    fixture, time = CHECKOUT / "usd-fixtures/layered", sample_times(1.5, 100)
    for seed, name in enumerate(("train.csv", "holdout.csv")):
        command = 0.5 * multisine(time, 1, (0.8, 2.1), seed)
        from_rest(["pivot"], time, 0 * command[0], command).write(folder / name)
        usdtune.simulate(fixture / "real.usda", folder / name).write(folder / name)
    for index in range(ASSETS):
        asset = shutil.copytree(fixture / "hinge", folder / f"assets/{index}")
        (asset / "fit.yaml").write_text(
            "{schema_version: 1, stage: robot.usda, select: [joint_friction, joint_stiffness],"
            " telemetry: ../../train.csv, holdout: ../../holdout.csv}"
        )
    runs = folder / "runs"
    print(f"batch of {ASSETS}", measured(usdtune.path, "batch", folder / "assets", "--out", runs))
    limited = 'ulimit -n 1024 && exec "$0" apply "$1"'
    print(f"apply of {ASSETS}", measured("sh", "-c", limited, usdtune.path, runs))
    states = {run["audit"]["state"] for run in usdtune.json("verify", runs)["runs"]}
    print("verify says", *states)


def main() -> None:
    for part in (scenes, many_assets):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Usdtune.find(), Path(folder))


if __name__ == "__main__":
    main()

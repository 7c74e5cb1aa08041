"""Writes LeRobot datasets with `pyarrow`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reference.recording import Recording

FEATURES = {
    "observation.state": "position",
    "observation.velocity": "velocity",
    "observation.effort": "effort",
    "action": "command",
}


def write_dataset(
    root: Path,
    episodes: Sequence[Recording],
    version: str = "v2.1",
    robot_type: str = "test_arm",
    dtype: str = "float64",
    **options: Any,
) -> Path:
    """Each version names its joints in another of the ways that datasets do."""
    joints = list(episodes[0].joints)
    names = {"v2.0": {"motors": joints}, "v2.1": [joints], "v3.0": [f"{j}.pos" for j in joints]}
    item = pa.from_numpy_dtype(np.dtype(dtype))
    vector = pa.list_(item) if version == "v3.0" else pa.list_(item, len(joints))
    present = {k: v for k, v in FEATURES.items() if not np.isnan(getattr(episodes[0], v)).all()}
    tables = []
    for number, episode in enumerate(episodes):
        rows = len(episode.time)
        columns = {k: pa.array(getattr(episode, v).tolist(), vector) for k, v in present.items()}
        columns |= {
            "observation.images.top": pa.array([{"bytes": b"\x89PNG", "path": "a.png"}] * rows),
            "timestamp": pa.array(episode.time.astype(np.float32)),
            "frame_index": pa.array(np.arange(rows)),
            "episode_index": pa.array(np.full(rows, number)),
        }
        tables.append(pa.table(columns))
    folder = root / "data" / "chunk-000"
    folder.mkdir(parents=True)
    if version == "v3.0":
        # The files part in the middle of an episode.
        whole = pa.concat_tables(tables)
        for number, table in enumerate((whole[: len(whole) // 3], whole[len(whole) // 3 :])):
            pq.write_table(table, folder / f"file-{number:03}.parquet", **options)
    else:
        for number, table in enumerate(tables):
            pq.write_table(table, folder / f"episode_{number:06}.parquet", **options)
    feature = {"dtype": dtype, "shape": [len(joints)], "names": names[version]}
    info = {
        "codebase_version": version,
        "robot_type": robot_type,
        "fps": round(1 / float(np.median(np.diff(episodes[0].time)))),
        "total_episodes": len(episodes),
        "features": dict.fromkeys(present, feature),
    }
    (root / "meta").mkdir()
    (root / "meta" / "info.json").write_text(json.dumps(info))
    return root

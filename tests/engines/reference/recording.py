"""usdtune's native CSV."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
SIGNALS = ("position", "velocity", "effort", "command")


@dataclass(frozen=True)
class Recording:
    """Each signal has a row per sample and a column per joint. An absent column is NaN."""

    joints: tuple[str, ...]
    time: Array
    position: Array
    velocity: Array
    effort: Array
    command: Array

    @classmethod
    def parse(cls, text: str) -> Self:
        header, *rows = csv.reader(line for line in text.splitlines() if not line.startswith("#"))
        columns = dict(zip(header, np.array(rows, dtype=float).T, strict=True))
        time = columns.pop("time")
        joints = tuple(dict.fromkeys(name.rpartition(".")[0] for name in columns))
        absent = np.full(len(time), np.nan)
        signals = {
            signal: np.column_stack([columns.get(f"{joint}.{signal}", absent) for joint in joints])
            for signal in SIGNALS
        }
        return cls(joints, time, **signals)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(path.read_text())

    def write(self, path: Path, comment: str | None = None) -> Path:
        columns = {"time": self.time}
        for index, joint in enumerate(self.joints):
            for signal in SIGNALS:
                values = getattr(self, signal)[:, index]
                if not np.isnan(values).all():
                    columns[f"{joint}.{signal}"] = values
        lines = [] if comment is None else [f"# {comment}"]
        lines.append(",".join(columns))
        lines += [",".join(map(repr, row)) for row in np.column_stack([*columns.values()]).tolist()]
        path.write_text("\n".join(lines) + "\n")
        return path

    def select(self, joints: Sequence[str]) -> Self:
        """Keeps these joints, in this order."""
        order = [self.joints.index(joint) for joint in joints]
        signals = {signal: getattr(self, signal)[:, order] for signal in SIGNALS}
        return replace(self, joints=tuple(joints), **signals)

    def as_measured(self, position_noise: float, velocity_noise: float, seed: int) -> Self:
        """What noisy encoders would report, on a robot that does not measure effort."""
        random = np.random.default_rng(seed)
        return replace(
            self,
            position=random.normal(self.position, position_noise),
            velocity=random.normal(self.velocity, velocity_noise),
            effort=np.full_like(self.effort, np.nan),
        )

    def position_error(self, other: "Recording") -> Array:
        """Matches joints by name; both must have the same joints and times."""
        if sorted(self.joints) != sorted(other.joints):
            raise ValueError(f"different joints: {self.joints} and {other.joints}")
        np.testing.assert_allclose(self.time, other.time, rtol=0, atol=1e-9)
        return self.position - other.select(self.joints).position

    def position_rmse(self, other: "Recording") -> float:
        return float(np.sqrt(np.mean(self.position_error(other) ** 2)))

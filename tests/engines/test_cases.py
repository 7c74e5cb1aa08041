"""Simulated logs that are easily misread, fitted to the values that they were made with."""

import pytest

TRUTH = {
    "joint_stiffness": 20,
    "joint_friction": 0.2,
    "joint_viscous_friction": 0.1,
    "joint_armature": 0.02,
}


def fit(usdtune, data, case, log, out, *options):
    folder = data / "cases" / case
    report = usdtune.fit(folder / "arm.usda", folder / log, out, *options)
    return {entry["name"]: entry["final"] for entry in report["parameters"]}


@pytest.mark.parametrize(
    ("case", "log", "options"),
    [
        ("velocity-target-dropped", "bag1", ()),
        ("csv-name-column-ignored", "log.csv", ()),
        ("gains-on-zero-maxforce", "log.csv", ("--gains", "20,1", "--engine", "newton")),
    ],
)
def test_the_true_values_come_back(usdtune, data, tmp_path, case, log, options):
    values = fit(usdtune, data, case, log, tmp_path, *options)
    for joint in "shoulder", "elbow":
        for kind, truth in TRUTH.items():
            assert values[f"{kind}:{joint}"] == pytest.approx(truth, rel=0.1), (kind, joint)

"""Verdicts and plausible ranges hold on a robot that differs from its asset in unannounced ways."""

import numpy as np
import pytest

from reference import panda
from reference.newton_import import import_robot
from reference.surprises import SURPRISES


@pytest.fixture(scope="module")
def reports(usdtune, data, tmp_path_factory):
    """Of a default fit to each surprise."""
    folder = tmp_path_factory.mktemp("calibration")
    robot = import_robot(panda.panda_stage(data, folder / "true.usda", panda.TRUTH))
    found = {}
    for name, surprise in SURPRISES.items():
        stage = panda.panda_stage(data, folder / f"{name}.usda", surprise.authored())
        train, holdout = (
            surprise.record(robot, seconds, seed).write(folder / f"{name}_{seed}.csv")
            for seconds, seed in ((10, 1), (2, 2))
        )
        found[name] = usdtune.fit(stage, train, folder / name, "--holdout", holdout, status=None)
    return found


def with_truth(report):
    for entry in report["parameters"]:
        if entry["param_type"] in panda.TRUTH:
            yield entry, panda.TRUTH[entry["param_type"]][int(entry["name"][-1]) - 1]


def test_identifiable_values_are_many_and_right(reports):
    values = [pair for report in reports.values() for pair in with_truth(report)]
    assert len(values) == 28 * len(SURPRISES)
    trusted = [(entry, truth) for entry, truth in values if entry["verdict"] == "identifiable"]
    wrong = np.mean([abs(entry["final"] / truth - 1) > 0.25 for entry, truth in trusted])
    low, high = np.array([entry["plausible_range"] for entry, _ in trusted]).T
    truths = np.array([truth for _, truth in trusted])
    covered = np.mean((low <= truths) & (truths <= high))
    print(f"identifiable {len(trusted)}/{len(values)}, wrong {wrong:.2%}, covered {covered:.2%}")
    assert len(trusted) >= 0.5 * len(values)
    assert wrong <= 0.01
    assert covered >= 0.85


@pytest.mark.parametrize("name", [name for name, own in SURPRISES.items() if own.named])
def test_the_surprise_is_named(reports, name):
    report = reports[name]
    terms = [own["term"] for own in report["model"] if own["included"] or "obstacle" in own]
    said = " ".join([*terms, *(finding["message"] for finding in report["findings"])])
    assert SURPRISES[name].named in said


def test_nothing_is_invented(reports):
    assert [own["term"] for own in reports["nothing"]["model"] if own["included"]] == [
        "joint_terms"
    ]
    assert reports["nothing"].get("disturbances", []) == []

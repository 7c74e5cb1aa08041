"""One recording, written in every form by other people's writers, reads and fits alike."""

import csv
import gzip
import json
import sqlite3
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from reference import bags
from reference.binary import CHECKOUT
from reference.datasets import write_dataset
from reference.recording import SIGNALS, Recording

DEMO = CHECKOUT / "usd-fixtures" / "demo"
SOURCE = Recording.read(DEMO / "train.csv")
JOINTS = list(SOURCE.joints)
NUMBERS = np.hstack([SOURCE.position, SOURCE.velocity, SOURCE.command]).tolist()
TITLES = [f"{j}.{signal}" for signal in ("position", "velocity", "command") for j in JOINTS]
IDL = """\
================================================================================
IDL: sensor_msgs/msg/JointState
#include "std_msgs/msg/Header.idl"
module sensor_msgs { module msg {
  @verbatim (language="comment", text="The state (of joints); see \\"name\\".")
  struct JointState {
    std_msgs::msg::Header header;
    sequence<string> name;
    sequence<double> position;
    sequence<double> velocity;
    sequence<double> effort;
  };
}; };
"""


def table(path, header, time=repr, cell=repr, above=(), encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, **dialect)
        writer.writerows([*above, header] if header else above)
        for now, row in zip(SOURCE.time.tolist(), NUMBERS, strict=True):
            writer.writerow([time(now), *map(cell, row)])
    return path


def comma(number):
    return repr(number).replace(".", ",")


def spreadsheet(folder):
    titles = ["Time", *(title.upper() for title in TITLES)]
    above = [["Arm, run 3"], ["Rate", "100"], [], ["# exported"]]
    return table(folder / "a.csv", titles, comma, comma, above, "utf-8-sig", delimiter=";"), None


def utf16(folder):
    return table(folder / "a.txt", ["time", *TITLES], encoding="utf-16", delimiter="\t"), None


def zipped(folder):
    (folder / "a.csv.gz").write_bytes(gzip.compress((DEMO / "train.csv").read_bytes()))
    return folder / "a.csv.gz", None


def dated(folder):
    start = datetime(2025, 12, 31, 23, 59, 50, tzinfo=UTC)
    stamp = lambda now: (start + timedelta(seconds=now)).isoformat()  # noqa: E731
    return table(folder / "a.csv", ["timestamp", *TITLES], stamp), None


def compact(folder):
    titles = [f"{kind}{number}" for kind in ("q", "dq", "cmd") for number in range(1, 5)]
    return table(folder / "a.csv", ["t", *titles]), None


def headerless(folder):
    path = table(folder / "a.csv", None, time=lambda now: round(1000 * now) + 52_000)
    keys = ("position_columns", "velocity_columns", "command_columns")
    columns = {key: list(range(1 + 4 * i, 5 + 4 * i)) for i, key in enumerate(keys)}
    return path, {"time_column": 0, "time_unit": "ms", "joint_names": JOINTS, **columns}


def numpy_text(folder):
    rows = np.column_stack([SOURCE.time, NUMBERS])
    np.savetxt(folder / "a.txt", rows, header=" ".join(["time", *TITLES]))
    return folder / "a.txt", None


def vectors_in_two_files(folder):
    for name, signals in (("state", ("position", "velocity")), ("sent", ("command",))):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            columns = [getattr(SOURCE, signal).tolist() for signal in signals]
            rows = zip(bags.stamps(SOURCE), *columns, strict=True)
            csv.writer(file).writerows([["stamp", *signals], *rows])
    return folder / "state.csv", {"command_file": "sent.csv", "joint_names": JOINTS}


def bag(storage, compression="NONE", commands="state", mapping=None, after=lambda path: path):
    def write(folder):
        entries = bags.entries(SOURCE, commands)
        return after(bags.write_bag(folder / "run", entries, storage, compression)), mapping

    return write


def without_metadata(path):
    (path / "metadata.yaml").unlink()
    return path


def without_definitions(path):
    [file] = path.glob("*.db3")
    database = sqlite3.connect(file)
    database.execute("DROP TABLE message_definitions")
    database.close()
    return file


def split(storage):
    def write(folder):
        entries = list(bags.entries(SOURCE))
        (folder / "run").mkdir()
        for number, start in enumerate(range(0, len(entries), 333)):
            part = bags.write_bag(folder / f"part{number}", entries[start : start + 333], storage)
            [file] = without_metadata(part).iterdir()
            file.rename(folder / "run" / f"run_{number}{file.suffix}")
        return folder / "run", None

    return write


def mcap(compression, **options):
    def write(folder):
        return bags.write_mcap(
            folder / "a.mcap", bags.entries(SOURCE), compression, **options
        ), None

    return write


def mcap_json(folder):
    def as_json(entry):
        state, stamp = entry.message, entry.message.header.stamp
        fields = {
            "header": {"stamp": {"sec": stamp.sec, "nanosec": stamp.nanosec}},
            "name": state.name,
            "position": state.position.tolist(),
            "velocity": state.velocity.tolist(),
        }
        return entry._replace(message=json.dumps(fields).encode())

    return bags.write_mcap(folder / "a.mcap", map(as_json, bags.entries(SOURCE))), None


def lerobot(version, **options):
    return lambda folder: (write_dataset(folder / "set", [SOURCE], version, **options), None)


ARRAY_MAP = {"command_topic": "/arm/commands", "command_joint_names": JOINTS[::-1]}
ISAAC_MAP = {
    "time_topic": None,
    "time_field": "header.stamp",
    **{f"{s}_topic": "/arm/controller_state" for s in ("position", "velocity", "command")},
    "position_fields": ["actual.positions", "feedback.positions"],
    "velocity_fields": ["actual.velocities"],
    "command_fields": ["reference.positions", "desired.positions"],
    "torque_topic": None,
    "torque_fields": ["effort", "torque"],
    "end_effector_pose_topic": None,
    "end_effector_pose_fields": ["pose"],
    "joint_names": JOINTS,
}
TABLES = (spreadsheet, utf16, zipped, dated, compact, headerless, numpy_text, vectors_in_two_files)
FORMS = {
    **{f"csv-{form.__name__}": form for form in TABLES},
    **{f"mcap-bag-{c}": bag("MCAP", c) for c in ("NONE", "FILE", "MESSAGE", "STORAGE")},
    **{f"sqlite-bag-{c}": bag("SQLITE3", c) for c in ("NONE", "FILE", "MESSAGE")},
    "mcap-bag-no-metadata": bag("MCAP", "MESSAGE", after=without_metadata),
    "sqlite-bag-no-metadata": bag("SQLITE3", "FILE", after=without_metadata),
    **{f"split-{storage}": split(storage) for storage in ("MCAP", "SQLITE3")},
    **{
        f"built-in-{kind}": bag("SQLITE3", "NONE", kind, mapping, without_definitions)
        for kind, mapping in (
            ("state", None),
            ("trajectory", None),
            ("controller", None),
            ("array", ARRAY_MAP),
        )
    },
    "isaac-topic-map": bag("MCAP", commands="controller", mapping=ISAAC_MAP),
    **{f"mcap-{c}": mcap(c, chunk_size=20_000) for c in ("NONE", "ZSTD", "LZ4")},
    "mcap-unchunked": mcap("NONE", use_chunking=False),
    "mcap-big-endian": mcap("ZSTD", little_endian=False),
    "mcap-idl": mcap("ZSTD", definitions={"sensor_msgs/msg/JointState": ("ros2idl", IDL)}),
    "mcap-json": mcap_json,
    "lerobot-v2.0": lerobot("v2.0", compression="gzip"),
    "lerobot-v2.1": lerobot("v2.1"),
    "lerobot-v3.0": lerobot("v3.0", compression="zstd", data_page_version="2.0"),
}


@pytest.fixture(params=FORMS)
def form(request, tmp_path):
    """The source's path, and then the options that read it."""
    (tmp_path / "source").mkdir()
    path, mapping = FORMS[request.param](tmp_path / "source")
    if mapping is None:
        return [path]
    (tmp_path / "map.json").write_text(json.dumps(mapping))
    return [path, "--mapping", tmp_path / "map.json"]


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_every_form_converts_to_the_same_numbers(usdtune, form, tmp_path):
    before = contents(tmp_path)
    read = Recording.parse(usdtune("convert", *form, "--stage", DEMO / "arm.usda").stdout)
    assert read.joints == SOURCE.joints
    np.testing.assert_allclose(read.time, SOURCE.time, rtol=0, atol=1e-12)
    for signal in SIGNALS:
        np.testing.assert_array_equal(getattr(read, signal), getattr(SOURCE, signal))
    assert contents(tmp_path) == before


def fitted(usdtune, out, path, *options):
    report = usdtune.fit(DEMO / "arm.usda", path, out, *options, status=None)
    return {(p["prim"], p["param_type"]): p["final"] for p in report["parameters"]}


@pytest.fixture(scope="module")
def native_fit(usdtune, tmp_path_factory):
    return fitted(usdtune, tmp_path_factory.mktemp("fit") / "out", DEMO / "train.csv")


def test_every_form_fits_to_the_same_values(usdtune, form, native_fit, tmp_path):
    assert fitted(usdtune, tmp_path / "out", *form) == pytest.approx(native_fit, rel=1e-6)

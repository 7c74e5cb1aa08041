"""Tables and binary arrays as other programs save them read as the native CSV does."""

import csv
import json
import os
import random
import subprocess
import zipfile
from collections import OrderedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reference import tensors
from reference.binary import CHECKOUT
from reference.recording import SIGNALS, Recording
from reference.tensors import Tensor

ARM = CHECKOUT / "usd-fixtures/demo/arm.usda"
WHOLE = Recording.read(CHECKOUT / "usd-fixtures/demo/train.csv")
SOURCE = Recording(WHOLE.joints, *(getattr(WHOLE, name)[:400] for name in ("time", *SIGNALS)))
TIME, Q, DQ, TARGET = SOURCE.time, SOURCE.position, SOURCE.velocity, SOURCE.command
JOINTS = list(SOURCE.joints)
STAMPS = 1_750_000_000 * 10**9 + np.round(TIME * 1e9).astype(np.int64)
# Forms that name their joints have them in another order than the asset.
NAMES = JOINTS[::-1]
NAMED = {"position": Q[:, ::-1], "velocity": DQ[:, ::-1], "command": TARGET[:, ::-1]}


def indexed(pattern, values):
    return {pattern.format(index): column for index, column in enumerate(np.transpose(values))}


def long_columns():
    seconds, nanoseconds = np.divmod(np.repeat(STAMPS, len(NAMES)), 10**9)
    values = {signal: array.ravel() for signal, array in NAMED.items()}
    return {"sec": seconds, "nanosec": nanoseconds, "joint": NAMES * len(TIME), **values}


def list_columns():
    values = {signal: array.tolist() for signal, array in NAMED.items()}
    return {"time": TIME, "name": [NAMES] * len(TIME), **values}


def plotjuggler_columns():
    """Two topics that take turns, and a controller that numbers its joints its own way."""

    def sparse(values, turn):
        return [value if own == turn else "" for value in values for own in range(2)]

    columns = {"__time": np.repeat(TIME, 2)}
    for title, values in indexed("/arm/state/reference/positions[{}]", NAMED["command"]).items():
        columns[title] = sparse(values, 0)
    for joint in sorted(JOINTS):
        for signal in ("position", "velocity"):
            values = NAMED[signal][:, NAMES.index(joint)]
            columns[f"/joint_states/{joint}/{signal}"] = sparse(values, 1)
    return columns


TEXTS = {
    "long": long_columns(),
    "lists": list_columns(),
    "plotjuggler": plotjuggler_columns(),
    "libfranka": {
        "time": np.round(TIME * 1000).astype(int) + 81_000,
        "success_rate": np.ones(len(TIME)),
        **indexed("state.q[{}]", Q),
        **indexed("state.q_d[{}]", TARGET),
        **indexed("state.dq[{}]", DQ),
        **indexed("cmd.q_d[{}]", 0 * Q),
        **indexed("cmd.tau_J_d[{}]", 0 * Q),
    },
    "rtde": {
        "timestamp": TIME,
        **indexed("target_q_{}", TARGET),
        **indexed("target_qdd_{}", Q + 1),
        **indexed("actual_q_{}", Q),
        **indexed("actual_qd_{}", DQ),
        **indexed("actual_current_{}", Q + 2),
    },
    "rostopic": {
        "%time": STAMPS + np.arange(len(TIME)) % 7 * 10**5,
        "field.header.seq": range(len(TIME)),
        "field.header.stamp": STAMPS,
        "field.header.frame_id": ["base"] * len(TIME),
        **indexed("field.joint_names{}", [NAMES] * len(TIME)),
        **indexed("field.desired.positions{}", NAMED["command"]),
        **indexed("field.actual.positions{}", NAMED["position"]),
        **indexed("field.actual.velocities{}", NAMED["velocity"]),
        **indexed("field.error.positions{}", NAMED["command"] - NAMED["position"]),
    },
}


def convert(usdtune, path, stage=ARM):
    return Recording.parse(usdtune("convert", path, "--stage", stage).stdout)


def assert_is_source(read, tolerance=0):
    assert read.joints == SOURCE.joints
    np.testing.assert_allclose(read.time, TIME, rtol=tolerance, atol=1e-12)
    for signal in SIGNALS:
        np.testing.assert_allclose(getattr(read, signal), getattr(SOURCE, signal), rtol=tolerance)


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize(
    ("separator", "mark", "end"),
    [(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ",", "\r"), (",", ",", "\n"), (" ", ".", "\n")],
)
def test_a_text_reads_alike_in_every_dialect(usdtune, tmp_path, form, separator, mark, end):
    def cell(value):
        return str(value).replace(".", mark) if isinstance(value, float) else value

    # Between spaces, only quotes can show an empty cell.
    quoting = csv.QUOTE_ALL if separator == " " else csv.QUOTE_MINIMAL
    with (tmp_path / "log.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerow(TEXTS[form])
        writer.writerows(map(cell, row) for row in zip(*TEXTS[form].values(), strict=True))
    assert_is_source(convert(usdtune, tmp_path / "log.csv"))


def npz(save=np.savez, **arrays):
    def write(folder):
        save(folder / "log.npz", **arrays)
        return folder / "log.npz"

    return write


def parquet(columns, **options):
    def write(folder):
        pq.write_table(pa.table(columns), folder / "log.parquet", **options)
        return folder / "log.parquet"

    return write


def torch(contents, protocol=2):
    return lambda folder: tensors.save(contents, folder / "log.pt", protocol)


NESTED = {"time": TIME, "robot": {"joint_names": NAMES, "joint_pos": NAMED["position"]}}
NESTED["robot"] |= {"joint_vel": NAMED["velocity"], "joint_pos_target": NAMED["command"]}
BINARIES = {
    "npz": npz(time=TIME, q=Q, qd=DQ, q_des=TARGET),
    "npz-compressed": npz(np.savez_compressed, t=TIME, qpos=Q.T, qvel=DQ.T.copy(), ctrl=TARGET),
    "npz-names": npz(stamp=STAMPS.astype("M8[ns]"), joint_names=NAMES, **NAMED),
    "npz-objects": npz(stamp=STAMPS, joint_names=np.array(NAMES, object), **NAMED),
    "npz-dictionary": npz(data=NESTED),
    "npz-big-endian": npz(
        time=TIME, **{key: v.astype(">f8") for key, v in NAMED.items()}, name=NAMES
    ),
    "parquet-wide": parquet(
        {
            "recorded": pa.array(STAMPS, pa.timestamp("ns", "UTC")),
            **{f"{j}.{s}": v[:, i] for s, v in NAMED.items() for i, j in enumerate(NAMES)},
        },
        row_group_size=150,
    ),
    "parquet-long": parquet(long_columns(), compression="zstd"),
    "parquet-lists": parquet(list_columns(), compression="gzip"),
    "parquet-structs": parquet(
        {
            "time": TIME,
            "joints": [
                [
                    {"name": j, **{s: v[row, i] for s, v in NAMED.items()}}
                    for i, j in enumerate(NAMES)
                ]
                for row in range(len(TIME))
            ],
        }
    ),
    "torch-steps": torch(
        OrderedDict(
            time=TIME.tolist(),
            joint_pos=[Tensor(row[None]) for row in Q],
            joint_vel=Tensor(np.asfortranarray(DQ)),
            joint_pos_target=Tensor(TARGET[:, None]),
            root_pos=Tensor(Q[:, :3]),
        )
    ),
    **{f"torch-numpy-{protocol}": torch(NESTED, protocol) for protocol in (2, 4, 5)},
}


@pytest.mark.parametrize("form", BINARIES)
def test_arrays_read_as_the_native_csv(usdtune, tmp_path, form):
    assert_is_source(convert(usdtune, BINARIES[form](tmp_path)))


def test_paces_dictionary_reads_to_single_precision(usdtune, tmp_path):
    arrays = {"time": TIME, "dof_pos": Q, "dof_vel": DQ, "des_dof_pos": TARGET}
    path = torch({key: Tensor(v.astype("f4")) for key, v in arrays.items()})(tmp_path)
    assert_is_source(convert(usdtune, path), tolerance=1e-7)


def test_the_keys_of_a_mapping_name_arrays(usdtune, tmp_path):
    path = npz(a=TIME * 1000, b=Q, c=DQ, d=TARGET)(tmp_path)
    mapping = {"time_column": "a", "time_unit": "ms", "joint_names": JOINTS}
    mapping |= {"position_columns": "b", "velocity_columns": "c", "command_columns": "d"}
    (tmp_path / "map.json").write_text(json.dumps(mapping))
    done = usdtune("convert", path, "--mapping", tmp_path / "map.json", "--strict")
    assert_is_source(Recording.parse(done.stdout))


def test_nothing_in_a_pickle_is_run(usdtune, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    done = usdtune("convert", torch({"time": Tensor(TIME), "q": Tensor(Q), "x": Call()})(tmp_path))
    assert "`x`" in done.stderr
    assert not (tmp_path / "made").exists()


def test_a_zip_bomb_is_refused(usdtune, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "log.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("q.npy", "w") as entry,
    ):
        header = {"descr": "<f8", "fortran_order": False, "shape": (10 << 20,)}
        np.lib.format.write_array_header_1_0(entry, header)
        entry.write(bytes(80 << 20))
    assert usdtune("convert", tmp_path / "log.npz", status=2).stderr.startswith("error[too-large]")


def test_a_flipped_bit_in_an_array_is_noticed(usdtune, tmp_path):
    path = BINARIES["npz"](tmp_path)
    data = bytearray(path.read_bytes())
    data[data.index(Q[200].tobytes())] ^= 1
    path.write_bytes(data)
    assert usdtune("convert", path, status=2).stderr.startswith("error[damaged]")


@pytest.mark.parametrize("form", ["npz-names", "parquet-long", "parquet-lists", "parquet-wide"])
def test_random_damage_never_crashes(usdtune, tmp_path, form):
    path, dice = BINARIES[form](tmp_path), random.Random(form)
    whole = path.read_bytes()
    refusals = 0
    for _ in range(40):
        # The directory of either format is at its end.
        data = bytearray(whole)
        data[-dice.randrange(1, 1500)] = dice.randrange(256)
        path.write_bytes(data)
        done = subprocess.run([usdtune.path, "convert", path], capture_output=True, timeout=60)
        assert done.returncode == 0 or (done.returncode == 2 and b"help:" in done.stderr)
        refusals += done.returncode == 2
    assert refusals > 0


@pytest.mark.parametrize(
    ("case", "file", "has_commands"),
    [
        ("csv-name-column-ignored", "log.csv", True),
        ("csv-bracket-index-header", "log.csv", True),
        ("csv-long-format", "log.csv", False),
        ("csv-rtde", "rtde.csv", True),
        ("binary-logs-refused", "log.npz", True),
        ("binary-logs-refused", "log.parquet", False),
    ],
)
def test_a_collected_log_has_its_joints_where_they_were(usdtune, data, case, file, has_commands):
    folder = data / "cases" / case
    read = convert(usdtune, folder / file, folder / "arm.usda")
    assert (read.joints, len(read.time)) == (("shoulder", "elbow"), 1200)
    assert read.time[400] - read.time[0] == pytest.approx(2)
    np.testing.assert_allclose(read.position[400], [-0.0654, 0.0806], atol=1e-4)
    assert np.isfinite(read.command).all() == has_commands


def test_joints_counted_from_zero_get_a_mapping_that_moves_them_all(usdtune, data, tmp_path):
    folder = data / "cases/name-guesses-wrong"
    inputs = ("convert", folder / "zero.csv", "--stage", folder / "arm.usda")
    (tmp_path / "map.yaml").write_text(usdtune(*inputs, status=2).stderr.split("--mapping:")[1])
    read = Recording.parse(usdtune(*inputs, "--mapping", tmp_path / "map.yaml").stdout)
    assert read.joints == ("joint1", "joint2", "joint3")
    np.testing.assert_array_equal(read.position, Recording.read(folder / "zero.csv").position)

"""Corrupt lengths and decompression bombs, with the binary limited to 2 GB of address space."""

import gzip
import random
import resource
import sqlite3
import struct
import subprocess
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from reference import bags
from reference.binary import CHECKOUT, PATIENCE_SECONDS
from reference.datasets import write_dataset
from reference.recording import SIGNALS, Recording

DEMO = Recording.read(CHECKOUT / "usd-fixtures/demo/holdout.csv")
SHORT = Recording(DEMO.joints, *(getattr(DEMO, name)[:25] for name in ("time", *SIGNALS)))
ENTRIES = list(bags.entries(SHORT))
MAGIC = b"\x89MCAP0\r\n"
MIB = 1 << 20


@pytest.fixture
def capped(usdtune):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

    def run(path):
        command = [usdtune.path, "convert", path, "--threads", "2"]
        done = subprocess.run(
            command, capture_output=True, preexec_fn=limit, timeout=PATIENCE_SECONDS
        )
        message = done.stderr.decode(errors="replace")
        assert done.returncode in (0, 2), message[-2000:]
        assert done.returncode == 0 or "help:" in message
        return done.returncode, message

    return run


def record(opcode, body):
    return struct.pack("<BQ", opcode, len(body)) + body


def chunk(packed, size):
    head = struct.pack("<QQQII4sQ", 0, 0, size, 0, 4, b"zstd", len(packed))
    return record(6, head + packed)


def declarations(folder):
    """The start of a real file, up to its first message."""
    whole = bags.write_mcap(folder / "seed", ENTRIES, "NONE", use_chunking=False).read_bytes()
    return whole[: whole.index(bags.serialize(ENTRIES[0].message)) - 31]


def message(data):
    return record(5, struct.pack("<HIQQ", 1, 0, 1, 1) + data)


def zeros(start, mebibytes):
    return zstandard.compress(start) + zstandard.compress(bytes(16 * MIB)) * (mebibytes // 16)


def repeated(body):
    """Some 64 GB of it."""
    block = body * (16 * MIB // len(body))
    return chunk(zstandard.compress(block), len(block)) * 4000


def state_with_length(length):
    data = bytearray(bags.serialize(ENTRIES[0].message))
    struct.pack_into("<I", data, data.index(b"waist") - 8, length)
    return bytes(data)


MCAP_BODIES = {
    "record-length": lambda: struct.pack("<BQ", 5, 1 << 60),
    "length-past-the-end": lambda: struct.pack("<BQ", 5, 200 * MIB),
    "chunk-size": lambda: chunk(zstandard.compress(message(b"")), 1 << 50),
    "string-length": lambda: record(3, struct.pack("<HI", 9, 0xFFFFFFF0)),
    "sequence-length": lambda: message(state_with_length(0xFFFFFFF0)),
    "chunk-of-zeros": lambda: chunk(zeros(b"", 8192), 8192 * MIB),
    "huge-message": lambda: chunk(zeros(struct.pack("<BQ", 5, 4096 * MIB), 4096), 4096 * MIB + 9),
    "packed-message": lambda: message(zeros(b"\0\1\0\0", 8192)),
    "endless-states": lambda: repeated(message(bags.serialize(ENTRIES[0].message))),
    "endless-padding": lambda: repeated(record(0x80, bytes(MIB))),
}


@pytest.mark.parametrize("body", MCAP_BODIES)
def test_a_hostile_mcap_file_is_refused(capped, tmp_path, body):
    end = record(15, bytes(4)) + record(2, bytes(20)) + MAGIC
    (tmp_path / "a.mcap").write_bytes(declarations(tmp_path) + MCAP_BODIES[body]() + end)
    status, text = capped(tmp_path / "a.mcap")
    assert status == 2
    assert text.startswith(("error[damaged]", "error[too-large]", "error[decode]"))


HEADER = gzip.compress(b"time,a.position\n0,0\n")
DATABASE = b"SQLite format 3\0\x10\0" + bytes(10)
PACKED_FILES = {
    "line.csv.gz": lambda: HEADER + gzip.compress(b"1" * 16 * MIB) * 500,
    "blank.csv.gz": lambda: HEADER + gzip.compress(b"\n" * 16 * MIB) * 500,
    "rows.csv.gz": lambda: HEADER + gzip.compress(b"0,0\n" * 4 * MIB) * 500,
    "zeros.mcap.zstd": lambda: zeros(MAGIC, 8192),
    "zeros.db3.zstd": lambda: zeros(DATABASE, 8192),
    "pages.db3.zstd": lambda: zeros(DATABASE + b"\x7f\xff\xff\xff", 8192),
}


@pytest.mark.parametrize("name", PACKED_FILES)
def test_a_compressed_bomb_is_refused(capped, tmp_path, name):
    (tmp_path / name).write_bytes(PACKED_FILES[name]())
    assert capped(tmp_path / name)[0] == 2


@pytest.mark.parametrize(
    "text",
    [
        "JointState[] inner",
        "float64[4000000000] position",
        "Level0 a"
        + "".join(
            f"\n===\nMSG: sensor_msgs/Level{n}\nLevel{n + 1} a\nLevel{n + 1} b" for n in range(30)
        )
        + "\n===\nMSG: sensor_msgs/Level30\nint8 x",
    ],
    ids=["recursive", "long", "doubling"],
)
def test_a_hostile_definition_is_refused(capped, tmp_path, text):
    definitions = {"sensor_msgs/msg/JointState": ("ros2msg", text)}
    path = bags.write_mcap(tmp_path / "a.mcap", ENTRIES, definitions=definitions)
    assert capped(path)[1].startswith("error[decode]")


def test_an_endless_view_is_not_run(capped, tmp_path):
    file = next(bags.write_bag(tmp_path / "bag", ENTRIES, "SQLITE3").glob("*.db3"))
    database = sqlite3.connect(file)
    database.executescript(
        "DROP TABLE messages; CREATE VIEW messages AS WITH RECURSIVE r(topic_id, timestamp, data)"
        " AS (SELECT 9, 1, x'' UNION ALL SELECT * FROM r) SELECT * FROM r"
    )
    database.close()
    assert capped(file)[0] == 2


def test_a_parquet_bomb_is_refused(capped, tmp_path):
    root = write_dataset(tmp_path / "set", [SHORT])
    table = pa.table({"episode_index": np.zeros(10**7, "i1"), "observation.state": np.zeros(10**7)})
    with pq.ParquetWriter(next(root.glob("data/*/*")), table.schema, compression="zstd") as writer:
        for _ in range(8):
            writer.write_table(table, row_group_size=10**7)
    assert capped(root)[1].startswith("error[too-large]")


def test_a_flipped_bit_in_a_chunk_is_noticed(capped, tmp_path):
    path = bags.write_mcap(tmp_path / "a.mcap", ENTRIES, "NONE")
    data = bytearray(path.read_bytes())
    data[data.index(SHORT.position[5].tobytes())] ^= 1
    path.write_bytes(data)
    assert capped(path)[1].startswith("error[damaged]")


@pytest.mark.parametrize("kind", ["mcap", "mcap-lz4", "sqlite", "parquet", "parquet-snappy"])
def test_random_damage_never_crashes(capped, tmp_path, kind):
    if kind.startswith("mcap"):
        options = {"use_chunking": kind != "mcap", "enable_crcs": False}
        source = file = bags.write_mcap(tmp_path / "a.mcap", ENTRIES[:12], "LZ4", **options)
    elif kind == "sqlite":
        source = file = next(bags.write_bag(tmp_path / "bag", ENTRIES, "SQLITE3").glob("*.db3"))
    else:
        compression = "none" if kind == "parquet" else "snappy"
        source = write_dataset(tmp_path / "set", [SHORT], compression=compression)
        file = next(source.glob("data/*/*"))
    whole, dice = file.read_bytes(), random.Random(zlib.crc32(kind.encode()))
    places = [at for at, byte in enumerate(whole) if byte]
    refusals = 0
    for _ in range(120):
        data, at = bytearray(whole), dice.choice(places)
        patch = dice.choice(
            [dice.randbytes(1), b"\xff\xff\xff\x7f", b"\xfe\xff\xff\xff\x07", b"\0"]
        )
        data[at : at + len(patch)] = patch
        file.write_bytes(data)
        refusals += capped(source)[0] == 2
    assert refusals > 3

"""Stages that multiply or are oversized end in an error, within 2 GB of memory."""

import os
import resource
import subprocess
import zipfile

import pytest

MEMORY = 2 << 30


def doubling_references(folder):
    prims = (
        f'def "p{n}" (references = [</a{n}>, </b{n}>]) {{}}\n'
        f'def "a{n}" (references = </p{n + 1}>) {{}}\n'
        f'def "b{n}" (references = </p{n + 1}>) {{}}\n'
        for n in range(40)
    )
    return text_layer(folder, "".join(prims) + 'def "p40" {}\n')


def multiplying_children(folder):
    def children(n):
        return "".join(f'def "c{k}" (references = </p{n + 1}>) {{}}\n' for k in range(10))

    prims = (f'def "p{n}" {{\n{children(n)}}}\n' for n in range(9))
    return text_layer(folder, "".join(prims) + 'def "p9" {}\n')


def too_many_prims(folder):
    return text_layer(folder, "".join(f'def "c{n}" {{}}\n' for n in range(1_000_000)))


def huge_file(folder):
    path = text_layer(folder, "")
    os.truncate(path, 3 << 30)
    return path


def huge_packaged_layer(folder):
    path = folder / "stage.usdz"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("root.usda", "w") as layer,
    ):
        for _ in range(600):
            layer.write(b" " * (1 << 20))
    return path


def text_layer(folder, prims):
    path = folder / "stage.usda"
    path.write_text(f"#usda 1.0\n{prims}")
    return path


@pytest.mark.parametrize(
    "make",
    [doubling_references, multiplying_children, too_many_prims, huge_file, huge_packaged_layer],
)
def test_refused_with_a_message(usdtune, make, tmp_path):
    run = subprocess.run(
        [usdtune.path, "inspect", "--threads", "2", make(tmp_path)],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )
    assert (run.returncode, run.stderr.partition(":")[0]) == (2, "error[usd-too-large]"), run.stderr

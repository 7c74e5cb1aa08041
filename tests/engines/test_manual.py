"""The manual against the real binary."""

import os
import re
import shlex
import subprocess

import pytest

from reference.binary import CHECKOUT

NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
GIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Tutorial"), ("EMAIL", "tutorial@example.com"))
}


def transcript(page):
    """Each command, and the lines that the page shows of its output."""
    steps = []
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        for line in block.splitlines():
            if line.startswith("$ "):
                steps.append(([line[2:]], []))
            elif line.startswith("> "):
                steps[-1][0].append(line[2:])
            elif line not in ("…", ""):
                steps[-1][1].append(line)
    return [("\n".join(command), shown) for command, shown in steps]


def is_shown_as(printed, shown):
    """Processors round differently, which moves a fitted value a little."""
    words = [NUMBER.sub("#", own).split() for own in (printed, shown)]
    numbers = [[float(own) for own in NUMBER.findall(line)] for line in (printed, shown)]
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], rel=0.1)


def test_the_tutorial_prints_what_it_shows(usdtune, tmp_path):
    checkout, steps = tmp_path / "checkout", transcript(CHECKOUT / "docs/tutorial.md")
    checkout.mkdir()
    for folder in ("usd-fixtures", "examples"):
        (checkout / folder).symlink_to(CHECKOUT / folder)
    script = f'exec 2>&1\nusdtune() {{ {shlex.quote(str(usdtune.path))} "$@"; }}\n'
    script += "".join(f'{command}\necho "<<$?>>"\n' for command, _ in steps)
    output = subprocess.check_output(
        ["bash", "-c", script], cwd=checkout, env=os.environ | GIT, text=True
    )
    parts = re.split(r"<<(\d+)>>\n", output)
    # The refusal, the fit that is not accepted, and the differences.
    assert [status for status in parts[1::2] if status != "0"] == ["2", "1", "1"], output
    for (command, shown), printed in zip(steps, parts[:-1:2], strict=True):
        lines = iter(printed.splitlines())
        for line in shown:
            assert any(is_shown_as(own, line) for own in lines), f"{command}\n{line}\n{printed}"


def test_the_guides_mapping_reads_the_loggers_files(usdtune, data, tmp_path):
    _, logger = re.findall(
        r"```yaml\n(.*?)```", (CHECKOUT / "docs/lerobot-arm.md").read_text(), re.DOTALL
    )
    (tmp_path / "so101.yaml").write_text(logger)
    so101 = data / "recordings/so101"
    inputs = (so101 / "robot/so101.usda", so101 / "as_recorded", tmp_path / "run")
    assert usdtune.fit(*inputs, "--mapping", tmp_path / "so101.yaml")["accepted"]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in titles}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    reached = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
            reached |= {target} if page.name == "README.md" else set()
    assert reached | {CHECKOUT / "README.md"} >= set(PAGES)

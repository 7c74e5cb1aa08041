"""A run's page and plots: what they hold, and how they behave in Chromium."""

import base64
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from reference.binary import CHECKOUT
from reference.newton_import import import_robot
from reference.recording import Recording
from reference.replay import replay

DEMO = CHECKOUT / "usd-fixtures/demo"
MARKUP = "<img src=x onerror=alert(1)>&lt;\"'"


def fit(usdtune, data, name, out, *options):
    folder = data / "recordings" / name
    stage, holdout = folder / f"robot/{name}.usda", folder / "holdout.csv"
    return usdtune.fit(stage, folder / "train.csv", out, "--holdout", holdout, *options)


@pytest.fixture(scope="module")
def go2(usdtune, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("go2")
    fit(usdtune, data, "go2", out)
    return out


def show(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def unpack(packed):
    codes = np.frombuffer(base64.b64decode(packed["data"]), "<u2")
    return packed["low"] + codes * (packed["high"] - packed["low"]) / 65534


def first_grid(out):
    """The times of the primary signal's plots, and their series by joint, name and panel."""
    text = re.search(r'data-draw="plots">(.*?)</script>', (out / "report.html").read_text())
    grid = json.loads(text[1])
    series = {
        (plot["title"], line["name"], line["is_error"]): unpack(line["series"][0])
        for plot in grid["plots"]
        for line in plot["lines"]
    }
    return np.frombuffer(base64.b64decode(grid["axes"][0]), "<f8"), series


def picture(page, selector):
    page.evaluate("() => new Promise(requestAnimationFrame)")
    return page.locator(selector).first.evaluate("canvas => canvas.toDataURL()")


def test_the_traces_are_the_recording_and_mujocos_replays(data, go2):
    holdout = Recording.read(data / "recordings/go2/holdout.csv")
    stages = {"untuned": data / "recordings/go2/robot/go2.usda", "tuned": go2 / "tuned.usda"}
    time, series = first_grid(go2)
    np.testing.assert_allclose(time, holdout.time - holdout.time[0], atol=1e-9)

    def drawn(name, is_error=False):
        return np.column_stack([series[joint, name, is_error] for joint in holdout.joints])

    np.testing.assert_allclose(drawn("measured"), holdout.position, atol=1e-4)
    overall = json.loads((go2 / "report.json").read_text())["validation_comparison"]["overall"]
    for name in stages:
        errors = drawn(name, is_error=True)
        np.testing.assert_allclose(errors, drawn(name) - holdout.position, atol=1e-4)
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(overall["position"][name], rel=1e-3)
    theirs = replay(import_robot(stages["tuned"]), holdout).recording.select(holdout.joints)
    assert np.sqrt(np.mean((drawn("tuned") - theirs.position) ** 2)) < 3e-4


def test_the_page_is_small_and_every_control_works(page, go2):
    assert (go2 / "report.html").stat().st_size < 5e6
    show(page, go2 / "report.html")
    assert page.locator(".banner strong").inner_text() == "Accepted"
    assert page.locator("#traces figure:visible").count() == 12

    plot, last = "#traces canvas", "#traces figure:visible >> nth=11 >> canvas"
    whole = [picture(page, plot), picture(page, last)]
    area = page.locator("#traces .u-over").first
    area.drag_to(area, source_position={"x": 50, "y": 50}, target_position={"x": 90, "y": 50})
    assert picture(page, plot) != whole[0]
    assert picture(page, last) != whole[1]
    press(page, "Reset zoom")
    assert [picture(page, plot), picture(page, last)] == whole

    views = [picture(page, ".replay canvas")]
    for change in (
        lambda: page.get_by_label("Time", exact=True).fill("600"),
        lambda: page.locator(".replay canvas").press("ArrowLeft"),
        lambda: page.locator(".replay").get_by_label("untuned").uncheck(),
        lambda: press(page, "Side by side"),
        lambda: press(page, "Light / dark"),
    ):
        change()
        view = picture(page, ".replay canvas")
        assert view not in views
        views.append(view)
    assert picture(page, plot) != whole[0]

    for tab in page.locator(".segmented button:visible").all():
        tab.click()
    assert page.locator("script[data-draw]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_fit_of_efforts_draws_the_efforts_that_it_compared(usdtune, data, page, tmp_path):
    options = ("--recipe", "full_inertial_inair", "--torque-semantics", "actuator")
    report = fit(usdtune, data, "double_pendulum", tmp_path, *options)
    time, series = first_grid(tmp_path)
    errors = [
        values for (_, name, is_error), values in series.items() if name == "tuned" and is_error
    ]
    reported = report["validation_comparison"]["overall"]["torque"]["tuned"]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(reported, rel=1e-3)
    holdout = Recording.read(data / "recordings/double_pendulum/holdout.csv")
    recorded = np.interp(time, holdout.time - holdout.time[0], holdout.effort[:, 0])
    assert np.corrcoef(recorded, series[holdout.joints[0], "measured", False])[0, 1] > 0.95
    assert (tmp_path / "effort.svg").exists()
    show(page, tmp_path / "report.html")
    assert page.locator(".replay .toggle").all_inner_texts() == ["measured"]


def test_a_long_recording_keeps_a_peak_of_one_sample(usdtune, tmp_path):
    short = Recording.read(DEMO / "holdout.csv")
    count = 60_000
    # There and back, over and over.
    rows = np.resize(np.r_[0:1200, 1200:0:-1], count)
    signals = {name: getattr(short, name)[rows] for name in ("position", "effort", "command")}
    long = replace(short, time=np.arange(count) / 100, velocity=signals["effort"], **signals)
    peak = long.position[:, 0].max() + 0.05
    spike = 31_200 + int(long.position[31_200:33_600, 0].argmax())
    long.position[spike, 0] = peak
    holdout = long.write(tmp_path / "long.csv")
    out = tmp_path / "run"
    usdtune.fit(DEMO / "arm.usda", DEMO / "train.csv", out, "--holdout", holdout, status=None)
    time, series = first_grid(out)
    drawn = series["waist", "measured", False]
    assert len(drawn) < count / 5
    assert drawn.max() == pytest.approx(peak)
    assert time[drawn.argmax()] == pytest.approx(spike / 100, abs=0.2)
    assert (out / "report.html").stat().st_size < 5e6


def test_markup_in_names_shows_as_text(usdtune, page, tmp_path):
    stage, table = tmp_path / f"stage{MARKUP}.usda", tmp_path / f"table{MARKUP}.csv"
    shutil.copy(DEMO / "arm.usda", stage)
    # No prim can have such a name, so a joint with one is a recording's, which the asset lacks.
    _, header, *rows = (DEMO / "train.csv").read_text().splitlines()
    column = f"joint{MARKUP}.position".replace('"', '""')
    lines = [f'{header},"{column}"', *(f"{row},{row.split(',')[1]}" for row in rows)]
    table.write_text("\n".join(lines))
    chunks = [
        {"name": "first", "role": "train", "start": 0, "end": 12},
        {"name": f"chunk{MARKUP}</script>", "role": "validation", "start": 12, "end": 16},
        {"name": "last", "role": "validation", "start": 16, "end": 20},
    ]
    spec = {"schema_version": 1, "stage": stage.name}
    spec["telemetry"] = [{"path": table.name, "chunks": chunks}]
    (tmp_path / f"spec{MARKUP}.json").write_text(json.dumps(spec))
    (tmp_path / "broken.json").write_text(json.dumps(spec | {"stage": f"gone{MARKUP}.usda"}))
    usdtune("batch", tmp_path, "--out", tmp_path / "runs", status=1)

    show(page, tmp_path / "runs/index.html")
    assert page.locator("tbody .badge").all_inner_texts() == ["failed", "accepted"]
    assert f"gone{MARKUP}" in page.locator("main").inner_text()
    assert page.locator("img").count() == 0
    page.locator("tbody a").click()
    page.wait_for_selector("body[data-drawn] .replay")
    for owner in ("stage", "table", "joint", "chunk"):
        assert f"{owner}{MARKUP}" in page.locator("main").inner_text()
    assert page.locator("img").count() == 0

    drawings = sorted(tmp_path.glob("runs/*/*.svg"))
    assert [path.stem for path in drawings] == ["position", "rmse", "storyboard", "velocity"]
    for path in drawings:
        root = ElementTree.parse(path).getroot()
        assert path.stem == "rmse" or MARKUP in "".join(root.itertext())

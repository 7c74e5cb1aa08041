"""The guided page in real Chromium, on the demo arm. A console error or outside request fails."""

import json

import pytest
from playwright.sync_api import expect

from guided import button, check, drag, enter, holding_fits, load, serving, stage

MARKUP = "<img src=x onerror=alert(1)>"


def test_all_six_stages_then_apply_and_roll_back(guide, usdtune, root):
    page, main, dialog = guide, guide.get_by_role("main"), guide.get_by_role("dialog")
    assert "token" not in page.url
    before = (root / "arm.usda").read_bytes()

    button(page, "Browse: USD stage").click()
    button(dialog, "arm.usda").click()
    expect(main).to_contain_text("4 joints")
    page.get_by_label("Engine").select_option("physx")
    expect(stage(page, "Robot")).to_contain_text("physx")
    page.get_by_label("Engine").select_option("newton")

    button(page, "Next: Data").click()
    enter(page, "Path of a recording", "train.csv")
    drag(page, 0.001, 0.7)
    button(page, "Validation").click()
    drag(page, 0.6, 0.999)
    enter(page, "Name of chunk 2", MARKUP)

    button(page, "Next: Parameters").click()
    enter(page, "Maximum of selection 1", "3")

    stage(page, "Solve").click()
    expect(button(page, "Solve")).to_be_disabled()
    check(page)
    stage(page, "Solve").click()
    expect(button(page, "Solve")).to_be_enabled()
    stage(page, "Parameters").click()
    enter(page, "Maximum of selection 1", "2.5")
    expect(stage(page, "Check")).to_contain_text("Stale")
    stage(page, "Solve").click()
    expect(button(page, "Solve")).to_be_disabled()
    check(page)

    stage(page, "Solve").click()
    enter(page, "Output folder", "run")
    button(page, "Solve").click()
    expect(main).to_contain_text("Accepted")
    expect(page.get_by_role("figure")).to_have_count(2)
    spec = json.loads((root / "run/run_spec.json").read_text())
    train, held_out = spec["telemetry"][0]["chunks"]
    assert (train["role"], held_out["role"], held_out["name"]) == ("train", "validation", MARKUP)
    assert train["start"] == 0
    assert train["end"] == held_out["start"] == pytest.approx(0.6 * held_out["end"], rel=0.01)
    assert spec["select"][0] == {"param_type": "joint_friction", "max": 2.5}

    button(page, "Save run spec…").click()
    button(dialog, "Save").click()
    expect(page.get_by_role("complementary")).to_contain_text("Saved run_spec.json")
    again = usdtune.json("fit", "--run-spec", root / "run_spec.json", "--out", root / "again")
    assert again["parameters"] == json.loads((root / "run/report.json").read_text())["parameters"]

    button(page, "Review the results").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Accepted")
    expect(main).to_contain_text("Not applied")
    button(page, "Apply…").click()
    expect(dialog).to_contain_text("+++ b/arm.usda")
    assert (root / "arm.usda").read_bytes() == before
    button(dialog, "Apply").click()
    expect(stage(page, "Results")).to_contain_text("applied")
    expect(stage(page, "Check")).to_contain_text("Stale")
    assert usdtune.json("verify", root / "run")["state"] == "applied"

    page.reload()
    button(page, "Roll back…").click()
    button(dialog, "Roll back").click()
    expect(main).to_contain_text("Not applied")
    assert (root / "arm.usda").read_bytes() == before


def test_the_keyboard_alone_gets_there(guide, root):
    page, main = guide, guide.get_by_role("main")

    def press_on(target, keys="Enter", direction="Tab"):
        expect(target).to_be_enabled()
        for _ in range(150):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press(keys)
            page.keyboard.press(direction)
        raise AssertionError(f"Tab does not reach {target}")

    press_on(button(page, "Browse: USD stage"))
    press_on(button(page, "arm.usda"))
    expect(main).to_contain_text("4 joints")
    expect(button(page, "Browse: USD stage")).to_be_focused()
    press_on(button(page, "Next: Data"))
    press_on(page.get_by_label("Path of a recording"), "Home")
    page.keyboard.type("train.csv\n")
    press_on(button(page, "Validation"), "Space")
    press_on(button(page, "Add chunk"))
    press_on(page.get_by_label("End of chunk 1"), "Control+a")
    page.keyboard.type("6.5")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Weight of chunk 1")).to_be_focused()
    for name in ["Next: Parameters", "Next: Check", "Run check"]:
        press_on(button(page, name))
    expect(main).to_contain_text("Ready to solve")
    for name in ["Next: Solve", "Solve", "Review the results"]:
        press_on(button(page, name))
    expect(main).to_contain_text("Not applied")
    press_on(button(page, "Apply…"))
    press_on(button(page, "Apply"))
    expect(stage(page, "Results")).to_contain_text("applied")
    (spec,) = root.glob("usdtune-runs/*/run_spec.json")
    chunks = json.loads(spec.read_text())["telemetry"][0]["chunks"]
    assert [chunk["role"] for chunk in chunks] == ["train", "validation"]
    assert chunks[0]["end"] == 6.5


def test_joints_are_mapped_and_names_stay_text(guide, root):
    page = guide
    name = f"{MARKUP}.csv"
    (root / name).write_text((root / "train.csv").read_text().replace("elbow.", f"{MARKUP}."))
    load(page, name)
    expect(stage(page, "Data")).to_contain_text("Needs attention")
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    page.get_by_label(f"Robot joint of {MARKUP}").select_option("elbow")
    stage(page, "Check").click()
    expect(button(page, "Run check")).to_be_disabled()
    stage(page, "Data").click()
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(page.get_by_role("figure")).to_contain_text("elbow")
    mapping = json.loads((root / f"{MARKUP}.mapping.json").read_text())
    assert mapping["joints"] == {MARKUP: {"name": "elbow"}}
    check(page)
    expect(page.get_by_role("main")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_a_fit_can_be_cancelled(guide, root):
    page = guide
    load(page)
    check(page)
    with holding_fits(root):
        stage(page, "Solve").click()
        button(page, "Solve").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        button(page, "Cancel").click()
        expect(stage(page, "Solve")).to_contain_text("Cancelled")
    assert not (root / "usdtune-runs").exists()


def test_an_opened_run_spec_keeps_what_the_page_has_no_control_for(guide, root):
    page = guide
    (root / "specs").mkdir()
    (root / "specs/run.yaml").write_text(
        "schema_version: 1\nstage: ../arm.usda\ntelemetry: ../train.csv\nalso: [mujoco]\n"
        "select: [{param_type: link_mass, prior: {deviation: 0.1}}]\n"
    )
    for name in ["Open run spec…", "specs/", "run.yaml"]:
        button(page, name).click()
    stage(page, "Parameters").click()
    expect(stage(page, "Parameters")).to_contain_text("1 selection")
    enter(page, "Minimum of selection 1", "0.1")
    button(page, "Save run spec…").click()
    button(page, "Save").click()
    expect(page.get_by_role("complementary")).to_contain_text("Saved specs/run.json")
    saved = json.loads((root / "specs/run.json").read_text())
    assert (saved["stage"], saved["also"]) == ("../arm.usda", ["mujoco"])
    assert saved["select"] == [{"param_type": "link_mass", "min": 0.1, "prior": {"deviation": 0.1}}]


def test_it_says_what_it_lacks(page, usdtune):
    with serving(usdtune) as address:
        page.goto(address.split("#")[0])
        expect(page.get_by_role("main")).to_contain_text("needs the server's token")
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text("has no root")

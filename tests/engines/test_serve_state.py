"""The guided page never passes old results for new ones, and points to its own controls."""

import json
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from guided import button, check, drag, enter, holding_fits, load, serving, solve, stage

COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]|`force`|Bearer")


@pytest.fixture
def main(guide):
    return guide.get_by_role("main")


@pytest.fixture
def refusals(watch):
    """The browser logs each request that fails, which these tests bring about."""
    yield
    watch.problems[:] = [own for own in watch.problems if "Failed to load resource" not in own]


def rewrite(root, name, old, new):
    (root / name).write_text((root / "train.csv").read_text().replace(old, new))
    return name


def follow(page, link, control):
    """The advice is free of the command line, and its link leads to the control."""
    expect(page.get_by_role("link", name=link).first).to_be_visible()
    expect(page.locator("body")).not_to_contain_text(COMMAND_LINE)
    page.get_by_role("link", name=link).first.click()
    expect(control).to_be_focused()


def saved_spec(page, root):
    button(page, "Save run spec…").click()
    button(page, "Save").click()
    expect(page.get_by_role("complementary")).to_contain_text("Saved run_spec.json")
    return json.loads((root / "run_spec.json").read_text())


def test_another_robot_has_no_result_yet(guide, main, root):
    page = guide
    shutil.copy(root / "arm.usda", root / "other.usda")
    (root / "other.yaml").write_text("schema_version: 1\nstage: other.usda\ntelemetry: train.csv\n")
    load(page)
    solve(page)
    for name in ["Open run spec…", "other.yaml"]:
        button(page, name).click()
    expect(stage(page, "Robot")).to_contain_text("other.usda")
    check(page)
    with holding_fits(root):
        stage(page, "Solve").click()
        button(page, "Solve").click()
        button(page, "Cancel").click()
        expect(stage(page, "Solve")).to_contain_text("Cancelled")
    stage(page, "Results").click()
    expect(main).to_contain_text("No result yet")
    expect(stage(page, "Results")).not_to_contain_text("Accepted")
    expect(button(page, "Apply…")).to_have_count(0)
    earlier = page.get_by_role("row").filter(has_text="arm.usda")
    expect(earlier).to_contain_text(re.compile(r"0\.\d+ to 0\.\d+ rad"))
    earlier.get_by_role("button").click()
    expect(main).to_contain_text("An earlier run, of arm.usda")


def test_a_verdict_names_its_robot_and_its_button_opens_its_run(guide, main, root):
    page = guide
    shutil.copy(root / "arm.usda", root / "other.usda")
    load(page)
    solve(page)
    expect(main).to_contain_text("Accepted: arm.usda")
    stage(page, "Robot").click()
    enter(page, "USD stage", "other.usda")
    stage(page, "Solve").click()
    expect(main).to_contain_text("An earlier run, of arm.usda")
    expect(stage(page, "Solve")).to_contain_text("Not solved yet")

    solve(page)
    stage(page, "Results").click()
    page.get_by_role("row").filter(has_text="arm.usda").get_by_role("button").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Fit of arm.usda")
    stage(page, "Solve").click()
    expect(main).to_contain_text("Accepted: other.usda")
    button(page, "Review the results").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Fit of other.usda")


def test_another_robots_recording_is_called_that(guide, main, root, data):
    shutil.copytree(data / "recordings/so101/robot", root / "so101")
    shutil.copy(data / "recordings/go2/train.csv", root / "go2.csv")
    enter(guide, "USD stage", "so101/so101.usda")
    stage(guide, "Data").click()
    enter(guide, "Path of a recording", "go2.csv")
    expect(main).to_contain_text("This looks like another robot's recording")
    expect(main).not_to_contain_text("ignore")


@pytest.mark.usefixtures("refusals")
def test_polling_resumes_after_the_network_was_gone(guide, main, root):
    page = guide
    load(page)
    check(page)
    with holding_fits(root):
        stage(page, "Solve").click()
        button(page, "Solve").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.context.set_offline(True)
        expect(main).to_contain_text("The server does not answer")
        page.context.set_offline(False)
    expect(main).to_contain_text("Accepted: arm.usda")
    expect(main).not_to_contain_text("does not answer")


def test_suggested_matches_fill_the_table(guide, main, root):
    page = guide
    load(page, rewrite(root, "log.csv", "elbow.", "elbow_motor."))
    expect(page.get_by_label("Robot joint of elbow_motor")).to_have_value("elbow")
    follow(page, "the table of joints", page.locator("#joints"))
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(stage(page, "Data")).to_contain_text("1 recording")
    expect(main).not_to_contain_text("Suggested")


@pytest.mark.usefixtures("refusals")
def test_refusals_of_settings_link_to_their_controls(guide, root):
    page = guide
    load(page, rewrite(root, "efforts.csv", ".command", ".effort"))
    stage(page, "Check").click()
    button(page, "Run check").click()
    page.get_by_text(re.compile(r"^\d+ notes?$")).click()
    follow(page, "Recorded efforts", page.get_by_label("Recorded efforts"))

    button(page, "Remove efforts.csv").click()
    enter(page, "Path of a recording", "train.csv")
    stage(page, "Parameters").click()
    page.get_by_label("Parameter of selection 1").select_option("actuator_command_delay_seconds")
    stage(page, "Check").click()
    button(page, "Run check").click()
    follow(page, "Add a NewtonActuator", page.get_by_label("Add a NewtonActuator"))

    stage(page, "Robot").click()
    enter(page, "Time step (s)", "0")
    follow(page, "Time step", page.get_by_label("Time step (s)"))


@pytest.mark.usefixtures("refusals")
def test_a_used_folder_and_a_missing_holdout_link_to_their_controls(guide, root):
    page = guide
    (root / "run").mkdir()
    (root / "run/report.json").write_text("{}")
    load(page)
    enter(page, "Share held out", "0")
    check(page)
    stage(page, "Solve").click()
    enter(page, "Output folder", "run")
    button(page, "Solve").click()
    replace = page.get_by_label("Replace an earlier run in that folder")
    follow(page, "Replace an earlier run", replace)
    replace.check()
    button(page, "Solve").click()
    button(page, "Review the results").click()
    expect(page.get_by_role("main")).to_contain_text("Not applied")
    button(page, "Apply…").click()
    allow = page.get_by_label("Apply although no data was held out")
    follow(page, "Apply although no data was held out", allow)
    allow.check()
    expect(button(page, "Apply")).to_be_enabled()


@pytest.mark.usefixtures("refusals")
def test_a_restarted_server_asks_for_its_address(page, usdtune, root):
    with serving(usdtune, "--root", root) as address:
        page.goto(address)
        load(page)
        expect(stage(page, "Data")).to_contain_text("1 recording")
    with serving(usdtune, "--root", root, port=urlsplit(address).port) as address:
        button(page, "Read the files again").click()
        expect(page.get_by_role("main")).to_contain_text("needs the server's token")
        expect(page.locator("body")).not_to_contain_text(COMMAND_LINE)
        enter(page, "Address that the server printed", address)
        expect(stage(page, "Data")).to_contain_text("1 recording")
        page.goto("about:blank")


def test_check_says_which_unseen_values_will_change(guide, main, root, data):
    page = guide
    shutil.copytree(data / "recordings/tx40", root / "tx40")
    enter(page, "USD stage", "tx40/robot/tx40.usda")
    stage(page, "Data").click()
    enter(page, "Path of a recording", "tx40/train.csv")
    page.get_by_label("Recorded efforts").select_option("actuator")
    stage(page, "Parameters").click()
    page.get_by_label("Recipe", exact=True).select_option("full_inertial_inair")
    check(page)
    told = [re.search(rf"(\d+) will {fate}", main.inner_text()) for fate in ("stay", "change")]
    stage(page, "Solve").click()
    button(page, "Solve").click()
    expect(stage(page, "Solve")).to_contain_text("Done")
    (report,) = root.glob("usdtune-runs/*/report.json")
    values = json.loads(report.read_text())["parameters"]
    stays = [
        own["final"] == own["initial"] for own in values if own["verdict"] == "not_identifiable"
    ]
    assert stays
    assert [int(own[1]) if own else 0 for own in told] == [stays.count(True), stays.count(False)]


def test_saving_a_spec_warns_of_joints_that_are_not_saved(guide):
    page = guide
    load(page)
    page.get_by_label("Reverse elbow").check()
    button(page, "Save run spec…").click()
    expect(page.get_by_role("dialog")).to_contain_text("joints of train.csv are not saved")
    button(page, "Save").click()
    expect(page.get_by_role("complementary")).to_contain_text("without the edits to the joints")


def test_a_double_click_makes_one_fit(guide, main, root):
    page = guide
    load(page)
    check(page)
    with holding_fits(root):
        stage(page, "Solve").click()
        button(page, "Solve").dblclick(delay=120)
        expect(page.get_by_role("progressbar")).to_be_visible()
    expect(main).to_contain_text("Accepted")
    assert len(list(root.glob("usdtune-runs/*"))) == 1


def test_a_mapping_belongs_to_its_recording(guide, root):
    page = guide
    load(page, rewrite(root, "log.csv", "elbow.", "elbow_motor."))
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(stage(page, "Data")).to_contain_text("1 recording")
    enter(page, "Path of a recording", "holdout.csv")
    expect(stage(page, "Data")).to_contain_text("2 recordings")

    button(page, "log.csv").click()
    enter(page, "Offset of wrist", "0.001")
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert json.loads((root / "log.mapping.json").read_text())["joints"]["wrist"] == {
        "offset": 0.001
    }
    spec = saved_spec(page, root)
    assert "mapping" not in spec
    assert [own.get("mapping") for own in spec["telemetry"]] == ["log.mapping.json", None]


def test_a_mapping_that_is_saved_again_outdates_the_fit(guide, main, root):
    page = guide
    load(page, rewrite(root, "log.csv", "elbow.", "elbow_motor."))
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(stage(page, "Data")).to_contain_text("1 recording")
    solve(page)
    stage(page, "Data").click()
    page.get_by_label("Reverse wrist").check()
    button(page, "Save mapping…").click()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    stage(page, "Results").click()
    expect(main).to_contain_text("No result yet")


def test_an_edit_after_an_apply_says_what_can_be_done(guide, main, root):
    page, asset = guide, root / "arm.usda"
    before = asset.read_bytes()
    load(page)
    solve(page)
    button(page, "Review the results").click()
    expect(main).to_contain_text("Not applied")
    button(page, "Apply…").click()
    button(page, "Apply").click()
    expect(button(page, "Roll back…")).to_be_enabled()

    def save(contents):
        """In one step, since the page may be reading the asset just now."""
        (root / "draft").write_bytes(contents)
        (root / "draft").replace(asset)

    applied = asset.read_bytes()
    save(applied + b"# A comment.\n")
    page.reload()
    expect(main).to_contain_text("arm.usda was edited after the apply")
    ways = page.get_by_role("list", name="What can be done")
    expect(ways).to_contain_text("the tuned values are still in the asset")
    save(applied)
    button(ways, "Read the files again").click()
    button(page, "Roll back…").click()
    button(page, "Roll back").click()
    expect(main).to_contain_text("Not applied")
    assert asset.read_bytes() == before


def test_training_that_is_dragged_after_validation_is_just_that(guide, root):
    page = guide
    load(page)
    button(page, "Validation").click()
    drag(page, 0.8, 0.999)
    button(page, "Training").click()
    drag(page, 0.2, 0.5)
    train, held_out = saved_spec(page, root)["telemetry"][0]["chunks"]
    assert (train["role"], held_out["role"]) == ("train", "validation")
    shares = [train[end] / held_out["end"] for end in ("start", "end")]
    assert shares == pytest.approx([0.2, 0.5], abs=0.01)


def test_back_returns_to_the_stage_before(guide):
    load(guide)
    stage(guide, "Check").click()
    for title in ("Data", "Robot"):
        guide.go_back()
        expect(guide.get_by_role("heading", level=2)).to_have_text(title)


def test_gains_must_be_filled_in(guide, main):
    page = guide
    load(page)
    button(page, "Declare gains").click()
    stage(page, "Check").click()
    expect(button(page, "Run check")).to_be_disabled()
    expect(main).to_contain_text("Fill in the declared gains")
    stage(page, "Data").click()
    enter(page, "Stiffness of gains 1", "100")
    enter(page, "Damping of gains 1", "4")
    stage(page, "Check").click()
    expect(button(page, "Run check")).to_be_enabled()


def test_nothing_is_cut_off_at_1280_pixels(guide, main, root, data):
    page, folder = guide, "robots/unitree/go2_description/usd"
    page.set_viewport_size({"width": 1280, "height": 720})
    shutil.copytree(data / "recordings/go2", root / folder)
    enter(page, "USD stage", f"{folder}/robot/go2.usda")
    stage(page, "Data").click()
    enter(page, "Path of a recording", f"{folder}/train.csv")
    check(page)
    cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML)"
    for title in ("Robot", "Data", "Parameters", "Check"):
        stage(page, title).click()
        expect(main.get_by_role("table").first).to_be_visible()
        assert page.locator("html, .scroll, input[type=text]").evaluate_all(cut_off) == [], title


def test_the_terms_the_ranges_and_an_export_are_on_the_page(guide, main, usdtune, root):
    page = guide
    load(page)
    check(page)
    expect(page.get_by_role("row").filter(has_text="Changed gains")).to_contain_text("Written")
    expect(page.get_by_role("row").filter(has_text="identifiable").first).to_contain_text(" to ")
    solve(page)
    expect(main).to_contain_text("Fitted: friction and armature")
    button(page, "Review the results").click()
    button(page, "Export…").click()
    with page.expect_download() as started:
        button(page, "Download").click()
    (run,) = root.glob("usdtune-runs/*")
    assert started.value.path().read_text() == usdtune("export", run, "--to", "isaac-lab").stdout

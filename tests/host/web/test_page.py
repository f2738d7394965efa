"""The page in real Chromium, with a real device and agent. OCCAM_SCREENSHOTS names a folder for pictures of it."""

import os
import re
import signal
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import pytest
import worktop
from cell import agent_for, rig_in, scenes
from helpers import altered
from machine import free_port, program, until
from playwright.sync_api import expect, sync_playwright

import occam
from occam.shared.io.files import write_atomically

# It must stay text in the page, and one folder in the data.
NAME = "<img src=x> key"
pytestmark = pytest.mark.slow
SIZES = {"desktop": (1280, 860), "phone": (390, 844)}


@pytest.fixture
def page():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1", "data:")) or faults.append(sent.url))
        expect.set_options(timeout=40_000)
        yield page
        browser.close()
    assert faults == []


def fits(page, view):
    for name, (width, height) in SIZES.items():
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("OCCAM_SCREENSHOTS"):
            page.wait_for_timeout(1200)
            page.screenshot(path=Path(folder, f"{view}-{name}.png"), full_page=True)
    page.set_viewport_size({"width": 1280, "height": 860})


def go(page, view):
    page.get_by_role("link", name=view, exact=True).press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).filter(visible=True).last.click()


def teach(page, name, scene):
    page.get_by_label("The object's name").fill(name)
    page.get_by_label("Simulate").select_option(scene)
    press(page, "Capture a dozen")
    expect(page.locator("#poses-count")).to_have_text("12 captured")
    expect(page.locator("#enough")).to_contain_text("enough")


def test_objects_are_taught_from_nothing_mended_and_recognised_live(page, device, agent, tmp_path):
    with device("--simulate", "--rate", 1) as (_, endpoint), agent(endpoint) as (_, address):
        page.goto(address)
        expect(page.locator("#verdict")).to_have_text("no model yet")
        go(page, "Teach")
        page.get_by_label("The object's name").fill(NAME)
        page.get_by_label("Simulate").select_option("empty")
        press(page, "Capture a pose")
        expect(page.locator("#toast")).to_contain_text("shows no object")
        teach(page, NAME, "key")
        press(page, "Drop 0003")
        expect(page.locator("#poses figure")).to_have_count(11)
        for count, scene in enumerate(["empty", "mug", "spanner", "car"], 1):
            page.get_by_label("Simulate").select_option(scene)
            press(page, "Capture without it")
            expect(page.locator("#bare figure")).to_have_count(count)
        press(page, "Train")
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(page.locator("#report")).to_have_text(
            re.compile(r"found in (9|10|11) of 11 poses.*Version 1 is live"), timeout=400_000
        )

        # It was shown as "not a key", which must not harm it.
        teach(page, "mgu", "mug")
        press(page, "Train")
        expect(page.locator("#report")).to_contain_text("Version 2 is not live yet", timeout=400_000)
        expect(page.locator("#changes")).to_contain_text("→ mgu")
        fits(page, "teach")
        press(page, "Put it live")
        expect(page.locator("#versions li").first).to_contain_text("Live")
        press(page, "Rename mgu")
        page.get_by_role("textbox", name="Rename mgu to").fill("Mug")
        page.get_by_role("textbox", name="Rename mgu to").press("Enter")
        expect(page.locator("#objects")).to_contain_text("Mug 12 poses, live")
        page.get_by_label("The object's name").fill("mUG")
        expect(page.locator("#poses-count")).to_have_text("12 captured")

        go(page, "Live")
        page.get_by_label("Simulate").select_option("key")
        expect(page.locator("#verdict")).to_have_text(NAME)
        expect(page.locator("#scene text")).to_contain_text(NAME)
        page.get_by_label("Simulate").select_option("mug")
        expect(page.locator("#verdict")).to_have_text("Mug")
        page.get_by_label("Contours").uncheck()
        page.get_by_label("Features").check()
        assert [page.locator(f"#scene .{layer}").count() for layer in ("contours", "features")] == [0, 1]

        go(page, "Teach")
        press(page, "Remove Mug")
        press(page, "Remove")
        expect(page.locator("#objects li")).to_have_count(1)
        assert occam.load_model(tmp_path / "host/models/job.occam").labels == [NAME]
        page.get_by_role("button", name="Put version 3 live").dblclick()
        expect(page.locator("#job-version")).to_have_text("version 3")


def test_what_is_not_current_is_dimmed_and_controls_show_only_what_is_true(page, device, agent, tmp_path):
    stale, exposure = re.compile("stale"), page.get_by_label("Exposure")
    port = f"127.0.0.1:{free_port()}"
    options = {"listen": f"tcp://127.0.0.1:{free_port()}"}
    with ExitStack() as rigs:
        _, endpoint = rigs.enter_context(device("--simulate", "--rate", 2, **options))
        with agent(endpoint, port) as (host, address):
            page.goto(address)
            expect(page.locator("#age")).to_have_text("Captured just now")
            host.send_signal(signal.SIGSTOP)
            expect(page.locator("#offline")).to_be_visible()
            expect(page.locator("body")).to_have_class(stale)
            expect(page.locator("#rate")).to_have_text("\N{EN DASH}")
            fits(page, "offline")
            host.send_signal(signal.SIGCONT)
            expect(page.locator("body")).not_to_have_class(stale)

            expect(exposure).to_be_enabled()
            # The replies to one change come while the next is being typed.
            host.send_signal(signal.SIGSTOP)
            page.get_by_label("When").press("ArrowDown")
            page.get_by_label("When").press("ArrowDown")
            exposure.fill("77")
            host.send_signal(signal.SIGCONT)
            for _ in range(3):
                page.wait_for_event("response", lambda reply: "/status" in reply.url and '"command"' in reply.text())
            expect(exposure).to_have_value("77", timeout=1000)
            for wrong in ("abc", "1e", "-5", "300000", "2000000"):
                exposure.fill(wrong)
                exposure.press("Enter")
                expect(page.locator("#toast")).to_contain_text("from 1 to 249999")
                expect(exposure).to_have_value("4000")
            top = page.locator("#trigger").bounding_box()["y"]
            exposure.fill("100")
            press(page, "Trigger")
            expect(page.locator("#advice")).to_contain_text("too dark")
            assert page.locator("#trigger").bounding_box()["y"] == top
        press(page, "Trigger")
        expect(page.locator("#toast")).to_contain_text("does not answer")
        with agent(endpoint, port):
            page.reload()
            expect(page.locator("#advice")).to_contain_text("too dark")
            rigs.close()
            expect(page.locator("#silent")).to_contain_text("silent")
            expect(exposure).to_have_value("")
            with device("--simulate", **options):
                expect(page.locator("#age")).to_contain_text("before the rig restarted")


def test_the_chosen_rig_is_in_the_address_and_a_lost_token_is_explained(page, tmp_path):
    long = "the-station-at-the-far-end-of-the-packing-line-"
    with (
        rig_in(tmp_path / "a", f"{long}1") as first,
        rig_in(tmp_path / "b", f"{long}2") as second,
        agent_for(tmp_path / "host", first, second) as host,
    ):
        page.goto(host.page)
        press(page, f"{long}2")
        page.reload()
        page.get_by_label("Exposure").fill("700")
        page.get_by_label("Exposure").press("Enter")
        until(lambda: second.runner.overrides.changes)
        assert first.runner.overrides.changes == []
        fits(page, "rigs")
        page.set_viewport_size({"width": 390, "height": 844})
        for part in (page.locator("#rigs button").first, page.locator("#scene")):
            expect(part).to_be_in_viewport(ratio=1)
        page.route("**/api/rigs*", lambda route: route.fulfill(status=401, json={"detail": "no"}))
        expect(page.locator("#locked")).to_be_visible()
        expect(page.locator("#offline")).to_be_hidden()


def test_a_rig_is_set_up_calibrated_and_given_rules_and_its_history_is_mended(page, tmp_path):
    state = tmp_path / "host"
    for label, observations in worktop.shown().items():
        for number, each in enumerate(observations):
            write_atomically(state / f"data/{label}/{number}.obs", each.to_bytes())
    worktop.taught(calibrated=False).save(state / "models/job.occam")
    good = scenes()["good"]
    scenes()["swapped"] = occam.Stack(good.frames[[2, 1, 0, 3, 6, 5, 4, 7]], good.flashes, good.ambient)
    scenes()["dead"] = altered(good, lambda frame, index: good.ambient if index == 1 else frame)
    with rig_in(tmp_path / "rig") as rig, agent_for(state, rig) as host:
        page.goto(f"{host.page}#setup")
        for rig.table.scene, verdict in [("dead", "Gives no light"), ("swapped", "Lights from 180 degrees")]:
            press(page, "Capture frames")
            expect(page.locator("#frames")).to_contain_text(verdict)
        expect(page.locator("#frames-note")).to_contain_text(re.compile(r"Today.*Focus \d+"))
        for number, picture in enumerate(worktop.board_pictures(), 1):
            scenes()["board"], rig.table.scene = occam.Stack([picture] * 4, worktop.FLASHES[:4]), "board"
            press(page, "Capture the board")
            expect(page.locator("#boards img")).to_have_count(number)
        fits(page, "setup")
        press(page, "Calibrate")
        expect(page.locator("#calibration")).to_contain_text("above the table")

        rig.table.scene = "good"
        go(page, "Rules")
        occam.Station(state=state).trigger("first", timeout=60)
        expect(page.locator("#found")).to_contain_text(re.compile(r"cross4[45]\.\d, (19|20)\.\d mm"))
        press(page, "Require what is in view")
        rules = page.get_by_label("What passes")
        expect(rules).to_have_value(re.compile('label = "cross"'))
        text = rules.input_value()
        rules.fill(text + "cuont = 1")
        press(page, "Save rules")
        expect(page.locator("#rules-note")).to_contain_text("cuont")
        rules.fill(text)
        press(page, "Save rules")
        expect(page.locator("#rules-note")).to_contain_text("Saved")
        press(page, "Mark on the picture")
        box = page.locator("#scene [data-object]").first.bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(rules).to_have_value(re.compile(r"\[\[pick\]\]"))
        assert any(each.pick for each in occam.Station(state=state).trigger("second").objects)
        rig.table.scene = "bitten"
        occam.Station(state=state).trigger("third")
        expect(page.locator("#advice")).to_contain_text("there must be 1 of cross, not 0")
        fits(page, "rules")
        go(page, "Live")
        fits(page, "live")

        go(page, "History")
        expect(page.locator("#total")).to_have_text("3 results; 66.6% passed, and 1 failed")
        fits(page, "history")
        page.get_by_role("button", name="bracket: missing").click()
        expect(page.locator("#results button")).to_have_count(1)
        page.locator("#results button").click()
        expect(page.locator("#detail")).to_be_visible()
        page.go_back()
        expect(page.locator("#detail")).to_be_hidden()
        page.get_by_role("button", name="bracket: missing").click()
        page.locator("#results button", has_text="Part first").click()
        page.locator("#stored-scene [data-object='2']").dispatch_event("click")
        page.get_by_label("The right label").fill("unknown")
        fits(page, "correction")
        press(page, "Correct")
        expect(page.locator("#report")).to_contain_text(re.compile(r"Version \d+ is"), timeout=400_000)
        fits(page, "corrected")
        (sample,) = (state / "data/unknown").iterdir()
        assert len(worktop.taught().run(sample).objects) == 1
        go(page, "History")
        page.locator("#filters [name=label]").select_option("unknown")
        expect(page.locator("#total")).to_contain_text("1 result;")
        page.locator("#results button", has_text="unknown").click()
        page.locator("#which select").select_option("2")
        press(page, "Undo correction")
        expect(page.locator("#total")).to_have_text("0 results")
        assert not sample.exists()


def test_an_alarm_shows_over_every_view_and_the_fleet_lists_it_with_the_versions(page, tmp_path):
    with ExitStack() as rigs, rig_in(tmp_path / "a", "shed") as first:
        second = rigs.enter_context(rig_in(tmp_path / "b", "barn"))
        with agent_for(tmp_path / "host", first, second, alarm_after_s=1) as host:
            page.goto(host.page)
            until(lambda: all(each.versions for each in host.agent.stats.values()))
            host.agent.lookout.book.put(first.endpoint, "led_faded", NAME)
            expect(page.locator("#alarm-banner")).to_contain_text(f"{NAME}. Clean the LED")
            rigs.close()
            expect(page.locator("#alarm-banner")).to_contain_text("2 alarms")
            go(page, "See the alarms")
            expect(page.locator("#alarms li")).to_contain_text([NAME, "silent"])
            expect(page.locator("#fleet-rigs li")).to_contain_text(
                [f"{version('occam-rig')}{said}" for said in ("answers", "silent")]
            )
            fits(page, "fleet")
            press(page, "Accept as normal")
            press(page, "Accept")
            expect(page.locator("#alarms li")).to_have_count(1)

"""The page in real Chromium, with a real device and agent. OCCAM_SCREENSHOTS names a folder for pictures of it."""

import os
import re
from pathlib import Path

import pytest
from helpers import lines, occam
from machine import program
from playwright.sync_api import expect, sync_playwright

# It must stay text in the page, and one folder in the data.
NAME = "<img src=x> key"
SIZES = {"desktop": (1280, 860), "phone": (390, 844)}


@pytest.fixture
def page():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1", "data:")) or faults.append(sent.url))
        expect.set_options(timeout=90_000)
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


@pytest.mark.slow
def test_an_object_is_taught_from_nothing_and_then_recognised_live(page, device, agent, tmp_path):
    def go(view):
        page.get_by_role("link", name=view).press("Enter")

    def press(name):
        page.get_by_role("button", name=name, exact=True).press("Enter")

    with device("--simulate", "--rate", 2) as (rig, endpoint), agent(endpoint) as (host, address):
        page.goto(address)
        expect(page.locator("#verdict")).to_have_text("no model yet")
        go("Teach")
        page.get_by_label("The object's name").fill(NAME)
        page.get_by_label("Simulate").select_option("key")
        press("Capture a dozen")
        expect(page.locator("#poses-count")).to_have_text("12 captured")
        press("Drop 0003")
        expect(page.locator("#poses figure")).to_have_count(11)
        for count, scene in enumerate(["empty", "mug", "spanner", "car"], 1):
            page.get_by_label("Simulate").select_option(scene)
            press("Capture without it")
            expect(page.locator("#bare figure")).to_have_count(count)
        press("Train")
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(page.locator("#report")).to_have_text(
            re.compile(r"found in (9|10|11) of 11 poses.*live"), timeout=400_000
        )
        fits(page, "teach")

        go("Live")
        page.get_by_label("Simulate").select_option("key")
        expect(page.locator("#verdict")).to_have_text(NAME)
        expect(page.locator("#scene text")).to_contain_text(NAME)
        fits(page, "live")
        page.get_by_label("Contours").uncheck()
        page.get_by_label("Features").check()
        assert [page.locator(f"#scene .{layer}").count() for layer in ("contours", "features")] == [0, 1]
        page.get_by_label("When").select_option("command")
        page.get_by_label("Exposure").fill("100")
        press("Trigger")
        expect(page.locator("#advice")).to_contain_text("too dark")
        page.get_by_label("Exposure").fill("900000")
        page.get_by_label("Exposure").press("Enter")
        expect(page.locator("#toast")).to_contain_text("must be shorter")
        expect(page.get_by_label("Exposure")).to_have_value("100")
        page.get_by_label("Exposure").fill("4000")

        go("Set-up")
        press("Capture frames")
        expect(page.locator("#frames img")).to_have_count(17)
        fits(page, "setup")

        go("History")
        expect(page.locator("#results button")).to_have_count(24)
        fits(page, "history")
        page.locator("#filters [name=label]").select_option(NAME)
        expect(page.locator("#results button").filter(has_not_text=NAME)).to_have_count(0)
        page.locator("#results button").first.press("Enter")
        page.get_by_label("The right label").fill("latchkey")
        fits(page, "correction")
        press("Correct")
        expect(page.locator("#results button").first).to_contain_text("latchkey")
        assert len(list((tmp_path / "host/data/latchkey").iterdir())) == 1
        assert len(lines(occam("results", "--state", tmp_path / "host", "--label", "latchkey", "--json"))) == 1

        go("Teach")
        press("Restore previous")
        go("Live")
        page.get_by_label("When").select_option("continuous")
        expect(page.locator("#verdict")).to_have_text("no model yet")
        rig.terminate()
        expect(page.locator("#silent")).to_contain_text("silent")
        fits(page, "silent")
        host.terminate()
        expect(page.locator("#offline")).to_be_visible()

"""The viewer's own server, asked directly and through headless Chromium."""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import h5py
import numpy as np
import pytest

from support.openpmd_series import write_numbers

pytest.importorskip("flask")
image = pytest.importorskip("matplotlib.image")


@contextlib.contextmanager
def serving(path):
    command = [sys.executable, "-m", "hyperslab", "view", str(path)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
        assert server.stderr.read() == ""
        assert server.wait() == -signal.SIGTERM


@pytest.fixture(scope="module")
def url(sim):
    with serving(sim) as address:
        yield address


def get(url, path, **query):
    """The status and body of a path on the server at `url`. The token is its own by default."""
    base, _, token = url.partition("/?token=")
    address = f"{base}{path}?{urllib.parse.urlencode({'token': token} | query)}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(address) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@pytest.mark.parametrize("path", ["/", "/api/file", "/api/members", "/static/viewer.js"])
def test_everything_needs_the_token(url, path):
    assert url.startswith("http://127.0.0.1:")
    assert get(url, path)[0] == 200
    assert {get(url, path, token=token)[0] for token in ("", "é", url[-10:])} == {403}


def test_a_taken_port_is_reported(cli, sim, url):
    assert cli("view", sim, "--port", urllib.parse.urlsplit(url).port).is_refusal("in use")


@pytest.mark.parametrize(
    "query", [{"step": 9}, {"step": "x"}, {"key": "absent"}, {"select": "9"}, {"select": "f()"}]
)
def test_a_wrong_question_gets_a_message(url, query):
    status, body = get(url, "/api/picture", **{"key": "fields/E", "select": "0"} | query)
    assert status == 400
    assert json.loads(body)["error"]


def test_no_other_file_is_served(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["g/secret"] = 42
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/own"] = 7
        file["g/near"] = h5py.SoftLink("own")
        file["out"] = h5py.ExternalLink("other.h5", "/g")
        file["roundabout"] = h5py.SoftLink("/out/secret")
    with serving(tmp_path / "a.h5") as url:
        assert json.loads(get(url, "/api/table", key="g/near")[1])["cells"] == [["7"]]
        for key in "out/secret", "roundabout", "../other.h5":
            assert get(url, "/api/table", key=key)[0] == 400
        assert get(url, "/static/../answers.py")[0] == get(url, "/other.h5")[0] == 404


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        found = shutil.which("chromium") or driver.chromium.executable_path
        if not os.path.exists(found):
            pytest.skip("needs Chromium: install Debian's chromium")
        with contextlib.closing(driver.chromium.launch(executable_path=found)) as chromium:
            yield chromium


@pytest.fixture
def page(browser):
    with contextlib.closing(browser.new_page(viewport={"width": 1200, "height": 720})) as page:
        page.set_default_timeout(120_000)
        troubles, requests = [], []
        for event in "pageerror", "dialog", "console":
            page.on(event, lambda trouble: troubles.append(str(trouble)))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert troubles == []
        origin = page.url.partition("?")[0]
        assert all(address.startswith((origin, "data:")) for address in requests)


def settle(page):
    page.wait_for_selector("main[aria-busy=false]")


def pick(page, name):
    page.locator("nav button", has_text=name).first.click()
    settle(page)


def show(page, tab):
    page.get_by_role("tab", name=tab).click()
    settle(page)


def slide(page, name, value):
    page.get_by_role("slider", name=name, exact=True).fill(str(value))
    settle(page)


def gap_pixels(page):
    pixels = image.imread(io.BytesIO(page.locator("#picture").screenshot()))
    return np.argwhere(abs(pixels[..., :3] * 255 - [0xFF, 0xD9, 0xB8]).max(-1) < 3)


def test_open_pick_slide_and_see_the_gap(page, url):
    page.goto(url)
    pick(page, "fields")
    pick(page, "(6, 8, 10)")
    assert page.inner_text("#verdict") == "complete"
    assert "V/m" in page.inner_text("#attributes")
    assert len(gap_pixels(page)) == 0

    slide(page, "step", 2)
    assert page.inner_text("#verdict") == "60 of 480 cells never written"
    assert "never written: 20 cells" in page.get_attribute("#picture", "alt")
    gap = gap_pixels(page)
    assert len(gap) > 5000
    y, x = np.median(gap, axis=0)
    page.locator("#picture").hover(position={"x": x, "y": y + 10})
    page.wait_for_selector("#status:has-text('[3, 6, 2]: never written')")

    slide(page, "axis 0", 1)
    assert len(gap_pixels(page)) == 0
    show(page, "Coverage")
    page.get_by_role("button", name="[3:6, 4:8, 0:5]").click()
    settle(page)
    assert len(gap_pixels(page)) > 5000

    show(page, "Table")
    assert page.locator("#cells td.gap").count() == 20
    assert page.locator("#cells td").first.inner_text() == "262.0"
    show(page, "Line")
    assert page.get_attribute("#picture", "alt").startswith("/fields/E[3, 4, 0:10]; never written")


def test_zooming_and_swapping_axes(page, url):
    page.goto(url)
    pick(page, "fields")
    pick(page, "(6, 8, 10)")
    page.select_option("#across", "0")
    settle(page)
    assert page.get_attribute("#picture", "alt").startswith("/fields/E[0:6, 0:8, 5]")
    box = page.locator("#picture").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.45, box["y"] + box["height"] - 1)
    page.mouse.up()
    settle(page)
    assert page.get_attribute("#picture", "alt").startswith("/fields/E[0:3, 0:8, 5]")
    page.get_by_role("button", name="Zoom out").click()
    settle(page)
    assert page.get_attribute("#picture", "alt").startswith("/fields/E[0:6, 0:8, 5]")


def test_scalars_and_local_arrays(page, url):
    page.goto(url)
    pick(page, "time")
    slide(page, "step", 1)
    assert page.locator("#cells td").all_inner_texts() == ["0.5"]
    pick(page, "parts")
    assert page.locator("#cells td").all_inner_texts() == ["1.0", "2.0", "3.0"]
    slide(page, "block", 1)
    assert page.locator("#cells td").count() == 5


def test_names_and_values_stay_text(page, hostile):
    with serving(hostile) as url:
        page.goto(url)
        pick(page, "<img src=x")
        assert page.inner_text("h1") == "<i>.h5"
        assert "<script>alert(2)</script>" in page.inner_text("#attributes")
        pick(page, "caf")
        assert page.inner_text("#about").startswith("int64")
        pick(page, "words")
        show(page, "Table")
        assert page.locator("#cells td").last.inner_text() == "<u>\\x1b[1m"
        assert page.locator("body :is(i, b, u, script, img:not(#picture))").count() == 0


def shows(page, words):
    page.wait_for_selector(f"main[aria-busy=false] #picture[alt*='{words}']")


def test_playing_a_run_and_keeping_the_view_in_the_address(page, written_series):
    with serving(written_series("file", "bp5")) as url:
        page.goto(f"{url}#key=/data/particles/e/position/x")
        shows(page, "iteration 0")
        assert page.locator("nav button", has_text="(7,)").count() > 0
        page.get_by_role("button", name="Play").click()
        shows(page, "t = 25 fs, iteration 100")
        assert page.locator("nav button", has_text="(9,)").count() > 0
        assert page.locator("nav button", has_text="(7,)").count() == 0

        page.wait_for_selector("#play[aria-pressed=false]")
        pick(page, "meshes")
        pick(page, "rho")
        slide(page, "axis 1 (y)", 1)
        automatic = page.get_attribute("#picture", "src")
        page.fill("#vmax", "250")
        page.press("#vmax", "Enter")
        settle(page)
        limited = page.get_attribute("#picture", "src")
        page.reload()
        shows(page, "rho, y = 1.375 µm")
        assert automatic != limited == page.get_attribute("#picture", "src")


def test_following_a_run(page, tmp_path):
    with serving(pattern := write_numbers(tmp_path / "a_%T.h5", [0])) as url:
        page.goto(f"{url}#key=/data/meshes/rho")
        shows(page, "iteration 0")
        page.check("#follow")
        write_numbers(pattern, [10, 20])
        shows(page, "iteration 20")
        assert "3 steps" in page.inner_text("#file-about")
        page.uncheck("#follow")
        settle(page)

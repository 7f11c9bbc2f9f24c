"""The report as its reader meets it: the one file, copied elsewhere, in Chromium."""

import shutil

import pytest

from gamma_core.sweep.results import open_cube
from tests.report.cases import AWKWARD

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.browser

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and fails the test if the page reports an error or asks for anything."""
    page, faults, copy = browser.new_page(offline=True), [], tmp_path / "alone.html"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("data:", copy.as_uri())) or faults.append(r.url))

    def open_report(results):
        shutil.copy(results / "report.html", copy)
        page.goto(copy.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def test_the_finding_is_on_the_first_screen_and_every_picture_loads(opened, paper):
    page = opened(paper)
    sync_api.expect(page.get_by_text("Memory helps")).to_be_in_viewport()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 6
    assert all(widths)
    assert page.locator("#claims tbody tr").count() == 7
    assert open_cube(paper, "temporal").attrs["code_hash"] in page.inner_text("#provenance")


def test_choosing_a_cell_shows_its_value_its_curves_and_phi(opened, paper):
    page = opened(paper)
    cell = open_cube(paper, "temporal").sel(model="som", context="winner", order=1, beta=0.6)
    som = page.locator(".map", has_text="SOM, winner context")
    som.locator("tbody tr", has_text="1").locator("button").last.click()
    error = float(cell["recall_error"].sel(split="validation").mean())
    assert page.inner_text(".picked").strip() == (
        f"MSOM (β = 0.6) Recall error on validation: {error:.3g}."
    )
    assert page.locator(".chart .current").count() == 4
    curve = page.locator(".chart", has_text="TQE").locator(".current").get_attribute("d")
    heights = [float(point.split(",")[1]) for point in curve.split("L")[1:]]
    assert heights.index(max(heights)) == cell["tqe"].mean("replicate").values.argmin()

    page.keyboard.press("ArrowUp")
    assert page.inner_text(".picked b") == "γ-SOM (K = 6, β = 0.6)"
    page.select_option("select", label="Φ(0)")
    page.get_by_label("MNG (β = 0.1)").click()
    assert "Φ(0): none" in page.inner_text(".picked")
    assert "no output graph" in page.inner_text(".charts")


def test_names_stay_text(opened, readings):
    page = opened(readings)
    assert page.locator(".source b").first.inner_text() == AWKWARD
    assert AWKWARD in page.locator(".finding .note").first.inner_text()
    assert page.locator("img:not([src^='data:'])").count() == 0
    assert page.locator(".explorer .picked").count() == 3


def test_odd_sweeps_work_and_fit_a_phone(opened, odd):
    page = opened(odd)
    for explorer in page.locator(".explorer").all():
        explorer.locator(".cell").last.click()
    assert (
        "Failed: "
        in page.locator("section", has_text="some_failed").locator(".picked").inner_text()
    )
    assert page.locator(".finding", has_text="all_failed").locator("a").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

"""The report as its reader meets it: the one file, copied elsewhere, in Chromium."""

import shutil

import pytest

from gamma_core.sweep.results import open_cube
from tests.report.cases import AWKWARD

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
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


SIZES = {"phone": {"width": 390, "height": 800}, "desktop": {"width": 1360, "height": 900}}
ALL_DRAWN = """() => [...document.querySelectorAll(".chart, .explorer")].every(
    root => root.matches(".drawn") || root.closest("details:not([open])"))"""
# The least contrast between the page and any text on it, but in a heat map, by the WCAG's formula.
LEAST_CONTRAST = """() => {
    const light = color => color.match(/[\\d.]+/g).slice(0, 3).reduce(
        (sum, value, i) => sum + [0.2126, 0.7152, 0.0722][i] * (value / 255) ** 2.2, 0.05);
    const page = light(getComputedStyle(document.body).backgroundColor);
    const texts = document.querySelectorAll("main :is(p, a, li, td, .verdict), .xtick text");
    return Math.min(...[...texts].map(node => {
        const ink = light(getComputedStyle(node)[node.matches("text") ? "fill" : "color"]);
        return Math.max(ink / page, page / ink);
    }));
}"""


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report, and fails the test if the page reports an error or asks for anything."""
    page = browser.new_page(offline=True, timezone_id="America/Los_Angeles")
    faults, copy = [], tmp_path / "alone.html"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("data:", copy.as_uri())) or faults.append(r.url))

    def open_report(results, size="desktop", scheme="light"):
        shutil.copy(results / "report.html", copy)
        page.set_viewport_size(SIZES[size])
        page.emulate_media(color_scheme=scheme)
        page.goto(copy.as_uri())
        page.wait_for_function(ALL_DRAWN, timeout=120_000)
        return page

    yield open_report
    page.close()
    assert not faults


def click_square(heat_map, row, column, shape):
    area = heat_map.locator(".nsewdrag")
    box = area.bounding_box()
    x, y = (column + 0.5) / shape[1], 1 - (row + 0.5) / shape[0]
    area.click(position={"x": x * box["width"], "y": y * box["height"]})


def test_each_claim_leads_to_its_figure_and_no_link_is_dead(opened, paper):
    page = opened(paper)
    assert page.title().startswith("mackey_glass, from config.yaml")
    expect(page.get_by_text("The papers' claims:")).to_be_in_viewport()
    assert "Electronics Letters" in page.inner_text("#claims")
    targets = page.eval_on_selector_all(
        "main a, nav a", "all => all.map(a => a.getAttribute('href'))"
    )
    assert all(page.locator(target).count() == 1 for target in set(targets))
    assert page.locator("#claims a").count() == 7
    for row in page.locator(".statement").all():
        figure = page.locator(row.locator("a").get_attribute("href"))
        assert row.locator("p").inner_text() in figure.inner_text()
        assert figure.locator(".scatterlayer .trace").count()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    assert (paper / "report.html").stat().st_size < 4e6


def test_two_settings_are_compared_on_the_same_axes(opened, paper):
    page = opened(paper)
    tqe = open_cube(paper, "temporal")["tqe"].sel(model="som", context="winner")
    tqe = tqe.mean(["dataset", "replicate"])
    curves = page.locator(".curves figure", has_text="TQE").locator(".plot")
    axis = curves.evaluate("plot => plot.layout.yaxis.range")
    click_square(page.locator(".maps figure", has_text="SOM, winner context"), 1, 1, (3, 2))
    expect(page.locator(".picked b")).to_have_text("MSOM (β = 0.6)")
    page.get_by_text("Keep to compare").click()
    for key in ("ArrowRight", "ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft"):  # three at an edge
        page.locator(".maps").press(key)
    expect(page.locator(".picked b")).to_have_text("γ-SOM (K = 6, β = 0.1)")
    expect(page.locator(".kept b")).to_have_text("MSOM (β = 0.6)")
    picked, kept = curves.evaluate("plot => plot.data.map(trace => trace.y)")
    assert picked == pytest.approx(tqe.sel(order=6, beta=0.1).values, rel=0.01)
    assert kept == pytest.approx(tqe.sel(order=1, beta=0.6).values, rel=0.01)
    assert curves.evaluate("plot => plot.layout.yaxis.range") == axis

    page.select_option(".explorer select", label="Φ(0)")
    page.locator(".maps").press("PageDown")
    page.locator(".maps").press("PageDown")
    expect(page.locator(".picked")).to_contain_text("γ-NG (K = 6, β = 0.1) Φ(0): none")


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_page_is_readable_on_a_phone(opened, paper, scheme):
    page = opened(paper, "phone", scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(LEAST_CONTRAST) > 4.5
    for verdict in page.locator(".verdict").all():
        box = verdict.bounding_box()
        assert box["x"] + box["width"] <= 390
    sizes = "all => all.map(text => parseFloat(getComputedStyle(text).fontSize))"
    assert min(page.eval_on_selector_all("svg text", sizes)) >= 11
    maps, curves = (page.locator(part).bounding_box() for part in (".maps", ".curves"))
    assert curves["y"] + 200 - maps["y"] < 800
    picture = page.locator("img").first
    assert picture.bounding_box()["width"] > 0.5 * picture.evaluate("image => image.naturalWidth")


def test_a_files_signal_zooms_in_its_own_dates_and_names_stay_text(opened, readings):
    page = opened(readings, scheme="dark")
    assert page.evaluate(LEAST_CONTRAST) > 4.5
    assert page.locator(".findings a").first.inner_text() == AWKWARD
    assert page.locator("img:not([src^='data:'])").count() == 0
    signal = page.locator("article > .chart .plot").first
    assert AWKWARD[:35] in signal.text_content()
    assert signal.evaluate("plot => plot.calcdata[0][0].x") == 1_709_251_200_000  # 1 March, 00:00

    area = signal.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.56 * box["width"], box["y"] + 10, steps=3)
    page.mouse.up()
    assert [end[:10] for end in signal.evaluate("p => p.layout.xaxis.range")] == ["2024-03-04"] * 2


def test_odd_sweeps_work_and_fit_a_phone(opened, odd):
    page = opened(odd, "phone")
    failed = page.locator("article", has_text="in sweep some_failed")
    click_square(failed.locator(".maps figure"), 0, 1, (1, 2))
    expect(failed.locator(".picked")).to_contain_text("Failed: ")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_folded_case_is_drawn_once_it_is_opened(opened, many):
    page = opened(many)
    expect(page.get_by_text("of 21 cases")).to_be_in_viewport()
    case = page.locator("details.chapter").last
    assert case.locator("svg").count() == 0
    case.locator("summary").click()
    expect(case.locator(".explorer.drawn")).to_contain_text("bins", timeout=60_000)


@pytest.mark.parametrize("size", SIZES)
def test_an_events_rank_opens_its_close_up(opened, answered, size):
    page = opened(answered, size)
    assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size]["width"]
    pump = page.locator("article", has_text="in sweep pump")
    assert pump.locator(".cards a").count() == 4
    events = page.locator(pump.locator(".cards a", has_text="unusual").get_attribute("href"))
    events.locator("tr", has_text="(row 2,101)").locator("button").click()
    close_up = events.locator(".chart .plot").last
    expect(close_up).to_contain_text("shake")
    assert close_up.evaluate("plot => plot.layout.shapes[0].x0").startswith("2024-05-27")

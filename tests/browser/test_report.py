"""report.html and an audit's index.html, as a browser shows them."""

import pytest
from conftest import FEATURES, LABELS, MODEL

PAGES = ["images", "one radius", "pairs", "models", "table", "audit", "threshold", "ranges"]
# The elements that reach past the window's edge, outside the tables that scroll by themselves.
OVERFLOWING = """() => [...document.querySelectorAll('body *:not(.scroll *)')]
    .filter(element => {
        const box = element.getBoundingClientRect();
        return box.left < 0 || box.right > innerWidth;
    }).map(element => element.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("width", [390, 1200])
def test_a_page_loads_cleanly_and_fits(visit, name, width):
    page = visit(name, width)
    assert "provably " in page.get_by_role("heading", level=1).inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(OVERFLOWING) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")


@pytest.mark.parametrize("width", [390, 1200])
def test_the_examples_tables_need_no_scrolling(visit, width):
    cut = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.ariaLabel)"
    for name in ["images", "long radii", "pairs", "models", "passed", "failed"]:
        assert visit(name, width).locator(".scroll").evaluate_all(cut) == []


def test_ranges_are_plotted_and_the_widest_are_listed(visit):
    page = visit("ranges")
    assert page.title() == f"{MODEL} · svmcert"
    assert page.locator(".chart polyline[stroke-width='2']").count() == 2 * 100
    assert page.locator(".widest tbody tr").count() == 10


def test_images_are_images_and_tables_are_not(visit):
    sizes = "images => images.map(image => [image.naturalWidth, image.naturalHeight])"
    assert visit("images").locator("img").evaluate_all(sizes) == [[8, 8]] * 18
    assert visit("table").locator("img").count() == 0


@pytest.mark.parametrize("name", ["table", "audit"])
def test_hostile_text_is_shown_literally(visit, name):
    page = visit(name)
    assert page.title() == f"{MODEL} · svmcert"
    assert sorted(page.locator(".classes tbody th").all_inner_texts()) == LABELS
    assert set(page.locator(".moves tbody th").all_inner_texts()) == set(FEATURES)
    assert f"{MODEL}.model" in page.locator(".inputs").inner_text()
    assert page.locator("script, [onerror], [onclick]").count() == 0


def test_an_audit_shows_the_runs_before_it(visit):
    results = visit("audit").locator(".audits tbody small:not(.tag)").all_inner_texts()
    assert results == ["failed", "passed", "passed"]


@pytest.mark.parametrize("name", ["passed", "failed"])
@pytest.mark.parametrize("width", [390, 1200])
def test_an_audits_page_gives_its_verdict(visit, pages, name, width):
    page = visit(name, width)
    assert page.get_by_role("heading", level=1).inner_text() == f"The audit {name}"
    gate = page.get_by_role("group", name="The gates").locator("tbody tr").first
    result, _, measured, limit = (text.split() for text in gate.locator("td").all_inner_texts())
    assert (result, limit) == ([name.capitalize()], ["at", "most", "5"])
    assert (float(measured[0]) > 5) == (name == "failed")
    assert page.locator(".audits tbody small:not(.tag)").first.inner_text() == name
    link = page.get_by_role("link", name="Full report").evaluate("link => link.href")
    assert link == pages[name].replace("index.html", "report.html")
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator("script, img, .moves, [onerror], [onclick]").count() == 0


def test_charts_follow_the_dark_theme(visit):
    colours = """shapes => shapes.map(shape => {
        const style = getComputedStyle(shape);
        return style.fill + style.stroke;
    })"""
    light, dark = (
        visit("audit", scheme=scheme).locator("svg :is(text, line, polyline, circle)")
        for scheme in ["light", "dark"]
    )
    pairs = list(zip(light.evaluate_all(colours), dark.evaluate_all(colours), strict=True))
    assert pairs and all(a != b for a, b in pairs)


def test_the_policy_blocks_scripts_that_got_in(browser, pages):
    page = browser.new_page()
    page.goto(pages["images"])
    page.evaluate("""() => {
        const script = document.createElement('script');
        script.textContent = 'document.title = "ran"';
        document.body.append(script);
    }""")
    assert page.title() == "digits · svmcert"

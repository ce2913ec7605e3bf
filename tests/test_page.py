"""The page, in a real browser. These need Chromium and its driver on the PATH."""

import os
import shutil

import pytest

from tests import stories

webdriver = pytest.importorskip("selenium.webdriver")
BROWSER, DRIVER = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="Chromium and chromedriver are not installed")
QUIET = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def start_browser(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in (
        *QUIET.split(),
        "disable-dev-shm-usage",
        f"user-data-dir={profile}",
        *["no-sandbox"] * (os.getuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(story, width=1400):
        story.save(tmp_path / "step.html")
        browser.set_window_size(width, 900)
        browser.get((tmp_path / "step.html").as_uri())
        return lambda selector: browser.find_element("css selector", selector)

    yield show
    assert browser.get_log("browser") == []  # no script error, and nothing that the page's policy had to refuse


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*[getattr(webdriver.Keys, key) for key in keys]).perform()


def is_in_view(element, frame):
    return element.parent.execute_script(
        "const [a, b] = [...arguments].map(e => e.getBoundingClientRect());"
        "return a.top >= b.top && a.bottom <= b.bottom && a.left >= b.left && a.right <= b.right",
        element,
        frame,
    )


def test_keys_buttons_and_clicks_step_through_the_pass(browser, show):
    find = show(stories.classifier()[0])
    assert find(".phase").text == "FORWARD · STEP 1 OF 7" and find(".current .title").text == "linear"
    assert find("mark").text == "self.hidden(x)" and find("p.formula").text == "y = x @ wᵀ + b"
    assert find("#scene img").get_property("naturalWidth") == 20
    press(browser, "RIGHT")
    assert find(".current .title").text == "tanh"
    find("#backward").click()
    find("#next").click()
    press(browser, "RIGHT", "RIGHT", "LEFT")
    assert find(".phase").text == "BACKWARD · STEP 3 OF 7" and "summed over dimension 0" in find("p.broadcast").text
    assert (
        find("#layers .current span").text == "model.output" and len(browser.find_elements("css selector", ".lit")) == 3
    )
    find("#layers .bar").click()
    assert "model.hidden (Linear)" in find(".where").text
    press(browser, "END")
    assert (
        ".grad" in find("h2").text and not find("#next").is_enabled() and "saved for backward" in find("#memory").text
    )


def test_light_and_dark(browser, show):
    find = show(stories.classifier()[0])
    light = find("body").value_of_css_property("background-color")
    find("#theme").click()
    assert (light, find("body").value_of_css_property("background-color")) == (
        "rgba(246, 247, 249, 1)",
        "rgba(17, 20, 24, 1)",
    )


@pytest.mark.parametrize("width", [1400, 900, 500])
def test_the_current_node_stays_in_view_among_500(browser, show, width):
    find = show(stories.recurrent(125), width)
    for keys in (["RIGHT"] * 30, ["END", "LEFT"], ["LEFT"] * 41):
        press(browser, *keys)
        assert is_in_view(find(".box.current"), find("#canvas"))
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_names_and_lines_stay_text(browser, show, tmp_path):
    find = show(stories.hostile(tmp_path))
    for _ in range(5):
        assert browser.title.startswith("Backward") and not browser.find_elements("css selector", "img, .where b")
        press(browser, "RIGHT")
    press(browser, "HOME")
    assert stories.HOSTILE.splitlines()[0] in find(".source-line").text


def test_a_notebook_shows_it_inline(browser, tmp_path):
    (tmp_path / "notebook.html").write_text(
        '<meta charset="utf-8">' + stories.classifier()[0]._repr_html_(), encoding="utf-8"
    )
    browser.get((tmp_path / "notebook.html").as_uri())
    browser.switch_to.frame(0)
    browser.find_element("id", "backward").click()
    assert "nll_loss" in browser.find_element("css selector", "h2").text
    browser.switch_to.default_content()

"""The page in WebKit, the engine of iPhones. Selenium drives it, since Playwright cannot."""

import os
import subprocess
from contextlib import ExitStack, closing

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from edge_ser.home.history.erasure import erase
from edge_ser.home.system.local_time import ALL_TIME
from skips import require_programs

from ..harness import wait_until
from ..insights.events import make_utterances, store_day
from .site import DAY, Site


@pytest.fixture
def webkit(tmp_path):
    require_programs("WebKitWebDriver", "Xvfb")
    with ExitStack() as stack:
        display = subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True)
        stack.callback(display.wait)
        stack.callback(display.terminate)
        environment = os.environ | {
            "DISPLAY": f":{display.stdout.readline().strip()}",
            "HOME": str(tmp_path),
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        service = webdriver.WebKitGTKService(env=environment)
        yield stack.enter_context(webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service))


def test_webkit_double_tap_and_polling(webkit, fake_home, data_directory):
    def wait_for_text(text):
        wait_until(lambda: text in webkit.execute_script("return document.body.innerText"))

    def double_tap_button(name):
        wait_until(lambda: not webkit.find_elements(By.CSS_SELECTOR, "[aria-disabled]"))
        button = webkit.find_element(By.XPATH, f"//button[.='{name}']")
        webkit.execute_script("arguments[0].scrollIntoView()", button)
        webdriver.ActionChains(webkit).click(button).pause(0.15).click().perform()

    quarrel = make_utterances("19:41", 20, "angry")
    store_day(data_directory, DAY, make_utterances("10:00", 5), quarrel)
    with fake_home() as home, closing(Site(home.listener)) as site:
        webkit.get(site.login_link)
        webkit.get(f"{site.url}/day?date={DAY}")
        double_tap_button("Mute")
        wait_for_text("Muted")
        site.response_delays_s["/api/episodes/mark"] = 1
        double_tap_button("Television")
        wait_for_text("Marked as television")
        assert site.posted_paths == ["/api/mute", "/api/episodes/mark"]
        assert webkit.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        erase(data_directory, ALL_TIME)
        wait_until(lambda: not webkit.find_elements(By.ID, "episodes"))
    wait_for_text("No answer")

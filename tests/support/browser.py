"""A page in Chromium."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def opened(path, width):
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto(path.as_uri())
        yield page

"""A page in Chromium."""

import contextlib
import os
import shutil

import pytest


@contextlib.contextmanager
def opened(path, width):
    from playwright.sync_api import sync_playwright  # slow to import in each test's child

    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto(path.as_uri())
        yield page

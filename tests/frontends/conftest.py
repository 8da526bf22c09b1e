import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_tab(browser):
    """Opens an address, which must ask nothing of any other, raise no error and cause none of the `unwanted` events."""
    contexts, faults = [], []

    def open_at(address, unwanted, **settings):
        contexts.extend([] if contexts else [browser.new_context(**settings)])  # a test's tabs share one window
        page = contexts[0].new_page()
        page.set_default_timeout(60_000)
        for event in ("pageerror", unwanted):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert faults == []

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


# Not for the session: while Playwright is open, its event loop keeps async tests from running.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed; .ci/run installs it")
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, dialog, blocked content or request to elsewhere."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    page, faults, homes = context.new_page(), [], []

    def asked(request):
        if request.is_navigation_request() and not homes:
            homes.append("/".join(request.url.split("/")[:3]) + "/")
        elsewhere = not request.url.startswith((*homes, "data:"))
        if elsewhere or (request.url.startswith("file:") and request.resource_type != "document"):
            faults.append(request.url)

    def logged(message):
        refusal = message.text.startswith("Failed to load resource")  # the page shows these itself
        if message.type == "error" and not refusal:
            faults.append(message.text)

    page.on("request", asked)
    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    yield page
    context.close()
    assert faults == []

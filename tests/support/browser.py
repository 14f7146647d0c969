"""Headless Chromium, and addresses of the web page."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_NO_OUTSIDE_CALLS = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--no-first-run", "--disable-gpu",
)  # fmt: skip


@contextmanager
def chromium():
    named = os.environ.get("STREAMS_TEST_BROWSER")
    program = next(filter(None, map(shutil.which, [named] if named else _NAMES)), None)
    if program is None:
        give_up = pytest.fail if named or os.environ.get("CI") else pytest.skip
        give_up("no Chromium or Chrome was found: put one on PATH, or name it in STREAMS_TEST_BROWSER")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_NO_OUTSIDE_CALLS)


@contextmanager
def watched_page(browser, url):
    """Fails on a script error, a breach of the content security policy, or a request to another host."""
    faults = []
    with browser.new_context(
        base_url=url, viewport={"width": 1400, "height": 900}, timezone_id="Asia/Kolkata", locale="en-GB"
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: _is_fault(said) and faults.append(said.text))
        page.on("request", lambda sent: url in sent.url or faults.append(sent.url))
        yield page
    assert not faults, faults


def entity_page(urn, **params):
    return f"/#/entity?{urlencode({'urn': urn, **params}, doseq=True)}"


def _is_fault(message):
    # The browser also logs each refusal that a test asks for.
    return message.type == "error" and "Failed to load resource" not in message.text

import subprocess
import sys
import threading
from urllib.parse import urlsplit

import firefox
import pytest
from playwright.sync_api import expect, sync_playwright

from poollab.publish import book

expect.set_options(timeout=90_000)


def pytest_generate_tests(metafunc):
    if firefox.runs_function(metafunc.definition.nodeid):
        both = [pytest.param(None, id=pytest.HIDDEN_PARAM), "firefox"]
        metafunc.parametrize("browser", both, indirect=True)


def pytest_collection_modifyitems(items):
    """Of a function with parameters, Firefox runs only the cases that are listed."""
    items[:] = [
        item
        for item in items
        if not (hasattr(item, "callspec") and item.callspec.params.get("browser") == "firefox")
        or firefox.runs_case(item.nodeid)
    ]


@pytest.fixture(scope="package")
def browser(request, need):
    """Chromium and, for the tests that firefox.py lists, Firefox too."""
    name = getattr(request, "param", None) or "chromium"
    (program,) = need(name)
    with sync_playwright() as playwright:
        if name == "firefox":
            yield firefox.launch(playwright, program)
        else:
            # No name resolves, so nothing can reach another host, from a page or from a worker.
            closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            yield playwright.chromium.launch(executable_path=program, args=closed)


@pytest.fixture
def page(browser):
    """A first visit. Its `complaints` are console errors and requests to other hosts."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.complaints = []

        def on_console(message):
            if message.type == "error":
                page.complaints.append(f"{message.text} at {message.location['url']}")

        def on_request(request):
            url = urlsplit(request.url)
            if url.scheme.startswith("http") and url.hostname != "127.0.0.1":
                page.complaints.append(f"asked for {request.url}")

        page.on("console", on_console)
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        context.on("request", on_request)
        yield page


@pytest.fixture(scope="package")
def site_folder(need, tmp_path_factory):
    need("npm")
    folder = tmp_path_factory.mktemp("host") / "a #1 café" / "course"
    command = [sys.executable, "-m", "poollab", "book", "--out", folder]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="package")
def site(site_folder):
    """The address of the built site, which is served under a sub-path."""
    with book.server(site_folder.parent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/course/"
        server.shutdown()

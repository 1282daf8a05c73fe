"""`poollab start` with a real JupyterLab, for a user whose own Jupyter settings are in the way."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from playwright.sync_api import sync_playwright

from support.jupyter_start import listening_server
from support.liveness import alive
from support.waiting import until

SHELL = "import subprocess, sys; subprocess.call(sys.argv[1:])"


@pytest.fixture
def lab(tmp_path):
    other_kernel = tmp_path / "data" / "kernels" / "python3"
    other_kernel.mkdir(parents=True)
    spec = {"argv": ["another-python"], "display_name": "Other", "language": "python"}
    (other_kernel / "kernel.json").write_text(json.dumps(spec))
    settings = {"ServerApp": {"ip": "localhost", "root_dir": str(tmp_path), "open_browser": False}}
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(settings))
    environment = {
        "JUPYTER_PATH": str(tmp_path / "data"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_CONFIG_DIR": str(tmp_path),
        "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime"),
        "JUPYTER_PORT": "0",
    }
    folder = tmp_path / "mes leçons #1"
    command = [sys.executable, "-c", SHELL, sys.executable, "-m", "poollab", "start", folder]
    with (tmp_path / "log").open("wb") as log:
        environment = os.environ | environment
        shell = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=log)

    def announcement():
        assert shell.poll() is None, (tmp_path / "log").read_bytes()
        return listening_server(tmp_path / "runtime")

    def ask(path, data=None, method=None):
        headers = {"Authorization": f"token {info['token']}"}
        request = Request(info["url"] + path, data, headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
            return reply.url, reply.read().decode()

    started = []
    try:
        info = until(announcement, seconds=120)
        started.append(server := psutil.Process(info["pid"]))
        yield SimpleNamespace(shell=shell, server=server, info=info, ask=ask, folder=folder)
    finally:
        for process in [*started, shell]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        shell.wait()
        until(lambda: not alive(started), seconds=120)


def test_it_opens_the_welcome_page_on_loopback_with_a_token(lab):
    url, page = lab.ask("")
    assert url.rstrip("?").endswith("/lab/tree/welcome.ipynb")
    assert lab.info["root_dir"] == str(lab.folder)
    assert lab.info["token"]
    sockets = lab.server.net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert '"can_install": false' in page


def test_a_save_replaces_the_file_whole_and_prints_nothing(lab, tmp_path):
    file = lab.folder / "welcome.ipynb"
    before = file.read_bytes()
    # Jupyter's own way writes into the old file, which this second name would show.
    os.link(file, tmp_path / "old")
    notebook = json.loads(before) | {"cells": []}
    saved = json.dumps({"type": "notebook", "content": notebook}).encode()
    lab.ask("api/contents/welcome.ipynb", saved, "PUT")
    assert json.loads(file.read_bytes())["cells"] == []
    assert (tmp_path / "old").read_bytes() == before
    log = (tmp_path / "log").read_bytes()
    assert lab.info["url"].encode() in log
    assert b"/welcome.ipynb\n" not in log.replace(b"\r", b"")


def test_the_first_page_has_no_pop_up_no_error_and_no_outside_request(lab, need):
    (chromium,) = need("chromium")
    problems = []

    def only_the_lab(route):
        if route.request.url.startswith(lab.info["url"]):
            route.continue_()
        else:
            problems.append(route.request.url)
            route.abort()

    def visit():
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.set_default_timeout(120_000)
            page.route("**/*", only_the_lab)
            page.on("pageerror", lambda error: problems.append(error))
            page.goto(f"{lab.info['url']}lab/tree/welcome.ipynb?token={lab.info['token']}")
            page.get_by_text("| Idle").wait_for()
            page.wait_for_load_state("networkidle")
            return page.locator(".Toastify__toast").all_inner_texts()

    # A thread has room for one Playwright, and the site's tests keep theirs open.
    with ThreadPoolExecutor() as thread:
        assert thread.submit(visit).result() == []
    assert problems == []


def test_its_kernel_is_this_python_and_both_end_with_their_starter(lab):
    specs = json.loads(lab.ask("api/kernelspecs")[1])["kernelspecs"]
    assert specs["python3"]["spec"]["argv"][0] == sys.executable
    lab.ask("api/kernels", b'{"name": "python3"}')
    # Jupyter has other children, such as npm, that can end in mid-look. process_iter skips those.
    kernels = [
        each
        for each in psutil.process_iter(["ppid", "cmdline"], ad_value=[])
        if each.info["ppid"] == lab.server.pid and "ipykernel_launcher" in each.info["cmdline"]
    ]
    assert kernels
    lab.shell.kill()
    until(lambda: not alive([lab.server, *kernels]), seconds=120)

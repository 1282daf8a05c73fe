"""JupyterLab on a student's copy: on loopback, in this environment, and asking no other host."""

import os
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from jupyterlab.labapp import LabApp
from tornado.ioloop import PeriodicCallback

from poollab.cli.workspace import OWN_FOLDER


def jupyterlab(folder: Path) -> None:
    """Serve until Ctrl-C, or until whatever started this process has gone."""
    starters = _starters()
    # Given as a command line, which outranks the user's own Jupyter configuration.
    server = LabApp.initialize_server(
        [
            "--allow-root",
            "--ServerApp.ip=127.0.0.1",
            f"--ServerApp.root_dir={folder}",
            "--LabApp.default_url=/lab/tree/welcome.ipynb",
            # The usual layout would reopen the tabs of the user's other projects.
            f"--LabApp.workspaces_dir={folder / OWN_FOLDER / 'layout'}",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
    )
    # With nowhere to look, Jupyter offers one kernel, named python3: the Python that runs it.
    server.kernel_spec_manager.kernel_dirs = []
    server.web_app.settings["page_config_hook"] = _without_distractions
    # Work is saved every second, and a line for each save would push the address off the screen.
    server.log.addFilter(lambda record: not str(record.msg).startswith("Saving file"))
    _when_one_ends(starters, server.stop)
    server.start()


def _without_distractions(_handler: object, page: dict[str, Any]) -> dict[str, Any]:
    # Even with no news feed, this plugin asks whether the student wants news.
    page["disabledExtensions"].append("@jupyterlab/apputils-extension:announcements")
    # JupyterLite's kernel is installed for the site's sake, and fails to load in JupyterLab.
    page["federated_extensions"] = [
        extension
        for extension in page["federated_extensions"]
        if not extension["name"].startswith("@jupyterlite/")
    ]
    return page


def _starters() -> list[psutil.Process]:
    """The parent. On Windows that is a launcher in the environment, so also what started that."""
    scripts = Path(sysconfig.get_path("scripts"))
    starters = []
    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            starters.append(process)
            if os.name != "nt" or Path(process.exe()).parent != scripts:
                break
    return starters


def _when_one_ends(processes: list[psutil.Process], stop: Callable[[], None]) -> None:
    def look() -> None:
        if not all(map(_is_alive, processes)):
            watch.stop()
            stop()

    watch = PeriodicCallback(look, callback_time=500)
    watch.start()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)

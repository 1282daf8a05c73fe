"""Which tests also run in Firefox, and how it starts.

It is the system's own Firefox, which Playwright drives over WebDriver BiDi. There,
`emulate_media` does nothing and `new_cdp_session` fails, so list no test that needs them.
"""

import os

# Each test, with a part of the name of each case to run. With no parts, every case runs.
TESTS = {
    "test_firefox.py::test_a_page_draws_all_its_parts_on_a_phone": [],
    "test_guesses.py::test_a_choice_uncovers_its_result_and_is_kept_until_it_is_cleared": [],
    "test_guesses.py::test_a_typed_number_is_read_as_people_write_it_and_stays_text": [],
    "test_guesses.py::test_one_control_uncovers_all_and_a_chart_has_its_width": [],
    "test_jupyterlab.py::test_sliders_redraw_and_a_saved_notebook_reopens_on_its_chart": [],
    "test_jupyterlite.py::test_sliders_checks_and_plotly_work_and_edits_survive_a_reload": [],
    "test_player.py::test_every_step_is_the_still_that_python_draws_for_it": [],
    "test_player.py::test_it_plays_pauses_and_steps_with_a_cursor_on_its_chart": [],
    "test_site_loading.py::test_a_chart_that_was_covered_while_the_window_changed_fits": [],
    "test_site_loading.py::test_without_its_script_a_page_has_stills_and_can_try_again": [],
    "test_site.py::test_search_finds_a_lesson_from_the_front_page": [],
    "test_site.py::test_every_control_at_each_end_gives_what_python_gives": ["03-sizing"],
}

# Playwright's profile already turns off updates, telemetry and Safe Browsing.
PREFERENCES = {
    # No name resolves and no proxy is used, so nothing can reach another host.
    "network.dns.disabled": True,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",  # Firefox's name for "none"
}


def runs_function(test):
    return test.removeprefix("tests/browser/") in TESTS


def runs_case(test):
    function, _, case = test.removeprefix("tests/browser/").partition("[")
    return any(part in case for part in TESTS[function] or [""])


def launch(playwright, program):
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program,
        firefox_user_prefs=PREFERENCES,
        # Without this, a released Firefox ignores services.settings.server.
        env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    )

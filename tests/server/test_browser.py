"""A competitor's and an organiser's work, in Chromium."""

import os
from pathlib import Path

import pytest

from harness.hosting.database import Database
from tests.browsing import MARKUP, PHONE, PROJECTOR, chromium, cut_off, each, look_through, visit
from tests.server.serving import Server, quick_site
from tests.support import HONEST, kernel, wait_until

SCREENSHOTS = os.environ.get("SCREENSHOTS")  # a folder, for looking at the pages
HELD_FOR_EVER = """
    INSERT INTO queue (sender, turn, added, rejudged, problem, held_until)
    VALUES ('', 0, '2026-01-01T00:00:00+00:00', 'any', 'a broken task', '9000-01-01T00:00:00+00:00')
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    site = quick_site(tmp_path_factory.mktemp("browser"))
    site.write("competition.yaml", "{title: GPU Programming, deadline: 9000-01-31 23:59 Europe/Berlin}")
    with chromium() as browser, Server(site) as server:
        yield browser, server


def press(browser, label):
    """And wait for the next page."""
    browser.execute_script("window.isOld = true")
    browser.find_elements("xpath", f"//*[self::button or self::a][normalize-space()='{label}']")[-1].click()
    wait_until(lambda: browser.execute_script("return !window.isOld && document.readyState == 'complete'"))


def fill(browser, **fields):
    for name, value in fields.items():
        browser.execute_script(
            "document.getElementsByName(arguments[0])[0].value = arguments[1]", name, value
        )


def shows(browser, text):
    return wait_until(lambda: text in each(browser, "main")[0])


def sign_in(browser, server, user):
    browser.delete_all_cookies()
    visit(browser, f"{server.url}/sign-in")
    browser.find_element("name", "token").send_keys(user.token)
    press(browser, "Sign in")


def check_fit(browser, name):
    """The page as it is, on a phone in the dark and on a large screen."""
    for width, scheme in ((PHONE, "dark"), (PROJECTOR, "light")):
        look_through(browser, width, scheme)
        assert cut_off(browser) == [] and browser.get_log("browser") == []
        if SCREENSHOTS:
            browser.save_screenshot(Path(SCREENSHOTS, f"{name}-{width}.png"))


def test_a_competitor_goes_from_the_starter_to_the_board(served):
    browser, server = served
    sign_in(browser, server, server.user("Ada Lovelace"))
    press(browser, "Boards")
    press(browser, "grayscale")
    shows(browser, "Convert an RGB image")
    press(browser, "Start from the starter")
    check_fit(browser, "submit")
    fill(browser, name="first")
    press(browser, "Submit")
    shows(browser, "Rank, of 1")
    assert each(browser, "td.case") == ["size=64"]
    check_fit(browser, "accepted")

    press(browser, "Edit and send again")
    broken = kernel(f"time.sleep(1)\nraise ValueError({MARKUP!r})\n\t# a tab")
    fill(browser, source=broken, name="../first")
    press(browser, "Only test it")
    assert "cannot name" in each(browser, ".problem")[0] and each(browser, "textarea", "e.value") == [broken]
    browser.get_log("browser")  # the refusal's status
    fill(browser, name="first")
    press(browser, "Only test it")
    shows(browser, "In the queue")
    check_fit(browser, "waiting")
    shows(browser, "runtime_error")
    assert each(browser, ".excerpt .removed")[0].startswith("5    raise") and browser.title.startswith("gray")
    check_fit(browser, "failed")

    press(browser, "Submit")
    browser.find_element("name", "file").send_keys(str(server.site.write("first.py", HONEST)))
    press(browser, "Only time it")
    shows(browser, "Score, µs")
    press(browser, "Mine")
    assert each(browser, "td.verdict .tag") == [
        "accepted",
        "practice",
        "runtime_error",
        "practice",
        "accepted",
    ]
    for box in browser.find_elements("name", "pick")[::2]:
        box.click()
    check_fit(browser, "mine")
    press(browser, "Compare the two that are ticked")
    assert len(each(browser, "#cases tbody tr")) == 1 and "+" + HONEST.strip() in each(browser, ".added")
    check_fit(browser, "compare")

    press(browser, "Boards")
    server.user("Grace").judged(HONEST, name="second")
    shows(browser, "second")  # with no reload
    check_fit(browser, "board")
    press(browser, "Mine")
    press(browser, "Sign out")
    press(browser, "Mine")
    shows(browser, "Paste the token")
    browser.get_log("browser")
    check_fit(browser, "sign-in")


def test_an_organiser_manages_users_and_entries(served):
    browser, server = served
    sign_in(browser, server, server.organiser())
    press(browser, "Mine")
    press(browser, "Users")
    roster = server.site.write("roster.csv", "\ufeffLast name;First name\r\nNúñez;José\r\n".encode())
    browser.find_element("name", "file").send_keys(str(roster))
    press(browser, "Add the roster")
    assert each(browser, "#tokens dt") == ["José Núñez"]
    jose = server.stranger()
    jose.headers["Authorization"] = "Bearer " + each(browser, "#tokens code")[0]
    check_fit(browser, "users")
    jose.judged(HONEST, name="tiled")

    press(browser, "Queue")
    slow = [jose.send_source(kernel("time.sleep(2); return y"), mode="test").json()["id"] for _ in range(2)]
    shows(browser, f"#{slow[1]}")
    check_fit(browser, "queue")
    recorded = len(server.site.records())
    browser.find_element("name", "everything").click()
    press(browser, "Rejudge")
    shows(browser, f"Queued {recorded} version")
    wait_until(lambda: len(server.site.records()) == 2 * recorded)
    with Database(server.site.root).transaction() as connection:
        connection.execute(HELD_FOR_EVER)
    press(browser, "Queue")
    check_fit(browser, "rejudging")
    press(browser, "Stop rejudging")
    assert each(browser, ".facts dd")[1] == "0"

    press(browser, "All submissions")
    check_fit(browser, "submissions")
    assert "tiled" in jose.ranked()
    press(browser, "tiled")
    press(browser, "Withdraw this entry")
    assert "withdrawn" in each(browser, "h2 .tag") and "tiled" not in jose.ranked()

    visit(browser, f"{server.url}/users")
    grades = browser.execute_async_script("fetch('grades.csv').then(r => r.text()).then(arguments[0])")
    assert "José Núñez,grayscale,withdrawn" in grades
    browser.find_element("xpath", "//tr[contains(., 'José')]//button").click()
    wait_until(lambda: jose.get("/api/me").status_code == 401)

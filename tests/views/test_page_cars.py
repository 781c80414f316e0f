"""What the page says of cars, against what the robots truly do."""

# ruff: noqa: F811

import os
import re
import shlex
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.commands import booted, wait_until
from tests.vehicles.robots import confirmed, robots  # noqa: F401
from tests.views.browser import address, browser, forwarded, statuses, tab  # noqa: F401

RUN = "it's <b>a run"


@pytest.fixture
def floor():
    with robots(2) as floor:
        yield floor


@pytest.fixture
def command(floor, confirmed, workdir, tab):
    """A run whose cars drive, with its page in the tab."""
    command = confirmed("up", floor.topology(workdir, cars="timeout = 2.0"), "--web", "--out", RUN)
    floor.wait_until_moving("ab", command)
    tab.goto(address(command))
    expect(tab.locator("#mode")).to_have_text("live")
    yield command
    command.process.send_signal(signal.SIGINT)
    command.wait()


@pytest.fixture
def notices(tab):
    return tab.locator("#notices")


def test_every_page_shows_a_stop_until_its_command_releases_it(
    floor, command, tab, notices, cli, workdir
):
    tab.locator("#stop").click()
    expect(notices).to_contain_text("Every car confirmed the stop")
    assert floor.moving() == ""
    second = tab.context.new_page()
    second.goto(tab.url)
    tab.reload()
    for page in (tab, second):
        expect(page.locator("#notices")).to_contain_text("Every car confirmed the stop")
        wait_until(lambda page=page: [*statuses(page).values()] == ["held: marcnet stop"] * 2)

    _, *release = shlex.split(notices.locator("code").text_content())
    (workdir / "elsewhere").mkdir()
    assert cli(*release, prefix=("env", "-C", "elsewhere")).stdout == "Released: a, b\n"
    floor.wait_until_moving("ab", command)
    for page in (tab, second):
        expect(page.locator("#notices")).to_be_empty()
        wait_until(lambda page=page: statuses(page) == {"a": "running", "b": "running"})
    second.close()

    assert cli("stop").status == 0
    expect(notices).to_contain_text("Every car confirmed the stop")


def test_a_stalled_server_confirms_nothing_and_the_page_recovers(floor, command, tab, notices):
    children = psutil.Process(command.process.pid).children()
    (server,) = (each for each in children if "marcnet.views.web.companion" in each.cmdline())
    server.suspend()
    try:
        tab.locator("#stop").click()
        expect(notices).to_contain_text("NOT CONFIRMED: its server does not answer")
        expect(notices).to_contain_text("out of date")
        expect(tab.locator("#mode")).to_have_text("disconnected")
        wait_until(lambda: statuses(tab) == {"a": "unknown", "b": "unknown"})
        assert floor.moving() == "ab"
    finally:
        server.resume()
    expect(notices).to_have_text(re.compile("^Every car confirmed the stop.*--release$"))
    expect(tab.locator("#mode")).to_have_text("live")
    assert floor.moving() == ""

    server.suspend()  # by now, anyone might have released the stop
    try:
        expect(notices).to_have_text(re.compile("^No news of the run"))
    finally:
        server.resume()


def test_a_stop_that_a_stalled_link_lost_is_sent_again(floor, command, tab, notices):
    with forwarded(tab.url) as link:
        tab.goto(link.url)
        expect(tab.locator("#mode")).to_have_text("live")
        link.stalled = True
        tab.locator("#stop").click()
        expect(notices).to_contain_text("NOT CONFIRMED: its server does not answer")
        expect(tab.locator("#mode")).to_have_text("disconnected")
        assert floor.moving() == "ab"
        link.stalled = False
        expect(notices).to_contain_text("Every car confirmed the stop")
        assert floor.moving() == ""
        expect(tab.locator("#mode")).to_have_text("live")


def test_a_frozen_operator_confirms_nothing(command, tab, notices):
    tab.keyboard.press("Escape")
    expect(notices).to_contain_text("Every car confirmed")
    command.process.send_signal(signal.SIGSTOP)
    try:
        expect(notices).to_have_text(re.compile("^The run has not reported on its cars since"))
    finally:
        command.process.send_signal(signal.SIGCONT)


def test_a_stop_tells_each_car_apart_when_an_agent_is_dead(floor, command, tab, notices, cli):
    os.kill(booted(RUN)["b"]["pid"], signal.SIGKILL)
    expect(notices).to_contain_text("Agent b died")
    tab.locator("#stop").click()
    expect(notices).to_contain_text("Stood: a. Did not answer, seen to stand: b.")
    assert floor.moving() == ""
    cli(*shlex.split(notices.locator("code").text_content())[1:])
    floor.wait_until_moving("a", command)
    expect(notices).not_to_contain_text("Stood")

    tab.locator("#stop").click()
    expect(notices).to_contain_text("Stood: a.")
    command.process.send_signal(signal.SIGINT)
    expect(tab.locator("#verdict")).to_contain_text("Agent b died")
    command.wait()
    expect(notices).to_have_text(re.compile("^The run is over.*Stood at its end: a, b.*new run.$"))


def test_a_car_that_drives_on_is_an_alarm_wherever_the_slider_is(floor, command, tab, notices):
    tab.locator("#slider").fill("0")
    expect(tab.locator("#mode")).to_have_text("the past")
    floor.robots["b"].deaf = True
    tab.locator("#stop").click()
    expect(notices).to_contain_text("ALARM: car b moves though it should stand")
    expect(notices).to_contain_text("NOT CONFIRMED. Stood: a. Took the stop, STILL MOVING: b.")
    floor.robots["b"].velocity = (0.0, 0.0)

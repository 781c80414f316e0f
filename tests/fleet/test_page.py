"""The page's stop, with robots on hosts."""

# ruff: noqa: F811

import signal

from playwright.sync_api import expect

import marcnet
from tests.vehicles.robots import confirmed, robots  # noqa: F401
from tests.views.browser import address, browser, tab  # noqa: F401


def test_the_page_names_the_car_that_a_stop_did_not_reach(three, confirmed, workdir, tab):
    with robots(2, three.laptop.address) as floor:
        file = floor.topology(workdir, three.hosts, cars="timeout = 2.0")
        marcnet.deploy(file)
        command = confirmed("up", file, "--web", "--out", "run")
        floor.wait_until_moving("ab", command)
        tab.goto(address(command))
        notices = tab.locator("#notices")

        three.hosts[1].cut()
        try:
            tab.locator("#stop").click()
            expect(notices).to_contain_text("Stood: a. Did not answer, seen to stand: b.")
            expect(notices).to_contain_text("NOT CONFIRMED")
            assert floor.moving() == ""
        finally:
            three.hosts[1].heal()
        expect(notices).to_contain_text("Every car confirmed the stop")

        command.process.send_signal(signal.SIGINT)
        expect(notices).to_contain_text("Stood at its end: a, b.")
        assert (command.wait().status, floor.moving()) == (130, "")

"""The page, in headless Chromium."""

# ruff: noqa: F811

import json
import os
import re
import signal
import socket
import threading
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import marcnet
from marcnet.records.folder import Fate, write_json
from marcnet.views.web.feed import Feed
from tests.commands import FIG1, ROOT, booted, wait_until
from tests.views.browser import address, browser, statuses, tab, table  # noqa: F401
from tests.views.runs import AWKWARD, cut_short

ENDLESS = ("--set", "run.rounds=1000000", "--set", "run.rate=20")


def test_a_saved_page_shows_the_run_offline_with_names_as_text(mixed, cli, workdir, tab):
    assert cli("view", mixed.folder, "--out", "run.html").status == 0
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.context.set_offline(True)
    tab.goto((workdir / "run.html").as_uri())
    expect(tab.locator("#mode")).to_have_text("recorded")
    assert requests == [tab.url]
    expect(tab.locator("#stop")).to_be_hidden()

    for round in (700, 123):
        tab.locator("#slider").fill(str(round))
        rows = table(tab, "agents")
        assert [row[0] for row in rows] == AWKWARD
        assert {row[3] for row in rows} == {str(round)}
        states = np.array([row[4].split(", ") for row in rows], float)
        assert states == pytest.approx(mixed.states[round], rel=1e-3)
    weights = np.hstack([mixed.agent(name).weights[123] for name in mixed.names])
    assert [float(row[2]) for row in table(tab, "links")] == pytest.approx(weights, rel=1e-2)
    drawn = tab.evaluate("chart.data.find(trace => trace.name?.startsWith('&lt;b')).y")
    assert drawn == mixed.agent("<b>x</b>").state[:, 0].tolist()

    assert "<b>x</b>" in tab.locator("#network text").all_text_contents()
    assert "<b>x</b>" in tab.locator("#agent-legend span").all_text_contents()
    tab.locator("#slider").fill("700")
    liar, friend = (
        float(tab.locator(f"[data-link='{sender} 2']").get_attribute("stroke-opacity"))
        for sender in (1, 0)
    )
    assert liar < 0.5 < friend
    tab.locator("#network .node").nth(2).click()
    expect(tab.locator("#chart")).to_contain_text("weights of<b>x</b>")
    expect(tab.locator("#weight-legend span")).to_have_text([AWKWARD[0], "</script> (faulty)"])


def test_a_partial_run_opens(mixed, tmp_path, tab):
    run = cut_short(mixed, tmp_path / "cut", 0.01)
    tab.goto(marcnet.view(run, tmp_path / "run.html").as_uri())
    expect(tab.locator("#mode")).to_have_text("recorded")
    expect(tab.locator("#verdict")).to_have_text("The run has no recorded end.")
    assert [row[0] for row in table(tab, "agents")] == AWKWARD


def test_a_start_beyond_the_end_is_refused(mixed):
    with pytest.raises(marcnet.InputError, match="ends before that round"):
        marcnet.view(mixed, start=900)


def test_the_stop_stays_while_any_car_may_move(tmp_path):
    run = marcnet.sim(ROOT / "topologies" / "cars.toml", {"run.duration": 1}, tmp_path / "run")
    feed = Feed(run.folder)
    assert not json.loads(feed.next()[0])["devices"]["stoppable"]
    run.outcome.fates["2"] = Fate("unreachable")
    write_json(run.folder / "outcome.json", run.outcome)
    data = json.loads(feed.next()[0])
    assert (data["devices"]["stoppable"], data["agents"][2]["lost"]) == (True, True)
    (run.folder / "outcome.json").unlink()
    assert json.loads(feed.next()[0])["devices"]["stoppable"]
    assert not json.loads(feed.next(saved=True)[0])["devices"]["stoppable"]


def test_the_page_follows_a_live_run_marks_a_killed_agent_and_sees_the_end(start, workdir, tab):
    command = start("up", FIG1, "--web", "--out", "run", *ENDLESS)
    tab.goto(address(command))
    expect(tab.locator("#mode")).to_have_text("live")
    expect(tab.locator("#stop")).to_be_hidden()

    def rounds():
        return int(table(tab, "agents")[-1][3].replace("–", "0"))

    seen = wait_until(rounds)
    wait_until(lambda: rounds() > seen)

    os.kill(booted(workdir / "run")["5"]["pid"], signal.SIGKILL)
    expect(tab.locator("#network .lost text")).to_have_text(["5"])
    wait_until(
        lambda: table(tab, "agents")[0][:3] == ["5", "q-consensus", "died: killed by SIGKILL"]
    )
    wait_until(lambda: table(tab, "links")[0][::3][:2] == ["5", "unusable"])

    tab.locator("#slider").fill("1")
    expect(tab.locator("#mode")).to_have_text("the past")
    assert statuses(tab)["5"] == "running"
    expect(tab.locator("#notices")).to_contain_text("Agent 5 died")
    tab.get_by_role("button", name="Back to now").click()
    expect(tab.locator("#mode")).to_have_text("live")
    assert statuses(tab)["5"].startswith("died")

    command.process.send_signal(signal.SIGINT)
    expect(tab.locator("#verdict")).to_contain_text("cut short")
    expect(tab.locator("#verdict")).to_contain_text("Agent 5 died: killed by SIGKILL.")
    assert command.wait().status == 130
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(tab.url).port))


def test_every_window_sees_the_end(start, tab):
    command = start("up", FIG1, "--web", *ENDLESS)
    slow, held = tab.context.new_page(), []
    for window in (tab, slow):
        window.goto(address(command))
        expect(window.locator("#mode")).to_have_text("live")
    slow.route("**/data?*", lambda route: held.append(route))
    command.process.send_signal(signal.SIGINT)
    expect(tab.locator("#verdict")).to_contain_text("cut short")
    for _ in range(3):  # the server stays, though one window has all that it needs
        slow.wait_for_event("response")
    slow.unroute("**/data?*")  # which lets the held request go
    expect(slow.locator("#verdict")).to_contain_text("cut short")
    assert held and set(statuses(slow).values()) == {"stopped"}
    assert command.wait().status == 130


def test_a_page_waits_for_the_verdict_of_agents_that_have_ended(mixed, tmp_path, tab):
    run = cut_short(mixed, tmp_path / "run", 1)
    for process in run.manifest.agents.values():
        process.pid = None  # it was this process that simulated them
    write_json(run.folder / "run.json", run.manifest)
    with marcnet.view(run, browser=False) as page:
        tab.goto(page.url)
        expect(tab.locator("#verdict")).to_have_text("The run has no recorded end.")
        write_json(run.folder / "outcome.json", mixed.outcome)
        expect(tab.locator("#verdict")).to_contain_text("tolerance")


DYING = """
from marcnet.behaviors.average import Average


class Law(Average):
    def step(self, state, inbox):
        if self.round == 12:
            raise ValueError("worn out")
        return super().step(state, inbox)
"""


def test_a_part_of_a_run_has_the_statuses_of_its_time(cli, write, workdir, tab):
    write(DYING, "law.py")
    file = write("""
        run = { mode = "lockstep", rounds = 30 }
        graph.edges = [["a", "b"], ["b", "a"], ["b", "c"]]
        defaults.behavior = "average"
        agents.c.behavior = "law.py:Law"
    """)
    assert cli("up", file, "--out", "run").status == 1
    for stop, status in ((5, "running"), (20, "died: ValueError: worn out")):
        assert cli("view", "run", "--to", stop, "--out", "run.html").status == 0
        tab.goto((workdir / "run.html").as_uri())
        expect(tab.locator("#verdict")).to_contain_text(re.compile("^Of the whole run.*c died"))
        assert statuses(tab) == {"a": "running", "b": "running", "c": status}


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_button_stops_emulated_cars_and_another_site_cannot(start, workdir, tab, other_site):
    cars = ROOT / "topologies" / "cars.toml"
    slow = ("--set", "run.duration=600", "--set", "cars.speed=0.1")
    command = start("up", cars, "--web", "--out", "run", *slow)
    url = address(command)
    booted(workdir / "run")

    def driven():
        """By each car, over the next second of the log."""
        first = marcnet.load("run").rounds[-1] + 10
        wait_until(lambda: marcnet.load("run").rounds[-1] > first + 30)
        logs = [marcnet.load("run").agent(car).metrics for car in range(6)]
        return [
            np.hypot(*(np.ptp(m[k][first : first + 20]) for k in ("car.x", "car.y"))) for m in logs
        ]

    # Even a site that has learnt the secret address.
    tab.goto(other_site)
    assert tab.evaluate("url => fetch(url + 'data').then(() => false, () => true)", url)
    with tab.expect_event("requestfailed"):
        tab.evaluate(
            "url => fetch(url + 'stop', {method: 'POST', mode: 'no-cors'}).catch(String)", url
        )
    wait_until(lambda: max(driven()) > 0.05)

    tab.goto(url)
    expect(tab.locator("#arena .textpoint")).to_have_text(list("012345"))
    tab.locator("#stop").click()
    expect(tab.locator("#notices")).to_contain_text("Every car confirmed")
    assert max(driven()) < 0.01
    marcnet.stop("run", release=True)
    wait_until(lambda: max(driven()) > 0.05)  # so it was the button that held them

    tab.route("**/stop?*", lambda route: route.abort())
    tab.keyboard.press("Escape")
    expect(tab.locator("#notices")).to_contain_text("NOT CONFIRMED: Failed to fetch")
    tab.unroute("**/stop?*")  # the order was lost, so the page sends it again
    expect(tab.locator("#notices")).to_contain_text("Every car confirmed")
    command.process.send_signal(signal.SIGINT)
    assert command.wait().status == 130


def test_the_server_answers_only_its_own_page(mixed):
    with marcnet.view(mixed, browser=False) as page:
        host, port = page.socket.getsockname()
        assert host == "127.0.0.1"
        path = urlsplit(page.url).path

        def ask(path, method="GET", **headers):
            connection = HTTPConnection(host, port)
            connection.request(method, path, headers=headers)
            with connection.getresponse() as response:
                response.read()
                return response

        assert ask(path).headers["Content-Security-Policy"] == "frame-ancestors 'none'"
        assert ask(f"{path}data", Host="localhost:9000").status == 200
        assert ask(path[:-1]).headers["Location"] == path
        assert ask("/data").status == ask("/").status == 403
        assert ask(f"{path}data", Host=f"rebound.example:{port}").status == 403
        assert ask(f"{path}stop", "POST", Origin="null").status == 403
        assert ask(f"{path}../run.json").status == ask(f"{path}stop", "POST").status == 404
        with pytest.raises(marcnet.InputError, match=f"--port {port}: Address already in use"):
            marcnet.view(mixed, port=port)


def test_the_command_serves_until_it_is_interrupted(mixed, start):
    command = start("view", mixed.folder, "--json")
    wait_until(lambda: command.stdout.endswith("\n"))
    assert command.json["url"] == address(command)
    command.process.send_signal(signal.SIGINT)
    assert command.wait().status == 0

"""What the page shows of a recorded run, at each width and by each way of handling it."""

# ruff: noqa: F811

import re

import pytest
from playwright.sync_api import expect

import marcnet
from marcnet.records.wording import distrusted
from tests.commands import FIG1, ROOT
from tests.views.browser import browser, tab, table  # noqa: F401
from tests.views.runs import simulate

SIZES = [(1440, 900), (1024, 768), (768, 1024), (600, 900), (390, 844), (844, 390), (1440, 900)]

# Each chart fills its place and stays in its section, and the page does not scroll sideways.
FITS = """() => document.documentElement.scrollWidth <= innerWidth
  && [...document.querySelectorAll(".plot:not([hidden])")].every((plot) => {
    const drawn = plot.querySelector(".main-svg").getBoundingClientRect();
    const place = plot.getBoundingClientRect();
    return Math.abs(drawn.width - place.width) < 2 && drawn.height > 300
      && Math.abs(drawn.bottom - place.bottom) < 2;
  })"""
CLIPPED = """() => [...document.querySelectorAll("td, .legend, .legend span")]
  .filter((element) => element.scrollWidth > element.clientWidth + 1
    || element.scrollHeight > element.clientHeight + 1)
  .map((element) => element.textContent)"""
TITLES = """() => Object.entries(chart.layout).filter(([name]) => name.startsWith("yaxis"))
  .sort(([, one], [, other]) => other.domain[0] - one.domain[0])
  .map(([, axis]) => axis.title.text)"""


@pytest.fixture(scope="module")
def fig1(tmp_path_factory):
    return marcnet.sim(FIG1, out=tmp_path_factory.mktemp("fig1") / "run")


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    file = ROOT / "topologies" / "cars.toml"
    return marcnet.sim(file, {"run.duration": 4}, tmp_path_factory.mktemp("cars") / "run")


@pytest.fixture
def show(tab, tmp_path):
    def show(run):
        tab.goto(marcnet.view(run, tmp_path / "run.html").as_uri())
        expect(tab.locator("#mode")).to_have_text("recorded")

    return show


@pytest.mark.parametrize("name", ["fig1", "cars"])
def test_the_page_fits_each_width_after_it_was_used(name, request, show, tab):
    run = request.getfixturevalue(name)
    show(run)
    for step, (width, height) in enumerate(SIZES):
        tab.locator("#network .node").nth(step % 3).click()
        tab.locator("#slider").fill(str(10 + step))
        tab.set_viewport_size({"width": width, "height": height})
        tab.wait_for_function(FITS)
        assert tab.evaluate(CLIPPED) == []
        expect(tab.locator("#agent-legend span:visible")).to_have_count(len(run.names))


def test_a_swipe_over_a_chart_scrolls_the_page(cars, show, tab):
    tab.set_viewport_size({"width": 600, "height": 700})
    show(cars)
    screen = tab.context.new_cdp_session(tab)
    for name in ("arena", "chart"):
        tab.evaluate(f"{name}.scrollIntoView({{ block: 'center' }})")
        seen = f"[scrollY, {name}.layout.xaxis.range, {name}.layout.yaxis.range]"
        before, *ranges = tab.evaluate(seen)
        for kind, y in [("Start", 380), *(("Move", y) for y in range(360, 240, -20)), ("End", 0)]:
            points = [{"x": 300, "y": y}] if y else []
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        tab.wait_for_function("before => scrollY > before + 50", arg=before)
        assert tab.evaluate(seen)[1:] == ranges


def test_a_selection_by_keyboard_keeps_the_zoom_marks_the_car_and_can_be_left(cars, show, tab):
    show(cars)
    box = tab.locator("#chart .nsewdrag").first.bounding_box()
    tab.mouse.move(box["x"] + 100, box["y"] + 40)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 300, box["y"] + 140, steps=4)
    tab.mouse.up()
    tab.wait_for_function("() => chart.layout.xaxis.range[0] > 0")
    ranges = "[chart.layout.xaxis.range, chart.layout.yaxis.range]"
    zoom = tab.evaluate(ranges)

    tab.locator("#slider").focus()
    while tab.locator("#network .node:focus text").all_text_contents() != ["2"]:
        tab.keyboard.press("Tab")
        assert not tab.locator("tr:focus").count(), "the network was skipped"
    tab.keyboard.press("Enter")
    expect(tab.locator("#chart")).to_contain_text("weights of2")
    assert tab.evaluate(ranges) == zoom
    expect(tab.locator("#network .selected")).to_be_focused()
    (marked,) = tab.evaluate("arena.data.filter(trace => trace.fill).map(trace => trace.x[1])")
    assert marked == pytest.approx(cars.agent(2).metrics["car.x"][-1], abs=0.17)

    tab.get_by_role("button", name="show all").click()
    expect(tab.locator("#chart")).not_to_contain_text("weights")
    assert tab.evaluate(ranges) == zoom
    assert not tab.evaluate("arena.data.some(trace => trace.fill)")


def test_the_verdicts_round_is_marked_and_distrust_is_as_in_the_terminal(fig1, show, tab):
    show(fig1)
    settled = fig1.outcome.settled_round
    (at,) = tab.evaluate("chart.layout.shapes.map(shape => shape.x0)")
    assert at == pytest.approx(fig1.agent(5).time[settled], abs=0.02)
    expect(tab.locator("#chart")).to_contain_text(f"round {settled}")
    expect(tab.locator("#verdict")).to_contain_text(f"from round {settled} (at {at:.2f} s)")
    expected = [
        "" if faulty else distrusted(agent["weights"])
        for faulty, agent in zip(fig1.topology.faulty, fig1.summary["agents"].values(), strict=True)
    ]
    assert any(expected)
    assert [row[5].replace(",", "") for row in table(tab, "agents")] == expected


def test_thirty_agents_with_long_names_can_be_told_apart(show, tab, tmp_path):
    names = [f"turtlebot-north-{number}" for number in range(28)]
    names += ["turtlebot-a-of-the-south", "turtlebot-b-of-the-south"]
    edges = [[name, names[number - 1]] for number, name in enumerate(names)]
    text = f"run.rounds = 20\ndefaults.behavior = 'average'\ngraph.edges = {edges}"
    show(simulate(tmp_path, text))
    assert len(set(tab.locator("#network text").all_text_contents())) == 30
    assert sorted(tab.locator("#agent-legend span").all_text_contents()) == sorted(names)
    looks = tab.locator("#agent-legend path").evaluate_all("all => all.map(p => p.outerHTML)")
    assert len(set(looks)) == 30


MEASURE = """
import numpy as np


def score(run):
    gap = 0.5 ** (run.rounds / 100)
    gap[777] = 9
    return {"success": True, "last": 0.25, "<i>gap": gap, "by_agent": np.array([3, -1, np.nan])}
"""


def test_the_users_measure_leads_on_the_runs_clock(show, tab, tmp_path):
    (tmp_path / "score.py").write_text(MEASURE)
    text = """
        run = { rounds = 2000, rate = 100, measure = "score.py:score" }
        graph.generator = { kind = "cycle", n = 3 }
        defaults.behavior = "average"
    """
    run = simulate(tmp_path, text)
    show(run)
    expect(tab.locator("#verdict")).to_have_text("Success. last 0.25.")
    assert tab.evaluate(TITLES)[0] == "&lt;i&gt;gap"
    x, y, scale = tab.evaluate("[chart.data[0].x, chart.data[0].y, chart.layout.yaxis.type]")
    assert (max(y), y[-1], scale) == (9, 0.5**20, "log")
    assert x[y.index(9)] == pytest.approx(run.agent(0).time[777], abs=0.03)
    assert tab.evaluate("arrays.data[0].y") == [3, -1, None]
    expect(tab.locator("#chart")).not_to_contain_text(re.compile("tolerance|round"))

    tab.goto(marcnet.view(run, tmp_path / "part.html", start=1, stop=5).as_uri())
    expect(tab.locator("#mode")).to_have_text("recorded")
    x = tab.evaluate("chart.data[0].x")
    assert (x[0], x[-1]) == pytest.approx((1, 5), abs=0.03)


def test_a_laws_own_metric_leads_and_no_tolerance_follows(fig1, show, tab, tmp_path):
    show(fig1)
    expect(tab.locator("#chart")).to_contain_text("tolerance")
    show(marcnet.sim(ROOT / "topologies" / "lms-sparse.toml", {"run.rounds": 50}, tmp_path / "lms"))
    assert tab.evaluate(TITLES)[0] == "MSD (dB)"
    expect(tab.locator("body")).not_to_contain_text(re.compile("tolerance"), use_inner_text=True)

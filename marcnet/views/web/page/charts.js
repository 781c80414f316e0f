// The traces: one Plotly chart, whose panels share the run's clock.

const MOST_SEPARATE = 30; // more agents share one trace for each kind, which draws far faster
const MARGIN = { l: 76, r: 12, t: 28, b: 40 };
const PALETTE = [HONEST, "#009e73", "#cc79a7", "#56b4e9", "#7b5ea7", "#555555", "#003f63", "#7fbf7b", "#882255", "#44aa99", "#999999", "#332288"];
const CONFIG = { responsive: true, displaylogo: false, typesetMath: false, modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]] };
const AXIS = { gridcolor: "#eceef1", zeroline: false, showline: true, linecolor: "#9aa3ad", exponentformat: "power" };
const FONT = { family: "system-ui, sans-serif", size: 12 };

function lineOf(agent, rank) {
  if (agent.erratic) return { color: "#f7dfcd", width: 1 }; // it fills the panel
  if (agent.faulty) return { color: FAULTY, width: 1, dash: "dash" };
  return { color: rank < 0 ? "rgba(0,114,178,0.6)" : PALETTE[rank % PALETTE.length], width: rank < 0 ? 1 : 1.6 };
}

// A heading that crosses ±π has not jumped.
function brokenAtTurns({ x, y }) {
  const turned = (index) => Math.abs(y[index] - y[index - 1]) > Math.PI;
  return {
    x: x.flatMap((value, index) => (turned(index) ? [value, value] : [value])),
    y: y.flatMap((value, index) => (turned(index) ? [NaN, value] : [value])),
  };
}

// `curveOf(index)` gives an agent's x and y. Erratic agents go behind, and the selected in front.
function agentTraces(curveOf) {
  const { agents } = shown.run;
  const kindOf = ({ erratic, faulty }) => (erratic ? "erratic faulty" : faulty ? "faulty" : "honest");
  const kinds = ["erratic faulty", "faulty", "honest"].map((kind) => range(agents.length).filter((index) => kindOf(agents[index]) === kind));
  const named = (index, line) => {
    const name = literal(shortened(agents[index].name, 20)) + (agents[index].faulty ? " (faulty)" : "");
    return { ...curveOf(index), line, name, text: name, hoverinfo: "x+y+text", legendgroup: `${index}` };
  };
  const merged = (members) => {
    const curves = members.map(curveOf);
    const joined = (axis) => curves.flatMap((curve) => [...curve[axis], NaN]);
    const name = `${members.length} ${kindOf(agents[members[0]])}`;
    return { x: joined("x"), y: joined("y"), line: lineOf(agents[members[0]], -1), name, legendgroup: name, hoverinfo: "skip" };
  };
  const traces = agents.length > MOST_SEPARATE
    ? kinds.filter((members) => members.length).map(merged)
    : kinds.flatMap((members) => members.map((index, rank) => named(index, lineOf(agents[index], rank))));
  if (shown.selected === null) return traces;
  const front = named(shown.selected, { color: "#000", width: 2 });
  return [...traces.map((trace) => ({ ...trace, opacity: 0.3 })), { ...front, showlegend: agents.length > MOST_SEPARATE }];
}

// A liar's values may be vast, and must not flatten everyone else's.
function honestRange(curves) {
  const bounds = (some) => {
    let [low, high] = [Infinity, -Infinity];
    for (const curve of some) for (const y of curve.y) if (Number.isFinite(y)) [low, high] = [Math.min(low, y), Math.max(high, y)];
    return [low, high];
  };
  const [low, high] = bounds(curves.filter((_, index) => !shown.run.agents[index].faulty || index === shown.selected));
  const [least, most] = bounds(curves);
  const room = Math.max(high - low, shown.run.tolerance);
  return most - least > 5 * room && high >= low ? { range: [low - room / 2, high + room / 2] } : {};
}

function statePanel(component) {
  const { run } = shown;
  const curves = run.agents.map((_, index) => {
    const curve = { x: run.moments, y: run.state[component].column(index) };
    if (run.circle) return brokenAtTurns(curve);
    if (!run.extremes) return curve;
    const [low, high] = run.extremes.map((extreme) => extreme[component].column(index));
    const falling = (moment) => curve.y[moment] - low[moment] < high[moment] - curve.y[moment];
    return {
      x: run.moments.flatMap((x) => [x, x]),
      y: low.flatMap((y, moment) => (falling(moment) ? [high[moment], y] : [y, high[moment]])),
    };
  });
  const title = run.circle ? "heading (rad)" : run.size > 1 ? `state x${component}` : "state";
  return { title, height: run.size > 1 ? 1 : 2, axis: honestRange(curves), traces: agentTraces((index) => curves[index]) };
}

function spreadPanel() {
  const { moments, peak, tolerance } = shown.run;
  const limit = { x: [moments[0], moments.at(-1)], y: [tolerance, tolerance], text: "tolerance" };
  const traces = [
    { x: moments, y: peak, text: "spread", line: { color: HONEST, width: 1.4 } },
    { ...limit, line: { color: "#555", width: 1, dash: "dot" } },
  ];
  return { title: "honest spread", axis: { type: "log", minorloglabels: "none" }, traces };
}

function metricPanel(metric) {
  const x = shown.run.moments;
  const traces = [{ x, y: metric.mean, text: "honest mean", line: { color: HONEST, width: 1.4 } }];
  if (shown.selected !== null) {
    const text = literal(shown.run.agents[shown.selected].name);
    traces.push({ x, y: metric.each.column(shown.selected), text, line: { color: "#000", width: 1 } });
  }
  return { title: literal(shortened(metric.name, 30)).replace(", ", ",<br>"), traces: traces.map((trace) => ({ ...trace, connectgaps: true })) };
}

function weightPanel() {
  const { run, selected } = shown;
  const traces = linksWhere((link) => run.links.to[link] === selected).slice(0, 100).map((link) => {
    const sender = run.agents[run.links.from[link]];
    const line = { color: colorOf(sender), width: 1.4, dash: sender.faulty ? "dash" : "solid" };
    return { x: run.moments, y: run.weights.column(link), text: `from ${literal(sender.name)}`, line };
  });
  return { title: `weights of ${literal(shortened(run.agents[selected].name, 8))}`, traces };
}

async function drawTraces() {
  const { run, selected } = shown;
  const panels = [...range(run.state.length).map(statePanel), spreadPanel()];
  if (selected !== null) panels.push(weightPanel());
  panels.push(...run.metrics.slice(0, 6).map(metricPanel));
  const total = panels.reduce((sum, panel) => sum + (panel.height ?? 1), 0);
  const layout = {
    height: Math.max(run.devices ? 740 : 480, 115 * total + 70),
    margin: { ...MARGIN, autoexpand: false },
    font: FONT,
    uirevision: panels.length, // keeps a zoom while data arrives
    showlegend: run.agents.length <= 12 || run.agents.length > MOST_SEPARATE,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", font: { size: 11 } },
    modebar: { orientation: "v" },
    xaxis: { ...AXIS, exponentformat: "none", title: { text: run.clock }, anchor: `y${panels.length}` },
  };
  if (layout.showlegend && run.agents.length <= 12) layout.margin.t += 20;
  let top = 1;
  const traces = panels.flatMap((panel, row) => {
    const number = row ? row + 1 : "";
    const bottom = Math.max(0, top - (panel.height ?? 1) / total);
    layout[`yaxis${number}`] = { ...AXIS, title: { text: panel.title }, domain: [bottom, top - 0.12 / total], ...panel.axis };
    top = bottom;
    return panel.traces.map((trace) => ({ mode: "lines", hoverinfo: "x+y+text", showlegend: !row, yaxis: `y${number}`, ...trace }));
  });
  await Plotly.react("chart", traces, layout, CONFIG);
}

// A line laid over the chart, so that moving it redraws nothing.
function showCursor() {
  const chart = byId("chart");
  if (!chart.layout?.xaxis.range) return;
  const [first, last] = chart.layout.xaxis.range;
  const part = (shown.run.moments[shown.moment] - first) / (last - first);
  byId("cursor").hidden = !(part >= 0 && part <= 1);
  Object.assign(byId("cursor").style, {
    left: `calc(${MARGIN.l}px + ${part} * (100% - ${MARGIN.l + MARGIN.r}px))`,
    top: `${chart.layout.margin.t}px`,
    bottom: `${MARGIN.b}px`,
  });
}

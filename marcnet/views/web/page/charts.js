// The traces: one Plotly chart, whose panels share the run's clock.

const MOST_SEPARATE = 30; // more agents share one trace for each kind, which draws far faster
const MARGIN = { l: 76, r: 28, t: 20, b: 40 };
const PALETTE = [HONEST, "#009e73", "#cc79a7", "#56b4e9", "#7b5ea7", "#555555", "#003f63", "#7fbf7b", "#882255", "#44aa99", "#999999", "#332288"];
const FAULTY_PALETTE = [FAULTY, "#e69f00", "#8c2d04", "#e7298a"];
const DASHES = { solid: "none", dot: "2 2", dash: "6 3", dashdot: "6 2 2 2", longdash: "11 3" }; // Plotly's, in SVG
const ERRATIC = { color: "#f7dfcd", width: 1 }; // such an agent fills the panel

const tracePlot = new Plot("chart", showCursor);
const arrayPlot = new Plot("arrays"); // for a measure's curves that do not go by the round

// A line for each of these agents, by index, that tells it from the others.
function linesOf(members) {
  const ranks = [0, 0];
  return new Map(members.map((index) => {
    const { faulty } = shown.run.agents[index];
    const [colors, dashes] = faulty ? [FAULTY_PALETTE, ["dash", "longdash"]] : [PALETTE, ["solid", "dot", "dashdot"]];
    const rank = ranks[Number(faulty)]++;
    const dash = dashes[Math.floor(rank / colors.length) % dashes.length];
    return [index, { color: colors[rank % colors.length], dash, width: faulty ? 1 : 1.6 }];
  }));
}

// A curve's name and line. `label` and `agent` are for the legend.
function namedLine(agent, line) {
  const { name, faulty } = shown.run.agents[agent];
  const label = name + (faulty ? " (faulty)" : "");
  return { line, name: literal(label), text: literal(label), meta: { label, agent } };
}

// In the page's own text, which wraps at any width.
function showLegend(id, title, traces) {
  const entries = traces.map(({ meta, line }) => ({ ...meta, ...line }));
  rebuild(byId(id), [title, entries], () => {
    if (entries.length) add("b", byId(id), { textContent: title });
    for (const { label, agent, color, dash = "solid" } of entries) {
      const entry = add("span", byId(id));
      svg("path", { "d": "M0,4H26", "stroke": color, "stroke-width": 2, "stroke-dasharray": DASHES[dash] }, svg("svg", {}, entry));
      entry.append(label);
      if (agent !== undefined) selects(entry, agent);
    }
  });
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
  const named = (index, line) => ({ ...curveOf(index), ...namedLine(index, line) });
  const merged = (members) => {
    const curves = members.map(curveOf);
    const joined = (axis) => curves.flatMap((curve) => [...curve[axis], NaN]);
    const { erratic, faulty } = agents[members[0]];
    const line = erratic ? ERRATIC : faulty ? { color: FAULTY, width: 1, dash: "dash" } : { color: "rgba(0,114,178,0.6)", width: 1 };
    const name = `${members.length} ${kindOf(agents[members[0]])}`;
    return { x: joined("x"), y: joined("y"), line, name, meta: { label: name }, hoverinfo: "skip" };
  };
  const lines = linesOf(range(Math.min(agents.length, MOST_SEPARATE)));
  const traces = agents.length > MOST_SEPARATE
    ? kinds.filter((members) => members.length).map(merged)
    : kinds.flat().map((index) => named(index, agents[index].erratic ? ERRATIC : lines.get(index)));
  if (shown.selected === null) return traces;
  const others = traces.filter((trace) => trace.meta.agent !== shown.selected);
  return [...others.map((trace) => ({ ...trace, opacity: 0.3 })), named(shown.selected, { color: "#000", width: 2 })];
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
  const { moments, peak, tolerance, judged } = shown.run;
  const traces = [{ x: moments, y: peak, text: "spread", line: { color: HONEST, width: 1.4 } }];
  const limit = { x: [moments[0], moments.at(-1)], y: [tolerance, tolerance], line: { color: "#555", width: 1, dash: "dot" } };
  if (judged) traces.push({ ...limit, mode: "lines+text", text: ["", "tolerance"], textposition: "top left", hoverinfo: "y", cliponaxis: false });
  return { title: "honest spread", axis: { type: "log", minorloglabels: "none" }, traces };
}

const titleOf = ({ name }) => literal(shortened(name, 30)).replace(", ", ",<br>");

function curvePanel(curve) {
  const axis = curve.log ? { type: "log", minorloglabels: "none" } : {};
  return { title: titleOf(curve), axis, traces: [{ x: curve.x, y: curve.y, line: { color: HONEST, width: 1.4 } }] };
}

function metricPanel(metric) {
  const x = shown.run.moments;
  const traces = [{ x, y: metric.mean, text: "honest mean", line: { color: HONEST, width: 1.4 } }];
  if (shown.selected !== null) {
    const text = literal(shown.run.agents[shown.selected].name);
    traces.push({ x, y: metric.each.column(shown.selected), text, line: { color: "#000", width: 1 } });
  }
  return { title: titleOf(metric), traces: traces.map((trace) => ({ ...trace, connectgaps: true })) };
}

function weightPanel() {
  const { run, selected } = shown;
  const links = linksWhere((link) => run.links.to[link] === selected).slice(0, 100);
  const lines = linesOf(run.agents.length > MOST_SEPARATE ? links.map((link) => run.links.from[link]) : range(run.agents.length));
  const traces = links.map((link) => {
    const sender = run.links.from[link];
    return { x: run.moments, y: run.weights.column(link), ...namedLine(sender, lines.get(sender)) };
  });
  return { title: `weights of<br>${literal(run.agents[selected].label)}`, traces };
}

function settlingMark({ round, at }) {
  return {
    shapes: [{ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: "#00795a", width: 1, dash: "dash" } }],
    annotations: [{ text: `round ${round}`, x: at, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font: { size: 11 } }],
  };
}

// The traces and the layout of panels that lie above one x-axis.
function stacked(panels, title, least = 0) {
  const total = panels.reduce((sum, panel) => sum + (panel.height ?? 1), 0);
  const layout = {
    height: Math.max(least, 115 * total + 70),
    margin: { ...MARGIN, autoexpand: false },
    xaxis: { ...AXIS, exponentformat: "none", title: { text: title }, anchor: `y${panels.length}` },
  };
  let top = 1;
  const traces = panels.flatMap((panel, row) => {
    const number = row ? row + 1 : "";
    const bottom = Math.max(0, top - (panel.height ?? 1) / total);
    layout[`yaxis${number}`] = { ...AXIS, title: { text: panel.title }, domain: [bottom, top - 0.12 / total], ...panel.axis };
    top = bottom;
    return panel.traces.map((trace) => ({ mode: "lines", hoverinfo: "x+y+text", yaxis: `y${number}`, ...trace }));
  });
  return [traces, layout];
}

// What the run is about comes first. The weights come last, so that a selection moves no panel.
async function drawTraces() {
  const { run, selected } = shown;
  const curves = (timed) => run.curves.filter((curve) => curve.timed === timed).map(curvePanel);
  const metrics = (own) => run.metrics.filter((metric) => metric.own === own).slice(0, 6).map(metricPanel);
  const leading = [...curves(true), ...metrics(true)];
  if (leading.length) leading[0].height = 2;
  const states = range(run.state.length).map(statePanel);
  const weights = selected === null ? [] : [weightPanel()];
  const inOrder = states[0].traces.toSorted((one, other) => (one.meta.agent ?? -1) - (other.meta.agent ?? -1));
  showLegend("agent-legend", "States:", inOrder);
  showLegend("weight-legend", `Weights of ${run.agents[selected]?.name} on:`, weights[0]?.traces ?? []);
  const panels = [...leading, ...states, spreadPanel(), ...metrics(false), ...weights];
  const [traces, layout] = stacked(panels, run.clock, run.devices ? 740 : 480);
  if (run.settled) Object.assign(layout, settlingMark(run.settled));
  if (run.moments.length > 1) layout.xaxis.range = [run.moments[0], run.moments.at(-1)];
  const arrays = curves(false);
  byId("arrays").hidden = !arrays.length;
  if (arrays.length) await arrayPlot.draw(...stacked(arrays, "point"));
  await tracePlot.draw(traces, layout);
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

// The cars from above, in metres.

const arenaPlot = new Plot("arena");

function outline(x, y, heading, radius) {
  const turns = range(25).map((step) => (heading || 0) + (step * Math.PI) / 12);
  const along = (center, part) => [center + 2 * radius * part(heading), ...turns.map((turn) => center + radius * part(turn))];
  return { x: along(x, Math.cos), y: along(y, Math.sin) };
}

function showArena() {
  const { devices, agents } = shown.run;
  const { arena } = devices;
  byId("arena-panel").hidden = !arena.cars.length;
  if (!arena.cars.length) return;
  const [xs, ys, headings] = (devices.series ??= devices.poses.map((packed) => new Series(packed)));
  const traces = arena.cars.flatMap((car) => {
    const color = isLost(car) ? "#777" : colorOf(agents[car]);
    const [x, y] = [xs, ys].map((series) => series.column(car).slice(0, shown.moment + 1));
    const last = x.findLastIndex(Number.isFinite); // a car stays where its agent died
    const dash = agents[car].faulty ? "dot" : "solid";
    const label = literal(agents[car].label);
    const marked = car === shown.selected;
    const body = marked ? { name: "selected", fill: "toself", fillcolor: color, line: { color: "#000", width: 3 } } : { line: { color, width: 1.6 } };
    const upward = Math.sin(headings.at(last, car)) > 0; // the name goes clear of the heading's line
    return last < 0 ? [] : [
      { x, y, mode: "lines", opacity: marked ? 1 : 0.6, line: { color, width: marked ? 2.4 : 1.2, dash } },
      { ...outline(x[last], y[last], headings.at(last, car), arena.diameter / 2), mode: "lines", ...body },
      { x: [x[last]], y: [y[last] + (upward ? -0.5 : 0.5) * arena.diameter], mode: "text", text: [marked ? `<b>${label}</b>` : label], cliponaxis: false, textposition: `${upward ? "bottom" : "top"} center` },
    ];
  });
  // The view holds the whole of every track, so that it stands still as the slider moves.
  const extent = (series) => {
    const values = series.values.filter(Number.isFinite).sort();
    return [values[0] - 2 * arena.diameter, values.at(-1) + 2 * arena.diameter];
  };
  const { walls } = arena;
  const layout = {
    height: 360,
    margin: { l: 48, r: 8, t: 8, b: 40 },
    hovermode: false,
    xaxis: { ...AXIS, title: { text: "x (m)" }, range: extent(xs) },
    yaxis: { ...AXIS, title: { text: "y (m)" }, range: extent(ys), scaleanchor: "x" },
    shapes: walls ? [{ type: "rect", x0: walls.x[0], x1: walls.x[1], y0: walls.y[0], y1: walls.y[1], line: { width: 2 } }] : [],
  };
  arenaPlot.draw(traces, layout);
}

panels.push(showArena);

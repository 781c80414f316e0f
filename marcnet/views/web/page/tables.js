// Each agent's and each link's health, at the moment on show.

const MOST_ROWS = 200;
const DISTRUSTED = 0.2; // of the largest weight, as in the terminal's table

// Rows are kept and rewritten, so that a click on one survives the arrival of data.
function fillTable(table, headings, items, describe, note = "") {
  if (!table.tHead) {
    const row = table.createTHead().insertRow();
    for (const heading of headings) add("th", row, { textContent: heading });
    table.createTBody();
  }
  const body = table.tBodies[0];
  const listed = items.slice(0, MOST_ROWS);
  while (body.rows.length > listed.length) body.deleteRow(-1);
  listed.forEach((item, index) => {
    const row = body.rows[index] ?? body.insertRow();
    const { cells, kind, agent } = describe(item);
    cells.forEach((text, column) => {
      const cell = row.cells[column] ?? row.insertCell();
      if (cell.textContent !== String(text)) cell.textContent = text;
    });
    row.className = kind;
    selects(row, agent);
  });
  const more = items.length > MOST_ROWS ? `The first ${MOST_ROWS} of ${items.length}; select an agent for its own. ` : "";
  table.createCaption().textContent = more + note;
}

const first = (items, test) => [...items.filter(test), ...items.filter((item) => !test(item))];

function distrustedBy(agent) {
  const { agents, links, weights } = shown.run;
  if (agents[agent].faulty) return "";
  const given = range(links.first[agent + 1] - links.first[agent]).map((row) => links.first[agent] + row);
  const limit = DISTRUSTED * given.reduce((most, link) => Math.max(most, weights.now(link) || 0), 0) || 1e-12;
  const names = given.filter((link) => weights.now(link) < limit).map((link) => agents[links.from[link]].name);
  return names.slice(0, 8).join(", ") + (names.length > 8 ? ` and ${names.length - 8} more` : "");
}

function showAgents() {
  const { run, selected } = shown;
  const troubled = (index) => isLost(index) || statusOf(index) === "silent";
  const order = first(range(run.agents.length), (index) => troubled(index) || (index === selected && index >= MOST_ROWS));
  fillTable(byId("agents"), ["agent", "role", "status", "round", "state", "distrusts"], order, (index) => {
    const { name, role, error } = run.agents[index];
    const state = run.state.map((component) => figure(component.now(index))).join(", ");
    const status = statusOf(index) + (isLost(index) && error ? `: ${error}` : "");
    const round = run.round.now(index);
    return {
      agent: index,
      kind: `${troubled(index) ? "troubled" : ""} ${index === selected ? "selected" : ""}`,
      cells: [name, role, status, round < 0 ? "–" : round, state + (run.size > run.state.length ? ", …" : ""), distrustedBy(index)],
    };
  });
}

function showLinks() {
  const { run, selected } = shown;
  const { from, to, received, loss, rejected } = run.links;
  const order = first(linksWhere((link) => selected === null || touchesSelected(link)), isUnusable);
  const headings = ["from", "to", "weight", "age (steps)", "received", "lost", "rejected"];
  fillTable(byId("links"), headings, order, (link) => ({
    agent: to[link],
    kind: isUnusable(link) ? "troubled" : "",
    cells: [
      run.agents[from[link]].name,
      run.agents[to[link]].name,
      figure(run.weights.now(link), 3),
      isUnusable(link) ? "unusable" : figure(run.age.now(link), 9),
      received[link],
      loss[link] === null ? "–" : `${(100 * loss[link]).toFixed(1)}%`,
      rejected[link],
    ],
  }), "Received, lost and rejected count all of the run.");
}

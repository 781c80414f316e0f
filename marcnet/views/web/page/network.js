// The graph, as SVG that is built once and restyled for each moment.

const MOST_LINKS_DRAWN = 5000; // beyond it, only those of the selected agent
const MOST_NODES_NAMED = 40;

const network = { nodes: [], links: new Map() };

function svg(tag, attributes, parent, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const placeOf = (agent) => [96 * agent.at[0], -96 * agent.at[1]];

function arrow([x0, y0], [x1, y1], bend, radius) {
  const bow = [(x0 + x1) / 2 - bend * (y1 - y0), (y0 + y1) / 2 + bend * (x1 - x0)];
  const angle = Math.atan2(bow[1] - y1, bow[0] - x1);
  const toward = ([x, y], turn, length) => [x + length * Math.cos(angle + turn), y + length * Math.sin(angle + turn)];
  const tip = toward([x1, y1], 0, 1.25 * radius);
  const barb = (turn) => toward(tip, turn, 0.6 * radius);
  return `M${x0},${y0}Q${bow} ${tip}M${barb(0.4)}L${tip}L${barb(-0.4)}`;
}

function buildNetwork() {
  const { agents, links } = shown.run;
  const root = byId("network");
  const r = Math.min(8, 30 / Math.sqrt(agents.length));
  const height = 96 * Math.max(...agents.map((agent) => Math.abs(agent.at[1]))) + 2.2 * r;
  root.setAttribute("viewBox", `-120 ${-height} 240 ${2 * height}`);
  const focused = network.nodes.indexOf(document.activeElement);
  root.replaceChildren();
  const drawn = linksWhere((link) => links.to.length <= MOST_LINKS_DRAWN || touchesSelected(link));
  const dense = agents.length <= MOST_NODES_NAMED && drawn.length > 4 * agents.length;
  network.links = new Map(drawn.map((link) => {
    const sender = agents[links.from[link]];
    const path = svg("path", {
      "d": arrow(placeOf(sender), placeOf(agents[links.to[link]]), links.bow[link], r),
      "class": sender.faulty ? "link faulty" : "link",
      "stroke-width": r / (touchesSelected(link) ? 5 : dense ? 14 : 9),
      "data-link": `${links.from[link]} ${links.to[link]}`,
    }, root);
    return [link, path];
  }));
  network.nodes = agents.map((agent, index) => {
    const kind = `node ${agent.faulty ? "faulty" : "honest"} ${index === shown.selected ? "selected" : ""}`;
    const node = svg("g", { class: kind, transform: `translate(${placeOf(agent)})` }, root);
    const side = 0.9 * r;
    if (agent.faulty) svg("rect", { class: "shape", x: -side, y: -side, width: 2 * side, height: 2 * side }, node);
    else svg("circle", { class: "shape", r }, node);
    svg("path", { class: "cross", d: `M${-r},${-r}L${r},${r}M${r},${-r}L${-r},${r}` }, node);
    svg("title", {}, node, `${agent.name} (${agent.role})`);
    if (agents.length <= MOST_NODES_NAMED) {
      const place = agent.name.length <= 2 ? { class: "inside", "font-size": 1.1 * r } : { y: (agent.at[1] > 0 ? -1.6 : 1.6) * r, "font-size": Math.min(0.9 * r, 80 / agent.label.length) };
      svg("text", place, node, agent.label);
    }
    selects(node, index);
    if (agents.length > MOST_NODES_NAMED) node.tabIndex = -1; // too many to tab through
    return node;
  });
  network.nodes[focused]?.focus({ preventScroll: true });
}

function showNetwork() {
  const { run, selected } = shown;
  const strongest = network.links.size > 300 && selected === null ? 0.45 : 1;
  for (const [link, path] of network.links) {
    const trust = run.trust.now(link);
    const unusable = isUnusable(link);
    const strength = unusable ? 0.6 : 0.14 + 0.86 * (Number.isNaN(trust) ? 0.25 : trust);
    const aside = selected !== null && !touchesSelected(link);
    path.setAttribute("stroke-opacity", (strength * (aside ? 0.12 : strongest)).toFixed(2));
    path.classList.toggle("unusable", Boolean(unusable));
  }
  network.nodes.forEach((node, index) => {
    node.classList.toggle("lost", isLost(index));
    node.classList.toggle("absent", statusOf(index) === "absent");
  });
}

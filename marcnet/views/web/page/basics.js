// What every panel shares. The scripts are joined in the order that html.py gives.
// Names come from users: they reach the page only through textContent, or through `literal`.
"use strict";

const HONEST = "#0072b2";
const FAULTY = "#d55e00";

// What is on show: the run as feed.py sends it, a moment of it, and an agent or null.
const shown = { run: null, moment: 0, selected: null, drawn: false };

const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const colorOf = (agent) => (agent.faulty ? FAULTY : HONEST);
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// Numbered names differ at their ends, so it is the middle that goes.
function shortened(name, most) {
  const letters = [...name];
  const tail = Math.floor(most / 2);
  return letters.length > most ? `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(-tail).join("")}` : name;
}

// Short names for drawings. Those that would read alike stay whole.
function labelAgents(agents) {
  const uses = new Map();
  for (const agent of agents) {
    agent.label = shortened(agent.name, 14);
    uses.set(agent.label, (uses.get(agent.label) ?? 0) + 1);
  }
  for (const agent of agents) if (uses.get(agent.label) > 1) agent.label = agent.name;
}

function add(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Leaves an element alone unless what it shows has changed, so that focus and selected text stay.
function rebuild(element, content, build) {
  const key = JSON.stringify(content);
  if (element.builtFrom === key) return;
  element.builtFrom = key;
  element.replaceChildren();
  build();
}

// By a click, or from the keyboard.
function selects(element, agent) {
  element.tabIndex = 0;
  element.onclick = () => select(agent === shown.selected ? null : agent);
  element.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    element.onclick();
  };
}

// Plotly reads tags in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function figure(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7);
  return extreme ? rounded.toExponential() : String(rounded);
}

// A number for each moment, and each agent or link.
class Series {
  constructor({ packed, bytes, width }) {
    const text = atob(bytes);
    const raw = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) raw[index] = text.charCodeAt(index);
    this.values = new (packed === "<f8" ? Float64Array : Float32Array)(raw.buffer);
    this.width = width;
  }

  at(moment, column) {
    return this.values[moment * this.width + column];
  }

  now(column) {
    return this.at(shown.moment, column);
  }

  column(column) {
    return range(this.values.length / this.width).map((moment) => this.at(moment, column));
  }
}

function unpack(run) {
  const series = (packed) => new Series(packed);
  for (const key of ["round", "present", "weights", "trust", "age"]) run[key] = series(run[key]);
  for (const metric of run.metrics) metric.each = series(metric.each);
  run.state = run.state.map(series);
  run.extremes &&= run.extremes.map((components) => components.map(series));
  labelAgents(run.agents);
  return run;
}

const atEnd = () => shown.moment === shown.run.moments.length - 1;
const isLost = (index) => shown.run.agents[index].lost && shown.moment >= shown.run.agents[index].last;

function statusOf(index) {
  const agent = shown.run.agents[index];
  if (isLost(index) || agent.status === "external") return agent.status;
  if (!shown.run.present.now(index)) return "absent";
  const status = shown.moment >= agent.last ? agent.status : "running";
  if (status !== "running") return status;
  if (atEnd() && !shown.run.cut && isStale()) return "unknown";
  const hold = agent.holds.findLast(([from]) => from <= shown.run.moments[shown.moment])?.[1];
  return hold ? `held: ${hold}` : status;
}

const linksWhere = (test) => range(shown.run.links.to.length).filter(test);
const touchesSelected = (link) => [shown.run.links.from[link], shown.run.links.to[link]].includes(shown.selected);

// Whether the receiver is taking steps, and has nothing to use from this link.
function isUnusable(link) {
  const { run } = shown;
  const receiver = run.links.to[link];
  return run.present.now(receiver) && run.round.now(receiver) > 0 && Number.isNaN(run.age.now(link));
}

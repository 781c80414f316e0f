// A Plotly chart that fits its place on the page, keeps its zoom, and lets a finger scroll past it.

const AXIS = { gridcolor: "#eceef1", zeroline: false, showline: true, linecolor: "#9aa3ad", exponentformat: "power" };
const FONT = { family: "system-ui, sans-serif", size: 12 };
const CONFIG = {
  displaylogo: false,
  typesetMath: false,
  doubleClick: "autosize",
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "autoScale2d", "toImage"]],
};

class Plot {
  zooms = new Map(); // by the axis's title. Plotly's own memory fails when a default range changes
  dragmode = "zoom";

  constructor(id, onMoved = () => {}) {
    const element = byId(id);
    Object.assign(this, { element, onMoved });
    // Plotly's `responsive` would take the height from the element, which has none of its own.
    new ResizeObserver(() => {
      if (this.drawn && element.clientWidth !== element.layout.width) this.draw(...this.drawn);
    }).observe(element);
    const keepFromPlotly = (event) => this.dragmode === "pan" || event.stopPropagation();
    element.addEventListener("touchstart", keepFromPlotly, { capture: true, passive: true });
  }

  async draw(traces, layout) {
    const { element, dragmode } = this;
    const fresh = !this.drawn;
    this.drawn = [traces, layout];
    const whole = { ...structuredClone(layout), width: element.clientWidth, font: FONT, showlegend: false, modebar: { orientation: "v" }, dragmode };
    for (const axis of Object.values(whole)) {
      const zoom = this.zooms.get(axis.title?.text);
      if (zoom) axis.range = [...zoom];
    }
    const drawing = Plotly.react(element, traces, whole, CONFIG);
    if (fresh) element.on("plotly_relayout", (changes) => this.remember(changes));
    await drawing;
    this.onMoved();
  }

  remember(changes) {
    this.dragmode = changes.dragmode ?? this.dragmode;
    for (const change of Object.keys(changes)) {
      const [name, property] = change.split(".");
      const axis = this.element.layout[name];
      if (property === "autorange") this.zooms.delete(axis.title.text);
      else if (property?.startsWith("range")) this.zooms.set(axis.title.text, [...axis.range]);
    }
    this.onMoved();
  }
}

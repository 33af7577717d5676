// One camera's history as a chart, by hour, day or week, with its CSV.

import { api, el, notice } from "./api.js";

// In seconds. `tick` is the shortest time between labels.
const SPANS = {
  Hour: { length: 3600, step: 10, tick: 600 },
  Day: { length: 86400, step: 300, tick: 3 * 3600 },
  Week: { length: 7 * 86400, step: 1800, tick: 86400 },
};
const REFRESH_SECONDS = 10;
// In pixels.
const MARGIN = { left: 36, right: 12, top: 10, bottom: 22 };
const LABEL_WIDTH = 70;
const LEGEND = "Orange is the mean, and grey the most. Gaps are times with no count. Times are this device's.";

export class HistoryPanel {
  tile = null;
  #span = SPANS.Hour;
  #series = null;
  #requests = 0;

  constructor() {
    this.title = el("h2");
    this.buttons = Object.entries(SPANS).map(([title, span]) => {
      const onclick = (event) => {
        this.#span = span;
        for (const button of this.buttons) button.setAttribute("aria-pressed", button === event.target);
        this.#load();
      };
      return el("button", { type: "button", class: "hc-button", "aria-pressed": String(span === this.#span), onclick }, title);
    });
    this.region = el("select", { "aria-label": "Region of the history", onchange: () => this.#load() });
    this.csv = el("a", { class: "hc-button", download: "" }, "Download CSV");
    this.chart = svg("svg", { class: "live-chart", role: "img", "aria-label": "People over time" });
    this.chart.addEventListener("pointermove", (event) => this.#point(event));
    this.chart.addEventListener("pointerdown", (event) => this.#point(event));
    this.chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.#say(LEGEND));
    this.message = el("div");
    const toolbar = el("div", { class: "hc-toolbar" }, this.buttons, this.region, this.csv);
    this.element = el("section", { class: "live-history" }, this.title, toolbar, this.chart, this.message);
    new ResizeObserver(() => this.#draw()).observe(this.element);
    setInterval(() => this.tile && !document.hidden && this.#load(), 1000 * REFRESH_SECONDS);
  }

  show(tile) {
    this.tile = tile;
    this.title.textContent = `History of ${tile.name}`;
    this.offerRegions();
    this.#load();
  }

  /** Bring the choice of regions up to date with the camera's. */
  offerRegions() {
    const names = ["", ...Object.keys(this.tile.camera.regions)];
    if (String(names) === String([...this.region.options].map((option) => option.value)) && this.region.length) return;
    const chosen = this.region.value;
    this.region.replaceChildren(...names.map((value) => el("option", { value, selected: value === chosen }, value || "Whole frame")));
    if (this.region.value !== chosen) this.#load();
  }

  async #load() {
    const number = ++this.#requests;
    const span = this.#span;
    // A step shorter than two counts would show gaps where there are none.
    const step = span.step * Math.ceil((2 * this.tile.camera.every) / span.step);
    // By the server's clock, where there is a fresh word of it.
    const end = (this.tile.camera.count === null ? Date.now() : Date.parse(this.tile.camera.time)) / 1000;
    const start = end - span.length;
    const query = new URLSearchParams({ start: new Date(1000 * start).toISOString(), step, region: this.region.value });
    const address = `${this.tile.address}/history?${query}`;
    this.csv.href = `${address}&format=csv`;
    const answer = await api(address).catch((error) => ({ error, step, points: [] }));
    if (number !== this.#requests) return;
    const points = answer.points.map((point) => ({ ...point, seconds: Date.parse(point.time) / 1000 }));
    this.#series = { start, end, span, step: answer.step, points };
    this.#draw();
    if (answer.error) this.#say(answer.error.message, "error");
    else this.#say(points.length ? LEGEND : "Nothing was counted in this time.");
  }

  #say(text, kind = "note") {
    this.message.replaceChildren(notice(text, kind));
  }

  #draw() {
    if (!this.#series) return;
    const { start, end, span, step, points } = this.#series;
    const { width, height } = this.chart.getBoundingClientRect();
    const right = width - MARGIN.right;
    const bottom = height - MARGIN.bottom;
    if (right <= MARGIN.left) return;
    const most = Math.max(1, ...points.map((point) => point.max));
    const peopleStep = roundStep(most / 4);
    const top = Math.ceil(most / peopleStep) * peopleStep;
    const x = (seconds) => MARGIN.left + (Math.max(0, seconds - start) / (end - start)) * (right - MARGIN.left);
    const y = (people) => bottom - (people / top) * (bottom - MARGIN.top);
    const parts = [];
    for (let people = 0; people <= top; people += peopleStep) {
      parts.push(svg("path", { class: "live-grid", d: `M${MARGIN.left},${y(people)}H${right}` }));
      parts.push(svg("text", { x: MARGIN.left - 6, y: y(people) + 4, "text-anchor": "end" }, people));
    }
    const tick = span.tick * Math.ceil(LABEL_WIDTH / (x(start + span.tick) - x(start)));
    for (const seconds of localTicks(start, end, tick).filter((each) => x(each) < width - LABEL_WIDTH / 3)) {
      parts.push(svg("path", { class: "live-grid", d: `M${x(seconds)},${MARGIN.top}V${bottom + 4}` }));
      parts.push(svg("text", { x: x(seconds), y: height - 4, "text-anchor": "middle" }, tickLabel(seconds, span)));
    }
    for (const measure of ["max", "mean"]) {
      const moves = points.map((point, index) => {
        const place = `${x(point.seconds).toFixed(1)},${y(point[measure]).toFixed(1)}`;
        const followsOn = index > 0 && point.seconds - points[index - 1].seconds <= step;
        // A line of no length still shows as a dot.
        return followsOn ? `L${place}` : `M${place}h0`;
      });
      parts.push(svg("path", { class: `live-${measure}`, d: moves.join("") }));
    }
    this.chart.replaceChildren(...parts);
    this.x = x;
  }

  /** Give the values of the point nearest to the pointer. */
  #point(event) {
    if (!this.#series?.points.length) return;
    const pointer = event.clientX - this.chart.getBoundingClientRect().left;
    const distance = (point) => Math.abs(this.x(point.seconds) - pointer);
    const nearest = this.#series.points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    this.#say(`${new Date(nearest.time).toLocaleString()}: mean ${nearest.mean.toFixed(1)}, most ${nearest.max.toFixed(1)}`);
  }
}

function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

/** The least of 1, 2, 5, 10, 20, … that is not below `least`. */
function roundStep(least) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

/** Unix times that are multiples of `tick` seconds on the local clock. */
function localTicks(start, end, tick) {
  const offset = (seconds) => 60 * new Date(1000 * seconds).getTimezoneOffset();
  const ticks = [];
  for (let local = Math.ceil((start - offset(start)) / tick) * tick; local + offset(end) <= end; local += tick) {
    ticks.push(local + offset(local + offset(start)));
  }
  return ticks;
}

function tickLabel(seconds, span) {
  const date = new Date(1000 * seconds);
  if (span === SPANS.Week) return date.toLocaleDateString([], { weekday: "short", day: "numeric" });
  return date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
}

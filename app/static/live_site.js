// What concerns the whole site on the Live page: its problems, and the log of alerts.

import { api, poll } from "./api.js";
import { button, el, Fault, notice, toolbar } from "./elements.js";

const REFRESH_SECONDS = 3;
const MOST_ALERTS = 50;
const SPANS = { "The last day": 1, "The last week": 7, "The last month": 31, "Any time": 0 };

export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString();
}

/** Keeps asking while the page is in view and `part.element` is on it. `watchSession` says when the server is away. */
async function keepRefreshing(part) {
  if (part.element.isConnected && !document.hidden) await part.refresh().catch(() => {});
  setTimeout(() => keepRefreshing(part), part.element.isConnected ? 1000 * REFRESH_SECONDS : 200);
}

export class SiteProblems {
  element = el("div", { class: "live-problems" });
  #shown = "";

  constructor() {
    keepRefreshing(this);
  }

  async refresh() {
    const { problems } = await poll("v1/site");
    // Only when they change, or a screen reader would read them out again.
    if (String(problems) === this.#shown) return;
    this.#shown = String(problems);
    this.element.replaceChildren(...problems.map((problem) => notice(problem, "error")));
  }
}

export class AlertLog {
  #cameras = new Set();
  #requests = 0;
  #shown = null;

  constructor() {
    const onchange = () => this.refresh().then(() => this.fault.clear(), (error) => this.fault.say(error.message));
    const spans = Object.entries(SPANS).map(([title, days]) => el("option", { value: days }, title));
    this.camera = el("select", { "aria-label": "Camera of the alerts", onchange }, el("option", { value: "" }, "All cameras"));
    this.span = el("select", { "aria-label": "Time of the alerts", onchange }, spans);
    this.fault = new Fault();
    this.list = el("div");
    this.element = el("div", { class: "live-log" }, el("h2", {}, "Alerts"), toolbar(this.camera, this.span), this.fault.element, this.list);
    keepRefreshing(this);
  }

  /** A camera stays on offer once it has left the site, for its alerts stay in the log. */
  offerCameras(names) {
    for (const name of names) {
      if (!this.#cameras.has(name)) this.camera.append(el("option", { value: name }, name));
      this.#cameras.add(name);
    }
  }

  async refresh() {
    const query = new URLSearchParams({ camera: this.camera.value, limit: MOST_ALERTS });
    const days = Number(this.span.value);
    if (days) query.set("start", new Date(Date.now() - days * 86_400_000).toISOString());
    const request = ++this.#requests;
    const { alerts } = await poll(`v1/alerts?${query}`);
    if (request !== this.#requests) return;
    this.offerCameras(alerts.map((alert) => alert.camera));
    // An unchanged list is left alone, so that a button in it keeps the keyboard's focus.
    const lines = JSON.stringify(alerts.map((alert) => [alert.id, course(alert)]));
    if (lines === this.#shown) return;
    this.#shown = lines;
    this.list.replaceChildren(alerts.length ? el("ul", {}, alerts.map((alert) => this.#item(alert))) : notice("There was no alert."));
    if (alerts.length === MOST_ALERTS) this.list.append(notice(`These are the newest ${MOST_ALERTS}.`));
  }

  #item(alert) {
    const text = el("div", {}, el("p", {}, alert.message), notice(course(alert)));
    return el("li", { "data-raised": !alert.end }, text, !alert.acknowledged && button("Acknowledge", () => this.#acknowledge(alert)));
  }

  async #acknowledge(alert) {
    try {
      await api(`v1/alerts/${encodeURIComponent(alert.id)}/acknowledge`, { method: "POST" });
      this.fault.clear();
      await this.refresh();
    } catch (error) {
      this.fault.say(error.message);
    }
  }
}

function course(alert) {
  const parts = [`Raised ${clock(alert.start)}.`];
  if (alert.peak !== null) parts.push(alert.unit === "per_m2" ? `Peak ${alert.peak.toFixed(2)} per m².` : `Peak ${alert.peak.toFixed(0)}.`);
  if (alert.acknowledged) parts.push(`Acknowledged ${clock(alert.acknowledged)}.`);
  parts.push(alert.end ? `Cleared ${clock(alert.end)}.` : "Still raised.");
  return parts.join(" ");
}

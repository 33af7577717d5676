// The Live page: a tile for each camera, kept up to date by the server's events, and one camera's history.

import { poll, request, watchSession } from "./api.js";
import { button, el, notice, toolbar } from "./elements.js";
import { HistoryPanel } from "./live_history.js";
import { editLayout } from "./live_layout.js";
import { AlertLog, clock, SiteProblems } from "./live_site.js";

const RETRY_SECONDS = 2;
// The server sends something at least every 2 s.
const SILENCE_SECONDS = 6;
const PICTURE_SECONDS = 0.9;
const NO_CAMERAS = "This server has no cameras. Start it with --site site.yaml, or try --site demo.";

const page = document.getElementById("page");
const grid = el("div", { class: "live-tiles" });
const history = new HistoryPanel();
const problems = new SiteProblems();
const alertLog = new AlertLog();
let tiles = new Map();

class Tile {
  #pictureDue = false;
  #loading = false;

  constructor(name) {
    this.name = name;
    this.address = `v1/cameras/${encodeURIComponent(name)}`;
    this.state = el("span", { class: "live-state" });
    this.picture = el("img", { alt: `The latest frame of ${name}`, hidden: true });
    this.count = el("p", { class: "hc-count" });
    this.details = el("div");
    this.alerts = el("div");
    const showHistory = () => {
      select(this);
      history.element.scrollIntoView({ behavior: "smooth", block: "nearest" });
    };
    this.element = el(
      "section",
      { class: "live-tile", "aria-label": name },
      el("header", {}, el("h2", {}, name), this.state),
      el("div", { class: "live-picture" }, this.picture),
      this.count,
      this.details,
      toolbar(button("History", showHistory), button("Regions and limits", () => editLayout(this))),
      this.alerts,
    );
  }

  show(camera) {
    this.camera = camera;
    const state = camera.impaired ? "impaired" : camera.state;
    this.state.textContent = state;
    this.state.dataset.state = state;
    if (camera.count === null) this.count.replaceChildren(el("strong", {}, "–"), " no count");
    else this.count.replaceChildren(...wholePeople(camera.steady), interval(camera));
    this.details.replaceChildren(...summary(camera).map((line) => notice(line)));
    this.#showAlerts(camera);
    if (camera.state === "connecting" || camera.state === "unknown") this.picture.hidden = true;
    else this.#refreshPicture();
  }

  /** Only when they change, or a screen reader would read them out at every count. */
  #showAlerts(camera) {
    const impairment = camera.impaired ?? "";
    const isAlerted = camera.alerts.some((alert) => alert.message.endsWith(impairment));
    const lines = [
      ...camera.alerts.map((alert) => [`${alert.message} (${clock(alert.since)})`, "error"]),
      ...(impairment && !isAlerted ? [[impairment, "warning"]] : []),
      ...camera.warnings.filter(({ message }) => !impairment.includes(message)).map(({ message }) => [message, "warning"]),
    ];
    if (String(lines) === this.alerts.dataset.lines) return;
    this.alerts.dataset.lines = String(lines);
    this.alerts.replaceChildren(...lines.map(([text, kind]) => notice(text, kind)));
  }

  /** One request at a time, so that a slow connection gets fewer pictures and not later ones. */
  async #refreshPicture() {
    this.#pictureDue = true;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#pictureDue && !document.hidden) {
      this.#pictureDue = false;
      const pause = sleep(PICTURE_SECONDS);
      const old = this.picture.src;
      try {
        const response = await request(`${this.address}/snapshot.svg`, { signal: AbortSignal.timeout(30_000) });
        this.picture.src = URL.createObjectURL(await response.blob());
        this.picture.hidden = this.camera.state === "unknown";
        URL.revokeObjectURL(old);
      } catch {
        // The tile's state says why there is none.
        this.picture.hidden = true;
      }
      await pause;
    }
    this.#loading = false;
  }
}

function wholePeople(count) {
  const rounded = Math.max(0, Math.round(count));
  return [el("strong", {}, rounded), rounded === 1 ? " person " : " people "];
}

function interval(camera) {
  if (!camera.interval) return "";
  // The interval is about the single frame's count, and the tile shows the steady one.
  const [low, high] = camera.interval.map((people) => Math.max(0, people + camera.steady - camera.count).toFixed(0));
  return el("span", { class: "hc-note" }, `probably ${low} to ${high}`);
}

function summary(camera) {
  if (camera.state === "unknown") return ["This page has lost the server."];
  if (camera.count === null) return [`Since ${clock(camera.time)}. ${camera.reason ?? ""}`];
  const regions = Object.entries(camera.regions).map(([name, people]) => {
    const density = people.steady_per_m2 === null ? "" : ` (${people.steady_per_m2.toFixed(2)} per m²)`;
    // The isolate keeps the count out of a name that runs from right to left.
    return `\u2068${name}\u2069: ${people.steady.toFixed(1)}${density}`;
  });
  return [...regions, `Counted at ${clock(camera.time)}`];
}

function sleep(seconds) {
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
}

function select(chosen) {
  for (const tile of tiles.values()) tile.element.toggleAttribute("aria-current", tile === chosen);
  history.show(chosen);
}

function showCameras(cameras) {
  // A restart may have brought other cameras.
  tiles = new Map(cameras.map(({ name }) => [name, tiles.get(name) ?? new Tile(name)]));
  for (const camera of cameras) tiles.get(camera.name).show(camera);
  if (!cameras.length) {
    page.replaceChildren(notice(NO_CAMERAS, "lead"));
    return;
  }
  grid.replaceChildren(...[...tiles.values()].map((tile) => tile.element));
  alertLog.offerCameras(tiles.keys());
  page.replaceChildren(problems.element, grid, history.element, alertLog.element);
  select(tiles.get(history.tile?.name) ?? tiles.get(cameras[0].name));
}

/** Until the connection ends or falls silent, or the page is hidden: a browser has only a few for each server. */
function followEvents() {
  return new Promise((resolve) => {
    const source = new EventSource("v1/events");
    let timer;
    const end = () => {
      clearTimeout(timer);
      source.close();
      document.removeEventListener("visibilitychange", end);
      resolve();
    };
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(end, 1000 * SILENCE_SECONDS);
    };
    // A camera has joined or left the site.
    const relist = () => poll("v1/cameras").then(({ cameras }) => isOpen() && showCameras(cameras), end);
    const isOpen = () => source.readyState !== EventSource.CLOSED;
    const update = (event) => {
      heard();
      const camera = JSON.parse(event.data);
      const tile = tiles.get(camera.name);
      if (!tile) return relist();
      tile.show(camera);
      if (tile === history.tile) history.offerRegions();
    };
    source.addEventListener("count", update);
    source.addEventListener("state", update);
    source.addEventListener("removed", relist);
    source.addEventListener("ping", heard);
    source.addEventListener("error", end);
    document.addEventListener("visibilitychange", end);
    heard();
  });
}

async function follow() {
  for (;;) {
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    // `watchSession` says when the server is away.
    const answer = await poll("v1/cameras").catch(() => null);
    if (answer) showCameras(answer.cameras);
    if (answer?.cameras.length) await followEvents();
    // A count that nothing confirms must not stay on show.
    for (const tile of tiles.values()) tile.show({ ...tile.camera, state: "unknown", count: null, impaired: null, alerts: [], warnings: [] });
    await sleep(answer && !tiles.size ? 15 * RETRY_SECONDS : RETRY_SECONDS);
  }
}

watchSession();
follow();

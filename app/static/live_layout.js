// The dialog in which a camera's regions, areas to ignore and limits are set.

import { api, el, notice, request } from "./api.js";
import { RegionEditor } from "./editor.js";

const UNITS = { people: "people", per_m2: "people per m²" };

/** Open it for a tile's camera. It removes itself when it is closed. */
export async function editLayout(tile) {
  const address = `${tile.address}/layout`;
  const message = el("div");
  const say = (text) => message.replaceChildren(notice(text, "error"));
  const button = (title, onclick, kind = "") => el("button", { type: "button", class: `hc-button ${kind}`, onclick }, title);
  const limits = new Limits();
  const editor = new RegionEditor({ onChange: () => limits.offer(editor.geojson()) });

  async function send(options) {
    try {
      await api(address, options);
      dialog.close();
    } catch (error) {
      say(error.message);
    }
  }
  function save() {
    editor.finish();
    const fault = editor.fault() ?? limits.fault();
    if (fault) say(fault);
    else send({ method: "PUT", json: { regions: editor.geojson(), alerts: limits.rules() } });
  }
  function reset() {
    if (confirm("Discard the regions and limits that were set here, and use the site file's?")) send({ method: "DELETE" });
  }

  const saveButton = button("Save", save, "hc-primary");
  const resetButton = button("Use the site file's", reset);
  saveButton.disabled = true;
  resetButton.hidden = true;
  const buttons = el("div", { class: "hc-toolbar" }, saveButton, button("Cancel", () => dialog.close()), resetButton);
  const content = el("div", {}, editor.element, limits.element);
  const title = `Regions and limits of ${tile.name}`;
  const dialog = el(
    "dialog",
    { class: "hc-dialog live-layout", "aria-label": title },
    el("h2", {}, title),
    content,
    el("div", { class: "live-actions" }, message, buttons),
  );
  let picture = null;
  dialog.addEventListener("close", () => {
    editor.destroy();
    URL.revokeObjectURL(picture);
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();

  try {
    const layout = await api(address);
    const frame = await (await request(`${tile.address}/snapshot.jpg?overlay=false`)).blob();
    const { width, height } = await createImageBitmap(frame);
    picture = URL.createObjectURL(frame);
    await editor.show(picture, [width, height]);
    editor.load(layout.regions);
    limits.offer(layout.regions);
    for (const rule of layout.alerts) limits.add(rule);
    saveButton.disabled = false;
    resetButton.hidden = !layout.edited;
  } catch (error) {
    content.hidden = true;
    say(error.message);
  }
}

/** The list of a camera's alert rules. */
class Limits {
  #rows = [];
  /** Of the regions, in the editor's order. An ignored one is null. */
  #names = [];

  constructor() {
    this.list = el("div");
    const add = el("button", { type: "button", class: "hc-button", onclick: () => this.add({ unit: "people", for: 10 }) }, "Add a limit");
    this.element = el("div", {}, el("h3", {}, "Limits"), this.list, el("div", { class: "hc-toolbar" }, add));
  }

  /** Offer these regions. A limit follows its region through a change of name. */
  offer(geojson) {
    const names = geojson.features.map(({ properties }) => (properties.ignore ? null : properties.name));
    for (const row of this.#rows) {
      // While a name is being typed it may be empty, or another's, so the place in the list is what counts.
      if (names.length === this.#names.length && row.index >= 0) row.name = names[row.index] ?? row.name;
      else row.index = row.name === null ? -1 : names.indexOf(row.name);
    }
    this.#names = names;
    for (const row of this.#rows) this.#fillRegions(row);
  }

  add(rule) {
    const number = (value) => el("input", { type: "number", min: 0, step: "any", value });
    const row = { rule, name: rule.region ?? null, above: number(rule.above), hold: number(rule.for) };
    row.index = row.name === null ? -1 : this.#names.indexOf(row.name);
    const choose = () => {
      row.name = row.region.value || null;
      row.index = row.name === null ? -1 : this.#names.indexOf(row.name);
    };
    row.region = el("select", { onchange: choose });
    const units = Object.entries(UNITS).map(([value, title]) => el("option", { value, selected: value === rule.unit }, title));
    row.unit = el("select", { "aria-label": "Unit" }, units);
    const remove = () => {
      this.#rows.splice(this.#rows.indexOf(row), 1);
      element.remove();
    };
    const element = el(
      "div",
      { class: "hc-toolbar live-limit" },
      el("label", {}, "Alert in", row.region),
      el("label", {}, "above", row.above),
      row.unit,
      el("label", {}, "for", row.hold, "seconds"),
      el("button", { type: "button", class: "hc-button", onclick: remove }, "Remove limit"),
    );
    this.#fillRegions(row);
    this.#rows.push(row);
    this.list.append(element);
  }

  /** A sentence, or null. The server checks the rest. */
  fault() {
    const isUsable = (input) => input.valueAsNumber >= 0;
    if (this.#rows.every((row) => isUsable(row.above) && isUsable(row.hold))) return null;
    return "Each limit needs a number of people and a number of seconds, neither below 0.";
  }

  rules() {
    return this.#rows.map((row) => {
      const rule = { ...row.rule, region: row.name, above: row.above.valueAsNumber, unit: row.unit.value, for: row.hold.valueAsNumber };
      // The site file's level for the all-clear was meant for the old limit.
      if (rule.above !== row.rule.above || rule.unit !== row.rule.unit) rule.clear_below = null;
      return rule;
    });
  }

  #fillRegions(row) {
    // A limit whose region is gone keeps its name, and is refused: it must not turn into one on the whole frame.
    const names = new Set(["", ...this.#names, row.name].filter((name) => name !== null));
    const option = (value) => el("option", { value, selected: value === (row.name ?? "") }, value || "the whole frame");
    row.region.replaceChildren(...[...names].map(option));
  }
}

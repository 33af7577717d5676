// The dialog in which a camera's regions, areas to ignore and limits are set.

import { request } from "./api.js";
import { EditorDialog } from "./dialog.js";
import { RegionEditor } from "./editor.js";
import { button, el, notice, numberInput, readNumber, toolbar } from "./elements.js";

const UNITS = { people: "people", per_m2: "people per m²" };
const NO_FRAME = "This camera has sent no frame yet, so regions cannot be drawn. Its limits can be set.";
const CHANGED_ELSEWHERE = "These regions and limits were changed in another window, so yours are not saved.";

/** Open it for a tile's camera. It removes itself when it is closed. */
export function editLayout(tile) {
  if (!EditorDialog.isOpen) new LayoutDialog(tile);
}

class LayoutDialog {
  /** The ETag of the layout that is being edited. */
  #version = null;
  #picture = null;

  constructor(tile) {
    this.address = tile.address;
    this.limits = new Limits(() => this.dialog.changed());
    this.editor = new RegionEditor({
      onChange: () => {
        this.limits.offer(this.editor.regions);
        this.dialog.changed();
      },
    });
    this.noFrame = notice(NO_FRAME, "warning");
    this.resetButton = button("Use the site file's", () => this.#reset());
    this.noFrame.hidden = true;
    this.resetButton.hidden = true;
    this.content = el("div", { class: "live-layout", inert: true }, this.noFrame, this.editor.element, this.limits.element);
    this.dialog = new EditorDialog({
      title: `Regions and limits of ${tile.name}`,
      content: this.content,
      saveTitle: "Save",
      save: () => this.#save(),
      release: () => {
        this.editor.destroy();
        URL.revokeObjectURL(this.#picture);
      },
      moreButtons: [this.resetButton],
    });
    this.dialog.open(() => this.#load());
  }

  async #load() {
    const response = await request(`${this.address}/layout`);
    const layout = await response.json();
    const hasFrame = await this.#showFrame();
    this.editor.element.hidden = !hasFrame;
    this.noFrame.hidden = hasFrame;
    if (hasFrame) this.editor.load(layout.regions);
    this.limits.load(layout.alerts, hasFrame ? this.editor.regions : layout.regions.features.map(({ properties }) => properties));
    this.resetButton.hidden = !layout.edited;
    this.#version = response.headers.get("ETag");
    this.content.inert = false;
  }

  /** Resolves to whether the camera has one. */
  async #showFrame() {
    let frame;
    try {
      frame = await (await request(`${this.address}/snapshot.jpg?overlay=false`)).blob();
    } catch (error) {
      if (error.status === 503) return false;
      throw error;
    }
    const { width, height } = await createImageBitmap(frame);
    URL.revokeObjectURL(this.#picture);
    this.#picture = URL.createObjectURL(frame);
    await this.editor.show(this.#picture, [width, height]);
    return true;
  }

  /** Regions that are left out stay as they are. */
  #save() {
    const regions = this.editor.element.hidden ? undefined : this.editor.geojson();
    return this.#send({ method: "PUT", json: { regions, alerts: this.limits.rules() } });
  }

  #reset() {
    if (!confirm("Discard the regions and limits that were set here, and use the site file's?")) return;
    this.dialog.closeAfter(() => this.#send({ method: "DELETE" }));
  }

  async #send(options) {
    try {
      // A proxy that compresses marks the tag as weak.
      await request(`${this.address}/layout`, { ...options, headers: { "If-Match": this.#version.replace(/^W\//, "") } });
    } catch (error) {
      if (error.status !== 412) throw error;
      const overwrite = async () => {
        this.#version = (await request(`${this.address}/layout`)).headers.get("ETag");
        await this.#send(options);
      };
      const buttons = [
        button("Load the other window's", () => this.dialog.open(() => this.#load())),
        button("Keep mine", () => this.dialog.closeAfter(overwrite)),
      ];
      throw Object.assign(new Error(CHANGED_ELSEWHERE), { buttons });
    }
  }
}

/** The list of a camera's alert rules. Each holds its region's `properties`, so it follows that through any change. */
class Limits {
  #rows = [];
  #regions = [];

  constructor(onChange) {
    this.onChange = onChange;
    this.list = el("div", { oninput: onChange });
    const add = () => {
      this.#add({ unit: "people", for: 10 });
      onChange();
    };
    this.element = el("div", {}, el("h3", {}, "Limits"), this.list, toolbar(button("Add a limit", add)));
  }

  /** `regions` are their `properties`. */
  load(rules, regions) {
    this.#rows = [];
    this.#regions = regions;
    this.list.replaceChildren();
    for (const rule of rules) this.#add(rule);
  }

  /** After the regions have changed. */
  offer(regions) {
    this.#regions = regions;
    for (const row of this.#rows) this.#fillRegions(row);
  }

  /** It throws what is wrong with them. The server checks the rest. */
  rules() {
    return this.#rows.map((row) => {
      // It must not turn into a limit on the whole frame, or on another region of that name.
      if (row.region && !this.#isCounted(row.region)) {
        throw new Error(`“${row.region.name}” is no longer counted, but has a limit. Choose another region for that, or remove it.`);
      }
      const above = readNumber(row.above.value, "A limit");
      const rule = { ...row.rule, region: row.region?.name ?? null, above, unit: row.unit.value, for: readNumber(row.hold.value, "A limit's time") };
      // The site file's level for the all-clear was meant for the old limit.
      if (rule.above !== row.rule.above || rule.unit !== row.rule.unit) rule.clear_below = null;
      return rule;
    });
  }

  #isCounted(region) {
    return this.#regions.includes(region) && !region.ignore;
  }

  #add(rule) {
    const region = this.#regions.find(({ name }) => name === rule.region) ?? null;
    const row = { rule, region, above: numberInput(rule.above), hold: numberInput(rule.for) };
    row.chooser = el("select", { onchange: () => (row.region = row.choices[row.chooser.selectedIndex]) });
    const units = Object.entries(UNITS).map(([value, title]) => el("option", { value, selected: value === rule.unit }, title));
    row.unit = el("select", { "aria-label": "Unit" }, units);
    const remove = () => {
      this.#rows.splice(this.#rows.indexOf(row), 1);
      element.remove();
      this.onChange();
    };
    const element = el(
      "div",
      { class: "hc-toolbar live-limit" },
      el("label", {}, "Alert in", row.chooser),
      el("label", {}, "above", row.above),
      row.unit,
      el("label", {}, "for", row.hold, "seconds"),
      button("Remove limit", remove),
    );
    this.#fillRegions(row);
    this.#rows.push(row);
    this.list.append(element);
  }

  #fillRegions(row) {
    row.choices = [...new Set([null, ...this.#regions.filter((region) => !region.ignore), row.region])];
    const title = (region) => (this.#isCounted(region) ? region.name : `${region.name} (not counted)`);
    const option = (region) => el("option", { selected: region === row.region }, region ? title(region) : "the whole frame");
    row.chooser.replaceChildren(...row.choices.map(option));
  }
}

// Drawing regions and areas to ignore on a picture, as the GeoJSON that heatcount reads.

import { el, notice, saveAs } from "./api.js";
import { Viewer, nearest } from "./viewer.js";

const REGION_COLOUR = "#ffd43b";
const IGNORED_COLOUR = "#ff6b6b";
const HINT = "Click each corner, then the first one again or Enter. Drag a corner to move it, and the picture to pan.";

/**
 * Put `editor.element` into the page, then `await editor.show(address, [width, height])` and `editor.load(geojson)`.
 * `editor.geojson()` gives the regions, with the frame's size in each; `editor.fault()` says what is wrong with them.
 */
export class RegionEditor {
  #features = [];
  /** The corners of the polygon that is being drawn. */
  #corners = [];
  #history = [];

  constructor({ onChange = () => {} } = {}) {
    this.onChange = onChange;
    this.viewer = new Viewer("The picture, for drawing regions", this);
    this.list = el("div", { class: "hc-regions" });
    this.message = el("div");
    const button = (title, onclick) => el("button", { type: "button", class: "hc-button", onclick }, title);
    const file = el("input", { type: "file", accept: ".geojson,.json", hidden: true, onchange: () => this.#upload(file) });
    const toolbar = el(
      "div",
      { class: "hc-toolbar" },
      button("Finish shape", () => this.finish()),
      button("Undo", () => this.undo()),
      this.viewer.zoomButtons(),
      button("Upload GeoJSON", () => file.click()),
      button("Download GeoJSON", () => this.#download()),
      file,
    );
    this.element = el("div", { class: "hc-editor" }, toolbar, this.viewer.element, notice(HINT), this.message, this.list);
    this.viewer.element.addEventListener("keydown", (event) => this.#key(event));
  }

  show(address, size) {
    return this.viewer.show([address], size);
  }

  /** Replace the regions. Those that were drawn at another resolution are moved to this frame's. */
  load(geojson) {
    const features = structuredClone(geojson?.features ?? (geojson ? [geojson] : []));
    for (const feature of features) {
      const { frame_width: width, frame_height: height } = feature.properties;
      for (const ring of rings(feature)) {
        if (String(ring[0]) === String(ring.at(-1))) ring.pop();
        for (const corner of width && height ? ring : []) {
          corner[0] *= this.viewer.size[0] / width;
          corner[1] *= this.viewer.size[1] / height;
        }
      }
    }
    this.#features = features;
    this.#corners = [];
    this.#render();
  }

  geojson() {
    const [width, height] = this.viewer.size;
    const features = structuredClone(this.#features);
    for (const feature of features) {
      Object.assign(feature.properties, { frame_width: width, frame_height: height });
      for (const ring of rings(feature)) ring.push(ring[0]);
    }
    return { type: "FeatureCollection", features };
  }

  /** A sentence, or null. The server checks the rest, such as edges that cross. */
  fault() {
    const names = this.#features.map((feature) => feature.properties.name);
    if (this.#corners.length) return "A shape is not finished. Give it three corners or more, or undo it.";
    if (names.includes("")) return "Each region needs a name.";
    if (new Set(names).size < names.length) return "Two regions have the same name.";
    if (this.#features.some((feature) => feature.properties.area_m2 <= 0)) return "An area must be above 0 m².";
    return null;
  }

  /** Close the polygon that is being drawn, if it has corners enough. */
  finish() {
    if (this.#corners.length < 3) return;
    this.#remember();
    const names = new Set(this.#features.map((feature) => feature.properties.name));
    let number = 1;
    while (names.has(`region ${number}`)) number += 1;
    const geometry = { type: "Polygon", coordinates: [this.#corners] };
    this.#features.push({ type: "Feature", properties: { name: `region ${number}` }, geometry });
    this.#corners = [];
    this.#changed();
  }

  undo() {
    if (!this.#history.length) return;
    [this.#features, this.#corners] = this.#history.pop();
    this.#changed();
  }

  say(text) {
    this.message.replaceChildren(...(text ? [notice(text, "error")] : []));
  }

  destroy() {
    this.viewer.destroy();
  }

  // What the viewer asks of its tool.

  handleAt(position, reach) {
    // While a shape is being drawn, another's corner is a place to click, not something to drag.
    const corners = this.#corners.length ? this.#corners : this.#features.flatMap(rings).flat();
    return corners[nearest(corners, position, reach)] ?? null;
  }

  tap(position, corner) {
    if (corner && this.#corners.includes(corner)) {
      this.finish();
      return;
    }
    this.#remember();
    // On another region's corner, the two then share an edge exactly.
    this.#corners.push(corner ? [...corner] : position);
    this.viewer.redraw();
  }

  move(corner, position, isFirst) {
    if (isFirst) this.#remember();
    corner.splice(0, 2, ...position);
    this.viewer.redraw();
  }

  drop() {
    this.onChange();
  }

  draw(context, pixel) {
    for (const feature of this.#features) {
      const colour = feature.properties.ignore ? IGNORED_COLOUR : REGION_COLOUR;
      for (const ring of rings(feature)) drawRing(context, ring, colour, pixel, true);
      drawName(context, feature.properties.name, rings(feature)[0], pixel);
    }
    drawRing(context, this.#corners, "#ffffff", pixel, false);
  }

  #remember() {
    this.#history.push(structuredClone([this.#features, this.#corners]));
  }

  #changed() {
    this.#render();
    this.onChange();
  }

  #render() {
    this.say("");
    this.list.replaceChildren(...this.#features.map((feature) => this.#row(feature)));
    this.viewer.redraw();
  }

  #row(feature) {
    const properties = feature.properties;
    const field = (title, key, attributes, read) => {
      const oninput = (event) => {
        properties[key] = read(event.target);
        this.viewer.redraw();
        this.onChange();
      };
      return el("label", {}, title, el("input", { ...attributes, oninput }));
    };
    const remove = () => {
      this.#remember();
      this.#features.splice(this.#features.indexOf(feature), 1);
      this.#changed();
    };
    const number = (input) => (input.value === "" ? undefined : input.valueAsNumber);
    return el(
      "div",
      { class: "hc-toolbar" },
      field("Name", "name", { value: properties.name }, (input) => input.value.trim()),
      field("Area in m²", "area_m2", { type: "number", min: 0, step: "any", value: properties.area_m2 }, number),
      field("Ignore this area", "ignore", { type: "checkbox", checked: Boolean(properties.ignore) }, (input) => input.checked || undefined),
      el("button", { type: "button", class: "hc-button", onclick: remove }, "Remove"),
    );
  }

  #key(event) {
    if (event.key === "Enter") this.finish();
    else if (event.key === "Backspace" || (event.key === "z" && (event.ctrlKey || event.metaKey))) this.undo();
    else return;
    event.preventDefault();
  }

  async #upload(input) {
    const [file] = input.files;
    if (!file) return;
    this.#remember();
    try {
      this.load(JSON.parse(await file.text()));
      this.onChange();
    } catch {
      this.undo();
      this.say(`${file.name} is not GeoJSON polygons with a name property.`);
    }
    input.value = "";
  }

  #download() {
    this.finish();
    const fault = this.fault() ?? (this.#features.length ? null : "Draw a region first.");
    this.say(fault);
    if (!fault) saveAs(new Blob([JSON.stringify(this.geojson())], { type: "application/geo+json" }), "regions.geojson");
  }
}

function rings({ geometry }) {
  if (geometry.type === "Polygon") return geometry.coordinates;
  if (geometry.type === "MultiPolygon") return geometry.coordinates.flat();
  throw new TypeError("not a polygon");
}

function drawRing(context, corners, colour, pixel, closed) {
  context.beginPath();
  for (const [x, y] of corners) context.lineTo(x, y);
  if (closed) {
    context.closePath();
    context.fillStyle = `${colour}33`;
    context.fill();
  }
  // A dark edge under the light one shows on any picture.
  for (const [style, width] of [["#000000", 4], [colour, 2]]) {
    context.strokeStyle = style;
    context.lineWidth = width * pixel;
    context.stroke();
  }
  context.fillStyle = colour;
  for (const [x, y] of corners) context.fillRect(x - 4 * pixel, y - 4 * pixel, 8 * pixel, 8 * pixel);
}

function drawName(context, name, corners, pixel) {
  const [x, y] = corners.reduce((best, corner) => (corner[0] + corner[1] < best[0] + best[1] ? corner : best));
  context.font = `${14 * pixel}px system-ui, sans-serif`;
  context.fillStyle = "#000000b0";
  context.fillRect(x + 6 * pixel, y + 6 * pixel, context.measureText(name).width + 8 * pixel, 20 * pixel);
  context.fillStyle = "#ffffff";
  context.fillText(name, x + 10 * pixel, y + 21 * pixel);
}

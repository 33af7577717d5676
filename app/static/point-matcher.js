// Clicking the same places in the visible and the thermal picture.

import { button, el, notice, toolbar } from "./elements.js";
import { Viewer, drawCaption, nearest, strokeOutlined } from "./viewer.js";

const COLOUR = "#ffd43b";
// In screen pixels.
const RADIUS = 5;
const HINT = "Click a place in one picture, and then the same place in the other. Five such pairs, towards the corners, are best. Drag a point to move it.";

/** Points with the same number match. */
export class PointMatcher {
  /** Each entry has both pictures' points. */
  #history = [];

  constructor(onChange) {
    this.onChange = onChange;
    this.rgb = new MarkedPicture("Visible", this);
    this.thermal = new MarkedPicture("Thermal", this);
    const pictures = el("div", { class: "hc-matched" }, this.rgb.element, this.thermal.element);
    this.element = el("div", {}, notice(HINT), pictures, toolbar(button("Undo", () => this.#undo())));
  }

  /** Each has its `picture`'s address and its `size`. */
  show({ rgb, thermal }) {
    return Promise.all([this.rgb.viewer.show([rgb.picture], rgb.size), this.thermal.viewer.show([thermal.picture], thermal.size)]);
  }

  marked() {
    const described = ({ points, viewer }) => ({ points, size: viewer.size });
    return { rgb: described(this.rgb), thermal: described(this.thermal) };
  }

  /** Before each change. */
  remember() {
    this.#history.push([this.rgb.points, this.thermal.points]);
  }

  destroy() {
    this.rgb.viewer.destroy();
    this.thermal.viewer.destroy();
  }

  #undo() {
    if (!this.#history.length) return;
    [this.rgb.points, this.thermal.points] = this.#history.pop();
    this.rgb.viewer.redraw();
    this.thermal.viewer.redraw();
    this.onChange();
  }
}

/** The tool of one picture's viewer. A handle is a point's index. */
class MarkedPicture {
  points = [];

  constructor(title, matcher) {
    this.matcher = matcher;
    this.viewer = new Viewer(`The ${title.toLowerCase()} picture, for matching points`, this);
    this.element = el("div", {}, toolbar(el("strong", {}, title), this.viewer.zoomButtons()), this.viewer.element);
  }

  handleAt(position, reach) {
    return nearest(this.points, position, reach);
  }

  tap(position, index) {
    if (index !== null) return;
    this.matcher.remember();
    // A second click before the match is made corrects the first, so the numbers stay in step.
    const matched = Math.min(this.matcher.rgb.points.length, this.matcher.thermal.points.length);
    this.points = [...this.points.slice(0, matched), position];
    this.viewer.redraw();
    this.drop();
  }

  move(index, position, isFirst) {
    if (isFirst) this.matcher.remember();
    this.points = this.points.with(index, position);
    this.viewer.redraw();
  }

  drop() {
    this.matcher.onChange();
  }

  draw(context, pixel) {
    this.points.forEach((point, index) => {
      context.beginPath();
      context.arc(...point, RADIUS * pixel, 0, 2 * Math.PI);
      strokeOutlined(context, COLOUR, pixel);
      drawCaption(context, String(index + 1), point, pixel);
    });
  }
}

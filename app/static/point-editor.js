// Marking each person with a point, by mouse, touch or keys.

import { Viewer, nearest, strokeOutlined } from "./viewer.js";

const CONFIRMED_COLOUR = "#00ff5a";
const GUESS_COLOUR = "#ffd43b";
// In screen pixels.
const RADIUS = 5;
const CURSOR_STEP = 6;
const CURSOR_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `points` are [x, y] in the frame's pixels. After each change by the user, `onChange` gets the label as it was before. */
export class PointEditor {
  points = [];
  confirmed = false;
  #beforeDrag = null;
  /** For those without a pointer: where the keys act, and the point that they are carrying. */
  #cursor = null;
  #carried = null;

  constructor(onChange) {
    this.onChange = onChange;
    this.viewer = new Viewer("The frame, for marking people", this);
    this.viewer.element.addEventListener("keydown", (event) => this.#key(event));
  }

  /** Lists of points are never changed in place, so whoever keeps a label can share its list. */
  get label() {
    return { points: this.points, confirmed: this.confirmed };
  }

  /** Show a label, which is no change by the user. */
  load({ points, confirmed }) {
    this.points = points;
    this.confirmed = confirmed;
    this.#carried = null;
    this.viewer.redraw();
  }

  set(points, confirmed) {
    const before = this.label;
    this.points = points;
    this.confirmed = confirmed;
    this.viewer.redraw();
    this.onChange(before);
  }

  // What the viewer asks of its tool. A handle is a point's index.

  handleAt(position, reach) {
    return nearest(this.points, position, reach);
  }

  tap(position, index) {
    this.set(index === null ? [...this.points, position] : this.points.toSpliced(index, 1), this.confirmed);
  }

  move(index, position, isFirst) {
    if (isFirst) this.#beforeDrag = this.label;
    this.points = this.points.with(index, position);
    this.viewer.redraw();
  }

  drop() {
    this.onChange(this.#beforeDrag);
  }

  draw(context, pixel) {
    context.beginPath();
    for (const [x, y] of this.points) {
      context.moveTo(x + RADIUS * pixel, y);
      context.arc(x, y, RADIUS * pixel, 0, 2 * Math.PI);
    }
    if (this.#cursor) {
      const [x, y] = this.#cursor;
      for (const [across, down] of [[1, 0], [0, 1]]) {
        context.moveTo(x - 12 * pixel * across, y - 12 * pixel * down);
        context.lineTo(x + 12 * pixel * across, y + 12 * pixel * down);
      }
    }
    strokeOutlined(context, this.confirmed ? CONFIRMED_COLOUR : GUESS_COLOUR, pixel);
  }

  #key(event) {
    const pixel = 1 / this.viewer.stage.scaleX();
    const cursor = this.#cursor ?? this.viewer.size.map((side) => side / 2);
    if (event.shiftKey && event.key in CURSOR_KEYS) {
      const step = CURSOR_KEYS[event.key];
      this.#cursor = this.viewer.clamped(cursor.map((value, axis) => value + CURSOR_STEP * pixel * step[axis]));
      if (this.#carried !== null) this.set(this.points.with(this.#carried, this.#cursor), this.confirmed);
    } else if (event.key === " ") {
      this.#cursor = cursor;
      this.#carried = null;
      this.tap(cursor, this.handleAt(cursor, 2 * RADIUS * pixel));
    } else if (event.key === "m") {
      this.#carried = this.#carried === null ? this.handleAt(cursor, 2 * RADIUS * pixel) : null;
    } else {
      return;
    }
    event.preventDefault();
    this.viewer.redraw();
  }
}

// A picture that zooms and pans by mouse, touch and keys. The region editor and the point editor draw on it.
// Positions are [x, y] in the frame's pixels.

import { el } from "./elements.js";

const MOST_ZOOM = 32;
// In screen pixels.
const TAP_SLOP = 5;
const MOUSE_REACH = 9;
const FINGER_REACH = 20;
const KEY_STEP = 60;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/**
 * `tool` has:
 * - `draw(context, pixel)`: paint on a 2D context in the frame's pixels; `pixel` is one screen pixel there.
 * - `handleAt(position, reach)`: whatever can be dragged there, or null.
 * - `move(handle, position, isFirst)` and `drop(handle)`.
 * - `tap(position, handle)`.
 */
export class Viewer {
  #pointers = new Map();
  #gesture = null;
  #shown = 0;

  constructor(label, tool) {
    this.tool = tool;
    this.size = [1, 1];
    this.element = el("div", { class: "hc-canvas", tabindex: 0, role: "application", "aria-label": label });
    const holder = el("div");
    this.element.append(holder);
    this.stage = new Konva.Stage({ container: holder, width: 1, height: 1, listening: false });
    this.pictures = new Konva.Layer({ listening: false });
    this.marks = new Konva.Layer({ listening: false });
    // One shape paints every mark: a thousand nodes would be slow to move.
    const sceneFunc = (context) => tool.draw(context, 1 / this.stage.scaleX());
    this.marks.add(new Konva.Shape({ sceneFunc }));
    this.stage.add(this.pictures, this.marks);
    this.resizing = new ResizeObserver(() => this.fit());
    this.resizing.observe(this.element);
    this.element.addEventListener("pointerdown", (event) => this.#press(event));
    this.element.addEventListener("pointermove", (event) => this.#move(event));
    this.element.addEventListener("pointerup", (event) => this.#release(event));
    this.element.addEventListener("pointercancel", (event) => this.#release(event));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.element.addEventListener("keydown", (event) => this.#key(event));
  }

  /** Show the images at these addresses, one over the other, stretched to a frame of `size`. */
  async show(addresses, size) {
    const turn = ++this.#shown;
    const images = addresses.map((address) => el("img", { src: address }));
    await Promise.all(images.map((image) => image.decode())).catch(() => {
      throw new Error("The picture could not be loaded. Try again.");
    });
    if (turn !== this.#shown) return;
    const resized = String(size) !== String(this.size);
    this.size = size;
    this.pictures.destroyChildren();
    this.pictures.add(...images.map((image) => new Konva.Image({ image, width: size[0], height: size[1] })));
    this.element.style.aspectRatio = `${size[0]} / ${size[1]}`;
    if (resized) this.fit();
    this.redraw();
  }

  /** How much of the last image covers the first, from 0 to 1. */
  blend(share) {
    this.pictures.children[1]?.opacity(share);
  }

  redraw() {
    this.marks.batchDraw();
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return;
    this.stage.size({ width, height });
    this.fitted = Math.min(width / this.size[0], height / this.size[1]);
    this.#place(this.fitted, 0, 0);
  }

  /** By `factor`, about a point of the canvas; by default its centre. */
  zoom(factor, [x, y] = [this.stage.width() / 2, this.stage.height() / 2]) {
    const before = this.stage.scaleX();
    const scale = Math.min(Math.max(before * factor, this.fitted), MOST_ZOOM * this.fitted);
    this.#place(scale, x - ((x - this.stage.x()) * scale) / before, y - ((y - this.stage.y()) * scale) / before);
  }

  pan(right, down) {
    this.#place(this.stage.scaleX(), this.stage.x() + right, this.stage.y() + down);
  }

  zoomButtons() {
    const button = (title, label, onclick) => el("button", { type: "button", class: "hc-button", "aria-label": label, title: label, onclick }, title);
    return [
      button("+", "Zoom in (+)", () => this.zoom(1.5)),
      button("−", "Zoom out (−)", () => this.zoom(1 / 1.5)),
      button("Fit", "Show the whole frame (0)", () => this.fit()),
    ];
  }

  /** While the user is at the picture, scroll by as much as what stands above it in `page` grows or shrinks. */
  holdStill(page) {
    const topInPage = () => this.element.getBoundingClientRect().top + scrollY;
    let top = null;
    let padding = 0;
    const keep = () => {
      const isShown = this.element.offsetParent !== null;
      if (isShown && top !== null && this.element.matches(":hover, :focus")) {
        const wanted = scrollY + topInPage() - top;
        // A page cannot scroll above its top, so room is made there.
        padding -= Math.min(wanted, 0);
        page.style.paddingTop = `${padding}px`;
        scrollTo(scrollX, Math.max(wanted, 0));
      }
      top = isShown ? topInPage() : null;
    };
    new MutationObserver(keep).observe(page, { subtree: true, childList: true, characterData: true, attributeFilter: ["hidden"] });
    addEventListener("resize", () => (top = topInPage()));
    // The browser would otherwise make up for the same change.
    document.documentElement.style.overflowAnchor = "none";
  }

  destroy() {
    this.resizing.disconnect();
    this.stage.destroy();
  }

  /** The frame stays in view: centred where it is smaller than the canvas, and covering it where it is larger. */
  #place(scale, x, y) {
    const kept = (offset, spare) => (spare > 0 ? spare / 2 : Math.min(0, Math.max(offset, spare)));
    this.stage.scale({ x: scale, y: scale });
    this.stage.position({
      x: kept(x, this.stage.width() - scale * this.size[0]),
      y: kept(y, this.stage.height() - scale * this.size[1]),
    });
  }

  #onCanvas(event) {
    const box = this.element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  #inFrame([x, y]) {
    return [(x - this.stage.x()) / this.stage.scaleX(), (y - this.stage.y()) / this.stage.scaleY()];
  }

  /** The nearest position inside the frame, to a tenth of a pixel. */
  clamped(position) {
    return position.map((value, axis) => Math.round(10 * Math.min(Math.max(value, 0), this.size[axis])) / 10);
  }

  #press(event) {
    if (event.button !== 0) return;
    this.element.setPointerCapture(event.pointerId);
    const start = this.#onCanvas(event);
    this.#pointers.set(event.pointerId, start);
    if (this.#pointers.size > 1) {
      // A second finger makes it a pinch, which marks nothing.
      this.#endDrag();
      this.#gesture = { moved: true, handle: null };
      return;
    }
    const reach = (event.pointerType === "touch" ? FINGER_REACH : MOUSE_REACH) / this.stage.scaleX();
    this.#gesture = { start, moved: false, handle: this.tool.handleAt(this.#inFrame(start), reach) };
  }

  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = this.#onCanvas(event);
    const gesture = this.#gesture;
    if (!gesture.moved && distance(now, gesture.start) < TAP_SLOP) return;
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, now);
    if (other) {
      this.zoom(distance(now, other) / Math.max(distance(before, other), 1), other);
    } else if (gesture.handle !== null) {
      this.tool.move(gesture.handle, this.clamped(this.#inFrame(now)), !gesture.moved);
    } else {
      this.pan(now[0] - before[0], now[1] - before[1]);
    }
    gesture.moved = true;
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    const gesture = this.#gesture;
    if (gesture.moved) this.#endDrag();
    else if (event.type === "pointerup") this.#tap(this.#inFrame(gesture.start), gesture.handle);
  }

  #tap(position, handle) {
    const inside = this.clamped(position);
    if (handle !== null || distance(position, inside) * this.stage.scaleX() < FINGER_REACH) this.tool.tap(inside, handle);
  }

  #endDrag() {
    if (this.#gesture.moved && this.#gesture.handle !== null) this.tool.drop(this.#gesture.handle);
    this.#gesture.handle = null;
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(event.deltaY < 0 ? 1.25 : 0.8, this.#onCanvas(event));
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey && event.key in PAN_KEYS) return;
    if (event.key in PAN_KEYS) this.pan(...PAN_KEYS[event.key].map((direction) => KEY_STEP * direction));
    else if (event.key === "+" || event.key === "=") this.zoom(1.5);
    else if (event.key === "-") this.zoom(1 / 1.5);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}

/** Stroke the path in `colour`. A dark edge under a light line shows on any picture. */
export function strokeOutlined(context, colour, pixel) {
  for (const [style, width] of [["#000000", 4], [colour, 2]]) {
    context.strokeStyle = style;
    context.lineWidth = width * pixel;
    context.stroke();
  }
}

/** White on black, below and right of a position. */
export function drawCaption(context, text, [x, y], pixel) {
  context.font = `${14 * pixel}px system-ui, sans-serif`;
  context.fillStyle = "#000000b0";
  context.fillRect(x + 6 * pixel, y + 6 * pixel, context.measureText(text).width + 8 * pixel, 20 * pixel);
  context.fillStyle = "#ffffff";
  context.fillText(text, x + 10 * pixel, y + 21 * pixel);
}

export function distance(first, second) {
  return Math.hypot(first[0] - second[0], first[1] - second[1]);
}

/** Of `positions`, the index of the nearest within `reach`, or null. */
export function nearest(positions, position, reach) {
  let found = null;
  positions.forEach((each, index) => {
    if (distance(each, position) <= reach) {
      reach = distance(each, position);
      found = index;
    }
  });
  return found;
}

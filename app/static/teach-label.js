// Step 2: going through a set's frames, and marking every head.

import { api, el, howMany, notice } from "./api.js";
import { LabelSaver } from "./label-saver.js";
import { PointEditor } from "./point-editor.js";

const HINT = "Put one ring on every head: a click adds or removes one, and a drag moves it. Yellow rings are the model's guess until you confirm.";
const KEYS =
  "Keys: Enter confirms · N nobody here · Z undo · [ and ] previous and next frame · T switches the image, B blends · " +
  "+ − 0 zoom · arrows pan · Shift and arrows move a cursor, at which Space adds or removes and M picks up or puts down.";

/** `onSaved` is called when the server has a change. */
export class Labelling {
  #set = null;
  #frame = null;
  #saver = null;
  #opening = 0;

  constructor(onSaved) {
    this.onSaved = onSaved;
    this.editor = new PointEditor(() => this.#changed());
    this.blend = el("input", { type: "range", min: 0, max: 1, step: 0.05, value: 1, oninput: () => this.#showBlend() });
    this.showAll = el("input", { type: "checkbox", onchange: () => this.#showStrip() });
    this.strip = el("div", { class: "teach-strip", role: "group", "aria-label": "Frames" });
    this.status = el("p", { id: "frame-status", class: "hc-lead" });
    this.saving = el("span", { id: "saving", class: "hc-note", role: "status" });
    this.trouble = el("div");
    const button = (title, onclick, more = "") => el("button", { class: `hc-button ${more}`, onclick }, title);
    this.imageControls = el("span", { class: "hc-toolbar" }, button("Switch image", () => this.#switch()), el("label", {}, "Visible", this.blend, "Thermal"));
    this.blend.ariaLabel = "Blend from visible to thermal";
    this.element = el(
      "div",
      { hidden: true },
      this.strip,
      el("div", { class: "hc-toolbar" }, el("label", {}, this.showAll, "Show all frames"), this.saving),
      this.status,
      this.trouble,
      this.editor.viewer.element,
      el(
        "div",
        { class: "hc-toolbar" },
        button("Confirm and next", () => this.#confirm(this.editor.points), "hc-primary"),
        button("Nobody here", () => this.#confirm([])),
        button("Undo", () => this.editor.undo()),
        this.editor.viewer.zoomButtons(),
        this.imageControls,
      ),
      notice(HINT),
      notice(KEYS),
    );
    this.element.addEventListener("keydown", (event) => this.#key(event));
    addEventListener("beforeunload", (event) => this.#saver?.unsaved && event.preventDefault());
  }

  /** The set as the server has it now. The open frame stays open. */
  async show(set) {
    const isOther = set.id !== this.#set?.id;
    this.#set = set;
    this.element.hidden = !set.items.length;
    const current = !isOther && set.items.find((frame) => frame.id === this.#frame?.id);
    if (isOther) this.#frame = null;
    this.#showStrip();
    if (current) {
      // Another window has changed it, and this one has nothing to lose.
      if (current.revision > this.#saver.revision && !this.#saver.unsaved) await this.#open(current.id);
      return;
    }
    const addressed = set.items.find((frame) => frame.id === Number(new URLSearchParams(location.search).get("frame")));
    const first = addressed ?? this.#listed().find((frame) => !frame.confirmed) ?? set.items[0];
    if (first) await this.#open(first.id);
  }

  /** Resolves to false if a change is not saved, and the user must decide about it first. */
  async mayLeave() {
    return (await this.#saver?.settled()) ?? true;
  }

  #listed() {
    const picked = this.#set.items.filter((frame) => frame.suggested || frame.confirmed || frame.id === this.#frame?.id);
    return this.showAll.checked || !picked.length ? this.#set.items : picked;
  }

  #showStrip() {
    const frames = this.#listed();
    const state = JSON.stringify([frames.map((frame) => [frame.id, frame.confirmed]), this.#frame?.id]);
    if (this.strip.dataset.state === state) return;
    this.strip.dataset.state = state;
    const buttons = frames.map((frame, index) =>
      el(
        "button",
        {
          class: `hc-button ${frame.confirmed ? "confirmed" : ""}`,
          title: frame.name,
          "aria-label": `${frame.name}${frame.confirmed ? ", confirmed" : ""}`,
          "aria-current": frame.id === this.#frame?.id ? "true" : null,
          onclick: () => this.#go(frame),
        },
        `${index + 1}${frame.confirmed ? " ✓" : ""}`,
      ),
    );
    this.strip.replaceChildren(...buttons);
  }

  async #go(frame) {
    if (!frame || !(await this.mayLeave())) return;
    await this.#open(frame.id);
    this.editor.viewer.element.focus({ preventScroll: true });
  }

  async #open(frameId) {
    const turn = ++this.#opening;
    const address = `v1/sets/${this.#set.id}/frames/${frameId}`;
    // Until its picture is there, a click would mark the frame before.
    this.element.classList.add("loading");
    try {
      const frame = await api(address);
      if (turn !== this.#opening) return;
      await this.editor.viewer.show(frame.images.map((image) => `${address}/${image}.png`), [frame.width, frame.height]);
      if (turn !== this.#opening) return;
      this.#frame = frame;
      this.#saver = new LabelSaver(address, frame.revision, (...state) => this.#showSaving(...state));
      this.editor.load(frame.points, frame.confirmed);
      this.imageControls.hidden = frame.images.length < 2;
      history.replaceState(null, "", `?set=${this.#set.id}&frame=${frame.id}`);
      this.trouble.replaceChildren();
      this.#showBlend();
      this.#showStatus();
      this.#showStrip();
    } catch (error) {
      this.trouble.replaceChildren(notice(error.status === undefined ? "The picture could not be loaded." : error.message, "error"));
    } finally {
      if (turn === this.#opening) this.element.classList.remove("loading");
    }
  }

  #changed() {
    this.#saver?.save(this.editor.points, this.editor.confirmed);
    this.#showStatus();
  }

  #showStatus() {
    const state = this.editor.confirmed ? "confirmed" : "not confirmed";
    this.status.textContent = `${this.#frame.name}: ${howMany(this.editor.points.length, "person", "people")}, ${state}`;
  }

  #showSaving(state, message) {
    this.saving.textContent = { saving: "Saving…", saved: "Saved" }[state] ?? "Not saved";
    if (state === "saved") {
      this.trouble.replaceChildren();
      this.onSaved();
    } else if (state === "failed") {
      this.trouble.replaceChildren(notice(`Your last change is not saved. ${message}`, "error"));
    } else if (state === "conflict") {
      const choice = (title, onclick) => el("button", { class: "hc-button", onclick }, title);
      const choices = [choice("Load the other window's", () => this.#open(this.#frame.id)), " ", choice("Keep mine", () => this.#saver.overwrite())];
      const text = "This frame was changed in another window, so your change is not saved. ";
      this.trouble.replaceChildren(el("p", { class: "hc-error", role: "alert" }, text, choices));
    }
  }

  #confirm(points) {
    if (!this.#frame || this.element.classList.contains("loading")) return;
    this.editor.set(points, true);
    const frames = this.#listed();
    const index = frames.findIndex((frame) => frame.id === this.#frame.id);
    this.#go([...frames.slice(index + 1), ...frames.slice(0, index)].find((frame) => !frame.confirmed));
  }

  #step(by) {
    const frames = this.#listed();
    this.#go(frames[frames.findIndex((frame) => frame.id === this.#frame?.id) + by]);
  }

  #showBlend(share = this.blend.value) {
    this.blend.value = share;
    this.editor.viewer.blend(Number(share));
  }

  #switch() {
    this.#showBlend(this.blend.value > 0.5 ? 0 : 1);
  }

  #key(event) {
    const isOnCanvas = event.target === this.editor.viewer.element;
    const actions = {
      Enter: isOnCanvas && (() => this.#confirm(this.editor.points)),
      n: () => this.#confirm([]),
      z: () => this.editor.undo(),
      "[": () => this.#step(-1),
      "]": () => this.#step(1),
      t: () => this.#switch(),
      b: () => this.#showBlend(0.5),
    };
    const isBrowsers = (event.ctrlKey || event.metaKey) && event.key !== "z";
    if (!actions[event.key] || isBrowsers) return;
    event.preventDefault();
    actions[event.key]();
  }
}

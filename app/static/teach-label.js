// Step 2: going through a set's frames, and marking every head.

import { api } from "./api.js";
import { Fault, button, el, notice, toolbar } from "./elements.js";
import { LabelSaver } from "./label-saver.js";
import { PointEditor } from "./point-editor.js";
import { people } from "./wording.js";

const HINT = "Put one ring on every head: a click adds or removes one, and a drag moves it. Yellow rings are the model's guess until you confirm.";
const KEYS =
  "Keys: Enter confirms · N nobody here · Z undo · [ and ] previous and next frame · T switches the image, B blends · " +
  "+ − 0 zoom · arrows pan · Shift and arrows move a cursor, at which Space adds or removes and M picks up or puts down.";

/** `onSaved` is called when the server has a change. */
export class Labelling {
  #set = null;
  #frame = null;
  #saver = null;
  /** What Undo goes back through, over all frames: each entry has a `frameId`, and its `label` before a change. */
  #history = [];
  /** By frame: the revision at which this window left it. */
  #leftAt = new Map();
  /** The last of the moves between frames, which are made one after the other. */
  #moves = Promise.resolve();
  #waitingMoves = 0;
  #fault = new Fault();

  constructor(onSaved) {
    this.onSaved = onSaved;
    this.editor = new PointEditor((before) => this.#changed(before));
    this.blend = el("input", { type: "range", min: 0, max: 1, step: 0.05, value: 1, oninput: () => this.#showBlend() });
    this.showAll = el("input", { type: "checkbox", onchange: () => this.#showStrip() });
    this.strip = el("div", { class: "teach-strip", role: "group", "aria-label": "Frames" });
    this.status = el("p", { id: "frame-status", class: "hc-lead" });
    this.saving = el("span", { id: "saving", class: "hc-note", role: "status" });
    this.imageControls = el("span", { class: "hc-toolbar" }, button("Switch image", () => this.#switch()), el("label", {}, "Visible", this.blend, "Thermal"));
    this.blend.ariaLabel = "Blend from visible to thermal";
    // The second click of a double click would land on the next frame, unseen.
    const once = (action) => (event) => event.detail < 2 && action();
    this.element = el(
      "div",
      { hidden: true },
      this.strip,
      toolbar(el("label", {}, this.showAll, "Show all frames"), this.saving),
      this.status,
      this.#fault.element,
      this.editor.viewer.element,
      toolbar(
        button("Confirm and next", once(() => this.#confirm(this.editor.points)), "hc-primary"),
        button("Nobody here", once(() => this.#confirmEmpty())),
        button("Undo", () => this.#undo()),
        this.editor.viewer.zoomButtons(),
        this.imageControls,
        button("Delete this frame", () => this.#deleteFrame()),
      ),
      notice(HINT),
      notice(KEYS),
    );
    this.element.addEventListener("keydown", (event) => this.#key(event), { capture: true });
    addEventListener("beforeunload", (event) => this.#saver?.unsaved && event.preventDefault());
  }

  /** The set as the server has it now. The open frame stays open. */
  show(set) {
    if (set.id !== this.#set?.id) {
      this.#close();
      this.#history = [];
    }
    this.#set = set;
    this.element.hidden = !set.items.length;
    this.#showStrip();
    if (!this.#waitingMoves && this.#frameToLoad()) this.#move(() => this.#open(this.#frameToLoad()?.id));
  }

  /** Resolves to false if a change is not saved, and the user must decide about it first. */
  async mayLeave() {
    if ((await this.#saver?.settled()) ?? true) return true;
    this.#fault.element.scrollIntoView({ block: "nearest" });
    return false;
  }

  /** Nothing, if the open frame is as the server has it. */
  #frameToLoad() {
    const frames = this.#set.items;
    const current = frames.find((frame) => frame.id === this.#frame?.id);
    if (current) {
      // Another window may have changed it. This one follows if it has nothing to lose.
      return current.revision > this.#saver.revision && !this.#saver.unsaved ? current : null;
    }
    this.#close();
    const addressed = frames.find((frame) => frame.id === Number(new URLSearchParams(location.search).get("frame")));
    return addressed ?? this.#listed().find((frame) => !frame.confirmed) ?? frames[0];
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

  /** Until a move has ended, a click would mark the frame before, so the picture takes none. */
  #move(action) {
    this.#waitingMoves += 1;
    this.element.classList.add("loading");
    this.#moves = this.#moves
      .then(action)
      .catch((error) => this.#fault.say(error.message))
      .finally(() => {
        this.#waitingMoves -= 1;
        this.element.classList.toggle("loading", this.#waitingMoves > 0);
      });
  }

  #go(frame) {
    if (!frame) return;
    this.#move(async () => {
      if (!(await this.mayLeave())) return;
      await this.#open(frame.id);
      this.editor.viewer.element.focus({ preventScroll: true });
    });
  }

  async #open(frameId) {
    if (frameId === undefined) return;
    const setId = this.#set.id;
    const address = `v1/sets/${setId}/frames/${frameId}`;
    const frame = await api(address);
    await this.editor.viewer.show(frame.images.map((image) => `${address}/${image}.png`), [frame.width, frame.height]);
    if (setId !== this.#set.id) return;
    this.#close();
    // Undo must not take away what another window has done since.
    if (this.#leftAt.get(frame.id) !== frame.revision) this.#history = this.#history.filter((entry) => entry.frameId !== frame.id);
    this.#frame = frame;
    this.#saver = new LabelSaver(address, frame.revision, (...state) => this.#showSaving(...state));
    this.editor.load(frame);
    this.imageControls.hidden = frame.images.length < 2;
    history.replaceState(null, "", `?set=${setId}&frame=${frame.id}`);
    this.#showBlend();
    this.#showStatus();
    this.#showStrip();
  }

  #close() {
    if (!this.#frame) return;
    this.#leftAt.set(this.#frame.id, this.#saver.revision);
    if (this.#saver.unsaved) this.saving.textContent = "";
    this.#saver.abandon();
    this.#saver = null;
    this.#frame = null;
    this.#fault.clear();
  }

  #changed(before) {
    if (!this.#frame) return;
    this.#history.push({ frameId: this.#frame.id, label: before });
    this.#save();
  }

  #save() {
    this.#saver.save(this.editor.label);
    this.#showStatus();
  }

  /** The last change, in whichever frame it was made. */
  #undo() {
    this.#move(async () => {
      this.#history = this.#history.filter(({ frameId }) => this.#set.items.some((frame) => frame.id === frameId));
      const last = this.#history.at(-1);
      if (!last) return;
      if (last.frameId !== this.#frame?.id) {
        if (!(await this.mayLeave())) return;
        await this.#open(last.frameId);
      }
      if (this.#history.at(-1) !== last) throw new Error("This frame has since been changed elsewhere, so that cannot be undone.");
      this.editor.load(this.#history.pop().label);
      this.#save();
    });
  }

  #showStatus() {
    const state = this.editor.confirmed ? "confirmed" : "not confirmed";
    this.status.textContent = `${this.#frame.name}: ${people(this.editor.points.length)}, ${state}`;
  }

  #showSaving(state, message) {
    this.saving.textContent = { saving: "Saving…", saved: "Saved" }[state] ?? "Not saved";
    const reload = () => this.#move(() => this.#open(this.#frame?.id));
    if (state === "saved") {
      this.#fault.clear();
      this.onSaved();
    } else if (state === "failed") {
      this.#fault.say(`Your last change is not saved. ${message}`, button("Give it up", reload));
    } else if (state === "conflict") {
      const choices = [button("Load the other window's", reload), button("Keep mine", () => this.#saver.overwrite())];
      this.#fault.say("This frame was changed in another window, so your change is not saved.", ...choices);
    }
  }

  get #isReady() {
    return this.#frame !== null && !this.#waitingMoves;
  }

  #confirm(points) {
    if (!this.#isReady) return;
    if (!this.editor.confirmed || points.length !== this.editor.points.length) this.editor.set(points, true);
    this.#go(this.#following().find((frame) => !frame.confirmed));
  }

  #confirmEmpty() {
    const { points, confirmed } = this.editor;
    if (!this.#isReady) return;
    if (confirmed && points.length && !confirm(`This frame is confirmed with ${people(points.length)}. Mark it as empty?`)) return;
    this.#confirm([]);
  }

  #deleteFrame() {
    if (!this.#isReady || !confirm(`Delete the frame ${this.#frame.name}, with its label? This cannot be undone.`)) return;
    const address = this.#saver.address;
    const [next] = this.#following();
    this.#move(async () => {
      await api(address, { method: "DELETE" });
      this.#close();
      await this.#open(next?.id);
      await this.onSaved();
    });
  }

  /** The listed frames after the open one, and then those before it. */
  #following() {
    const frames = this.#listed();
    const index = frames.findIndex((frame) => frame.id === this.#frame.id);
    return [...frames.slice(index + 1), ...frames.slice(0, index)];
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
      n: () => this.#confirmEmpty(),
      z: () => this.#undo(),
      "[": () => this.#step(-1),
      "]": () => this.#step(1),
      t: () => this.#switch(),
      b: () => this.#showBlend(0.5),
    };
    const isBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
    // A key that is held down would confirm one frame after another, unseen.
    const isHeld = event.repeat && ["Enter", "n"].includes(event.key);
    if (isHeld) event.preventDefault();
    if (isOnCanvas && !this.#isReady) event.stopPropagation();
    if (!actions[event.key] || isBrowsers || isHeld) return;
    event.preventDefault();
    actions[event.key]();
  }
}

// Saving each frame's label as it changes: one request at a time, tried again until it is through.

import { api } from "./api.js";

const RETRY_MILLISECONDS = 1500;
// Browsers let a request outlive its page only if it is smaller than 64 kB.
const MOST_POINTS_KEPT_ALIVE = 3000;

/** `onState` gets "saving", "saved", "conflict" or "failed", and for the last a sentence. */
export class LabelSaver {
  #waiting = null;
  #sending = null;
  #retry = null;

  /** `address` is the frame's, and `revision` the one that was read. */
  constructor(address, revision, onState) {
    this.address = address;
    this.revision = revision;
    this.onState = onState;
  }

  get unsaved() {
    return this.#waiting !== null;
  }

  /** `label` has `points` and `confirmed`. */
  save(label) {
    clearTimeout(this.#retry);
    this.#waiting = label;
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
  }

  /** Resolves to whether everything is saved, once the present try has ended. */
  async settled() {
    await this.#sending;
    return !this.unsaved;
  }

  /** After a conflict: put this window's label over the other's. */
  async overwrite() {
    this.revision = await api(this.address).then(({ revision }) => revision, () => this.revision);
    if (this.#waiting) this.save(this.#waiting);
  }

  /** Give up what is not saved, and report no more. */
  abandon() {
    clearTimeout(this.#retry);
    this.#waiting = null;
    this.onState = () => {};
  }

  async #send() {
    while (this.#waiting) {
      const label = this.#waiting;
      this.onState("saving");
      try {
        const json = { ...label, revision: this.revision };
        const keepalive = label.points.length < MOST_POINTS_KEPT_ALIVE;
        this.revision = (await api(this.address, { method: "PUT", json, keepalive })).revision;
        if (this.#waiting === label) this.#waiting = null;
      } catch (error) {
        const mayPass = [0, 401].includes(error.status) || error.status >= 500;
        if (mayPass && this.#waiting) this.#retry = setTimeout(() => this.save(this.#waiting), RETRY_MILLISECONDS);
        return error.status === 409 ? this.onState("conflict") : this.onState("failed", error.message);
      }
    }
    this.onState("saved");
  }
}

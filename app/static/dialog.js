// The dialog around an editor. It never closes on unsaved work without asking.

import { Fault, button, el, toolbar } from "./elements.js";

export class EditorDialog {
  fault = new Fault();
  #isChanged = false;
  #isSaving = false;
  #closed = new AbortController();

  /** `save` stores the work, or throws a sentence. `release` frees what the editor holds, once the dialog has closed. */
  constructor({ title, content, saveTitle, save, release, moreButtons = [] }) {
    this.saveButton = button(saveTitle, () => this.closeAfter(save), "hc-primary");
    this.saveButton.disabled = true;
    const buttons = toolbar(this.saveButton, button("Cancel", () => this.#cancel()), moreButtons);
    const actions = el("div", { class: "hc-actions" }, this.fault.element, buttons);
    const body = el("div", {}, el("h2", {}, title), content, actions);
    this.element = el("dialog", { class: "hc-dialog", "aria-label": title }, body);
    // A click may take a message away. If a scrolled dialog then grew shorter, its picture would move.
    body.addEventListener("pointerdown", () => (body.style.minHeight = this.element.scrollTop ? `${body.offsetHeight}px` : ""));
    this.element.addEventListener("close", () => {
      this.#closed.abort();
      this.element.remove();
      release();
    });
    // A browser lets a page refuse the dialog's own `cancel` only once in a row, but the key every time.
    const options = { signal: this.#closed.signal };
    addEventListener("keydown", (event) => event.key === "Escape" && this.#cancel(event), options);
    this.element.addEventListener("cancel", (event) => event.target === this.element && this.#cancel(event));
    addEventListener("beforeunload", (event) => this.#isChanged && event.preventDefault(), options);
    document.body.append(this.element);
    this.element.showModal();
  }

  static get isOpen() {
    return document.querySelector("dialog.hc-dialog") !== null;
  }

  /** `load` fills the editor. Until it has, nothing can be saved. */
  async open(load) {
    try {
      await load();
      this.saveButton.disabled = false;
      this.#isChanged = false;
      this.fault.clear();
    } catch (error) {
      this.fault.say(error.message);
    }
  }

  /** The editor calls this after each change, which may also have mended the fault on show. */
  changed() {
    this.#isChanged = true;
    this.fault.clear();
  }

  /** It stays open if `action` throws. The error may have `buttons`, to show beside its message. */
  async closeAfter(action) {
    if (this.#isSaving) return;
    this.#isSaving = true;
    try {
      await action();
      this.element.close();
    } catch (error) {
      this.fault.say(error.message, ...(error.buttons ?? []));
    } finally {
      this.#isSaving = false;
    }
  }

  #cancel(event) {
    event?.preventDefault();
    if (!this.#isChanged || confirm("Close without saving? What you have changed here will be lost.")) this.element.close();
  }
}

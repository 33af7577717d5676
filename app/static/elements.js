// Building the parts that the pages share. Text never becomes markup here.

import { inPageWords } from "./wording.js";

/** `el("p", {class: "hc-note", onclick}, "text", child)`. Attributes and children that are null or false are left out. */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

/** `more` is further classes, such as "hc-primary". */
export function button(title, onclick, more = "") {
  return el("button", { type: "button", class: `hc-button ${more}`, onclick }, title);
}

export function toolbar(...children) {
  return el("div", { class: "hc-toolbar" }, children);
}

/** `kind` is note, lead, warning or error. Any `buttons` follow the text. */
export function notice(text, kind = "note", ...buttons) {
  const attributes = { class: `hc-${kind}`, role: kind === "error" ? "alert" : null };
  const isFault = kind === "warning" || kind === "error";
  return el("p", attributes, isFault ? inPageWords(text) : text, buttons.map((each) => [" ", each]));
}

/** A place for one error at a time. */
export class Fault {
  element = el("div");

  say(text, ...buttons) {
    this.element.replaceChildren(notice(text, "error", ...buttons));
  }

  clear() {
    this.element.replaceChildren();
  }
}

/** A field for a number that is not below 0. The browser's own would drop the comma of 12,5 and read 125. */
export function numberInput(value, attributes = {}) {
  return el("input", { class: "hc-number", inputmode: "decimal", autocomplete: "off", value, ...attributes });
}

/** Of a text with a point or a comma before its decimals. It throws a sentence about `subject` for anything else. */
export function readNumber(text, subject) {
  const typed = String(text).trim();
  if (/^[1-9]\d{0,2},\d{3}$/.test(typed)) {
    throw new Error(`${subject} could be ${typed.replace(",", "")} or ${typed.replace(",", ".")}. Type one of those.`);
  }
  if (!/^(\d+[.,]?\d*|[.,]\d+)(e-?\d+)?$/.test(typed)) throw new Error(`${subject} needs a number, such as 40 or 12.5.`);
  return Number(typed.replace(",", "."));
}

/** Hand a Blob to the browser as a download. */
export function saveAs(blob, name) {
  const address = URL.createObjectURL(blob);
  el("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/** A line across the top of the page, with an optional `[title, action]` button. No text takes it away. */
export function banner(text, action = null) {
  const shown = document.getElementById("hc-banner");
  if (shown?.dataset.text === text) return;
  shown?.remove();
  if (!text) return;
  document.body.append(el("div", { id: "hc-banner", role: "alert", "data-text": text }, inPageWords(text), action && button(...action)));
}

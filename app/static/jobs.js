// The list of jobs and one job's report. The server holds the jobs and the address says which is shown, so a reload,
// Back or a restart loses nothing.

import { api, el, notice } from "./api.js";

const POLL_MILLISECONDS = 1000;
const TABS = { batch: "Batch", evaluation: "Evaluate" };

const fault = el("div");
const report = el("div", { id: "job-report" });
const list = el("div", { id: "job-list" });
const shownHtml = new Map();
let latestRequest = 0;
/** Until the addressed job's tab is open. */
let mustOpenTab = true;

const addressedJob = () => new URLSearchParams(location.search).get("job");
const tabButtons = () => [...document.querySelectorAll("#tabs [role=tab]")];

function openKind() {
  const title = tabButtons().find((tab) => tab.ariaSelected === "true")?.textContent.trim();
  return Object.keys(TABS).find((kind) => TABS[kind] === title);
}

/** The server escaped this HTML. Setting the same again would reload its pictures and reset its buttons. */
function fill(element, html) {
  if (shownHtml.get(element) === html) return;
  shownHtml.set(element, html);
  element.innerHTML = html;
  for (const time of element.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  }
}

async function refresh() {
  const holder = document.getElementById("jobs");
  if (!holder || !tabButtons().length) return;
  if (!holder.contains(list)) holder.append(fault, report, list);
  const job = addressedJob();
  holder.hidden = !openKind();
  if (holder.hidden && !(job && mustOpenTab)) return;
  const number = ++latestRequest;
  const answer = await api(`demo/jobs?${new URLSearchParams(job ? { job } : { kind: openKind() })}`);
  if (number !== latestRequest) return;
  if (job && mustOpenTab) {
    mustOpenTab = false;
    tabButtons().find((tab) => tab.textContent.trim() === TABS[answer.kind ?? "evaluation"])?.click();
    holder.hidden = false;
  }
  fill(report, answer.report);
  fill(list, answer.list);
  document.getElementById("job-progress")?.replaceChildren(answer.progress);
}

/** The banner says when the server is away, and the next poll tries again. */
const refreshQuietly = () => refresh().catch(() => {});

function goTo(job) {
  const address = new URL(location);
  if (job) address.searchParams.set("job", job);
  else address.searchParams.delete("job");
  if (job !== addressedJob()) history.pushState(null, "", address);
  mustOpenTab = true;
  fault.replaceChildren();
  return refreshQuietly();
}

/** `text` is JSON with the new job's id, or with why there is none. */
export function showSubmitted(text) {
  const answer = JSON.parse(text);
  if (answer.fault) fault.replaceChildren(notice(answer.fault, "error"));
  else goTo(answer.job).then(() => report.scrollIntoView({ block: "nearest" }));
}

async function act({ cancel, again, delete: doomed, job }) {
  if (job) return goTo(job);
  if (cancel) await api(`v1/jobs/${cancel}/cancel`, { method: "POST" });
  if (again) {
    const json = { model: document.getElementById("again-model").value };
    return goTo((await api(`demo/jobs/${again}/again`, { method: "POST", json })).job);
  }
  if (doomed) {
    await api(`v1/jobs/${doomed}`, { method: "DELETE" });
    return goTo(null);
  }
  return refreshQuietly();
}

function onClick(event) {
  const control = event.target.closest("[data-job], [data-cancel], [data-again], [data-delete]");
  if (control && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    act(control.dataset).catch((error) => fault.replaceChildren(notice(error.message, "error")));
  } else if (event.isTrusted && event.target.closest("#tabs [role=tab]")) {
    // The user has left the addressed job. The new tab shows its own newest.
    setTimeout(() => goTo(null), 50);
  }
}

export function followJobs() {
  document.addEventListener("click", onClick);
  addEventListener("popstate", () => goTo(addressedJob()));
  async function poll() {
    await refreshQuietly();
    setTimeout(poll, POLL_MILLISECONDS);
  }
  poll();
}

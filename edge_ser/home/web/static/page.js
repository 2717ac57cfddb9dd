// Polls for updates, and submits forms without navigating. The page also works without this script.
import { morphNode } from "./morph.js";

const POLL_INTERVAL_MS = 2000;
const STALE_AFTER_MS = 3000; // A poll that is pending for this long marks the page as offline.
const POLL_TIMEOUT_MS = 20000;
const SUBMIT_WARNING_MS = 4000; // Then a form warns or, if it has data-urgent, is aborted.
const SUBMIT_TIMEOUT_MS = 120000;
const DOUBLE_TAP_MS = 700;
// Charts reload when the history changes, at an interval that grows with their load time.
const CHART_INTERVAL_MS = { min: 4000, max: 30000, loadTimeFactor: 20 };
const CHART_MAX_AGE_MS = 60000;

const main = document.querySelector("main");
const busySectionIds = new Set(); // Sections whose form is being submitted.
const charts = { loadedAt: Date.now(), intervalMs: CHART_INTERVAL_MS.min, isLoading: false };
let submitCount = 0;
let pointerRelease = Promise.resolve();

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const getListenerState = (page) => page.querySelector("[data-listener-state]")?.dataset.listenerState;

// DOM updates await `pointerRelease`, so that no element moves between pointerdown and click.
addEventListener("pointerdown", () => {
  pointerRelease = new Promise((resolve) => {
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, () => setTimeout(resolve, 100), { once: true });
    }
    setTimeout(resolve, 10000); // A native menu can suppress both events.
  });
});

async function fetchPage(url, timeoutMs, options = {}) {
  const headers = { Accept: "text/html", "X-Edge-Ser-Page": "1" };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(timeoutMs), ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A pending form takes precedence, since its redirect says which action was skipped.
  if (page.getElementById("login") && (options.method || !busySectionIds.size)) location.assign(response.url);
  return { response, page };
}

function updateBusyButtons() {
  for (const button of main.querySelectorAll("section button")) {
    if (busySectionIds.has(button.closest("section").id)) button.setAttribute("aria-disabled", "true");
    else button.removeAttribute("aria-disabled");
  }
}

// Shows `message`, or nothing if it is empty, until the listener's state differs from `state`.
function setFailure(element, message, state = getListenerState(document)) {
  element.textContent = message;
  element.hidden = !message;
  element.dataset.failedInState = state;
  if (message) element.scrollIntoView({ block: "nearest" });
}

function clearObsoleteFailures() {
  for (const element of main.querySelectorAll(".failure:not([hidden])")) {
    if (element.dataset.failedInState !== getListenerState(document)) setFailure(element, "");
  }
}

// Updates the elements that match `selector` from the page at `url`.
async function updateElements(url, selector, onResponse = () => {}) {
  const initialSubmitCount = submitCount;
  const { response, page } = await fetchPage(url, POLL_TIMEOUT_MS);
  if (!response.ok) throw new Error(response.statusText);
  onResponse();
  await pointerRelease;
  // On a slow link, this response may be older than that of a form submitted meanwhile.
  if (submitCount !== initialSubmitCount) return;
  for (const element of document.querySelectorAll(selector)) {
    const target = page.getElementById(element.id);
    if (target) morphNode(element, target);
  }
  updateBusyButtons();
  clearObsoleteFailures();
}

async function refreshCharts() {
  const [revision, liveRevision] = ["charts", "now"].map((id) => document.getElementById(id)?.dataset.revision);
  const maxAgeMs = revision === liveRevision ? CHART_MAX_AGE_MS : charts.intervalMs;
  const startedAt = Date.now();
  if (!document.getElementById("charts") || charts.isLoading || startedAt - charts.loadedAt < maxAgeMs) return;
  charts.isLoading = true;
  await updateElements(location.href, "#charts, #headline").catch(() => {}); // The next poll retries.
  const { min, max, loadTimeFactor } = CHART_INTERVAL_MS;
  charts.loadedAt = Date.now();
  charts.intervalMs = Math.min(max, Math.max(min, loadTimeFactor * (charts.loadedAt - startedAt)));
  charts.isLoading = false;
}

function setOffline(isOffline) {
  document.body.classList.toggle("offline", isOffline);
}

async function pollStatus() {
  const staleTimer = setTimeout(setOffline, STALE_AFTER_MS, true);
  try {
    const url = document.getElementById("now").dataset.url;
    await updateElements(url, "[data-live]", () => clearTimeout(staleTimer));
    setOffline(false);
    refreshCharts();
  } catch {
    clearTimeout(staleTimer);
    setOffline(true);
  }
}

async function pollForever() {
  for (;;) {
    await sleep(POLL_INTERVAL_MS);
    if (!document.hidden) await pollStatus();
  }
}

// Posts `form`, and shows the resulting page or the reason for the failure in `failure`.
async function submitForm(form, submitter, failure) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const timeoutMs = form.dataset.urgent ? SUBMIT_WARNING_MS : SUBMIT_TIMEOUT_MS;
  const warningTimer = setTimeout(setFailure, SUBMIT_WARNING_MS, failure, "No answer yet. Still waiting…");
  const result = await fetchPage(form.action, timeoutMs, { method: "POST", body }).catch(() => null);
  clearTimeout(warningTimer);
  const reason = result?.page.querySelector(".failure:not([hidden])");
  if (!result?.response.ok) {
    // A reverse proxy's error page, such as a 502, has no reason element.
    const noAnswer = `The listener did not answer, so ${form.dataset.urgent ?? "this may not have been done"}.`;
    setFailure(failure, reason?.textContent ?? noAnswer, reason?.dataset.failedInState || undefined);
    return;
  }
  await pointerRelease;
  setFailure(failure, "");
  form.reset();
  if (!result.page.getElementById("now")) return;
  for (const details of form.closest("section").querySelectorAll("details")) details.open = false;
  morphNode(main, result.page.querySelector("main"));
  history.replaceState(null, "", result.response.url);
  clearObsoleteFailures();
}

addEventListener("submit", async (event) => {
  const form = event.target;
  const section = form.closest("section");
  if (form.method !== "post" || !section) return;
  event.preventDefault();
  const sectionId = section.id;
  if (busySectionIds.has(sectionId)) return;
  busySectionIds.add(sectionId);
  updateBusyButtons();
  await submitForm(form, event.submitter, section.querySelector(".failure"));
  submitCount += 1;
  const outcome = document.getElementById("change") ?? section.querySelector(":scope > progress, [role=status]");
  outcome?.closest("section").scrollIntoView({ block: "nearest" });
  updateBusyButtons();
  main.style.pointerEvents = "none"; // A second tap would hit whichever element is now at that position.
  await sleep(DOUBLE_TAP_MS);
  main.style.pointerEvents = "";
  busySectionIds.delete(sectionId);
  updateBusyButtons();
});

// A picked date is submitted at once. A typed one waits for Enter, since a partial year is valid too.
let typedAt = 0;
addEventListener("keydown", () => (typedAt = Date.now()));
addEventListener("change", ({ target }) => {
  if (target.id === "date" && target.value && Date.now() - typedAt > 200) target.form.requestSubmit();
});

pollForever();

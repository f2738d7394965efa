// What every view needs: elements, the API, and messages. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const isShowing = (...views) => !document.hidden && views.includes(document.body.dataset.view);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const drawn = new WeakMap();

/** Rebuilds a list only when its items change, so that focus and open menus survive polling. */
export function list(parent, items, make) {
  const key = JSON.stringify(items);
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  const { value } = parent;
  const focused = [...parent.children].findIndex((child) => child.contains(document.activeElement));
  parent.replaceChildren(...items.map(make));
  if (value) parent.value = value;
  const heir = parent.children[Math.min(focused, items.length - 1)];
  (heir?.querySelector("button") ?? heir)?.focus();
}

export const item = (text) => html("li", {}, text);
export const option = ([value, text]) => html("option", { value }, text);

export function address(path, query = {}) {
  return `api/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

const TO_READ_MS = 6000;
const TO_ACT_MS = 90_000;

/** Every request ends: with its content, or with an error in words that has the reply's `status`. */
export async function api(path, { method = "GET", query, body, signal, within } = {}) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const timeout = AbortSignal.timeout(within ?? (method === "GET" ? TO_READ_MS : TO_ACT_MS));
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.any([timeout, signal ?? timeout]) };
  const [reply, text] = await fetch(address(path, query), request)
    .then(async (own) => [own, await own.text()])
    .catch(() => Promise.reject(new Error("The host agent does not answer.")));
  const content = reply.headers.get("Content-Type") === "application/json" && text ? JSON.parse(text) : null;
  if (reply.ok) return content;
  throw Object.assign(new Error(content?.detail ?? `The agent failed (${reply.status}); see its log.`), { status: reply.status });
}

/** For text that cannot begin with a user's own name for something. */
export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;
export const plural = (count, word) => `${count.toLocaleString()} ${word}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.floor(1000 * share) / 10}%`;

export function when(nanoseconds) {
  if (!nanoseconds) return "time unknown";
  const moment = new Date(nanoseconds / 1e6);
  const day = moment.toDateString() === new Date().toDateString() ? "Today" : moment.toLocaleDateString([], { dateStyle: "medium" });
  return `${day}, ${moment.toLocaleTimeString()}`;
}

/** Asks before a change. Gives the text that was typed, or true if none was wanted; and null for Cancel. */
export function ask(question, button, text = null) {
  const [dialog, reply] = [byId("question"), byId("reply")];
  byId("question-text").textContent = question;
  byId("agree").textContent = button;
  Object.assign(reply, { value: text ?? "", hidden: text === null, required: text !== null });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue ? text === null || reply.value.trim() : null), { once: true }));
}

/** Runs `work` whenever one of these views is opened. */
export function onView(views, work) {
  document.addEventListener("view", () => views.includes(document.body.dataset.view) && action(work)());
}

let toastTimer;

export function toast(message, bad = false) {
  const note = byId("toast");
  note.textContent = message;
  note.className = bad ? "bad" : "";
  note.togglePopover(false);
  note.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => note.togglePopover(false), bad ? 9000 : 4000);
}

/** A listener that shows its control as busy, ignores it meanwhile, and reports a failure. */
export function action(work) {
  return async (event) => {
    event?.preventDefault();
    const control = event?.currentTarget;
    if (control?.ariaBusy === "true") return;
    if (control) control.ariaBusy = "true";
    try {
      await work(event);
    } catch (error) {
      toast(error.message, true);
    } finally {
      if (control) control.ariaBusy = "false";
    }
  };
}

/** Runs `work` for ever, with a pause after each run. Failures are for the rig list to report. */
export async function repeat(milliseconds, work) {
  for (;;) {
    await work().catch(() => pause(300));
    await pause(milliseconds);
  }
}

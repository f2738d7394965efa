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

export async function api(path, { method = "GET", query, body, signal } = {}) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const reply = await fetch(address(path, query), { method, headers, signal, body: JSON.stringify(body) });
  const content = await reply.json().catch(() => null);
  if (!reply.ok) throw new Error(content?.detail ?? `The agent failed (${reply.status}); see its log.`);
  return content;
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

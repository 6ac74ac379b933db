// Keeps the page up to date by asking the server for it again and changing only what differs, so that focus,
// selection, open sections and typed text all stay. It builds no markup of its own.

const POLL_MS = 3000;
const REST_MS = 400;
const MAX_ATTACHED_MIB = 10;
const LOCAL_TIME = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

const main = document.querySelector("main");
const stale = document.querySelector("#stale");
let stream = null;
let refreshing = false;
let wanted = false;

function localise(root) {
  for (const time of root.querySelectorAll("time")) time.textContent = LOCAL_TIME.format(new Date(time.dateTime));
}

function holdsTypedText(node) {
  return [...(node.querySelectorAll?.("textarea") ?? [])].some((field) => field.value !== field.defaultValue);
}

function keyOf(node) {
  return node.getAttribute?.("id") ?? "";
}

function patch(old, fresh) {
  if (old.nodeName === "FORM" || old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Children pair up by id, or else in order. No node is ever moved, since that would take its focus.
function patchChildren(old, fresh) {
  const keys = new Set([...fresh.childNodes].map(keyOf));
  const isGone = (node) => keyOf(node) && !keys.has(keyOf(node));
  const discard = (node) => holdsTypedText(node) || node.remove();
  const pending = [...old.childNodes].filter((node) => !isGone(node));
  [...old.childNodes].filter(isGone).forEach(discard);
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const candidates = key ? pending : pending.slice(0, 1);
    const at = candidates.findIndex((node) => keyOf(node) === key && node.nodeName === child.nodeName);
    if (at < 0) {
      old.insertBefore(child, pending[0] ?? null);
    } else {
      pending.splice(0, at).forEach(discard);
      patch(pending.shift(), child);
    }
  }
  pending.forEach(discard);
}

async function load() {
  const address = main.querySelector("[data-address]")?.dataset.address ?? location.href;
  const response = await fetch(address);
  if (!response.ok) throw new Error(await complaint(response));
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(fresh);
  document.title = fresh.title;
  const focused = document.activeElement;
  patch(main, fresh.querySelector("main"));
  // A row that has changed places is made anew.
  const twin = focused.isConnected ? null : [...document.links].find((link) => link.href === focused.href);
  twin?.focus({ preventScroll: true });
}

async function complaint(response) {
  if (response.status === 401) return "You are logged out. Log in again in another tab, and nothing here is lost.";
  const problem = await response.json().catch(() => ({}));
  return problem.detail ?? `The server answered ${response.status}.`;
}

// However fast events come, one request is in flight, and one more follows the last event.
async function refresh() {
  wanted = true;
  if (refreshing) return;
  refreshing = true;
  while (wanted) {
    wanted = false;
    const trouble = await load().then(() => "", (error) => `This page is not up to date. ${error.message}`);
    if (stale.textContent !== trouble) stale.textContent = trouble;
    follow();
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
  }
  refreshing = false;
}

// A hidden tab gives up its stream, because a browser opens only six connections to one server.
function follow() {
  const address = document.hidden ? undefined : main.dataset.events;
  if (!address || stream?.readyState === EventSource.CLOSED) {
    stream?.close();
    stream = null;
  }
  if (address && !stream) {
    stream = new EventSource(address);
    stream.onmessage = refresh;
  }
}

function poll() {
  follow();
  if (!document.hidden && "live" in main.dataset) refresh();
}

// A chosen file goes as NAME/BASE64.
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(`${file.name}/${reader.result.split(",")[1] ?? ""}`);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

async function fieldsOf(form) {
  const fields = new URLSearchParams();
  let attached = 0;
  for (const [name, value] of new FormData(form)) {
    attached += value.size ?? 0;
    if (attached > MAX_ATTACHED_MIB * 2 ** 20) throw new Error(`Attachments may have ${MAX_ATTACHED_MIB} MiB in all.`);
    if (typeof value === "string") fields.append(name, value);
    else if (value.name) fields.append(name, await encode(value));
  }
  return fields;
}

async function send(form) {
  const response = await fetch(form.action, { method: "POST", body: await fieldsOf(form) });
  if (!response.ok) throw new Error(await complaint(response));
  form.reset();
  if (new URL(response.url).pathname === location.pathname) refresh();
  else location.assign(response.url);
}

main.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]").textContent = await send(form).then(() => "", (error) => error.message);
  form.ariaBusy = "false";
});

main.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
  const confirmation = key === "Escape" && target.closest(".confirm");
  if (confirmation) {
    confirmation.open = false;
    confirmation.querySelector("summary").focus();
  }
});

document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MS);
localise(document);
follow();

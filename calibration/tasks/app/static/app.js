import { $, api, button, h } from "./lib.js";

let me = null;
let tasks = [];

function show(id, news = "") {
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.id !== id;
  $("error").textContent = "";
  $("news").textContent = news;
}

async function attempt(action) {
  $("error").textContent = $("news").textContent = "";
  try {
    await action();
  } catch (error) {
    const isOurs = error.name === "Error";
    $("error").textContent = isOurs ? error.message : "The server cannot be reached. Try again.";
  }
}

function onSubmit(form, action) {
  let isBusy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    await attempt(() => action(Object.fromEntries(new FormData(form))));
    isBusy = false;
  };
  return form;
}

function row(task) {
  const change = (method, part, body) => api(method, `tasks/${task.id}/${part}`, body).then(load);
  const form = (label, input, method, part) => {
    const parts = [h("input", { required: true, ...input }), h("button", {}, label)];
    return onSubmit(h("form", { className: "row" }, ...parts), (fields) => change(method, part, fields));
  };
  const toggle = button(task.done ? "Reopen" : "Finish", () => attempt(() => change("PUT", "done", { done: !task.done })));
  const state = h("strong", { className: task.status }, task.status);
  const item = h("li", { className: "panel" }, h("h2", {}, task.title));
  item.append(h("div", { className: "row" }, h("span", {}, `Due on ${task.due}`), state, toggle));
  if (task.owner !== me.email) {
    item.append(h("p", {}, `From ${task.owner}`));
    return item;
  }
  item.append(
    form("Move", { name: "due", type: "date", ariaLabel: "New date", value: task.due }, "PUT", "due"),
    form("Share", { name: "email", type: "email", ariaLabel: "Their address", placeholder: "Their address" }, "POST", "guests"),
  );
  if (task.guests.length) {
    const stop = button("Stop sharing", () => attempt(() => change("DELETE", "guests")));
    item.append(h("div", { className: "row" }, h("span", {}, `Shared with ${task.guests.join(", ")}`), stop));
  }
  return item;
}

function render() {
  $("tasks").replaceChildren(...tasks.map(row));
  $("count").textContent = tasks.length === 1 ? "1 task" : `${tasks.length} tasks`;
}

async function load() {
  const words = $("search").value.trim();
  tasks = await api("GET", words ? `search/${encodeURIComponent(words)}` : "tasks");
  render();
}

async function enter() {
  me = await api("GET", "session");
  if (!me) return show("sign-in");
  for (const form of document.forms) form.reset();
  $("search").value = "";
  $("who").textContent = `Signed in as ${me.email} (${me.zone})`;
  await load();
  show("home");
}

onSubmit($("sign-in"), (fields) => api("POST", "session", fields).then(enter));
onSubmit($("sign-up"), (fields) => api("POST", "applicants", fields).then(() => show("confirm")));
onSubmit($("confirm"), ({ code }) => api("POST", "users", { code, email: $("sign-up").elements.email.value }).then(enter));
onSubmit($("forgot"), async (fields) => {
  await api("POST", "resets", fields);
  show("sign-in", "If that address has an account, a link is on its way.");
});

const token = new URLSearchParams(location.search).get("reset");
onSubmit($("reset"), async ({ password }) => {
  await api("PUT", "password", { token, password });
  history.replaceState(null, "", "/");
  show("sign-in", "Your password is changed.");
});

onSubmit($("add"), async (fields) => {
  tasks.push(await api("POST", "tasks", fields));
  $("add").reset();
  render();
  $("news").textContent = "Saved.";
});

async function signOut() {
  await api("DELETE", "session");
  show("sign-in");
}

$("sign-out").onclick = () => attempt(signOut);
$("search").oninput = () => attempt(load);
for (const opener of document.querySelectorAll("[data-opens]")) opener.onclick = () => show(opener.dataset.opens);
if (token) show("reset");
else await attempt(enter);

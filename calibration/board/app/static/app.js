import { $, api, button, h } from "./lib.js";

const COLUMNS = ["To do", "Doing", "Done"];
let cards = await api("GET", "cards");
let selected = null;
let dragged = null;

function change(card, fields) {
  Object.assign(card, fields);
  api("PATCH", `cards/${card.id}`, fields);
  render();
}

function remove(doomed) {
  for (const card of doomed) api("DELETE", `cards/${card.id}`);
  cards = cards.filter((card) => !doomed.includes(card));
  selected = null;
  render();
}

function rename(card) {
  const title = prompt("Title", card.title)?.trim();
  if (title) change(card, { title });
}

function clear(column) {
  if (!confirm(`Remove all cards from ${column}?`)) return;
  remove(cards.filter((card) => card.column === column));
}

function cardView(card) {
  const options = ["Low", "Normal", "High"].map((level) => h("option", { selected: level === card.priority }, level));
  const onchange = (event) => change(card, { priority: event.target.value });
  const view = h(
    "li",
    { className: "card panel", draggable: true, ondragstart: () => (dragged = card), ondragend: () => (dragged = null) },
    h("p", { textContent: card.title }),
    h("select", { ariaLabel: "Priority", onchange }, ...options),
    " ",
    button("Rename", () => rename(card)),
  );
  view.classList.toggle("selected", card === selected);
  view.onclick = () => {
    document.querySelector(".selected")?.classList.remove("selected");
    view.classList.add("selected");
    selected = card;
  };
  return view;
}

function columnView(column) {
  const query = $("search").value.trim().toLowerCase();
  const shown = cards.filter((card) => card.column === column && card.title.toLowerCase().includes(query));
  const list = h("ul", { className: "cards" }, ...shown.map(cardView));
  const heading = h("h2", {}, `${column} (${shown.length})`);
  const view = h("section", { ariaLabel: column }, h("div", { className: "row" }, heading, button("Clear", () => clear(column))), list);
  view.ondragover = (event) => event.preventDefault();
  view.ondrop = () => dragged && change(dragged, { column });
  return view;
}

function render() {
  $("board").replaceChildren(...COLUMNS.map(columnView));
}

document.onkeydown = (event) => {
  if (event.key === "Delete" && selected && !event.target.matches("input")) remove([selected]);
};

$("add").onsubmit = async (event) => {
  event.preventDefault();
  try {
    cards.push(await api("POST", "cards", { title: $("title").value }));
    $("title").value = $("error").textContent = "";
    render();
  } catch (error) {
    $("error").textContent = error.message;
  }
};

$("search").oninput = render;
render();

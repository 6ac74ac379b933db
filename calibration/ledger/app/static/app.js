import { $, api, button, h } from "./lib.js";

const money = (cents) => `${cents < 0 ? "-" : ""}$${(Math.abs(cents) / 100).toFixed(2)}`;
const ORDERS = {
  Newest: (a, b) => b.date.localeCompare(a.date),
  Largest: (a, b) => b.cents - a.cents,
};
let expenses = [];

function row(expense) {
  const cells = [expense.date, expense.what, expense.payer, expense.category, money(expense.cents)];
  return h("tr", {}, ...[...cells, button("Delete", () => remove(expense))].map((cell) => h("td", {}, cell)));
}

function renderList() {
  const [from, to] = [$("from").value, $("to").value];
  const shown = expenses.filter(({ date }) => (!from || date >= from) && (!to || date <= to));
  $("rows").replaceChildren(...shown.sort(ORDERS[$("sort").value]).map(row));
  $("total").textContent = `Total: ${money(shown.reduce((sum, { cents }) => sum + cents, 0))}`;
}

async function loadList() {
  expenses = await api("GET", "expenses");
  renderList();
}

async function loadBalances() {
  const balances = Object.entries(await api("GET", "balances"));
  $("balances").replaceChildren(...balances.map(([person, cents]) => h("li", {}, `${person}: ${money(cents)}`)));
}

async function loadChart() {
  const totals = await api("GET", "categories");
  const most = Math.max(1, ...Object.values(totals));
  const bar = (cents) => h("div", { className: "bar", style: `width: ${(100 * cents) / most}%` });
  $("chart").replaceChildren(...Object.entries(totals).map(([name, cents]) => h("li", {}, `${name}: ${money(cents)}`, bar(cents))));
}

const loadAll = () => Promise.all([loadList(), loadBalances(), loadChart()]);

async function remove(expense) {
  await api("DELETE", `expenses/${expense.id}`);
  await loadAll();
}

$("add").onsubmit = async (event) => {
  event.preventDefault();
  const { what, amount } = event.target.elements;
  try {
    await api("POST", "expenses", Object.fromEntries(new FormData(event.target)));
    what.value = amount.value = $("error").textContent = "";
    await loadAll();
  } catch (error) {
    $("error").textContent = error.message;
  }
};

$("add").elements.date.valueAsDate = new Date();
$("from").oninput = $("to").oninput = $("sort").oninput = renderList;
await loadAll();

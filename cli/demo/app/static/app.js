const byId = (id) => document.getElementById(id);
const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const when = (ago) => ["today", "yesterday"][ago] ?? `${ago} days ago`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Shows the week that the server answers with, or else what went wrong. Returns whether it worked. */
async function ask(path, change) {
  const post = change && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  const answer = await fetch(`/api/${path}`, post)
    .then((response) => response.json())
    .catch(() => ({ error: "The server does not answer, so nothing was saved." }));
  byId("problem").textContent = answer.error ?? "";
  if (!answer.error) show(answer);
  return !answer.error;
}

function show({ habits, week }) {
  const focused = document.activeElement.id;
  const counts = week.map(({ ago }) => habits.filter((habit) => habit.done.includes(ago)).length);
  byId("chart").replaceChildren(...week.map((day, index) => bar(day, counts[index], habits.length)));
  byId("total").textContent = `${counted(counts.reduce((sum, count) => sum + count), "check-in")} this week`;
  byId("habits").replaceChildren(...habits.map((habit) => row(habit, week)));
  byId("empty").hidden = habits.length > 0;
  byId(focused)?.focus();
}

function bar({ ago, name }, count, most) {
  const stalk = element("i", {});
  stalk.style.setProperty("--share", count / Math.max(most, 1));
  return element("div", { role: "img", ariaLabel: `${counted(count, "check-in")} ${when(ago)}` }, count || "", stalk, name);
}

function row({ id, name, done, streak }, week) {
  const day = ({ ago, name: weekday }) => {
    const onclick = () => ask("mark", { id, ago, done: !done.includes(ago) });
    const state = { role: "checkbox", ariaChecked: done.includes(ago), ariaLabel: `${name}, ${when(ago)}` };
    return element("button", { id: `day-${id}-${ago}`, onclick, ...state }, weekday.slice(0, 2));
  };
  const remove = () => confirm(`Remove ${name} and its history?`) && ask("remove", { id });
  return element(
    "li",
    {},
    element("h2", {}, name),
    element("p", { className: streak ? "growing" : "" }, streak ? `${streak}-day streak` : "No streak yet"),
    element("div", { className: "days" }, ...week.map(day)),
    element("button", { className: "remove", ariaLabel: `Remove ${name}`, onclick: remove }, "×"),
  );
}

byId("add").onsubmit = async (event) => {
  event.preventDefault();
  if (await ask("add", { name: byId("name").value })) byId("name").value = "";
};

ask("week");

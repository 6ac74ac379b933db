import { $, api, button, h } from "./lib.js";

const WRITTEN_FOR = 4;
const QUICK_MINUTES = 30;
let current = null;

async function renderList() {
  const recipes = await api("GET", $("favourites").checked ? "recipes/favourites" : "recipes").catch(() => []);
  const query = $("search").value.trim().toLowerCase();
  const words = (recipe) => [recipe.title, ...recipe.ingredients.map(([, name]) => name)];
  const shown = recipes
    .filter((recipe) => words(recipe).some((text) => text.toLowerCase().includes(query)))
    .filter((recipe) => !$("quick").checked || recipe.minutes <= QUICK_MINUTES);
  const entry = (recipe) => h("li", {}, button(`${recipe.title} · ${recipe.minutes} min`, () => open(recipe.id)));
  $("list").replaceChildren(...(shown.length ? shown.map(entry) : [h("li", {}, "No recipes here.")]));
}

function renderIngredients() {
  const servings = Number($("servings").value) > 0 ? Number($("servings").value) : WRITTEN_FOR;
  const line = ([amount, name]) => h("li", {}, `${Number(((amount * servings) / WRITTEN_FOR).toFixed(2))} ${name}`);
  $("ingredients").replaceChildren(...current.ingredients.map(line));
}

function show(recipe) {
  current = recipe;
  $("recipe").hidden = false;
  $("heading").textContent = $("title").value = recipe.title;
  $("minutes").value = recipe.minutes;
  $("method").textContent = recipe.method;
  $("favourite").ariaPressed = recipe.favourite;
  $("error").textContent = "";
  renderIngredients();
}

async function open(id) {
  $("servings").value = WRITTEN_FOR;
  show(await api("GET", `recipes/${id}`));
}

function renderShopping(items) {
  const line = ([name, { amount, bought }]) => {
    const onchange = (event) => api("PATCH", "shopping", { name, bought: event.target.checked });
    return h("li", {}, h("label", {}, h("input", { type: "checkbox", checked: bought, onchange }), h("span", {}, ` ${amount} ${name}`)));
  };
  $("shopping").replaceChildren(...Object.entries(items).map(line));
}

$("edit").onsubmit = async (event) => {
  event.preventDefault();
  try {
    show(await api("PUT", `recipes/${current.id}`, { title: $("title").value, minutes: $("minutes").valueAsNumber }));
    await renderList();
  } catch (error) {
    $("error").textContent = error.message;
  }
};

$("favourite").onclick = async () => {
  show(await api("POST", `recipes/${current.id}/favourite`));
  await renderList();
};

$("delete").onclick = async () => {
  if (!confirm(`Delete ${current.title}?`)) return;
  await api("DELETE", `recipes/${current.id}`);
  $("recipe").hidden = true;
  await renderList();
};

$("shop").onclick = async () => renderShopping(await api("POST", "shopping", { recipe: current.id }));
$("servings").oninput = renderIngredients;
$("search").oninput = $("quick").onchange = $("favourites").onchange = renderList;
renderShopping(await api("GET", "shopping"));
await renderList();

import { $, api, button } from "./lib.js";

const [WIDTH, HEIGHT, CELL] = [10, 6, 48];
const [FLOOR, WALL, COIN, EXIT] = ".#cE";
const STEPS = { Left: [-1, 0], Up: [0, -1], Down: [0, 1], Right: [1, 0] };

const field = $("field");
const { cells } = await api("GET", "level");
let tool = "Wall";
let anchor = null;
let selected = null;
let game = null;

const place = (index) => [index % WIDTH, Math.floor(index / WIDTH)];
const count = (kind, among) => among.filter((cell) => cell === kind).length;

function draw() {
  const pen = field.getContext("2d");
  const disc = (index, radius, colour) => {
    const [x, y] = place(index);
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc((x + 0.5) * CELL, (y + 0.5) * CELL, radius, 0, 7);
    pen.fill();
  };
  pen.clearRect(0, 0, field.width, field.height);
  (game?.cells ?? cells).forEach((cell, index) => {
    const [x, y] = place(index);
    pen.fillStyle = { [WALL]: "#8a6a4a", [EXIT]: "#4aa3df" }[cell] ?? "#1c332b";
    pen.fillRect(x * CELL + 1, y * CELL + 1, CELL - 2, CELL - 2);
    if (cell === COIN) disc(index, 9, "#ffd23f");
    pen.strokeStyle = "#fff";
    if (index === selected) pen.strokeRect(x * CELL + 2, y * CELL + 2, CELL - 4, CELL - 4);
  });
  disc(game?.at ?? 0, 16, "#9be564");
}

function describe() {
  const [x, y] = place(game.at);
  return `${game.won ? "You escaped! " : ""}Column ${x + 1}, row ${y + 1} · Score: ${game.score} · Moves: ${game.moves}`;
}

function render() {
  draw();
  $("mode").textContent = game ? "Edit" : "Play";
  $("editing").hidden = Boolean(game);
  $("playing").hidden = !game;
  $("stock").textContent = `Walls: ${count(WALL, cells)} · Coins: ${count(COIN, cells)}`;
  $("status").textContent = game ? describe() : "Build a level, then play it. The blue cell is the exit.";
  for (const choice of $("tools").children) choice.ariaPressed = choice.textContent === tool;
}

function edit(indexes, kind) {
  for (const index of indexes) {
    if (index !== 0 && cells[index] !== EXIT) cells[index] = kind;
  }
  api("PUT", "level", { cells });
}

function between(from, to) {
  const [[x0, y0], [x1, y1]] = [place(from), place(to)];
  const length = Math.max(Math.abs(x1 - x0), Math.abs(y1 - y0), 1);
  const along = (a, b, step) => Math.round(a + ((b - a) * step) / length);
  return Array.from({ length: length + 1 }, (_, step) => along(y0, y1, step) * WIDTH + along(x0, x1, step));
}

function move([dx, dy]) {
  const [x, y] = place(game.at);
  const next = game.at + dy * WIDTH + dx;
  const outside = x + dx < 0 || x + dx >= WIDTH || y + dy < 0 || y + dy >= HEIGHT;
  if (game.won || outside || game.cells[next] === WALL) return;
  game.at = next;
  game.moves++;
  if (game.cells[next] === COIN) {
    game.cells[next] = FLOOR;
    game.score += 10;
  }
  game.won = game.cells[next] === EXIT && count(COIN, game.cells) === 0;
  render();
}

function begin(level) {
  game = { cells: [...level], at: 0, score: 0, moves: 0, won: false };
  selected = null;
}

function cellAt(event) {
  const along = (offset, cellCount) => Math.max(0, Math.min(cellCount - 1, Math.floor(offset / CELL)));
  return along(event.offsetY, HEIGHT) * WIDTH + along(event.offsetX, WIDTH);
}

field.onpointerdown = (event) => {
  field.setPointerCapture(event.pointerId);
  anchor = game ? null : cellAt(event);
};

field.onpointerup = (event) => {
  if (anchor === null) return;
  selected = tool === "Select" ? anchor : null;
  if (tool === "Wall") edit(between(anchor, cellAt(event)), WALL);
  if (tool === "Coin") edit([anchor], COIN);
  anchor = null;
  render();
};

document.addEventListener("keydown", (event) => {
  if (event.key !== "Delete" || selected === null) return;
  edit([selected], FLOOR);
  render();
});

document.addEventListener("keydown", (event) => {
  const step = STEPS[event.key.replace("Arrow", "")];
  if (!game || !step) return;
  event.preventDefault();
  move(step);
});

$("mode").onclick = () => {
  if (game) game = null;
  else begin(cells);
  render();
};

$("restart").onclick = () => {
  begin(cells);
  render();
};

$("tools").append(...["Wall", "Coin", "Select"].flatMap((label) => [button(label, () => { tool = label; render(); }), " "]));
$("pad").append(...Object.entries(STEPS).flatMap(([label, step]) => [button(label, () => move(step)), " "]));
render();

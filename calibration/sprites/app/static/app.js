import { $, api, button } from "./lib.js";

const SIZE = 16;
const CELL = 24;
const COLOURS = { Red: "#ef476f", Yellow: "#ffd166", Green: "#06d6a0", Blue: "#118ab2" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NEIGHBOURS = [[1, 0], [-1, 0], [0, 1], [0, -1]];

const grid = $("grid");
const history = [];
let { name, cells } = await api("GET", "sprite");
let tool = "Pencil";
let colour = "Red";
let anchor = null;

const inside = (x, y) => x >= 0 && y >= 0 && x < SIZE && y < SIZE;
const remember = () => history.push([...cells]);

function set(x, y, value) {
  if (inside(x, y)) cells[y * SIZE + x] = value;
}

function paint(canvas, side, empty) {
  canvas.width = canvas.height = SIZE * side;
  const pen = canvas.getContext("2d");
  cells.forEach((value, index) => {
    const [x, y] = [index % SIZE, Math.floor(index / SIZE)];
    pen.fillStyle = value || empty[(x + y) % 2];
    pen.fillRect(x * side, y * side, side, side);
  });
  return canvas;
}

function render() {
  paint(grid, CELL, ["#272536", "#302e42"]);
  $("count").textContent = `Painted: ${cells.filter(Boolean).length}`;
  for (const choice of document.querySelectorAll("#tools button, #palette button")) {
    choice.ariaPressed = [tool, colour].includes(choice.textContent);
  }
}

function commit() {
  render();
  api("PUT", "sprite", { name, cells });
}

function dab([x, y]) {
  const value = tool === "Eraser" ? "" : COLOURS[colour];
  set(x, y, value);
  if ($("mirror").checked) set(SIZE - 1 - x, y, value);
}

function rectangle([x0, y0], [x1, y1]) {
  for (let y = Math.min(y0, y1); y <= Math.max(y0, y1); y++) {
    for (let x = Math.min(x0, x1); x <= Math.max(x0, x1); x++) set(x, y, COLOURS[colour]);
  }
}

function flood(start) {
  const old = cells[start[1] * SIZE + start[0]];
  const open = old === COLOURS[colour] ? [] : [start];
  while (open.length) {
    const [x, y] = open.pop();
    if (!inside(x, y) || cells[y * SIZE + x] !== old) continue;
    set(x, y, COLOURS[colour]);
    open.push(...NEIGHBOURS.map(([dx, dy]) => [x + dx, y + dy]));
  }
}

function cellAt(event) {
  return [event.offsetX, event.offsetY].map((offset) => Math.max(0, Math.min(SIZE - 1, Math.floor(offset / CELL))));
}

grid.onpointerdown = (event) => {
  grid.setPointerCapture(event.pointerId);
  anchor = cellAt(event);
};

grid.onpointerup = (event) => {
  if (!anchor) return;
  remember();
  if (tool === "Rectangle") rectangle(anchor, cellAt(event));
  else if (tool === "Fill") flood(anchor);
  else dab(anchor);
  anchor = null;
  commit();
};

grid.onkeydown = (event) => {
  if (!ARROWS[event.key]) return;
  event.preventDefault();
  remember();
  const [dx, dy] = ARROWS[event.key];
  const wrap = (value) => (value + SIZE) % SIZE;
  cells = cells.map((_, index) => cells[wrap(Math.floor(index / SIZE) - dy) * SIZE + wrap((index % SIZE) - dx)]);
  commit();
};

$("undo").onclick = () => {
  while (history.at(-1)?.join() === cells.join()) history.pop();
  cells = history.pop() ?? cells;
  commit();
};

$("clear").onclick = () => {
  remember();
  cells = cells.map(() => "");
  commit();
};

$("export").onclick = () => {
  const image = paint(document.createElement("canvas"), Number($("scale").value), ["#0000", "#0000"]);
  $("export").href = image.toDataURL();
};

$("name").value = name;
$("name").oninput = () => {
  name = $("name").value;
  commit();
};

for (const label of ["Pencil", "Eraser", "Rectangle", "Fill"]) {
  $("tools").append(button(label, () => { tool = label; render(); }));
}
for (const [label, value] of Object.entries(COLOURS)) {
  const swatch = button(label, () => { colour = label; render(); });
  swatch.style.setProperty("--swatch", value);
  $("palette").append(swatch);
}
render();

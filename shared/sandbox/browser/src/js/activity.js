// Watches what the page has started, so that `settle` returns as soon as nothing is about to change.

const LONGEST_AWAITED_MS = 600;
const SETTLE_LIMIT_MS = 1500;
const DRAWING_LIMIT_MS = 2000;
const POINTER_EVENTS = new Set(['click', 'dblclick', 'contextmenu', 'mousedown', 'pointerdown']);
const ONLY_PAINTS = /color|shadow|background|border|outline|filter|fill|stroke|^(offset|easing|composite|computedOffset)$/i;

const later = window.setTimeout.bind(window);
const onFrame = window.requestAnimationFrame.bind(window);
const now = performance.now.bind(performance);
const stringify = JSON.stringify;

const awaited = new Set();
const timerHistory = new Map();
const listening = new WeakSet();
const shadowRoots = new WeakMap();
let gesture = 0;

for (const type of ['pointerdown', 'keydown', 'input', 'change', 'wheel']) {
  window.addEventListener(type, () => gesture++, { capture: true, passive: true });
}

const wrappers = new WeakSet();

function wrap(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
  wrappers.add(owner[name]);
}

// A timer that keeps re-arming itself with no input between is a poll or an animation, and never ends.
function recurs(callback, delay) {
  const key = `${delay} ${Function.prototype.toString.call(callback).slice(0, 80)}`;
  const last = timerHistory.get(key);
  const continues = last && now() - last.at < delay + 400 && (last.gesture === gesture || last.streak >= 2);
  const streak = continues ? last.streak + 1 : 0;
  if (timerHistory.size > 500) timerHistory.clear();
  timerHistory.set(key, { at: now(), gesture, streak });
  const answersInput = window.event instanceof UIEvent || ['submit', 'change', 'input'].includes(window.event?.type);
  return streak >= 2 && !answersInput;
}

for (const name of ['setTimeout', 'setInterval']) {
  wrap(window, name, (set, _, [callback, delay, ...rest]) => {
    const ms = Number(delay) || 0;
    if (typeof callback !== 'function' || ms > LONGEST_AWAITED_MS || recurs(callback, ms)) {
      return set(callback, delay, ...rest);
    }
    const id = set(function (...args) {
      awaited.delete(id);
      callback.apply(this, args);
    }, delay, ...rest);
    awaited.add(id);
    return id;
  });
}

for (const name of ['clearTimeout', 'clearInterval']) {
  wrap(window, name, (clear, _, [id]) => {
    awaited.delete(id);
    return clear(id);
  });
}

function awaitEvents(owner, name, endings) {
  wrap(owner, name, (start, self, args) => {
    const work = start.apply(self, args) ?? self;
    awaited.add(work);
    for (const ending of endings) work.addEventListener(ending, () => awaited.delete(work));
    return work;
  });
}

awaitEvents(IDBFactory.prototype, 'open', ['success', 'error', 'blocked']);
awaitEvents(IDBDatabase.prototype, 'transaction', ['complete', 'abort']);
for (const name of ['readAsText', 'readAsDataURL', 'readAsArrayBuffer']) {
  awaitEvents(FileReader.prototype, name, ['loadend']);
}

function awaitPromises(owner, names) {
  for (const name of names) {
    wrap(owner, name, (start, self, args) => {
      const work = start.apply(self, args).finally(() => awaited.delete(work));
      awaited.add(work);
      return work;
    });
  }
}

// What a page does to a file before it shows or sends it.
awaitPromises(Blob.prototype, ['text', 'arrayBuffer']);
awaitPromises(window, ['createImageBitmap']);
awaitPromises(OffscreenCanvas.prototype, ['convertToBlob']);
if (window.SubtleCrypto) awaitPromises(SubtleCrypto.prototype, ['digest']);
wrap(HTMLCanvasElement.prototype, 'toBlob', (encode, self, [callback, ...rest]) => {
  const finish = (blob) => {
    awaited.delete(finish);
    callback(blob);
  };
  encode.call(self, finish, ...rest);
  awaited.add(finish);
});

wrap(EventTarget.prototype, 'addEventListener', (add, self, args) => {
  if (POINTER_EVENTS.has(args[0]) && self instanceof Element) listening.add(self);
  return add.apply(self, args);
});

wrap(Element.prototype, 'attachShadow', (attach, self, args) => {
  const root = attach.apply(self, args);
  shadowRoots.set(self, root);
  return root;
});

// Frames that are off screen get no animation frames, hence the timer.
function nextFrame() {
  return new Promise((resolve) => {
    onFrame(() => later(resolve));
    later(resolve, 100);
  });
}

function endsWithin(animation, ms) {
  return animation.playState === 'running' && animation.effect?.getComputedTiming().endTime - animation.currentTime <= ms;
}

// Colour fades and a button's hover effect change nothing that a snapshot shows.
function isRearranging() {
  return document.getAnimations().some((animation) => {
    if (!endsWithin(animation, LONGEST_AWAITED_MS)) return false;
    const { effect } = animation;
    if (animation instanceof CSSTransition && effect.target?.matches(':is(a, button, input):hover')) return false;
    return effect.getKeyframes().some((frame) => Object.keys(frame).some((property) => !ONLY_PAINTS.test(property)));
  });
}

// No timer ever fires in a frame that may not run scripts.
const mayRunScripts = () => !matchMedia('(scripting: none)').matches;

async function settle() {
  if (!mayRunScripts()) return;
  const start = now();
  let changed = false;
  const observer = new MutationObserver(() => (changed = true));
  observer.observe(document, { subtree: true, childList: true, characterData: true });
  for (let restless = 0; now() - start < SETTLE_LIMIT_MS; ) {
    changed = false;
    await nextFrame();
    if (awaited.size || (now() - start < LONGEST_AWAITED_MS && isRearranging())) continue;
    if (!changed || ++restless > 2) break;
  }
  observer.disconnect();
  awaited.clear();
}

// Chart libraries animate by script, and often draw their labels last.
async function drawingsRest() {
  const start = now();
  const drawings = document.querySelectorAll('svg');
  let changed = drawings.length > 0;
  const observer = new MutationObserver(() => (changed = true));
  for (const drawing of drawings) observer.observe(drawing, { subtree: true, childList: true, attributes: true });
  while (changed && now() - start < DRAWING_LIMIT_MS) {
    changed = false;
    await nextFrame();
  }
  observer.disconnect();
}

// Lets entrance animations finish before a picture is taken, and says how the page lies in the viewport.
async function pose() {
  const start = now();
  while (now() - start < 1000 && document.getAnimations().some((animation) => endsWithin(animation, 1000))) {
    await nextFrame();
  }
  await drawingsRest();
  return Math.max(document.documentElement?.scrollHeight ?? 0, innerHeight);
}

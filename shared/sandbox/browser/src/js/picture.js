// Arranges the page for a picture and puts it back, without the page's own scripts hearing of either.

const REST_LIMIT_MS = 3000;
const HUSHED_EVENTS = words('scroll scrollend mouseover mouseout mouseenter mouseleave mousemove pointerover pointerout '
  + 'pointerenter pointerleave pointermove animationstart animationiteration');

// What puts the page back, while it is arranged.
let undoings = null;
let isHushed = false;
// For each IntersectionObserver, the newest entry of each element that it was not told of.
const withheld = new Map();
// The elements that the last picture showed, until the page changes.
let pictured = null;
const pictureWatcher = new MutationObserver(() => {
  pictured = null;
  pictureWatcher.disconnect();
});

for (const type of HUSHED_EVENTS) {
  window.addEventListener(type, (event) => isHushed && event.stopImmediatePropagation(), { capture: true, passive: true });
}

// A list that loads more when its end comes into view must not do so for a picture.
window.IntersectionObserver = new Proxy(IntersectionObserver, {
  construct(Observer, [callback, ...rest], newTarget) {
    const told = new WeakMap();
    const tell = (entries, observer) => {
      for (const entry of entries) told.set(entry.target, entry.isIntersecting);
      callback.call(observer, entries, observer);
    };
    const hear = (entries, observer) => {
      if (!isHushed) return tell(entries, observer);
      if (!withheld.has(observer)) withheld.set(observer, { newest: new Map(), told, tell });
      for (const entry of entries) withheld.get(observer).newest.set(entry.target, entry);
    };
    return Reflect.construct(Observer, [typeof callback === 'function' ? hear : callback, ...rest], newTarget);
  },
});

// Whether all of `element` is in view, or as much as fits.
function isInView(element) {
  const box = element.getBoundingClientRect();
  const fitsIn = ({ top, bottom, left, right, width, height }) => box.top >= top - 1 && box.left >= left - 1
    && (box.height > height ? box.top < top + height / 2 : box.bottom <= bottom + 1)
    && (box.width > width ? box.left < left + width / 2 : box.right <= right + 1);
  const clips = (node) => !node.matches('html, body') && getComputedStyle(node).overflow !== 'visible';
  return fitsIn(new DOMRect(0, 0, innerWidth, innerHeight))
    && [...lineage(parentOf(element))].filter(clips).every((node) => fitsIn(node.getBoundingClientRect()));
}

// Notes how all that may be scrolled for a subject stands. A subject in a frame also scrolls the frames around it.
function hold() {
  const frames = window.length ? everyElement().filter((element) => element.localName === 'iframe') : [];
  const boxes = new Set([...subjects.slice(0, 1), ...frames].flatMap((element) => [...lineage(element)]));
  const places = [...boxes].map((box) => ({ box, top: box.scrollTop, left: box.scrollLeft }));
  const hasMoved = ({ box, top, left }) => box.scrollTop !== top || box.scrollLeft !== left;
  undoings = [() => places.filter(hasMoved).forEach(({ box, ...place }) => box.scrollTo({ ...place, behavior: 'instant' }))];
  isHushed = frames.length > 0;
}

function showSubject() {
  const [first] = subjects;
  if (!first || (window === window.top && subjects.slice(0, 50).every(isInView))) return;
  isHushed = true;
  const span = subjects.at(-1).getBoundingClientRect().bottom - first.getBoundingClientRect().top;
  first.scrollIntoView({ block: span > innerHeight / 2 ? 'start' : 'center', inline: 'nearest', behavior: 'instant' });
  // A header that stays at the top would hide it there.
  if (span > innerHeight / 2 && !isOnTop(first)) first.scrollIntoView({ block: 'center', behavior: 'instant' });
}

// A full picture draws sticky and fixed parts where the viewport is.
function rewind() {
  const place = { top: scrollY, left: scrollX, behavior: 'instant' };
  if (!place.top && !place.left) return;
  undoings = [() => window.scrollTo(place)];
  isHushed = true;
  window.scrollTo({ top: 0, left: 0, behavior: 'instant' });
}

function notePictured() {
  pictured = new WeakSet(everyElement().filter(isInView));
  pictureWatcher.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
}

// Without a subject, a picture shows the page as the user left it, which one that was scrolled does not.
let wasScrolled = false;
const isPictured = (hasSubject) => !!pictured
  && (hasSubject ? subjects.slice(0, 50).every((element) => pictured.has(element)) : !wasScrolled);

// Waits for fonts, pictures and entrance animations.
async function rest() {
  if (!mayRunScripts()) return;
  const images = [...document.images].filter((image) => image.loading !== 'lazy' || isInView(image));
  const loaded = Promise.allSettled([document.fonts.ready, ...images.map((image) => image.decode())]);
  await Promise.race([loaded, new Promise((resolve) => later(resolve, REST_LIMIT_MS))]);
  // What the pointer is over is only worked out with a frame, and may start a transition.
  await nextFrame();
  await pose();
}

// An endless animation stands at its start, and any other at its end, unless that hides what it shows.
function freezeAnimation(animation) {
  const { currentTime, playbackRate, effect } = animation;
  const { endTime } = effect.getComputedTiming();
  const fadesOut = effect.getKeyframes().at(-1)?.opacity === '0';
  animation.playbackRate = 0;
  animation.currentTime = endTime === Infinity ? 0 : fadesOut ? endTime / 2 : endTime - 0.01;
  undoings.push(() => Object.assign(animation, { currentTime, playbackRate }));
}

function freeze() {
  undoings = [];
  isHushed = true;
  const animations = new Set(everyElement().map(shadowOf).filter(Boolean).concat(document).flatMap((root) => root.getAnimations()));
  for (const animation of animations) {
    if (animation.playState === 'running' && animation.timeline instanceof DocumentTimeline) freezeAnimation(animation);
  }
  for (const drawing of document.querySelectorAll('svg:has(animate, animateTransform, animateMotion)')) {
    if (drawing.animationsPaused()) continue;
    const time = drawing.getCurrentTime();
    drawing.pauseAnimations();
    drawing.setCurrentTime(0);
    undoings.push(() => drawing.setCurrentTime(time), () => drawing.unpauseAnimations());
  }
  const caret = focusedElement()?.animate({ caretColor: ['transparent', 'transparent'] }, { fill: 'forwards' });
  undoings.push(() => caret?.cancel());
}

async function release() {
  for (const undo of undoings ?? []) undo();
  undoings = null;
  wasScrolled = isHushed;
  // The events of putting it back come with the next frame, and the observers' entries just after it.
  if (isHushed && mayRunScripts()) await nextFrame().then(nextFrame);
  isHushed = false;
  for (const [observer, { newest, told, tell }] of withheld) {
    const news = [...newest.values()].filter((entry) => told.get(entry.target) !== entry.isIntersecting);
    if (news.length) later(() => tell(news, observer));
  }
  withheld.clear();
}

// Which of the browser's functions a check's script may call.

const functionsOf = (owner) => Reflect.ownKeys(owner)
  .map((key) => Reflect.getOwnPropertyDescriptor(owner, key).value)
  .filter((value) => typeof value === 'function');

const BYTE_ARRAYS = [Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, Int32Array, Float32Array, Float64Array];
// The language's own tools. They get the script's read-only views as they are, so they can change only its own data.
const LANGUAGE = new Set([
  ...[Object, Array, String, Number, Boolean, BigInt, Symbol, Promise, Date, RegExp, Map, Set, WeakMap, WeakSet, Error,
    TypeError, RangeError, ArrayBuffer, DataView, ...BYTE_ARRAYS].flatMap((type) => [type, ...functionsOf(type)]),
  ...[JSON, Math, Reflect, Intl, Object.prototype, Array.prototype, String.prototype].flatMap(functionsOf),
  Function.prototype.call, Function.prototype.apply, Function.prototype.bind,
  URL, URLSearchParams, TextDecoder, TextEncoder, AbortController, parseInt, parseFloat, isNaN, isFinite,
  encodeURI, encodeURIComponent, decodeURI, decodeURIComponent,
]);

// The browser's functions that only read, by name.
const READING_NAME = /^(get|has|is|to|query)([A-Z]|$)|^\[Symbol\./;
const READING = words('arrayBuffer at atob blob btoa bytes canPlayType checkVisibility clone closest '
  + 'compareDocumentPosition computedStyleMap contains count createImageBitmap createNodeIterator createRange '
  + 'createTreeWalker databases debug decode elementFromPoint elementsFromPoint entries escape evaluate every filter find '
  + 'findIndex firstChild forEach format includes index indexOf info item iterateNext join json key keys lastChild log map '
  + 'match matchAll matchMedia matches measureText namedItem next nextNode nextSibling now objectStore openCursor '
  + 'continue parentNode parseFromString readPixels readText reduce slice snapshotItem some subarray supports test text '
  + 'serializeToString timeout valueOf values warn');
const NOT_READING = words('getDirectory getDisplayMedia getReader getUserMedia getWriter');
// What these give is a copy, so the script may sort or change it.
const COPYING = words('arrayBuffer bytes getImageData json');

// The script may make these and set them up, as it must to read the pixels of a picture or of WebGL, or a sound.
const SCRATCH_TYPES = new Set([OffscreenCanvas, Image, Blob, Headers, FormData, DOMParser, XMLSerializer, DOMMatrix,
  DOMPoint, DOMRect, Range, AudioContext, OfflineAudioContext]);
const RANGE_PLACING = /^(selectNode|setStart|setEnd|collapse)/;

// An offline context and its nodes reach neither the page nor the speakers.
const worksOnSound = (self, name) => self instanceof OfflineAudioContext || self instanceof AudioNode
  || (self instanceof AudioContext && ['decodeAudioData', 'close'].includes(name));

const isBrowsers = (fn) => wrappers.has(fn) || Function.prototype.toString.call(fn) === `function ${fn.name}() { [native code] }`;
const onlyReads = (name) => (READING_NAME.test(name) || READING.has(name)) && !NOT_READING.has(name);

function isAppsAddress(url, proxyPort) {
  const isLoopback = /^((.+\.)?localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  return ['blob:', 'data:'].includes(url.protocol) || (isLoopback && Number(url.port) !== proxyPort);
}

// Runs a check's script on read-only views of the page and its globals. The first thing that it tries beyond reading is
// kept as its trespass, so catching the error hides nothing. Whatever it leaves running has only those views too.

const FETCH_LIMIT_MS = 3000;
const LATE_ROUNDS = 10;
const SCRIPT_LIMIT_MS = 13000;
const pageFetch = window.fetch.bind(window);
const AsyncFunction = (async () => {}).constructor;
// Any literal leads to these, past the views.
const FUNCTION_PROTOTYPES = [() => {}, async () => {}, function* () {}, async function* () {}].map(Object.getPrototypeOf);
const SHARED = [Object, Array, String, Number, Boolean, RegExp, Promise, Function, Map, Set, WeakMap, WeakSet, Date]
  .flatMap((type) => [type, type.prototype]);

const isObject = (value) => Object(value) === value;

class Reading {
  trespass = null;
  isOver = false;
  views = new WeakMap();
  originals = new WeakMap();
  // What the script made through the browser, and may change.
  scratch = new WeakSet();
  timers = new Map();
  lastTimer = 0;
  promises = new Set();

  constructor(proxyPort) {
    this.proxyPort = proxyPort;
  }

  refuse(kind, name) {
    this.trespass ??= { kind, name: String(name).toWellFormed() };
    throw new TypeError('A check may only read.');
  }

  original = (value) => this.originals.get(value) ?? value;

  view = (value) => {
    if (!isObject(value) || this.originals.has(value)) return value;
    if (value instanceof Promise) return this.follow(value, this.view);
    // A typed array cannot be laid over a view.
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (!this.views.has(value)) {
      // A stand-in as the target frees the view from what the language demands of a proxy for a frozen object.
      const standIn = typeof value === 'function' ? function () {}.bind() : Array.isArray(value) ? [] : {};
      this.views.set(value, new Proxy(standIn, this.trapsFor(value)));
      this.originals.set(this.views.get(value), value);
    }
    return this.views.get(value);
  };

  follow(promise, convert) {
    const followed = promise.then(convert, (error) => Promise.reject(this.view(error)));
    const ended = followed.catch(() => {}).then(() => this.promises.delete(ended));
    this.promises.add(ended);
    return followed;
  }

  // A value of the script's as the browser gets it. What the browser passes to a callback is viewed in turn.
  handed = (value) => {
    if (!isObject(value) || this.originals.has(value)) return this.original(value);
    if (typeof value === 'function') return (...args) => this.quietly(() => value(...args.map(this.view)));
    if (Object.getPrototypeOf(value) !== Object.prototype) return value;
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, this.handed(part)]));
  };

  // A refusal in a callback is not the app's uncaught error.
  quietly(run) {
    try {
      return run();
    } catch (error) {
      if (!this.trespass) throw error;
    }
  }

  property(owner, key) {
    // A framework's reactive array has methods of its own, which do what the language's do.
    const isArrayMethod = Array.isArray(owner) && typeof Array.prototype[key] === 'function';
    return this.view(isArrayMethod ? Array.prototype[key] : owner[key]);
  }

  maySet(owner, key, part) {
    if (!this.scratch.has(owner)) return false;
    if (owner instanceof AudioBufferSourceNode && key === 'buffer') return true;
    return ['onsuccess', 'onload', 'onerror'].includes(key) || (!isObject(part) && !/^(on|__)|HTML$/.test(String(key)));
  }

  trapsFor(value) {
    const change = (_, key) => this.refuse('changes', typeof key === 'string' ? key : 'an object');
    return {
      get: (_, key) => this.property(value, key),
      has: (_, key) => key in value,
      ownKeys: () => Reflect.ownKeys(value),
      getPrototypeOf: () => this.view(Object.getPrototypeOf(value)),
      getOwnPropertyDescriptor: (standIn, key) => {
        const own = Reflect.getOwnPropertyDescriptor(value, key);
        const configurable = !(Array.isArray(standIn) && key === 'length');
        return own && { value: this.property(value, key), enumerable: own.enumerable, writable: true, configurable };
      },
      set: (_, key, part) => (this.maySet(value, key, part) ? Reflect.set(value, key, this.handed(part)) : change(_, key)),
      defineProperty: change,
      deleteProperty: change,
      setPrototypeOf: change,
      preventExtensions: change,
      apply: (_, self, args) => this.call(value, self, args),
      construct: (_, args) => {
        if (LANGUAGE.has(value)) return new value(...args);
        return SCRATCH_TYPES.has(value) ? this.made(new value(...args.map(this.handed))) : this.refuse('calls', `new ${value.name}`);
      },
    };
  }

  made(value) {
    if (isObject(value)) this.scratch.add(value);
    return this.view(value);
  }

  call(fn, view, args) {
    if (LANGUAGE.has(fn)) return Reflect.apply(fn, view, args);
    const self = this.original(view);
    const standIn = this.standInFor(fn);
    if (standIn) return standIn(...args);
    if (!isBrowsers(fn)) this.refuse('callsApp', fn.name);
    const { name } = fn;
    // The real ones would send the field an `invalid` event.
    if (name === 'checkValidity') return !self.matches(':invalid');
    // A filter's method would be called with the page's own nodes.
    const takesFilter = ['createTreeWalker', 'createNodeIterator'].includes(name);
    const asFunction = (one) => (takesFilter && isObject(one) && typeof one !== 'function' ? (node) => one.acceptNode(node) : one);
    const given = args.map((one, index) => this.handed(index === 2 ? asFunction(one) : one));
    if (given.some((one, index) => typeof one === 'function' && this.originals.has(args[index])) && name !== '[Symbol.hasInstance]') {
      this.refuse('calls', `${name} with a function of the page`);
    }
    const run = () => Reflect.apply(fn, self, given);
    if (name === 'open' && self instanceof IDBFactory && args.length === 1) return this.made(openExisting(run()));
    if (name === 'transaction' && (given[1] ?? 'readonly') === 'readonly') return this.view(run());
    if (name === 'createRange' || (name === 'createElement' && ['canvas', 'img'].includes(args[0]))) return this.made(run());
    if (this.scratch.has(self)) {
      if (name === 'getContext') return this.made(run());
      if (worksOnSound(self, name) && name !== 'addEventListener') return this.made(run());
      const draws = self instanceof CanvasRenderingContext2D || self instanceof OffscreenCanvasRenderingContext2D;
      if (draws || (self instanceof Range && RANGE_PLACING.test(name))) return this.view(run());
    }
    if (!onlyReads(name)) this.refuse('calls', name);
    const value = run();
    // A view is too slow for a sound's many samples.
    if (name === 'getChannelData') return value.slice();
    if (COPYING.has(name)) return value instanceof Promise ? this.follow(value, (copy) => copy) : value;
    return value instanceof IDBRequest ? this.made(value) : this.view(value);
  }

  standInFor(fn) {
    if (fn === window.fetch) return (...args) => this.fetch(...args);
    if (fn === Math.random) return trueRandom;
    if (fn === window.structuredClone) return (value) => structuredClone(this.original(value));
    if (fn === window.setTimeout) return (callback, ms, ...rest) => this.schedule(() => callback(...rest), ms);
    if (fn === window.setInterval) return (callback, ms) => this.schedule(callback, ms, true);
    if (fn === window.requestAnimationFrame) return (callback) => this.schedule(() => callback(now()), 16);
    if (fn === window.queueMicrotask) return (callback) => void this.schedule(callback, 0);
    const clears = [window.clearTimeout, window.clearInterval, window.cancelAnimationFrame].includes(fn);
    return clears ? (id) => void this.timers.delete(id) : null;
  }

  fetch(address, options) {
    const given = this.handed(options) ?? {};
    const request = new Request(this.original(address), { ...given, body: undefined });
    if (request.method !== 'GET' && request.method !== 'HEAD') this.refuse('sends', request.method);
    if (!isAppsAddress(new URL(request.url), this.proxyPort)) this.refuse('leaves', request.url);
    return this.view(pageFetch(request));
  }

  schedule(callback, ms, repeats) {
    const id = ++this.lastTimer;
    const fire = () => {
      if (this.isOver || !this.timers.has(id)) return;
      if (repeats) later(fire, ms);
      else this.timers.delete(id);
      this.quietly(callback);
    };
    this.timers.set(id, callback);
    later(fire, ms);
    return id;
  }

  // Runs at once what the script left for later, to learn whether that only reads.
  async finish() {
    for (let round = 0; round < LATE_ROUNDS && !this.trespass; round++) {
      const patience = round === 0 ? FETCH_LIMIT_MS : FETCH_LIMIT_MS / LATE_ROUNDS;
      await Promise.race([Promise.all(this.promises), new Promise((resolve) => later(resolve, patience))]);
      await new Promise((resolve) => later(resolve));
      if (!this.timers.size && !this.promises.size) break;
      const callbacks = [...this.timers.values()];
      this.timers.clear();
      await Promise.allSettled(callbacks.map(async (callback) => void callback()));
    }
    this.isOver = true;
  }

  // Where the script looks up every name that it has not declared.
  scopeFor(source) {
    // A global `let` is no property of the window, and only compiled code reaches it.
    const names = new Set(source.match(/[\p{ID_Start}$_][\p{ID_Continue}$]*/gu));
    const getters = new Map([...names].map((name) => [name, compiled(Function, `return ${name}`)]));
    const scope = new Proxy({}, {
      has: () => true,
      set: (_, name) => this.refuse('changes', name),
      get: (_, name) => {
        if (name === Symbol.unscopables) return undefined;
        try {
          return this.view(getters.get(name)());
        } catch {
          if (source.match(/(?<=typeof[\s(]+)[\w$]+/g)?.includes(name)) return undefined;
          throw new ReferenceError(`${name} is not defined`);
        }
      },
    });
    this.originals.set(scope, window);
    return scope;
  }
}

// Opening a database that does not exist would make it.
function openExisting(request) {
  request.addEventListener('upgradeneeded', () => request.transaction.abort());
  request.addEventListener('success', () => (request.result.onversionchange = () => request.result.close()));
  return request;
}

function compiled(Type, body) {
  try {
    return new Type(body);
  } catch {
    return null;
  }
}

// The script as a function's body, which returns its last statement's value if that is an expression.
function bodyOf(source) {
  const code = source.replace(/[\s;]+$/, '');
  const starts = [0, ...[...code.matchAll(/[;\n}]/g)].map(({ index }) => index + 1)];
  const ends = [code, code.replace(/;\s*\/\/.*$/, '')];
  const bodies = ends.flatMap((text) => starts.map((at) => `${text.slice(0, at)}\nreturn (${text.slice(at)}\n)`));
  const body = `'use strict'; ${bodies.find((one) => compiled(AsyncFunction, one)) ?? source}`;
  // Throws the script's syntax error, if it has one.
  new AsyncFunction(body);
  return body;
}

// Keeps the script from compiling code, and returns what ends that and undoes any change to the language's objects.
function guardLanguage(reading) {
  const before = SHARED.concat(FUNCTION_PROTOTYPES).map((owner) => [owner, Object.getOwnPropertyDescriptors(owner)]);
  const refuse = () => reading.refuse('calls', 'Function');
  const guards = FUNCTION_PROTOTYPES.map((prototype) => {
    const value = new Proxy(prototype.constructor, { apply: refuse, construct: refuse });
    Object.defineProperty(prototype, 'constructor', { value });
    return value;
  });
  return () => {
    for (const [owner, was] of before) {
      const is = Object.getOwnPropertyDescriptors(owner);
      for (const key of new Set([...Reflect.ownKeys(is), ...Reflect.ownKeys(was)])) {
        const [old, current] = [was, is].map((all) => (Object.hasOwn(all, key) ? all[key] : undefined));
        if (old && current && Object.is(old.value, current.value) && old.get === current.get) continue;
        if (!guards.includes(current?.value)) reading.trespass ??= { kind: 'changes', name: String(key) };
        if (old) Reflect.defineProperty(owner, key, old);
        else Reflect.deleteProperty(owner, key);
      }
    }
  };
}

// Everything is compiled before the first `await`, since only until then does the page's security policy allow it.
async function read(source, proxyPort) {
  if (/\bimport\s*(\(|\/[/*])/.test(source)) return { trespass: { kind: 'calls', name: 'import' } };
  const reading = new Reading(proxyPort);
  const script = new Function(`with (arguments[0]) return async function () { ${bodyOf(source)}\n}`)(reading.scopeFor(source));
  const endGuard = guardLanguage(reading);
  const run = async () => described(await called(await script.call(reading.view(window))), reading.original);
  let timer;
  // A script that waits for ever must not leave the guard in place.
  const limit = new Promise((_, reject) => (timer = later(reject, SCRIPT_LIMIT_MS, new Error('it gave no value in time'))));
  const [outcome] = await Promise.allSettled([Promise.race([run(), limit])]);
  clearTimeout(timer);
  await reading.finish();
  endGuard();
  if (reading.trespass) return { trespass: reading.trespass };
  if (outcome.status === 'rejected') throw reading.original(outcome.reason);
  return outcome.value;
}

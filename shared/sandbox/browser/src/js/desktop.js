// Tells desktop.rs and trail.rs of what leaves no mark on the page.

const tell = (kind, text = '') => window.__triyokeTell?.(`${kind} ${String(text).slice(0, 200).toWellFormed()}`);

function tellOfCalls(owner, name, kind) {
  if (!owner[name]) return;
  wrap(owner, name, (call, self, args) => {
    tell(kind, typeof args[0] === 'string' ? args[0] : '');
    return call.apply(self, args);
  });
}

tellOfCalls(window, 'print', 'print');
for (const name of ['showOpenFilePicker', 'showSaveFilePicker', 'showDirectoryPicker']) tellOfCalls(window, name, 'picker');
if (window.ServiceWorkerRegistration) tellOfCalls(ServiceWorkerRegistration.prototype, 'showNotification', 'notification');

if (window.Notification) {
  window.Notification = new Proxy(Notification, {
    construct(Type, args, newTarget) {
      const notification = Reflect.construct(Type, args, newTarget);
      tell('notification', notification.title);
      return notification;
    },
  });
}

for (const name of ['getCurrentPosition', 'watchPosition']) {
  wrap(Geolocation.prototype, name, (ask, self, [succeed, fail, ...rest]) => ask.call(self, succeed, (error) => {
    if (error.code === error.POSITION_UNAVAILABLE) tell('place');
    fail?.(error);
  }, ...rest));
}

window.addEventListener('input', (event) => event.composedPath()[0].type === 'password' && tell('password'), true);

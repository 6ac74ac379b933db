#!/bin/bash
# Starts Chromium with its debugging pipe on this script's standard input and output.

# The container is the isolation, and lacks the privileges that Chromium's own sandbox needs.
flags=(--remote-debugging-pipe --no-sandbox --disable-dev-shm-usage --user-data-dir=/tmp/triyoke-browser)

# All frames of a tab share one process, which one session can reach. The same-origin policy still holds.
flags+=(--disable-site-isolation-trials --disable-back-forward-cache)
off=IsolateOrigins,site-per-process,IsolateSandboxedIframes,PaintHolding,HttpsUpgrades

# No process is started ahead or aside, and a navigation reuses its frame, since every check opens a fresh context.
off+=,SpareRendererForSitePerProcess,ProactivelySwapBrowsingInstance,RenderDocument
flags+=("--enable-features=NetworkServiceInProcess2,CDPScreenshotNewSurface")

# No traffic but the page's own.
flags+=(--disable-background-networking --disable-component-update --disable-domain-reliability --disable-sync)
flags+=(--disable-breakpad --disable-extensions --no-first-run --no-pings)
off+=,Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,NetworkTimeServiceQuerying
if [[ -n ${HTTP_PROXY:-} ]]; then flags+=("--proxy-server=$HTTP_PROXY"); fi

# An app's own certificate is self-signed. Those of outside hosts are still checked.
flags+=(--allow-insecure-localhost)

# A desktop with a mouse, a camera, a microphone and WebGL, none of them real.
flags+=("--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4")
flags+=(--use-fake-device-for-media-stream --use-fake-ui-for-media-stream --mute-audio)
flags+=(--autoplay-policy=no-user-gesture-required --use-angle=swiftshader --enable-unsafe-swiftshader)
flags+=(--disable-gpu-compositing --disable-accelerated-2d-canvas --hide-scrollbars --force-color-profile=srgb)

# The same page gives the same pixels, whatever was drawn before it.
flags+=(--disable-partial-raster)

# Input takes effect at once, in any tab.
flags+=(--disable-smooth-scrolling --allow-pre-commit-input --disable-popup-blocking --disable-ipc-flooding-protection)
flags+=(--disable-background-timer-throttling --disable-renderer-backgrounding --disable-hang-monitor)

# A sandbox has no network device, and Chromium would tell every page that it is offline.
# chromium.rs gives the text of hide-devices.py.
exec python3 -I -S -c "${hide_devices:?}" chromium-headless-shell "${flags[@]}" "--disable-features=$off" 3<&0 4>&1 0</dev/null 1>&2

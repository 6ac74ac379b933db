// The temporary copy of the app, which is set up once and restored for each test.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import support from "./folder.cjs";
import { Command, relocated, signalAll, stopAll } from "./processes";

export type Launch = {
  setup: string | null;
  start: string | null;
  url: string;
  ai_features: boolean;
  /** The app's folder in its repository. */
  workdir?: string | null;
  /** The names of the variables that the app needs from whoever runs the tests. */
  env?: string[];
};

const SETUP_MS = 20 * 60_000;
const EXACTLY = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };

const read = (name: string) => JSON.parse(fs.readFileSync(path.join(support, name), "utf8"));
const lstat = (file: string) => fs.lstatSync(file, { throwIfNoEntry: false });
const isInside = (folder: string, file: string) => `${file}/`.startsWith(path.join(folder, "/"));

export const launch: Launch = read("launch.json");

/** The folder that holds the copy's `workspace`, `home` and `tmp`. */
export const liveFolder = () => path.join(process.env.TRIYOKE_COPY!, "live");
const savedFolder = () => path.join(process.env.TRIYOKE_COPY!, "saved");

/** Where the app's commands run. */
export const appFolder = () => path.join(liveFolder(), "workspace", launch.workdir ?? "");

export function startCommand(text: string, variables = {}) {
  const given = (launch.env ?? []).map((name) => [name, relocated(process.env[name]!, liveFolder())]);
  return new Command(text, liveFolder(), appFolder(), { ...Object.fromEntries(given), ...variables });
}

export default async function setUp() {
  const missing = (launch.env ?? []).filter((name) => process.env[name] === undefined);
  if (missing.length) throw new Error(`Set these variables, as the job's env did: ${missing.join(", ")}.`);
  const { root, files } = findApp();
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "triyoke-")));
  process.env.TRIYOKE_COPY = folder;
  const live = liveFolder();
  // Playwright runs no tear-down after a set-up that failed or was interrupted.
  process.on("exit", () => {
    signalAll(live, "SIGKILL");
    remove(folder);
  });
  for (const name of ["workspace", "home", "tmp"]) fs.mkdirSync(path.join(live, name), { recursive: true });
  for (const file of files) copyFile(root, path.join(live, "workspace"), file);
  if (launch.setup) await startCommand(launch.setup).succeed(SETUP_MS).finally(() => stopAll(live));
  fs.cpSync(live, savedFolder(), { ...EXACTLY, filter: (file) => !isSpecial(lstat(file)!) });
  return () => stopAll(live);
}

/** Undoes all changes since the set-up. What is unchanged, such as the dependencies, is not copied again. */
export function restore(live = liveFolder(), saved = savedFolder()) {
  const now = lstat(live);
  const then = lstat(saved);
  if (now?.isDirectory() && then?.isDirectory()) {
    if (now.mode !== then.mode) fs.chmodSync(live, then.mode);
    const names = new Set([...fs.readdirSync(live), ...fs.readdirSync(saved)]);
    for (const name of names) restore(path.join(live, name), path.join(saved, name));
    return;
  }
  // A file that last changed before it was saved is still as it was saved.
  if (now && then && now.ctimeMs < then.ctimeMs) return;
  if (now) remove(live);
  if (!then) return;
  fs.cpSync(saved, live, EXACTLY);
  // This marks it as saved anew.
  if (then.isFile()) fs.chmodSync(saved, then.mode);
}

/** The app is the nearest folder, from these tests upwards, that holds most of the exported commit's files. */
function findApp() {
  const exported: string[] = read("app-files.json");
  for (let root = path.dirname(support); ; root = path.dirname(root)) {
    const present = exported.filter((file) => fs.existsSync(path.join(root, file)));
    if (2 * present.length > exported.length || fs.existsSync(path.join(root, ".git"))) {
      const tracked = trackedFiles(root);
      return { root, files: tracked.length ? tracked : exported };
    }
    if (root === path.dirname(root)) {
      throw new Error(`No app is in or above ${path.dirname(support)}. Put these tests beside the app's files.`);
    }
  }
}

/** None if the folder is in no repository. */
function trackedFiles(root: string) {
  try {
    const list = ["ls-files", "-z", "--recurse-submodules"];
    const listed = execFileSync("git", list, { cwd: root, stdio: "pipe", maxBuffer: Infinity });
    return listed.toString().split("\0").filter(Boolean);
  } catch {
    return [];
  }
}

/** Leaves out any link that leads out of the copy, since the app could write through it. */
function copyFile(root: string, copy: string, file: string) {
  const staysInside = (from: string, to: string) =>
    !lstat(from)!.isSymbolicLink() || isInside(copy, path.resolve(path.dirname(to), fs.readlinkSync(from)));
  const from = path.join(root, file);
  if (!isInside(root, from) || !lstat(from)) return;
  fs.cpSync(from, path.join(copy, file), { ...EXACTLY, filter: staysInside });
}

function isSpecial(file: fs.Stats) {
  return file.isSocket() || file.isFIFO();
}

/** Some package managers leave folders that are read-only. */
function remove(file: string) {
  if (lstat(file)?.isDirectory()) execFileSync("chmod", ["-R", "u+rwx", file]);
  fs.rmSync(file, { recursive: true, force: true, maxRetries: 5 });
}

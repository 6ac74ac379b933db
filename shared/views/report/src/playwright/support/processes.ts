// Runs commands in the copy of the app, and ends all that they start.

import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const GRACE_MS = 1_000;
const OUTPUT_CHARACTERS = 8_000;
/** What finds programs and packages. Any other variable, such as DATABASE_URL, could lead to the user's data. */
const PASSED_ON = /^(PATH|USER|\w+_PROXY|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(PIP|UV|NPM_CONFIG)_\w+)$/i;
/** Version managers look in the real home folder for the programs that they stand in for. */
const TOOL_FOLDERS = { RUSTUP_HOME: ".rustup", PYENV_ROOT: ".pyenv", VOLTA_HOME: ".volta", ASDF_DATA_DIR: ".asdf" };
/** Ends the command's process group when its pipe from Playwright closes, as when Playwright is killed. */
const TETHERED = '(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec bash -c "$0" 3<&-';
const SANDBOX_FOLDER = /(?<=^|[\s"'`=<>@:;,(|&]|file:\/\/|sqlite:\/{3}|\s-[a-zA-Z])\/(tmp|workspace)(?![\w.-])/g;

const groups = new Set<number>();

/** `text` with the folders of Triyoke's sandbox replaced by those of the copy. */
export function relocated(text: string, live: string) {
  return text.replace(SANDBOX_FOLDER, (folder) => live + folder);
}

export class Command {
  output = "";
  /** Its exit code or signal, once it has ended. */
  exit?: number | string;
  private text: string;

  constructor(text: string, live: string, cwd: string, variables: object) {
    this.text = text;
    const child = spawn("bash", ["-c", TETHERED, relocated(text, live)], {
      cwd,
      env: { ...environment(live), ...variables },
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    if (child.pid) groups.add(child.pid);
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.on("data", (data) => (this.output = (this.output + data).slice(-OUTPUT_CHARACTERS)));
    }
    child.on("error", (error) => (this.exit = error.message));
    child.on("exit", (code, signal) => (this.exit = code ?? signal!));
  }

  async succeed(ms: number) {
    const deadline = Date.now() + ms;
    while (this.exit === undefined && Date.now() < deadline) await sleep(10);
    if (this.exit === 0) return;
    await sleep(50);
    throw new Error(this.account());
  }

  account() {
    const state = this.exit === undefined ? "is still running" : `ended with ${this.exit}`;
    return `\`${this.text}\` ${state}.\n${this.output}`;
  }
}

/** Asks the copy's processes to end, and then makes them. */
export async function stopAll(live: string) {
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    signalAll(live, signal);
    const deadline = Date.now() + GRACE_MS;
    while (running(live).length && Date.now() < deadline) await sleep(10);
  }
  groups.clear();
}

export function signalAll(live: string, signal: string) {
  for (const id of new Set([...[...groups].map((group) => -group), ...running(live)])) send(id, signal);
}

/** Where there is a /proc, this also finds a server that has left its process group, as PostgreSQL does. */
function running(live: string) {
  if (!fs.existsSync("/proc/self")) return [...groups].map((group) => -group).filter((group) => send(group, 0));
  const isOurs = (id: string) => {
    try {
      if (fs.readFileSync(`/proc/${id}/environ`).includes(`HOME=${live}/home\0`)) return true;
      // A server may overwrite its variables. A person's shell in the copy has a terminal, and is left alone.
      const hasTerminal = () => fs.readFileSync(`/proc/${id}/stat`, "utf8").split(") ").at(-1)!.split(" ")[4] !== "0";
      return fs.readlinkSync(`/proc/${id}/cwd`).startsWith(`${live}/`) && !hasTerminal();
    } catch {
      return false;
    }
  };
  return fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name) && isOurs(name)).map(Number);
}

/** False if the process has gone. */
function send(id: number, signal: string | number) {
  try {
    return process.kill(id, signal);
  } catch {
    return false;
  }
}

function environment(live: string) {
  const home = path.join(live, "home");
  const tools = Object.entries(TOOL_FOLDERS)
    .map(([name, folder]) => [name, process.env[name] ?? path.join(process.env.HOME ?? home, folder)])
    .filter(([, folder]) => fs.existsSync(folder));
  return {
    ...Object.fromEntries([...tools, ...Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))]),
    HOME: home,
    TMPDIR: path.join(live, "tmp"),
    PATH: `${home}/.local/bin:${process.env.PATH}`,
    LANG: "C.UTF-8",
    TZ: "UTC",
    PORT: "8000",
  };
}

// The running copy of the app.

import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { appFolder, launch, liveFolder, restore, startCommand } from "./copy";
import support from "./folder.cjs";
import { Model } from "./model";
import { relocated, stopAll } from "./processes";
import { remembered } from "./values";

const COMMAND_MS = 300_000;
const START_MS = 180_000;
/** A start command may exit and leave its server behind, which then gets this long to answer. */
const DETACHED_START_MS = 15_000;

export class App {
  private carried = new Map<string, string>();
  private model = new Model();
  private variables = {};

  async open() {
    if (launch.ai_features) this.variables = await this.model.start();
    await this.reset();
  }

  async close() {
    await this.stop();
    this.model.stop();
  }

  /** Starts afresh, with the replies in one of this folder's files in place of a model. */
  async playModelReplies(source: string) {
    this.model.replies = JSON.parse(fs.readFileSync(path.join(support, source), "utf8"));
    await this.reset();
  }

  /** Runs a command in the app's folder, and fails unless it exits with 0. */
  async run(command: string) {
    await startCommand(command, { ...this.variables, ...Object.fromEntries(remembered) }).succeed(COMMAND_MS);
  }

  async stop() {
    await stopAll(liveFolder());
  }

  /** Starts the app again, with its data. */
  async restart() {
    await this.stop();
    await this.start();
  }

  /** Starts the app again as it was after its set-up. */
  async reset() {
    await this.stop();
    restore();
    this.carried.forEach((source, file) => this.carry(file, source));
    await this.start();
  }

  /** Puts one of this folder's files at the path that a test uses. */
  carry(file: string, source: string) {
    this.carried.set(file, source);
    fs.cpSync(path.join(support, source), this.path(file));
  }

  /** Makes a file outside the app's folder, and returns its path. */
  write({ name, content }: { name: string; content: string }) {
    const file = path.join(fs.mkdtempSync(this.path("/tmp/upload-")), name);
    fs.writeFileSync(file, content);
    return file;
  }

  /** Where a path of a test's is in the copy. */
  path(file: string) {
    return path.resolve(appFolder(), relocated(file, liveFolder()));
  }

  private async start() {
    if (!launch.start) return;
    const port = Number(new URL(launch.url).port || (isSecure() ? 443 : 80));
    if ((await isListening("127.0.0.1", port)) || (await isListening("::1", port))) {
      throw new Error(`Port ${port} is in use, and the tests start their own copy of the app there. Stop that server.`);
    }
    const server = startCommand(launch.start, this.variables);
    let deadline = Date.now() + START_MS;
    while (!(await isReady())) {
      if (server.exit !== undefined) deadline = Math.min(deadline, server.exit ? 0 : Date.now() + DETACHED_START_MS);
      if (Date.now() > deadline) throw new Error(`The app did not start at ${launch.url}: ${server.account()}`);
      await sleep(25);
    }
  }
}

const isSecure = () => new URL(launch.url).protocol === "https:";

function isListening(host: string, port: number) {
  return new Promise<boolean>((resolve) => {
    const socket = net.connect(port, host, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", () => resolve(false));
  });
}

function isReady() {
  return new Promise<boolean>((resolve) => {
    // The app is on this machine, and its certificate is self-signed.
    const options = { agent: false, rejectUnauthorized: false, signal: AbortSignal.timeout(20_000) };
    const request = (isSecure() ? https : http).get(launch.url, options, (response) => {
      resolve(response.statusCode! < 500);
      response.resume();
    });
    request.on("error", () => resolve(false));
  });
}

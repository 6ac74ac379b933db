// The values that a test writes as ${NAME}: what it has remembered, and the job's variables.

import { launch } from "./copy";

export const remembered = new Map<string, string>();

/** `text`, with each known name replaced. */
export function filled(text: string) {
  const given = (name: string) => (launch.env?.includes(name) ? process.env[name] : undefined);
  return text.replace(/\$\{(\w+)\}/g, (written, name) => remembered.get(name) ?? given(name) ?? written);
}

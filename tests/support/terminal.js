// Runs agcctl on a real terminal, through script(1).
import { spawn } from 'node:child_process';
import { once } from 'node:events';

import { AGCCTL, assertNoSanitizerReport, until } from './agc.js';

export function onTerminal(home, ...args) {
  const command = `stty cols 100; exec ${[AGCCTL, ...args].map((word) => `'${word}'`).join(' ')}`;
  const child = spawn('script', ['-qec', command, '/dev/null'], { env: home.env, cwd: home.user });
  const closed = once(child, 'close');
  const terminal = {
    screen: '',
    seen: 0,

    // Waits for text that has not been waited for yet, and gives all up to its end.
    async shows(pattern) {
      const unseen = () => terminal.screen.slice(terminal.seen);
      const found = await until(() => unseen().match(pattern), `${pattern} on the terminal`);
      const text = unseen().slice(0, found.index + found[0].length);
      terminal.seen += text.length;
      return text;
    },

    async answer(pattern, keys) {
      const text = await terminal.shows(pattern);
      child.stdin.write(keys);
      return text;
    },

    hasEnded: () => child.exitCode !== null,

    async status() {
      const [status] = await closed;
      assertNoSanitizerReport(terminal.screen);
      return status;
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => {
    terminal.screen += text.replaceAll('\r\n', '\n');
  });
  home.cleanups.push(() => (child.kill(), closed));
  return terminal;
}

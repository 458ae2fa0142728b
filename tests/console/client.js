// Runs agcctl web, and speaks to its API as a page does.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';

import { AGCCTL, PASSPHRASE, assertNoSanitizerReport, until } from '../support/agc.js';

export async function startConsole(home, ...args) {
  const child = spawn(AGCCTL, ['web', '--listen', '127.0.0.1:0', ...args], { env: home.env });
  const web = { child, stdout: '', stderr: '', exited: once(child, 'close') };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (web[name] += text));
  home.cleanups.push(async () => {
    child.kill();
    const ending = await web.exited;
    assertNoSanitizerReport(web.stderr);
    assert.deepEqual(ending, [0, null], web.stderr);
  });
  await until(() => web.stdout.endsWith('\n') || assert.equal(child.exitCode, null, web.stderr));
  return Object.assign(web, { url: web.stdout.trim() });
}

export async function addApprover(home, name, role) {
  await home.signed('approver', 'add', name, '--role', role, '--approver', 'owner',
    '--new-passphrase-file', home.passphraseFile);
}

export class Visitor {
  cookies = new Map();
  token = '';

  constructor({ url }) {
    this.url = url;
  }

  send(route, fields = {}, headers = {}) {
    return fetch(`${this.url}/api/${route}`, {
      method: 'POST',
      body: typeof fields === 'string' ? fields : JSON.stringify(fields),
      headers: {
        'Content-Type': 'application/json',
        'X-CSRF-Token': this.token,
        Cookie: [...this.cookies].map((pair) => pair.join('=')).join('; '),
        ...headers,
      },
    });
  }

  async post(...request) {
    const response = await this.send(...request);
    const { status, headers } = response;
    for (const line of headers.getSetCookie()) this.cookies.set(...line.split(';')[0].split('='));
    return { status, headers, body: await response.json() };
  }

  async status(...request) {
    return (await this.post(...request)).status;
  }

  // For a request that must succeed.
  async get(route, fields) {
    const { status, body } = await this.post(route, fields);
    assert.equal(status, 200, `${route}: ${body.detail}`);
    return body;
  }

  async signIn(name = 'owner') {
    this.token = (await this.get('sign-in', { name, passphrase: PASSPHRASE })).token;
    return this;
  }

  // The states that are streamed collect in all; ended settles when the stream does.
  async follow() {
    const { body } = await this.send('events');
    const all = [];
    const read = async (rest = '') => {
      for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
        const events = (rest + chunk).split('\n\n');
        rest = events.pop();
        all.push(...events.filter((one) => one[0] === 'd').map((one) => JSON.parse(one.slice(6))));
      }
    };
    const ended = read().catch(() => {});
    return { ended, next: (test) => until(() => all.length && test(all.at(-1)) && all.at(-1)) };
  }
}

// Gemini CLI, with the test in the place of its model.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';

import { AGC, ROOT, assertNoSanitizerReport, until } from '../support/agc.js';

const GEMINI = path.join(ROOT, 'tests/host/node_modules/.bin/gemini');
const MODEL = 'gemini-2.5-flash'; // with none named, the host first asks a model to choose one
const PREFIX = 'mcp_governed_';
const LAST_WORDS = 'That is all.';

const settings = (args) => ({
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
  // Trusted, so that the host asks nothing itself and every refusal is agc's.
  mcpServers: { governed: { command: AGC, args, trust: true } },
});

export class Gemini {
  output = '';
  #turns = [];
  #turn;

  // Starts the host with one server, agc with these arguments, and waits for its first prompt.
  async start(home, cwd, args, more = {}) {
    const url = await this.#listen(home);
    home.file('.gemini/settings.json', JSON.stringify({ ...settings(args), ...more }));
    const env = {
      ...home.env,
      TMPDIR: home.user,
      GEMINI_API_KEY: 'unused',
      GOOGLE_GEMINI_BASE_URL: url,
      METADATA_SERVER_DETECTION: 'none',
      GEMINI_CLI_NO_RELAUNCH: 'true', // one process, so that a signal reaches agc's parent
    };
    const yolo = more.hooks ? ['--yolo'] : []; // or it has no shell when nobody can be asked
    this.child = spawn(GEMINI, ['--model', MODEL, '--prompt', 'Tidy my notes.', ...yolo], {
      cwd, env, stdio: ['ignore', 'pipe', 'pipe'],
    });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => (this.output += text));
    }
    this.ended = once(this.child, 'close');
    home.cleanups.push(() => this.kill());
    await this.#nextTurn();
    return this;
  }

  // The declarations that the model is shown, by the names that agc gave them.
  get tools() {
    const declared = this.#turn.body.tools.flatMap((tool) => tool.functionDeclarations);
    return new Map(declared.filter(({ name }) => name.startsWith(PREFIX))
      .map((tool) => [tool.name.slice(PREFIX.length), tool]));
  }

  // The model calls a tool, and is then shown {output} or {error}.
  call(tool, args) {
    return this.callOwn(PREFIX + tool, args);
  }

  async callOwn(name, args) {
    this.#say({ functionCall: { name, args } });
    const { contents } = await this.#nextTurn();
    return contents.at(-1).parts.find((part) => part.functionResponse).functionResponse.response;
  }

  async finish() {
    this.#say({ text: LAST_WORDS });
    assert.deepEqual(await this.ended, [0, null], this.output);
    assert.ok(this.output.includes(LAST_WORDS), this.output);
    assertNoSanitizerReport(this.output);
  }

  kill() {
    this.child.kill('SIGKILL');
    return this.ended;
  }

  async #listen(home) {
    const server = http.createServer(async (request, response) => {
      this.#turns.push({ url: request.url, body: await json(request), response });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    home.cleanups.push(() => (server.close(), server.closeAllConnections()));
    return `http://127.0.0.1:${server.address().port}`;
  }

  async #nextTurn() {
    const hasEnded = () => this.child.exitCode !== null || this.child.signalCode;
    await until(() => this.#turns.length || hasEnded(), 'the host to ask its model', 90_000);
    this.#turn = this.#turns.shift() ?? assert.fail(`the host ended: ${this.output}`);
    assert.equal(this.#turn.url, `/v1beta/models/${MODEL}:streamGenerateContent?alt=sse`);
    return this.#turn.body;
  }

  #say(part) {
    const candidates = [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }];
    this.#turn.response.writeHead(200, { 'Content-Type': 'text/event-stream' })
      .end(`data: ${JSON.stringify({ candidates })}\n\n`);
  }
}

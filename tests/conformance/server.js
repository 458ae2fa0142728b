// Runs the suite's server scenarios against agc serve, and fails unless each required one passes.
// Usage: server.js REVISION
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { pipeline } from 'node:stream';

import { ALLOW_ALL, BUILD, ROOT, makeHome, run } from '../support/agc.js';
import { startGateway } from '../support/gateway.js';

const SUITE = path.join(ROOT, 'tests/node_modules/@modelcontextprotocol/conformance');
const FIXTURE = path.join(ROOT, 'tests/conformance/server-fixture.js');
const REQUIRED_COUNTS = { '2025-11-25': 30, '2026-07-28': 37 };
// These send answers with no requestState, and would like them taken or ignored. agc refuses: it
// passes on only what it asked for, and a retry taken for a new call could run a write twice.
const KNOWN_WARNINGS = [
  'sep-2322-missing-response-rerequests', 'sep-2322-ignore-unexpected-params',
];

const revision = process.argv[2];
const output = path.join(BUILD, 'conformance', `server-${revision}`);

// The suite sends no token. This adds one, and passes on all else as it came, Host included.
function relay(agent, request, response) {
  const headers = [...request.rawHeaders, 'Authorization', agent.headers.Authorization];
  const options = { method: request.method, path: request.url, headers, agent: false };
  const onward = http.request(agent.gateway.url, options, (reply) => {
    response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
    pipeline(reply, response, () => {});
  });
  request.pipe(onward).on('error', () => response.destroy());
  response.on('close', () => onward.destroy());
}

async function runSuite(home) {
  const front = http.createServer().listen(0, '127.0.0.1');
  await once(front, 'listening');
  home.cleanups.push(() => (front.close(), front.closeAllConnections()));
  const origin = `http://127.0.0.1:${front.address().port}`;
  const agent = await (await startGateway(home, '--origin', origin)).agent();
  front.on('request', (request, response) => relay(agent, request, response));

  fs.rmSync(output, { recursive: true, force: true });
  const { status, stdout, stderr } = await run(process.execPath, [
    path.join(SUITE, 'dist/index.js'), 'server', '--url', `${origin}/mcp`,
    '--requirements', revision, '--output-dir', output,
  ], { detached: false });
  fs.writeFileSync(`${output}.log`, stdout + stderr + agent.gateway.stderr);
  return status;
}

function requiredScenarios() {
  const list = fs.readFileSync(path.join(SUITE, 'requirements', `${revision}.yaml`), 'utf8');
  return /^server:\n((?: {2}- .*\n)+)/m.exec(list)[1].match(/\S+$/gm);
}

// A scenario that gave up before it checked anything has not passed.
function passed(scenario) {
  const folder = fs.readdirSync(output)
    .find((name) => RegExp(`^server-${scenario}-\\d{4}-`).test(name));
  if (!folder) return false;
  const checks = JSON.parse(fs.readFileSync(path.join(output, folder, 'checks.json')));
  const remarks = checks.filter(({ status }) => status !== 'SUCCESS' && status !== 'INFO');
  for (const { status, id, errorMessage } of remarks) {
    console.log(`${status} ${scenario}:${id}: ${errorMessage}`);
  }
  return checks.some(({ status }) => status === 'SUCCESS')
    && remarks.every(({ status, id }) => status === 'WARNING' && KNOWN_WARNINGS.includes(id));
}

let cleanUp;
const home = await makeHome({ after: (step) => (cleanUp = step) }, {
  servers: { fixture: { command: [process.execPath, FIXTURE, revision] } }, ...ALLOW_ALL,
});
const status = await runSuite(home).finally(cleanUp);
const count = requiredScenarios().filter(passed).length;
const required = REQUIRED_COUNTS[revision];
console.log(`${revision}: ${count} of ${required} server scenarios passed; see ${output}.log`);
process.exitCode = status === 0 && count === required ? 0 : 1;

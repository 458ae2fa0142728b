// The client that the conformance suite starts: a host, and a person who signs in when told to,
// in front of agc. Everything that the suite's server sees comes from agc and agcctl.
import path from 'node:path';

import { ALLOW_ALL, ROOT, makeHome } from '../support/agc.js';

const MAX_SIGN_INS = 3;
const CLIENT_DOCUMENT = 'https://conformance-test.local/client-metadata.json';

const url = process.argv.at(-1);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const revision = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION ?? '2025-11-25';
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const capabilities = { elicitation: {}, roots: {}, sampling: {} };
const _meta = revision < '2026' ? undefined : {
  'io.modelcontextprotocol/protocolVersion': revision,
  'io.modelcontextprotocol/clientCapabilities': capabilities,
  'io.modelcontextprotocol/clientInfo': { name: 'driver', version: '1' },
};

function clientSettings(home) {
  if (scenario === 'auth/basic-cimd') return { client_id: CLIENT_DOCUMENT };
  if (!context.client_id || !context.client_secret) return undefined;
  const client_secret_file = home.file('secret', context.client_secret);
  return { client_id: context.client_id, client_secret_file };
}

// A form is filled in by the host, which is not what is being tested.
function fillIn({ requestedSchema }) {
  const fields = Object.entries(requestedSchema?.properties ?? {});
  const values = fields.map(([name, field]) => [name, field.default ?? true]);
  return { action: 'accept', content: Object.fromEntries(values) };
}

class Driver {
  signIns = 0;

  constructor(home) {
    this.home = home;
    this.host = home.start(['--server', 'suite']);
  }

  async answerRequests() {
    for (const seen = new Set(); ;) {
      const asked = await this.host.next((one) => one.method && 'id' in one && !seen.has(one));
      seen.add(asked);
      this.host.send({ id: asked.id, result: fillIn(asked.params) });
    }
  }

  async ask(method, params = {}) {
    const reply = await this.host.request(method, { ...params, _meta });
    if (reply.line.includes('agcctl login suite') && this.signIns++ < MAX_SIGN_INS) {
      await this.home.signed('login', 'suite');
      return this.ask(method, params);
    }
    if (reply.error || reply.result.isError) throw new Error(`${method}: ${reply.line}`);
    return reply.result;
  }

  async call(name, args, meanwhile) {
    const call = { name, arguments: args };
    let result = await this.ask('tools/call', call);
    while (result.resultType === 'input_required') {
      await meanwhile?.();
      const inputResponses = Object.fromEntries(Object.entries(result.inputRequests ?? {})
        .map(([key, { params }]) => [key, fillIn(params)]));
      const { requestState } = result;
      result = await this.ask('tools/call', { ...call, inputResponses, requestState });
    }
  }

  async callEach(tools) {
    for (const { name, inputSchema } of tools) {
      const sample = ({ type }) => ({ string: 'a', boolean: true }[type] ?? 2);
      const fields = Object.entries(inputSchema.properties ?? {});
      await this.call(name, Object.fromEntries(fields.map(([key, one]) => [key, sample(one)])));
    }
  }

  async run() {
    this.answerRequests().catch(() => {});
    if (!_meta) await this.host.open(capabilities, revision);
    const { tools } = await this.ask('tools/list');
    await (SCRIPTS[scenario] ?? ((driver) => driver.callEach(tools)))(this, tools);
  }
}

const SCRIPTS = {
  'json-schema-ref-no-deref'() {},
  'json-schema-2020-12-preservation'(driver, tools) {
    const { inputSchema } = tools.find(({ name }) => name !== 'json_schema_echo');
    return driver.call('json_schema_echo', { schema: inputSchema });
  },
  async 'http-custom-headers'(driver) {
    for (const call of context.toolCalls) await driver.call(call.name, call.arguments);
  },
  async 'http-standard-headers'(driver, tools) {
    await driver.callEach(tools);
    const { resources } = await driver.ask('resources/list');
    await driver.ask('resources/read', { uri: resources[0].uri });
    const { prompts } = await driver.ask('prompts/list');
    await driver.ask('prompts/get', { name: prompts[0].name });
  },
  async 'sep-2322-client-request-state'(driver) {
    await driver.call('test_mrtr_echo_state', {}, () => driver.call('test_mrtr_unrelated', {}));
    await driver.call('test_mrtr_no_state', {});
    await driver.call('test_mrtr_no_result_type', {});
  },
};

let cleanUp;
const home = await makeHome({ after: (step) => (cleanUp = step) }, (scratch) => ({
  servers: { suite: { url, oauth: clientSettings(scratch) } }, ...ALLOW_ALL,
}));
home.env.BROWSER = `${process.execPath} ${path.join(ROOT, 'tests/support/browser.js')}`;
const driver = new Driver(home);
try {
  await driver.run();
} finally {
  await cleanUp();
  process.stderr.write(driver.host.stderr);
}

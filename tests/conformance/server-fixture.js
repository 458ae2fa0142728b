// The stdio server that stands behind agc in the suite's server scenarios.
// Usage: server-fixture.js REVISION. It speaks that revision alone.
import readline from 'node:readline';

import { ARGUMENTS, PROMPTS, RESOURCES, TEMPLATE, TOOLS, fromTemplate } from './server-offers.js';

const revision = process.argv[2];
const isModern = revision >= '2026';
const META = 'io.modelcontextprotocol/';
const CAPABILITIES = {
  tools: { listChanged: true }, prompts: { listChanged: true }, resources: { subscribe: true },
  logging: {}, completions: {},
};
const INFO = { name: 'conformance-fixture', version: '1' };

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const notify = (name, params) => send({ method: `notifications/${name}`, params });
const tagged = (id) => ({ _meta: { [`${META}subscriptionId`]: id } });
const fail = (code, message, data) => { throw { error: { code, message, data } }; };

const awaited = [];
const listeners = new Map();
let hostCapabilities;

class Call {
  constructor(params) {
    this.params = params;
    this.meta = params._meta ?? {};
    this.capabilities = this.meta[`${META}clientCapabilities`] ?? hostCapabilities;
    this.answers = { ...JSON.parse(params.requestState ?? '{}'), ...params.inputResponses };
  }

  // In the modern revision this ends the round, and the handler runs anew with the answers.
  async ask(requests) {
    const open = Object.entries(requests).filter(([key]) => !this.answers[key]);
    for (const [, { method }] of open) {
      const [needed] = method.split('/');
      if (this.capabilities[needed]) continue;
      fail(-32021, `This needs ${needed}.`, { requiredCapabilities: { [needed]: {} } });
    }
    if (isModern && open.length) {
      const inputRequests = Object.fromEntries(open);
      const requestState = JSON.stringify(this.answers);
      throw { result: { resultType: 'input_required', inputRequests, requestState } };
    }
    for (const [key, request] of open) {
      this.answers[key] = await new Promise((resolve) => {
        send({ id: awaited.push(resolve) - 1, ...request });
      });
    }
    return this.answers;
  }

  // Even if no level was asked for, since it is agc that must then keep it from the host.
  log(data) {
    notify('message', { level: 'info', data });
  }

  progress(progress, total) {
    const { progressToken } = this.meta;
    if (progressToken !== undefined) notify('progress', { progressToken, progress, total });
  }

  announce(kind) {
    if (!isModern) notify(`${kind}/list_changed`);
    for (const [id, filter] of listeners) {
      if (filter[`${kind}ListChanged`]) notify(`${kind}/list_changed`, tagged(id));
    }
  }
}

function run(table, params) {
  const handler = table[params.name] ?? fail(-32602, 'Nothing has that name.');
  return handler(params.arguments ?? {}, new Call(params));
}

const cacheable = (result) => (isModern ? { ...result, ttlMs: 0, cacheScope: 'public' } : result);
const described = (name) => ({ name, description: `For the scenario that names ${name}.` });

const describeTool = (name) => ({
  ...described(name), inputSchema: { type: 'object', properties: ARGUMENTS[name] ?? {} },
});

const describePrompt = (name) => ({
  ...described(name),
  arguments: Object.keys(ARGUMENTS[name] ?? {}).map((key) => ({ name: key, required: true })),
});

const LEGACY_METHODS = {
  initialize({ capabilities }) {
    hostCapabilities = capabilities;
    return { protocolVersion: revision, capabilities: CAPABILITIES, serverInfo: INFO };
  },
  'logging/setLevel': () => ({}),
  'resources/subscribe': () => ({}),
  'resources/unsubscribe': () => ({}),
};

const MODERN_METHODS = {
  'server/discover': () => cacheable({
    supportedVersions: [revision], capabilities: CAPABILITIES,
    _meta: { [`${META}serverInfo`]: INFO },
  }),
  'subscriptions/listen'({ notifications }, id) {
    listeners.set(id, notifications);
    notify('subscriptions/acknowledged', { notifications, ...tagged(id) });
    return new Promise(() => {});
  },
};

const METHODS = {
  ...(isModern ? MODERN_METHODS : LEGACY_METHODS),
  'tools/list': () => cacheable({ tools: Object.keys(TOOLS).map(describeTool) }),
  async 'tools/call'(params) {
    const outcome = await run(TOOLS, params);
    return Array.isArray(outcome) ? { content: outcome } : outcome;
  },
  'prompts/list': () => cacheable({ prompts: Object.keys(PROMPTS).map(describePrompt) }),
  'prompts/get': async (params) => ({
    messages: (await run(PROMPTS, params)).map((content) => ({ role: 'user', content })),
  }),
  'resources/list': () => cacheable({
    resources: Object.keys(RESOURCES).map((uri) => ({ uri, ...described(uri) })),
  }),
  'resources/templates/list': () => cacheable({
    resourceTemplates: [{ uriTemplate: TEMPLATE, ...described(TEMPLATE) }],
  }),
  'resources/read'({ uri }) {
    const content = RESOURCES[uri] ?? fromTemplate(uri)
      ?? fail(isModern ? -32602 : -32002, 'There is no such resource.', { uri });
    return cacheable({ contents: [{ uri, ...content }] });
  },
  'completion/complete': ({ argument }) => ({ completion: { values: [`${argument.value}t`] } }),
};

async function receive(line) {
  const { id, method, params = {}, result, error } = JSON.parse(line);
  if (!method) return awaited[id](result ?? error);
  if (method === 'notifications/cancelled') listeners.delete(params.requestId);
  if (id === undefined) return;
  try {
    const answer = await (METHODS[method] ?? fail(-32601, 'There is no such method.'))(params, id);
    send({ id, result: isModern ? { resultType: 'complete', ...answer } : answer });
  } catch (early) {
    if (early instanceof Error) throw early;
    send({ id, ...early });
  }
}

readline.createInterface(process.stdin).on('line', receive);

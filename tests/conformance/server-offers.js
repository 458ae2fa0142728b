// The tools, prompts and resources that the suite's server scenarios look for by name.
// Each handler gets the arguments and a Call from server-fixture.js.
import { setTimeout as sleep } from 'node:timers/promises';

const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==';
const WAV = 'UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=';
const STEP_MS = 50;

const text = (value) => ({ type: 'text', text: value });
const image = { type: 'image', mimeType: 'image/png', data: PNG };
const embedded = (uri) => ({
  type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'Embedded text.' },
});
const object = (properties) => ({ type: 'object', properties });
const string = { type: 'string' };

const form = (properties, message = 'Please fill this in.') => ({
  method: 'elicitation/create', params: { message, requestedSchema: object(properties) },
});
const sample = (prompt) => ({
  method: 'sampling/createMessage',
  params: { messages: [{ role: 'user', content: text(prompt) }], maxTokens: 100 },
});
const roots = { method: 'roots/list', params: {} };
const nameForm = form({ name: string });

const asking = (requests) => async (_, call) => [text(JSON.stringify(await call.ask(requests)))];

async function inSteps(values, step) {
  for (const value of values) {
    step(value);
    await sleep(STEP_MS);
  }
  return [text('Done.')];
}

const logging = (_, call) => inSteps(['started', 'working', 'finished'], (data) => call.log(data));

// One that was there from the start comes and goes, since agc hides a new tool until accepted.
function toggle(kind, table) {
  const occasional = table.occasional;
  return (_, call) => {
    if (table.occasional) delete table.occasional;
    else table.occasional = occasional;
    call.announce(kind);
    return [text('Changed.')];
  };
}

const choices = ['one', 'two', 'three'];
const titled = choices.map((choice) => ({ const: choice, title: choice.toUpperCase() }));

export const PROMPTS = {
  occasional: () => [text('Now and then.')],
  test_simple_prompt: () => [text('A prompt.')],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`The arguments are ${arg1} and ${arg2}.`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text('Read.')],
  test_prompt_with_image: () => [image, text('Look at it.')],
  test_input_required_result_prompt: asking({ user_context: form({ context: string }) }),
};

export const TOOLS = {
  occasional: () => [text('Now and then.')],
  routed: ({ zone }) => [text(`In ${zone}.`)],
  test_simple_text: () => [text('Plain text.')],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: 'audio', mimeType: 'audio/wav', data: WAV }],
  test_embedded_resource: () => [embedded('test://embedded-resource')],
  test_multiple_content_types: () => [text('Three kinds.'), image, embedded('test://mixed')],
  test_error_handling: () => ({ isError: true, content: [text('This tool always fails.')] }),
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: (_, call) => inSteps([0, 50, 100], (done) => call.progress(done, 100)),
  test_sampling: ({ prompt }, call) => asking({ reply: sample(prompt) })({}, call),
  test_elicitation: ({ message }, call) =>
    asking({ person: form({ username: string, email: string }, message) })({}, call),
  test_elicitation_sep1034_defaults: asking({
    person: form({
      name: { ...string, default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { ...string, enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asking({
    choices: form({
      untitledSingle: { ...string, enum: choices },
      titledSingle: { ...string, oneOf: titled },
      legacyEnum: { ...string, enum: choices, enumNames: titled.map(({ title }) => title) },
      untitledMulti: { type: 'array', items: { ...string, enum: choices } },
      titledMulti: { type: 'array', items: { anyOf: titled } },
    }),
  }),
  test_missing_capability: asking({ reply: sample('Anything?') }),
  test_streaming_elicitation: asking({ user_name: nameForm }),
  test_input_required_result_elicitation: asking({ user_name: nameForm }),
  test_input_required_result_sampling: asking({ capital_question: sample('Name a capital.') }),
  test_input_required_result_list_roots: asking({ client_roots: roots }),
  test_input_required_result_tampered_state: asking({ user_name: nameForm }),
  test_input_required_result_multiple_inputs: asking({
    user_name: nameForm, greeting: sample('Greet me.'), client_roots: roots,
  }),
  async test_input_required_result_request_state(_, call) {
    await call.ask({ confirm: form({ ok: { type: 'boolean' } }) });
    return [text(call.params.requestState ? 'state-ok' : 'The state was lost.')];
  },
  async test_input_required_result_multi_round(_, call) {
    await call.ask({ step1: nameForm });
    return asking({ step2: form({ color: string }) })({}, call);
  },
  test_input_required_result_capabilities(_, call) {
    const wanted = Object.entries({ elicitation: nameForm, sampling: sample('Anything?'), roots });
    return asking(Object.fromEntries(wanted.filter(([key]) => call.capabilities[key])))({}, call);
  },
};
TOOLS.test_trigger_tool_change = toggle('tools', TOOLS);
TOOLS.test_trigger_prompt_change = toggle('prompts', PROMPTS);

// Of those that take any.
export const ARGUMENTS = {
  routed: { zone: { ...string, 'x-mcp-header': 'Zone' } },
  test_sampling: { prompt: string },
  test_elicitation: { message: string },
  test_prompt_with_arguments: { arg1: string, arg2: string },
  test_prompt_with_embedded_resource: { resourceUri: string },
};

export const RESOURCES = {
  'test://static-text': { mimeType: 'text/plain', text: 'A text.' },
  'test://static-binary': { mimeType: 'image/png', blob: PNG },
  'test://watched-resource': { mimeType: 'text/plain', text: 'It never changes.' },
};

export const TEMPLATE = 'test://template/{id}/data';

export function fromTemplate(uri) {
  const [, id] = /^test:\/\/template\/([^/]+)\/data$/.exec(uri) ?? [];
  return id && { mimeType: 'application/json', text: JSON.stringify({ id }) };
}

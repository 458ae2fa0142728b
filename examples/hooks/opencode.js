// Puts OpenCode's own tools through agc. Copy it to ~/.config/opencode/plugins/agc.js.
import { spawn } from 'node:child_process';

const COMMAND = ['agc', 'hook', 'opencode'];

// Rejects unless agc ran to its end, so that a failure blocks the call.
function consult(event) {
  return new Promise((resolve, reject) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1));
    let stdout = '';
    let stderr = '';
    child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    child.stdin.on('error', () => {}).end(JSON.stringify(event));
    child.on('error', (error) => reject(new Error(`agc could not be started: ${error.message}`)));
    child.on('close', (status) => (
      status === 0 ? resolve(stdout) : reject(new Error(stderr || 'agc was ended'))));
  }).then(JSON.parse);
}

export const Agc = async ({ directory }) => {
  const about = (name, { tool, sessionID, callID }) => ({
    hook_event_name: name, tool_name: tool, session_id: sessionID, tool_use_id: callID,
    cwd: directory,
  });

  return {
    async 'tool.execute.before'(call, { args }) {
      const { decision, reason, input } =
        await consult({ ...about('tool.execute.before', call), tool_input: args });
      if (decision === 'deny') throw new Error(reason);
      Object.assign(args, input);
    },

    // OpenCode keeps the original if this throws, so a failure must overwrite it.
    async 'tool.execute.after'(call, output) {
      const event = { ...about('tool.execute.after', call), tool_input: call.args };
      const { result } = await consult({ ...event, tool_response: output })
        .catch(({ message: text }) => ({
          result: { output: text, metadata: {}, content: [{ type: 'text', text }] },
        }));
      Object.assign(output, result);
    },
  };
};

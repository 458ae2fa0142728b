// The home's state, as the console streams it. A browser allows a site few connections, so one tab
// listens and tells the others.
import { post } from './api.js';

const RETRY = 1000;

export const live = {
  /** @type {State} */
  state: {
    home: '', policy: '', policy_state: '', audit_mode: '', stopped: [], pending: 0, deeds: -1,
    applied_by: '', applied_at: '', requests: [], operations: [], updates: [],
  },
  isListener: false,
};

/** @param {AbortSignal} signal @param {(state: Partial<State>) => void} tell */
async function readEvents(signal, tell) {
  const { body } = await post('events', {}, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk; (chunk = await reader?.read()) && !chunk.done;) {
    const events = (rest + chunk.value).split('\n\n');
    rest = events.pop() ?? '';
    const last = events.findLast((event) => event.startsWith('data: '));
    if (last) tell(JSON.parse(last.slice('data: '.length)));
  }
}

/** @param {AbortSignal} signal @param {(before: State) => void} onState */
export function follow(signal, onState) {
  const tabs = new BroadcastChannel('state');
  /** @param {Partial<State>} news */
  const take = (news) => {
    const before = live.state;
    live.state = { ...before, failure: undefined, ...news };
    onState(before);
  };
  /** @param {Partial<State>} news */
  const tell = (news) => {
    if (signal.aborted) return;
    take(news);
    tabs.postMessage(live.state);
  };
  const listen = async () => {
    live.isListener = true;
    while (!signal.aborted) {
      await readEvents(signal, tell).catch((error) => tell({ failure: error.message }));
      await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
    live.isListener = false;
  };
  tabs.onmessage = ({ data }) => {
    if (data) take(data);
    else if (live.isListener && live.state.deeds >= 0) tabs.postMessage(live.state);
  };
  tabs.postMessage(null);
  signal.addEventListener('abort', () => tabs.close());
  if (navigator.locks) navigator.locks.request('events', { signal }, listen).catch(() => {});
  else listen();
}

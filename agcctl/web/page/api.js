// The session, and requests within it. The token is kept where other ports cannot read it.

const TOUCH_EVERY = 60_000;

export const session = {
  /** @type {Person | null} */
  person: null,
  /** How far the console's clock is ahead of this one. */
  skew: 0,
  touched: 0,
  onEnd: () => {},
};

export const isAdmin = () => session.person?.role === 'admin';

/** @param {string} route @param {Fields} fields @param {AbortSignal} [signal] */
export async function post(route, fields, signal) {
  const response = await fetch(`/api/${route}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'X-CSRF-Token': localStorage.token ?? '' },
    body: JSON.stringify(fields),
    signal,
  }).catch(() => {
    throw new Error('the console cannot be reached');
  });
  if (response.ok) return response;
  if (response.status === 401 && session.person) session.onEnd();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `the console answered with status ${response.status}`);
}

/** @param {string} route @param {Fields} fields @returns {Promise<any>} */
export const api = async (route, fields = {}) => (await post(route, fields)).json();

/** @param {Person} person */
export function adopt(person) {
  if (person.token) localStorage.token = person.token;
  const touched = Date.now();
  Object.assign(session, { person, touched, skew: Date.parse(person.now) - touched });
}

/** Tells the console that the person is still here. */
export function touch() {
  if (!session.person || Date.now() - session.touched < TOUCH_EVERY) return;
  session.touched = Date.now();
  api('session').catch(() => {});
}

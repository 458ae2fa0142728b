// Work that must not grow faster than the job. It is counted, or else taken as a ratio of CPU times.
import assert from 'node:assert/strict';
import test from 'node:test';

import { codeOf } from '../support/agc.js';
import { connectDrive } from '../support/drive.js';

test('a decision about one request has no other judged again, and a stop has', async (t) => {
  const policy = { default: 'ask', approvals: { hold: '1m' } };
  const { call, drive, home } = await connectDrive(t, { folders: ['top'] }, { policy, init: true });
  const lookUps = () => drive.requests.filter(({ path }) => path.endsWith('/kept')).length;
  const calls = [];
  drive.addFolder('top');
  for (const id of ['kept', 'approved', 'denied']) {
    drive.add(id, 'top');
    calls.push(call('files.read', { file_id: id }));
    await home.pending(calls.length);
  }
  const [, approved, denied] = await home.pending(3);
  const before = lookUps();
  assert.ok(before > 0);

  await home.json('deny', denied.id);
  assert.equal(codeOf(await calls[2]), 'APPROVAL_DENIED');
  await home.signed('approve', approved.id);
  assert.equal(codeOf(await calls[1]), undefined);
  assert.equal(lookUps(), before);
  await home.json('stop');
  assert.equal(codeOf(await calls[0]), 'STOPPED');
});

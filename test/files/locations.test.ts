import { expect, test, vi } from 'vitest';
import { openAreas, openDestinations } from '../../lib/files/locations.js';
import { openTarget } from '../../lib/targets/open.js';

vi.mock('../../lib/targets/open.js', { spy: true });

test.each([openAreas, openDestinations])("a URL's client gets the call's deadline (%#)", async (open) => {
  const url = 'http://127.0.0.1:1';
  const secret = 'a secret that is long enough for any node';
  vi.mocked(openTarget).mockClear();
  await open(url, { timeoutMs: 300_000, targetOptions: { secret } });
  expect(openTarget).toHaveBeenCalledWith(url, { timeoutMs: 300_000, secret });
});

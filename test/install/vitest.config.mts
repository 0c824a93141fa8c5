import { defineConfig } from 'vitest/config';

// Apart from the other tests: these need the registry, and packing rebuilds dist/.
export default defineConfig({
  test: {
    include: ['test/install/*.test.ts'],
    globalSetup: 'test/install/pack.ts',
    fileParallelism: false,
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});

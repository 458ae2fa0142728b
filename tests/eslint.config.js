import js from '@eslint/js';
import globals from 'globals';

const PAGE = 'agcctl/web/page/*.js';

export default [
  { ignores: ['build*/'] },
  js.configs.recommended,
  { ignores: [PAGE], languageOptions: { globals: globals.node } },
  { files: [PAGE, 'tests/console/*.js'], languageOptions: { globals: globals.browser } },
  {
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', { code: 100, ignoreUrls: true }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
];

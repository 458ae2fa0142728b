import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build*/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', { code: 100, ignoreUrls: true }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
];

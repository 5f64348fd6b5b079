// For the console's script, which runs in a browser. tsc checks its names against the DOM's.
import js from '@eslint/js';

export default [js.configs.recommended, { rules: { 'no-undef': 'off' } }];

// Stops a deploy that would drop a setting of the stack, or leave the web function without its cap.
// Standard input is what `scripts/deployed_stack.py` prints.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type DeployedStack, deployedSettings, describeReversions, reversions } from '../lib/deployed-settings';
import { namesIn, readSettings, SettingsError } from '../lib/settings';
import { fitWebConcurrency } from '../lib/web-concurrency';
import { reportingMistakes } from './mistakes';

const text = { type: 'string', default: '' } as const;
const { values } = parseArgs({ options: { stack: text, settings: text, reservable: text, reset: text } });

reportingMistakes(() => {
  const next = readSettings(values.settings);
  if (values.reservable) next.webConcurrency = fitWebConcurrency(next.webConcurrency, Number(values.reservable));

  const stack = JSON.parse(readFileSync(0, 'utf8')) as DeployedStack | null;
  if (!stack) return;
  const meant = [...namesIn(values.settings), ...values.reset.split(/[\s,]+/)];
  const found = reversions(deployedSettings(values.stack, stack), next, meant);
  if (found.length > 0) {
    throw new SettingsError(describeReversions(values.stack, values.settings || `infra/stacks/${values.stack}.json`, found));
  }
});

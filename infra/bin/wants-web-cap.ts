// Checks a settings file, and prints whether `make deploy` has to look up the account's Lambda quota for it.
import { readSettings } from '../lib/settings';
import { wantsWebCap } from '../lib/web-concurrency';
import { reportingMistakes } from './mistakes';

reportingMistakes(() => {
  console.log(wantsWebCap(readSettings(process.argv[2])) ? 'yes' : 'no');
});

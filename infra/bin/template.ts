// Prints the template of `make dist`. Its arguments: the architecture, and each bundle as <function>=<file name>.
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { PortableStack } from '../lib/portable-stack';
import { mirrorSettings } from '../lib/settings';

const [given, ...pairs] = process.argv.slice(2);
const { architecture } = mirrorSettings.parse({ architecture: given });
const bundles = Object.fromEntries(pairs.map((pair) => pair.split('=') as [string, string]));
const stack = new PortableStack(new App(), 'listings-mirror', { architecture, bundles });
console.log(JSON.stringify(Template.fromStack(stack).toJSON(), undefined, 1));

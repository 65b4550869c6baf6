// Registers tfjs-core's own tests on tfjs-node's back end. esbuild bundles it for jasmine.
require('@tensorflow/tfjs-node');
require('@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops');
require('@tensorflow/tfjs-core/dist/register_all_gradients');
require('@tensorflow/tfjs-core/dist/jasmine_util').setTestEnvs([
  {name: 'test-tensorflow', backendName: 'tensorflow', flags: {}, isDataSync: true},
]);
require('@tensorflow/tfjs-core/dist/tests');

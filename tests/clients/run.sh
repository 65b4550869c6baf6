#!/usr/bin/env bash
# Runs the C API's tests and tfjs-node's on Weir's libtensorflow and on the real one. See ./dev clients.
# Usage: run.sh WORK_FOLDER REAL_LIBRARY_FOLDER [JASMINE_ARGUMENT...]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$1 real=$2
mkdir -p "$work"
cd "$work"

[[ -x node_modules/.bin/esbuild ]] || npm install --prefix . --ignore-scripts --no-audit --no-fund \
  @tensorflow/tfjs-node@4.22.0 jasmine@5 esbuild@0.25
client=node_modules/@tensorflow/tfjs-node
mkdir -p $client/lib/napi-v8
node_headers=$(dirname "$(realpath "$(command -v node)")")/../include/node
for source in $client/binding/*.cc; do
  ccache c++ -std=c++17 -fPIC -c "$source" -I"$node_headers" -I"$root/src/tf_api/include" \
    -DNAPI_VERSION=8 -DNODE_GYP_MODULE_NAME=tfjs_binding
done
cp "$root/tests/clients/tfjs_core.js" .
node_modules/.bin/esbuild tfjs_core.js --bundle --platform=node --ignore-annotations --log-level=error \
  --external:@tensorflow/tfjs-node --outfile=core_tests.js

# run_on NAME LIBRARY... links the clients to those libraries. The full output goes to NAME.log.
run_on() {
  local link=("${@:2}" "-Wl,-rpath,$(dirname "$2")" -Wl,--allow-shlib-undefined -fuse-ld=mold)
  c++ "$root"/build/tests/CMakeFiles/tf_api_test.dir/tf_api/*.o -lgtest_main -lgtest "${link[@]}" -o c_api_test
  c++ -shared tfjs_*.o "${link[@]}" -o $client/lib/napi-v8/tfjs_binding.node
  echo "On $1: the C API, tfjs-node's binding, tfjs-core ($work/$1.log)"
  {
    ./c_api_test --gtest_brief=1 || true
    node_modules/.bin/jasmine $client/dist/tfjs_binding_test.js || true
    node_modules/.bin/jasmine --random=false core_tests.js "${jasmine_arguments[@]}" || true
  } >"$1.log" 2>&1
  grep -aE '^\[  (PASSED|FAILED)  \]|^[0-9]+ specs' "$1.log"
}

jasmine_arguments=("${@:3}")
run_on weir "$root/build/lib/weir/libtensorflow.so.2"
# With oneDNN, the real library dies partway through tfjs-core.
TF_ENABLE_ONEDNN_OPTS=0 run_on tensorflow "$real"/libtensorflow_{cc,framework}.so.2

#!/usr/bin/env bash
# Install a wheel, then the last commit, with no extras, and use each from outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
PATH="$scratch/venv/bin:$PATH"
pip wheel --quiet --no-deps --wheel-dir . "$checkout"

for source in ./fruitzoo-*.whl "git+file://$checkout"; do
    pip install --quiet "$source"
    python -c 'import importlib.util, sys; sys.exit(importlib.util.find_spec("torch") and "torch was installed")'
    test -f venv/lib/python*/site-packages/fruitzoo_cli/configs/paper/resnet50_maoml.yaml
    python "$checkout/examples/demo.py" --out demo >/dev/null
    fruitzoo grade demo/grader demo/drawn/plum/ripe --format jsonl | grep -c '"label": "ripe"' >/dev/null
    pip uninstall --quiet --yes fruitzoo
    echo "$source grades."
done

#!/usr/bin/env bash
# Install the committed project from a wheel and from a git URL, each in a clean environment
# outside the checkout. With no network, train on the demo and apply the packaged model to it.
# Needs Linux, for unshare.
set -euo pipefail
# It could lend the clean environments a module that the package lacks.
unset PYTHONPATH
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$checkout" source
python -m build --outdir dist source >/dev/null

# The model and the atlases may only be passed on with their terms, which the READMEs hold.
python -m zipfile --extract dist/*.whl wheel
diff --recursive source/bids_idgcn/data wheel/bids_idgcn/data
for file in wheel/bids_idgcn/data/{abide-asd/model.safetensors,*CC200_dseg.nii.gz}; do
  test -s "$file" || { echo "error: The wheel lacks ${file#wheel/}." >&2 && exit 1; }
done
for file in wheel/bids_idgcn/data/{,abide-asd/}README.md wheel/*.dist-info/METADATA; do
  grep --quiet BY-NC-SA "$file" || { echo "error: ${file#wheel/} lacks the terms." >&2 && exit 1; }
done
echo "Passed: the wheel holds the model, the atlases and their terms"

for package in dist/*.whl "git+file://$checkout"; do
  rm -rf env demo
  python -m venv env
  env/bin/pip install --quiet --constraint source/constraints.txt "$package"
  offline=(unshare --net --map-root-user)
  "${offline[@]}" env/bin/bids-idgcn-data demo demo/study
  "${offline[@]}" env/bin/bids-idgcn demo/study demo/out participant
  "${offline[@]}" env/bin/bids-idgcn demo/study demo/out group
  test -s demo/out/group/default/report.html
  "${offline[@]}" env/bin/bids-idgcn demo/study demo/out group --model abide-asd
  test -s demo/out/group/applied/report.html
  test -s demo/out/group/applied/desc-applied_predictions.tsv
  echo "Passed: $package"
done

#!/usr/bin/env bash
# Build both images, and in each train on the demo and apply the packaged model, under the strictest
# settings. `make containers` runs this; docs/docker.md lists the variables.
set -euo pipefail
cd "$(dirname "$0")/../.."

variant=${TORCH_VARIANT:-cuda}
image=localhost/bids-idgcn:$variant
read -ra checks <<<"${CHECKS:-docker apptainer}"
read -ra storage <<<"${STORAGE_FLAGS:-}"
read -ra build_flags <<<"${BUILD_FLAGS:-}"
read -ra run_flags <<<"${RUN_FLAGS:-}"
build_arguments=(--build-arg "TORCH_VARIANT=$variant")
[ -z "${TORCH_INDEX:-}" ] || build_arguments+=(--build-arg "TORCH_INDEX=$TORCH_INDEX")

work=$(mktemp -d)
chmod 755 "$work"
trap 'as_storage_owner rm -rf "$work"' EXIT

# Rootless podman maps user ids, so their files are reached from inside its namespace.
as_storage_owner() {
  if [ "$(id -u)" = 0 ]; then "$@"; else podman "${storage[@]}" unshare "$@"; fi
}

as_ordinary_user() {
  if [ "$(id -u)" != 0 ]; then
    "$@"
  else
    setpriv --reuid nobody --regid nogroup --clear-groups \
      env -u TMPDIR "HOME=$work/apptainer" "APPTAINER_TMPDIR=$work/apptainer" "$@"
  fi
}

folder() {
  as_storage_owner install -d -o "$1" -g "$1" "$work/$2"
}

locked_down() {
  podman "${storage[@]}" run --rm --read-only --network none "${run_flags[@]}" "$@"
}

# expect_results FOLDER OWNER [ANALYSIS]
expect_results() {
  local label=${3:-default} strangers
  local analysis=$1/group/$label
  [[ -s $analysis/report.html && -s $analysis/desc-${label}_predictions.tsv ]] ||
    { echo "error: $analysis lacks the report or the predictions." >&2 && exit 1; }
  cut -f 7 "$analysis/desc-${label}_predictions.tsv" | grep '^0\.' >/dev/null ||
    { echo "error: $analysis holds no probability." >&2 && exit 1; }
  strangers=$(as_storage_owner find "$1" ! -uid "$2")
  [ -z "$strangers" ] || { echo "error: Not owned by user $2: $strangers" >&2 && exit 1; }
}

check_docker() {
  buildah "${storage[@]}" build --layers --format docker "${build_flags[@]}" "${build_arguments[@]}" \
    ${BASE_IMAGE:+--build-arg "BASE_IMAGE=$BASE_IMAGE"} --tag "$image" .

  folder 1234 study && folder 1234 out && folder 0 empty
  locked_down --user 1234:1234 -v "$work/study:/data" --entrypoint bids-idgcn-data "$image" demo /data
  # Docker's --read-only covers the temporary folders too; podman's does not.
  local demo=(-v "$work/empty:/tmp:ro" -v "$work/empty:/var/tmp:ro" -v "$work/study:/data:ro")
  locked_down --user 1234:1234 "${demo[@]}" -v "$work/out:/out" "$image" /data /out group
  expect_results "$work/out" 1234
  locked_down --user 1234:1234 "${demo[@]}" -v "$work/out:/out" "$image" /data /out group --model abide-asd
  expect_results "$work/out" 1234 applied

  # Without --user, the results go to the folder's owner. Docker gives a new folder to root.
  for owner in 0 4321; do
    folder "$owner" "out-$owner"
    locked_down "${demo[@]}" -v "$work/out-$owner:/out" "$image" /data /out group --cv none --epochs 1
    expect_results "$work/out-$owner" "$owner"
  done
  summary+=("$(podman "${storage[@]}" images --format '{{.Size}}' "$image") $image")
}

check_apptainer() {
  local home=$work/apptainer base=() owner=0
  local sif=$home/bids-idgcn.sif
  mkdir -p "$home/checkout" "$home/study" "$home/out"
  cp -r Singularity.def bids_idgcn constraints.txt LICENSE pyproject.toml README.md scripts "$home/checkout"
  if [ -n "${BASE_IMAGE:-}" ]; then
    podman "${storage[@]}" image exists "$BASE_IMAGE" || podman "${storage[@]}" pull "$BASE_IMAGE"
    podman "${storage[@]}" save --quiet --format docker-archive --output "$home/base.tar" "$BASE_IMAGE"
    base=(--build-arg BOOTSTRAP=docker-archive --build-arg "BASE_IMAGE=$home/base.tar")
  fi
  if [ "$(id -u)" = 0 ]; then
    owner=$(id -u nobody)
    chown -R nobody "$home"
  fi

  as_ordinary_user env --chdir "$home/checkout" apptainer build "${build_arguments[@]}" "${base[@]}" \
    --mksquashfs-args "-comp gzip -Xcompression-level 1" "$sif" Singularity.def
  # --unsquash works also where FUSE is closed to ordinary users.
  local contained=(env --chdir "$home" apptainer) flags=(--unsquash --containall)
  as_ordinary_user "${contained[@]}" exec "${flags[@]}" --bind study:/data "$sif" bids-idgcn-data demo /data
  as_ordinary_user "${contained[@]}" run "${flags[@]}" --bind study:/data:ro --bind out:/out "$sif" /data /out group
  expect_results "$home/out" "$owner"
  as_ordinary_user "${contained[@]}" run "${flags[@]}" --bind study:/data:ro --bind out:/out "$sif" \
    /data /out group --model abide-asd
  expect_results "$home/out" "$owner" applied
  summary+=("$(du --si "$sif" | cut -f 1) bids-idgcn.sif ($variant)")
  [ -z "${KEEP_SIF:-}" ] || cp "$sif" "$KEEP_SIF"
}

summary=()
for check in "${checks[@]}"; do
  case $check in
    docker) check_docker ;;
    apptainer) check_apptainer ;;
    *) echo "error: CHECKS holds '$check'; use docker, apptainer or both." >&2 && exit 64 ;;
  esac
done
printf 'The demo and the packaged model ran in: %s\n' "${summary[@]}"

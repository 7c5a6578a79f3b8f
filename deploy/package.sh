#!/usr/bin/env bash
# usage: package.sh [DIR]
# Writes svmcert-VERSION-TARGET.tar.gz and its checksum to DIR (target/dist), and prints its path.
# It builds the binary, unless SVMCERT names one that was built for this machine.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
dist=$(realpath --canonicalize-missing -- "${1:-$root/target/dist}")
if [[ ! ${SVMCERT-} ]]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target"
fi
binary=$(command -v "${SVMCERT:-$root/target/release/svmcert}") || {
  echo "error: SVMCERT names no program" >&2
  exit 2
}
version=$("$binary" --version)
target=$(rustc --print host-tuple)
name=svmcert-${version#svmcert }-$target

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
install -D --strip "$binary" "$work/$name/svmcert"
# Only tracked files, since an access file or a run may lie among them.
git -C "$root" ls-files -z .dockerignore CHANGELOG.md LICENSE README.md deploy docs examples proto/svmcert |
  tar --create --directory "$root" --null --files-from - | tar --extract --directory "$work/$name"
# The crates that are linked in ask for their notices to go with them.
cargo metadata --locked --format-version 1 --filter-platform "$target" --manifest-path "$root/Cargo.toml" |
  jq --raw-output '.packages[] | select(.source) | .manifest_path | rtrimstr("/Cargo.toml")' |
  while read -r crate; do
    find "$crate" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' \
      -exec install -D -m 644 -t "$work/$name/licenses/${crate##*/}" {} +
  done

# The same commit and binary give the same bytes.
mkdir -p "$dist"
tar --create --directory "$work" --sort name --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX \
  --mtime "@$(git -C "$root" log -1 --format=%ct)" "$name" | gzip --best --no-name >"$dist/$name.tar.gz"
(cd "$dist" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$dist/$name.tar.gz"

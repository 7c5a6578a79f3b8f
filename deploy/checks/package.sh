#!/usr/bin/env bash
# The release archive runs the README's job outside the checkout, and the CI example's own steps
# install it and keep a history.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

archive=$("$deploy/package.sh" "my dist")
(cd "my dist" && sha256sum --check --quiet ./*.sha256)
tar --extract --file "$archive"
(cd svmcert-* && ./svmcert verify examples/digits.model --data examples/digits-test.csv \
  --eps 0.02,0.05,0.1 --clip 0,1) >table.log
prints 3 grep --count --line-regexp --fixed-strings --file <(grep '^ *0\.' table.log) svmcert-*/README.md ||
  fail "the README shows another table"

# Runs a step's script as GitHub would.
step() {
  : >"$GITHUB_OUTPUT"
  sed -n "/- name: $1\$/,/^\$/p" "$deploy/ci/github.yml" | sed '1,/run: |/d' | bash -eo pipefail
}
export RUNNER_TEMP=$work GITHUB_PATH=$work/path GITHUB_OUTPUT=$work/output GITHUB_STEP_SUMMARY=$work/summary
export URL=file://${archive// /%20} SHA256
SHA256=$(printf '%064d' 0) && exits 1 step "Install svmcert"
SHA256=$(cut -d ' ' -f 1 "$archive.sha256") && exits 0 step "Install svmcert"
PATH=$(cat path):$PATH

cat >audit.toml <<END
[[check]]
model = "digits.model"
data = "digits-test.csv"
eps = 0.05
limit = 50
max_drop = 0
END
audit() {
  BASELINE=$1 exits "$2" step Audit
  prints "$3" grep --count '^run=' output || fail "after exit code $2, the step's output is: $(cat output)"
  [[ ! -s output ]] || exits 0 step "Remove the samples from the history"
  prints "" find . -path './audit-runs/*' '(' -name '*.npy' -o -name report.html -o -name db ')' ||
    fail "the history holds samples"
}
audit --require-baseline 2 0
audit --accept 0 1
sed -i 's/^gamma .*/gamma 1/' digits.model
audit --require-baseline 1 1
audit --require-baseline 1 1
rm digits.model
audit --require-baseline 2 1

#!/usr/bin/env bash
# Fuzzes the readers, all at once: fuzz/run.sh [SECONDS [TARGET...]]. Needs cargo-fuzz.
# It fails on a panic, an allocation over 512 MiB, or an input that takes a minute.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
targets=("${@:2}")
[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets < <(cargo fuzz list)
fixtures=../tests/fixtures

seed() {
    local corpus=corpus/$1
    mkdir -p "$corpus"
    case $1 in
    libsvm) cp $fixtures/binary-*.model $fixtures/runtimes/{libsvm,e1071}*.model $fixtures/regressors/*-svr.model "$corpus" ;;
    liblinear | onnx) cp --backup=numbered $fixtures/runtimes/{"$1",refused}-*.model $fixtures/regressors/"$1"-[du]*.model "$corpus" ;;
    saver) printf 'ovo 2 2\nrbf 0.5\ncat 1\ndog 1\n1 -1\n1 0\n0 1\n0\n' >"$corpus/seed" ;;
    exported) cp $fixtures/exported-*.model "$corpus" ;;
    scale) cp $fixtures/runtimes/*.scale "$corpus" ;;
    svmlight) cp $fixtures/zero.svm $fixtures/data/*.svm "$corpus" ;;
    csv) cp $fixtures/zero.csv $fixtures/data/*.{csv,tsv,txt} "$corpus" ;;
    npy | npz | idx) cp $fixtures/data/*."$1" "$corpus" ;;
    parquet | xlsx) cp $fixtures/{data,tables}/*."$1" "$corpus" ;;
    arff) cp ../tests/cases/arff-comments/d.arff "$corpus" ;;
    fields) cp $fixtures/tables/{staff,european}.csv "$corpus" ;;
    labels) cp $fixtures/data/{labels-*,digits.idx} "$corpus" ;;
    certificate)
        # A choice of job, the version, a claim about one pair at 0.5, and then some steps.
        for steps in '\5' '\2\0\0\0\0\0\0\0\340\77\7\0\0\0\0\6' '\12\1\1\1\0\0\13\0\0\0\0\0\0\0\0\0\0\0\0\0\0'; do
            printf '%b' '\0\01\0\0\0\0\0\0\0\0340\077\01\0\0\01' "${steps//\\/\\0}" >"$corpus/${#steps}"
        done
        ;;
    certificate_file)
        # An empty record, with dense points and with sparse ones.
        head -c 66 /dev/zero >"$corpus/dense"
        for matrix in $fixtures/data/*.npz; do
            { printf '\2\0'; cat "$matrix"; } >"$corpus/${matrix##*/}"
        done
        ;;
    regions)
        printf 'feature,low,high\nMass,-9,9\n2nd,-9,inf\ndepth,-9,9\nwidth (cm),-9,9\n' >"$corpus/domain"
        printf '1;0,5;0;2\n' >"$corpus/radii"
        printf '0 1 0 1 -1 1 0 %s\n' 1 2 3 4 5 6 >"$corpus/boxes"
        ;;
    esac
}

# The readers are safe Rust, so a sanitizer would only slow them.
cargo fuzz build --sanitizer none --codegen-units 16
mkdir -p logs artifacts
TIMEFORMAT='cpu seconds: %U user, %S system'
jobs=()
for target in "${targets[@]}"; do
    seed "$target"
    { time nice -n 19 target/*/release/"$target" "corpus/$target" -max_total_time="$seconds" \
        -malloc_limit_mb=512 -rss_limit_mb=1024 -timeout=60 -print_final_stats=1 \
        -artifact_prefix="artifacts/$target-"; } >"logs/$target" 2>&1 &
    jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
(cd logs && grep -HE 'number_of_executed_units|peak_rss_mb|cpu seconds|^SUMMARY' "${targets[@]}")
exit $status

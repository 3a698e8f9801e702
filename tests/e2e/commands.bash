# shellcheck shell=bash disable=SC2154
# For the tests of the commands, most of which need no Slurm.

# cache [NAME=VALUE]... ARGUMENT...: miopen-cache, as $WHO or alice, with the site's configuration.
cache() {
	local variables=()
	while [[ $1 == *=* ]]; do
		variables+=("$1")
		shift
	done
	as_user "${WHO:-alice}" "${variables[@]}" miopen-cache "$1" --config /etc/miopen-cache.conf "${@:2}"
}

# save [NAME=VALUE]... PROGRAM... and use [NAME=VALUE]... PROGRAM...: a persist and a readonly run, which set $output.
save() {
	capture -0 cache SLURM_JOB_ID="${AS_JOB:-1}" run -- env "$@"
}

use() {
	capture -0 cache run --mode readonly -- env "$@"
}

# plain DIR [NAME=VALUE]... PROGRAM...: without us, on a cache in DIR.
plain() {
	as_user alice MIOPEN_USER_DB_PATH="$WORK/$1" MIOPEN_CUSTOM_CACHE_DIR="$WORK/$1" "${@:2}"
}

# assert_json FILTER EXPECTED: of $output, in jq's compact form.
assert_json() {
	assert_equal "$(jq -c "$1" <<<"$output")" "$2"
}

# assert_holds KERNELS FIND PERF: over all names and builds.
assert_holds() {
	local output
	output=$(cache status --json) || return
	assert_json '[.caches | map(.kernels), map(.find_records), map(.perf_records) | add // 0]' "[$1,$2,$3]"
}

# spoil FILE OFFSET
spoil() {
	printf 'XXXX' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# find_line KEY TIME
find_line() {
	echo "$1=GemmFwdRest:$2,0,miopenConvolutionFwdAlgoGEMM"
}

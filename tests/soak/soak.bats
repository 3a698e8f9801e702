#!/usr/bin/env bats
# Jobs that share as they run, while our own processes are killed and stopped at random: `make test-soak`.
# shellcheck disable=SC2034

load ../e2e/common

LANES=3 SHAPES=20

# Prints each job that reported more kernels or find records as saved than the store has of its shapes.
lost_entries() {
	"$REPO/tests/tools/read-store" "$STORE" >listing || return
	awk -v shapes="$SHAPES" -v build="$(build_id_of standin)" '
		FILENAME == "listing" && /^[^ ]/ { file = $2 == build ? $3 : ""; next }
		FILENAME == "listing" && file ~ /ukdb$/ && match($0, /SHAPE=[0-9]+/) {
			kernels[int(substr($0, RSTART + 6, RLENGTH - 6) / shapes)]++ }
		FILENAME == "listing" && file ~ /ufdb/ { records[int(($1 - 1) / shapes)]++ }
		FILENAME == "listing" { next }
		FNR == 1 { job = FILENAME + 0; is_standin = 0 }
		/ foreign=/ { is_standin = 1 }
		is_standin && match($0, /saved [0-9]+ kernels?, [0-9]+/) {
			split(substr($0, RSTART, RLENGTH), said, " ")
			claimed += said[2] + said[4]
			if (said[2] > kernels[job] + 0 || said[4] > records[job] + 0)
				print FILENAME ": " $0 ", but the store has " kernels[job] + 0 " and " records[job] + 0
		}
		END { print claimed + 0 >"claimed" }' listing [0-9]*.job
}

@test "no program fails, and no saved entry is lost" {
	seconds=${SOAK_SECONDS:-180} seed=${SOAK_SEED:-$RANDOM}
	COMMAND_LIMIT=$((seconds + 240))
	install "$BATS_TEST_DIRNAME"/{jobs,harm} .
	for ((lane = 0; lane < LANES; lane++)); do
		background "lane$lane" as_user alice SOAK_SEED="$seed" ./jobs "$lane" "$LANES" "$seconds" "$SHAPES"
	done
	as_user alice SOAK_SEED="$seed" ./harm "$seconds" >signals
	for ((lane = 0; lane < LANES; lane++)); do
		await "lane$lane"
	done
	wait_for_jobs
	# Recovers what a killed epilog has left.
	step -N2 "$P" true
	wait_until not pids_of miopen-store,miopen-compact

	failed=$(grep -Lx status=0 [0-9]*.job; grep -lE 'foreign=[1-9]|MIOpen\(HIP|ld\.so|^standin:' [0-9]*.job) || true
	lost=$(lost_entries)
	output=$(cat [0-9]*.job)
	{
		echo "seed $seed: $(grep -c ^status= <<<"$output") jobs, $(grep -c ^shapes= <<<"$output") programs" \
			"($(grep -c ' best=' <<<"$output") on the real MIOpen), $(total compiled) kernels compiled," \
			"$(total cached) loaded, $(<claimed) entries reported saved"
		sort signals | uniq -c
		echo "$(wc -w <<<"$failed") jobs failed, $(grep -c . <<<"$lost") lost entries"
	} | sed 's/^/# /' >&3
	assert grep -q KILL signals
	assert test "$(<claimed)" -gt 0
	assert_equal "$(xargs -r tail -v -n 20 <<<"$failed")" ''
	assert_equal "$lost" ''
	store_is_sound alice "$STORE"
}

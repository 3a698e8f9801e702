#!/usr/bin/env bats
# Damage stays out: of the store when a task's files are damaged, and of MIOpen when the store's are.
# shellcheck disable=SC2016

load common

# bash -c "$UNSEEN" COUNT OPTION...: standin with so many shapes. Once it has its cache, the lock of the agent's rounds is
# held until it has ended, so nothing is collected while it is still sound.
UNSEEN='set -o pipefail; mkfifo started.$$; exec 9>>"$MIOPEN_CACHE_RUN/work/exchange"
	{ echo 0 0; read -r <started.$$; flock 9; echo 0 "$0"; } | standin "$@" - | { read -r; echo >started.$$; cat; }'

# damaged KIND: a persist step of four shapes, which then does that to its cache.
damaged() {
	capture as_user alice srun -w n1 "$P" bash -c "$UNSEEN" 4 --damage "$1"
}

@test "a row with a wrong hash, length or blob is named and dropped, and the others are saved" {
	for kind in 'hash:wrong MD5' 'length:wrong length' 'blob:cannot be decompressed'; do
		remove_store
		damaged "${kind%:*}"
		assert_equal "$status" 0
		assert_said "saved 3 kernels, 4 find records.*$(kernel_file): dropped the kernel .*${kind#*:}"
		refute_output loaded
		capture -0 as_user alice srun -w n2 "$R" standin 0 4
		assert_counts compiled=1 cached=3
	done
}

@test "a torn text line is named and dropped" {
	damaged torn
	assert_said "saved 4 kernels, 4 find records.*$(find_file_of standin): dropped line 5: it is torn"
	capture -0 as_user alice srun -w n2 "$R" standin 0 5
	assert_counts compiled=1 found=4
}

@test "of a truncated database, the rows that are left are saved" {
	capture -0 as_user alice srun -w n1 "$P" bash -c "$UNSEEN" 200 --bulk --damage truncate
	assert_said "saved [0-9]+ kernels, 200 find records.*$(kernel_file): .*truncated"
	[[ $output =~ saved\ ([0-9]+) ]]
	saved=${BASH_REMATCH[1]}
	assert test "$saved" -gt 50 -a "$saved" -lt 200
	capture -0 as_user alice srun -w n2 "$R" standin --bulk 0 200
	assert_counts cached="$saved" found=200
}

@test "a malformed database, and one whose kern_db is an endless view, cost only their own file" {
	for kind in 'garbage:not a database' "view:schema is not MIOpen's"; do
		remove_store
		damaged "${kind%:*}"
		assert_equal "$status" 0
		assert_said "saved 0 kernels, 4 find records.*$(kernel_file): dropped the file: .*${kind#*:}"
		capture -0 as_user alice srun -w n2 "$R" standin 0 4
		assert_counts compiled=4 found=4
	done
}

@test "a killed task's hot journal is rolled back, and its -wal is read" {
	damaged journal
	assert_equal "$status" 137
	assert_said 'saved 4 kernels, 4 find records to [^;]*$'
	capture -137 as_user alice srun -w n1 "$P" bash -c "$UNSEEN" 7 --keep-open --kill
	assert_said 'saved 3 kernels, 3 find records to [^;]*$'
	assert_stored 0 7
}

@test "one task's damage does not cost another task's sound copy" {
	capture -0 as_user alice srun -w n1 -n2 "$P,share=none" \
		bash -c "((SLURM_PROCID == 0)) || exec standin 0 4; $UNSEEN" 4 --damage hash
	assert_said 'saved 4 kernels'
	assert_stored 0 4
}

@test "a damaged segment is named, the real MIOpen runs, and the next persist step saves the lost kernel again" {
	capture -0 as_user alice srun -w n1 "$P,checkpoint=0" convs 0 2
	segment=$(segments "$(kernel_file)")
	flip_byte "$segment" $(($(stat -c %s "$segment") - 500))

	capture -0 as_user alice srun -w n2 "$P" convs 0 2
	assert_counts compiled=1 cached=1
	assert_said "saved 1 kernel, .*${segment##*/} is damaged"
	capture -0 as_user alice srun -w n1 "$S" convs 0 2
	assert_warm
}

@test "a segment that is emptied, cut short or purged costs only its own entries" {
	for damage in 'truncate -s 0' 'truncate -s 300' rm; do
		remove_store
		learn 0 3
		segment=$(segments "$(kernel_file)")
		learn 3 2
		$damage "$segment"
		capture -0 as_user alice srun -w n2 "$P" standin 0 5
		assert_counts compiled=3 cached=2 found=5
		assert_output 'saved 3 kernels, 0 find records'
		[[ $damage == rm ]] || assert_output "${segment##*/} is damaged"
		assert_stored 0 5
	done
}

@test "a segment that was moved to another build's shelf is never served" {
	learn 0 2
	capture -0 as_user alice srun "$P" standin-twin 2 1
	shelves=$STORE/v1/default/$(kernel_file)
	cp -p "$shelves/$(build_id_of standin)"/*.seg "$shelves/$(build_id_of standin-twin)"
	capture -0 as_user alice srun "$R" standin-twin 0 3
	assert_counts compiled=2 foreign=0
	assert_said "belongs to .* of build $(build_id_of standin) and was skipped"
}

@test "a store of a newer format is left untouched, with a message" {
	learn 0 2
	as_user alice mkdir -m 770 "$STORE/v2"
	before=$(fingerprint "$STORE")
	capture -0 as_user alice srun "$P" standin 0 3
	assert_cold
	assert_said "$STORE is a store of a newer format .*upgrade miopen-cache"
	assert_equal "$(fingerprint "$STORE")" "$before"
}

@test "files that we do not know are ignored, in a cache and in the store" {
	learn 0 2
	shelf=$(dirname "$(segments "$(kernel_file)")")
	for dir in "$STORE" "$STORE/v1" "$STORE/v1/default" "${shelf%/*}" "$shelf"; do
		as_user alice sh -c 'umask 027; echo notes >"$1/README"; mkdir "$1/lost+found"; mkfifo "$1/pipe"' sh "$dir"
	done
	as_user alice sh -c 'umask 027; mkfifo "$1/pipe.seg"; ln -s /dev/zero "$1/link.seg"' sh "$shelf"

	capture -0 as_user alice srun "$P" sh -c 'echo mine >$MIOPEN_USER_DB_PATH/secret.txt; standin 0 3'
	assert_counts compiled=1 cached=2
	assert_said 'saved 1 kernel, 1 find record to [^;]*$'
	assert_equal "$(find "$STORE" -name README | wc -l)" 5
	assert_equal "$(find "$STORE" -name '*secret*')" ''
}

@test "files past the limits are refused" {
	for case in "$(kernel_file) 65G it is too large" "$(find_file_of standin) 2G it is too large" \
		"$(find_file_of standin) 900M line without end"; do
		read -r file size why <<<"$case"
		remove_store
		rm -f end end.waiting
		background step as_user alice srun -w n1 "$P" bash -c "$UNSEEN" 2 --wait-after end
		wait_at_gate end
		truncate -s "$size" --no-create "$(run_dir)"/processes/*/cache/"$file"
		open_gate end
		await step
		assert_equal "$status" 0
		assert_said "saved .*$file: dropped .*$why"
	done
}

@test "an option past the limit is refused at submission, and on the node if it gets there" {
	long=name=$(printf '%040000d' 0)
	capture ! as_user alice sbatch "$P,$long" --wrap true
	assert_output 'the option is longer than'
	capture -0 as_user alice salloc env MIOPEN_CACHE_OPTIONS="persist,$long" srun standin 0 1
	assert_said 'the option is longer than .*runs without the cache'
}

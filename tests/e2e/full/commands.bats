load ../common
load ../commands

setup_file() {
	start_machine
}

SAMPLES=${MIOPEN_CACHE_SAMPLES:+$(realpath -m "$MIOPEN_CACHE_SAMPLES")}

# here ARGUMENT...: outside the cluster, which may not see the samples.
here() {
	"$BUILD/miopen-cache" "$1" --config /dev/null --store "$BATS_TEST_TMPDIR/store" "${@:2}"
}

# library_of_version VERSION: a library that names that version, as 3.5.1.abc.
library_of_version() {
	local library=$BATS_TEST_TMPDIR/libMIOpen-$1.so
	echo "const char version[] = \"MIOpen version $1\";" | cc -shared -Wl,--build-id -xc - -o "$library" && echo "$library"
}

# records_in FILE: a sorted line for each solver of each key, as MIOpen would read them. A kernel's two keys count
# as one, as export writes both.
records_in() {
	case $1 in
	*.txt) awk -F= '!seen[$1]++ { n = split($2, items, ";"); for (i = 1; i <= n; i++) print $1, items[i] }' "$1" ;;
	*kdb) sqlite3 "file:$1?immutable=1" 'SELECT kernel_name, kernel_args, kernel_hash, hex(kernel_blob) FROM kern_db' |
		perl -pe 's/( -DMIOPEN_USE_FP16=.*?CLIPPING=\d)\1/$1/' | sort -u ;;
	*) sqlite3 "file:$1?immutable=1" 'SELECT solver, params, config.* FROM perf_db JOIN config ON config = config.id' |
		cut -d'|' -f1,2,4- ;;
	esac | sort
}

@test "real user databases come back from import and export with the same records" {
	[[ -d $SAMPLES/miopen-samples ]] || skip "needs the samples"
	local source library file version compared=0
	for source in "$SAMPLES"/miopen-samples/user-* "$SAMPLES"/miopen-[0-9]*; do
		version=$(find "$source" -name '*db.txt' -printf '%f\n' |
			sed -En '1s/.*\.HIP\.([0-9]+)_([0-9]+)_([0-9]+)_(.*)\.uf?db\.txt/\1.\2.\3.\4/p')
		library=$(library_of_version "$version")
		capture -0 here import "$source" --library "$library"
		refute_output Skipped
		capture -0 here export "${source##*/}" --library "$library"
		while read -r file; do
			assert_equal "$(records_in "${source##*/}/${file##*/}")" "$(records_in "$file")"
			compared=$((compared + 1))
		done < <(find "$source" -name '*db.txt' -o -name '*.udb' -o -name '*.ukdb')
	done
	assert [ "$compared" -ge 10 ]
	capture -0 here verify
}

@test "AMD's system databases lose no record when a store's are merged into them" {
	[[ -d $SAMPLES/miopen-samples ]] || skip "needs the samples"
	local system=$SAMPLES/miopen-samples/system-rocm6.2 library file
	library=$(library_of_version 3.2.0.)
	find_line ours 1 | tee gfx90a6e.HIP.3_2_0_.ufdb.txt >gfx1030_36.HIP.3_2_0_.ufdb.txt
	cp "$SAMPLES"/miopen-samples/user-rocm5.3/*.udb gfx942130_1.1.0.udb
	capture -0 here import gfx* --library "$library"
	capture -0 here export out --sysdb --system "$system"
	for file in gfx90a6e.HIP.fdb.txt gfx1030_36.HIP.fdb.txt; do
		assert_equal "$(records_in "out/$file" | grep -v '^ours ')" "$(records_in "$system/$file")"
	done
	assert_equal "$(records_in out/gfx942130.db)" \
		"$({ records_in gfx942130_1.1.0.udb && records_in "$system/gfx942130.db"; } | sort -sut'|' -k1,1 -k3 | sort)"
}

@test "a release that keeps its version's directory gets its kernels there" {
	plain 3.6.0.abc standin 0 2
	rm 3.6.0.abc/*.txt*
	capture -0 here import 3.6.0.abc --library "$(library_of_version 3.6.0.abc)"
	capture -0 here status --entries --json
	assert_json '[.entries[].file] | unique' "[\"3.6.0.abc/$(kernel_file)\"]"
	capture -0 here export out
	chmod -R a+rwX out
	capture -0 plain out/3.6.0.abc standin 0 2
	assert_counts compiled=0 cached=2
}

@test "in MIOpen's default find mode a system directory spares all compiling and searching" {
	local tree name
	for tree in "$OLD" "$NEW"; do
		name=${tree##*/}
		save MIOPEN_TEST_ROOT="$tree" MIOPEN_FIND_MODE=default convs 0 1
		save MIOPEN_TEST_ROOT="$tree" MIOPEN_FIND_MODE=default convs 0 1
		# convs sets these switches.
		capture -0 cache MIOPEN_DEBUG_{CONV_IMPLICIT_GEMM,GCN_ASM_KERNELS}=0 export "$name" --sysdb --library "$(library_of "$tree")"
		capture -0 plain "$name-empty" MIOPEN_TEST_ROOT="$tree" MIOPEN_FIND_MODE=default \
			MIOPEN_SYSTEM_DB_PATH="$WORK/$name" convs 0 1
		assert_warm
	done
	# Debian's older build never looks for a system find database.
	assert [ ! -s "$name-empty/$(find_file_of "$NEW")" ]
}

@test "a tuning in a system directory is found by the real library" {
	save MIOPEN_FIND_ENFORCE=SEARCH convs --tunable 1 1
	capture -0 cache export system --sysdb --json
	assert_json '.exported.perf_records > 0' true
	capture -0 plain empty MIOPEN_FIND_ENFORCE=SEARCH MIOPEN_SYSTEM_DB_PATH="$WORK/system" convs --tunable 1 1
	assert_warm
	assert [ ! -s "empty/$(perf_file_of "$OLD")" ]
}

@test "long work shows a bar on a terminal, and only there" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	save standin 0 3
	faults latency=30
	capture -0 as_user alice TERM=xterm script -qec 'miopen-cache verify --config /etc/miopen-cache.conf' /dev/null </dev/null
	assert_lines 1 $'Checking +[0-9]+% of .*\r\e\\[KChecked 6 entries'
	capture -0 cache TERM=xterm verify
	refute_output Checking
}

# completions WORD...: what bash would offer for the last word.
completions() {
	bash -c '. /usr/share/bash-completion/bash_completion; . "$0"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${#COMP_LINE}
		_miopen_cache "$1"; echo "${COMPREPLY[*]}"' "$REPO/packaging/completion.bash" "$BUILD/miopen-cache" "$@"
}

@test "bash completes commands, options and their values" {
	assert_equal "$(completions st)" 'status stats'
	assert_equal "$(completions run --sh)" '--share --shim'
	assert_equal "$(completions run --share '')" 'all node none'
	assert_equal "$(completions run --shim '')" 'on off'
}

# import and export.
load common
load commands

setup_file() {
	start_machine
}

# take ARGUMENT...: imports for the stand-in's build.
take() {
	cache import --library "$(library_of standin)" "$@"
}

@test "a home's caches warm a job of the real library, and those of another version are listed" {
	local home=$SHARED/home/alice before tree
	for tree in "$OLD" "$NEW"; do
		capture -0 as_user alice MIOPEN_TEST_ROOT="$tree" convs 0 1
	done
	before=$(fingerprint "$home")
	# That is the mode of convs.
	capture -0 cache MIOPEN_FIND_MODE=NORMAL import "$home/.cache/miopen" "$home/.config/miopen/" --library "$(library_of "$OLD")"
	assert_output "Imported 1 kernel, 1 find record into"
	assert_lines 2 "^Skipped .*: it is of MIOpen $(version_of "$NEW"), not $(version_of "$OLD")"
	capture -0 cache MIOPEN_FIND_MODE=NORMAL import "$home" --library "$(library_of "$NEW")"
	assert_holds 2 2 0
	assert_equal "$(fingerprint "$home")" "$before"
	find "$home/.config/miopen" -name "*db.txt" -delete
	for tree in "$OLD" "$NEW"; do
		save MIOPEN_TEST_ROOT="$tree" convs 0 1
		assert_warm
		assert_output "nothing new to save"
	done
	capture -0 cache forget --kernel '*' --library "$(library_of "$NEW")"
	assert_output "Forgot 1 kernel in"
}

@test "a tree of per-rank directories is imported once, read-only and with a -wal or a hot journal" {
	plain ranks/0 standin --tune A:1 0 3
	plain ranks/10.0.0.1 standin 2 2
	capture plain ranks/2 standin --keep-open --kill 4 2
	capture plain ranks/3 standin --damage journal 6 1
	assert [ -s "ranks/2/$(kernel_file)-wal" ]
	assert [ -s "ranks/3/$(kernel_file)-journal" ]
	chmod -R a-w ranks
	local sources imported
	sources=$(fingerprint ranks)

	capture -0 take ranks --dry-run
	assert_output "Would import 7 kernels, 7 find records, 3 perf records"
	assert [ ! -e "$STORE" ]
	capture -0 take ranks
	imported=$(fingerprint "$STORE")
	capture -0 take ranks ranks/0/* --replace --json
	assert_json '[.imported.kernels, .present]' '[0,17]'
	assert_equal "$(fingerprint "$STORE") $(fingerprint ranks)" "$imported $sources"
	chmod -R u+w ranks
	use standin 0 7
	assert_counts compiled=0 found=7 tuned=3
}

@test "kernels beside the records of another version are not taken for this build's" {
	plain mine standin 0 1
	plain other standin-new 1 2
	capture -0 take mine other
	assert_output "other/$(kernel_file): the records beside it show that MIOpen $(version_of standin-new) wrote there"
	assert_holds 1 1 0
	capture -0 take "other/$(kernel_file)"
	assert_holds 3 1 0

	as_user alice MIOPEN_USER_DB_PATH="$WORK/split/a/db" MIOPEN_CUSTOM_CACHE_DIR="$WORK/split/a/cache" standin 3 1
	as_user alice MIOPEN_USER_DB_PATH="$WORK/split/b/db" MIOPEN_CUSTOM_CACHE_DIR="$WORK/split/b/cache" standin-new 4 2
	capture -0 take split
	assert_output "Skipped split/b/cache/"
	assert_holds 4 2 0
}

@test "damaged files give what is sound, and the rest is named" {
	plain hash standin --damage hash 0 3
	plain torn standin --damage torn 3 1
	plain garbage standin --damage garbage 4 1
	capture -1 take hash torn garbage absent
	assert_output "hash/$(kernel_file): dropped the kernel"
	assert_output "torn/$(find_file_of standin): dropped line 2"
	assert_output "garbage/$(kernel_file): dropped the file"
	assert_output "cannot read absent"
	assert_holds 3 5 0
	capture -0 cache verify
}

@test "import takes bare CR line ends, and names in capitals" {
	local file
	plain mine standin --tune Solver:1,2 0 3
	mkdir copy
	for file in "$(find_file_of standin)" "$(perf_file_of standin)"; do
		tr '\n' '\r' <"mine/$file" >"copy/${file%.*.txt}$(tr '[:lower:]' '[:upper:]' <<<"${file#"${file%.*.txt}"}")"
	done
	file=$(kernel_file)
	cp "mine/$file" "copy/${file^^}"
	capture -0 take copy
	assert_holds 3 3 3
	use standin 0 3
	assert_warm
	assert_counts found=3 tuned=3
}

@test "import says what it needs" {
	plain mine standin 0 1
	capture -2 cache import
	capture -2 cache import mine
	assert_output "add --library"
	capture -1 cache import mine --library /etc/passwd
	assert_output "not a shared library"
	mkdir empty
	capture -1 take empty
	assert_output "found no cache file"
	cp "mine/$(find_file_of standin)" gfx90a6e.ufdb.txt
	capture -1 take gfx90a6e.ufdb.txt /etc/passwd
	assert_output "MIOpen opens no file of that name"
	assert_output "/etc/passwd is not named like"
	capture -1 take mine --max-store 100
	assert_output "would pass max_store"
	assert_holds 0 0 0
}

@test "hand-edited text is taken as MIOpen would read it, and the faster of two records wins" {
	local file
	file=$(find_file_of standin)
	mkdir -m 755 one two
	{
		printf '\xef\xbb\xbf'
		find_line a 2 && echo && find_line b 5 && echo '  ' && find_line a 1
	} | sed 's/$/\r/' >"one/$file"
	find_line c 1 | tr -d '\n' >>"one/$file"
	find_line b 3 >"two/$file"
	capture -0 take one two
	capture -0 cache export out
	assert_equal "$(<"out/$file")" "$(find_line a 2 && find_line b 3 && find_line c 1)"
}

@test "the store's values and forgotten keys stay, unless --replace is given" {
	save standin --tune A:1 0 2
	capture -0 cache forget --key '1-16-*'
	plain mine standin --tune A:2 0 2
	capture -0 take mine --json
	assert_json '[.imported[], .differing, .forgotten]' '[0,0,0,2,1]'
	use standin --show 1 1
	assert_output A:1

	capture -0 take mine --replace --json
	assert_json '[.imported[], .replaced]' '[0,1,2,3]'
	use standin --show 0 2
	assert_counts found=2
	refute_output A:1
}

@test "--replace also takes effect for a job whose own record was made without a system database" {
	save standin 0 1
	capture -0 cache export mine
	local file
	file=mine/$(find_file_of standin)
	key=$(cut -d= -f1 "$file")
	find_line "$key" 9 >"$file"
	capture -0 take "$file" --replace --json
	assert_json '[.imported.find_records, .replaced]' '[1,1]'
	capture -0 cache export out
	assert_equal "$(<"out/${file#mine/}")" "$(<"$file")"
}

@test "import and export go by their own solver switches" {
	local switch=MIOPEN_DEBUG_CONV_DIRECT=0
	plain mine "$switch" standin 0 2
	capture -0 cache "$switch" import mine --library "$(library_of standin)"
	assert_output "start with $switch"
	use standin 0 2
	assert_counts compiled=0 found=0
	use "$switch" standin 0 2
	assert_counts found=2
	capture -0 cache export without --json
	assert_json '[.exported[]]' '[2,0,0]'
	capture -0 cache "$switch" export with --json
	assert_json '[.exported[]]' '[2,2,0]'
}

# with_system: makes rocm/, a copy of the stand-in's library beside a system directory with a find database.
with_system() {
	mkdir -p rocm/lib rocm/share/miopen/db
	cp "$(library_file standin)" rocm/lib/libMIOpen.so.1
	find_line theirs 1 >rocm/share/miopen/db/gfx90a6e.HIP.fdb.txt
	chmod -R a+rX rocm
}

@test "records that are imported with no variable set serve the default mode, with a system database or none" {
	with_system
	plain mine standin 0 2
	capture -0 take mine
	use standin 0 2
	assert_counts found=2
	use MIOPEN_SYSTEM_DB_PATH="$WORK/rocm/share/miopen/db" standin 0 2
	assert_counts found=2
	use MIOPEN_FIND_MODE=HYBRID standin 0 2
	assert_counts found=0
}

@test "export gives the find records that a job with that system directory would get, and counts the rest" {
	local db=$WORK/rocm/share/miopen/db
	with_system
	save standin 0 2
	save MIOPEN_SYSTEM_DB_PATH="$db" standin 2 1
	capture -0 cache export all --json
	assert_json '[.exported.find_records, .unsuited_find_records]' '[3,0]'
	capture -0 cache export all-system --sysdb --json
	assert_json '[.exported.find_records, .unsuited_find_records]' '[3,0]'

	capture -0 cache export some --library rocm/lib/libMIOpen.so.1
	assert_output "Exported 3 kernels, 1 find record of"
	assert_output "Left out 2 find records made under other settings (system=none) than this command's (MIOpen's"
	assert_equal "$(cd some && echo *)" "$(find_file_of standin) $(kernel_file)"
	capture -0 cache MIOPEN_SYSTEM_DB_PATH="$db" export named --json
	assert_json '[.exported.find_records, .unsuited_find_records]' '[1,2]'
	capture -0 cache export some-system --sysdb --system "$db" --json
	assert_json '[.exported.find_records, .unsuited_find_records, .from_system.find_records]' '[1,2,1]'
}

@test "export assumes a system database for a library that is out of reach, and says how to correct that" {
	mkdir -m 755 gone empty
	install -m 644 "$(library_file standin)" gone/libMIOpen.so.1
	save LD_PRELOAD="$WORK/gone/libMIOpen.so.1" standin 0 2
	rm gone/libMIOpen.so.1
	capture -0 cache export out
	assert_output "Left out 2 find records"
	assert_output "--system DIR"
	capture -0 cache export out --force --system empty
	assert_output "Exported 2 kernels, 2 find records"
}

@test "kernels that were compiled under other options stay apart through import and export" {
	local options=HIPRTC_COMPILE_OPTIONS_APPEND=-O1
	plain mine "$options" standin 0 2
	capture -0 cache "$options" import mine --library "$(library_of standin)"
	assert_output "The kernels serve only programs that start with $options"
	use "$options" standin 0 2
	assert_warm
	save standin 1 3
	assert_counts compiled=3

	capture -0 cache export usual
	assert_output "Left out the kernels that were compiled under other variables"
	assert_equal "$(kernels_in "usual/$(kernel_file)")" $((3 * 2)) # each under both of its keys
	capture -0 cache "$options" export special --sysdb
	assert_output "Exported 2 kernels, 2 find records"
	assert_output "Use it only for programs that start with $options"

	capture -0 cache import "$STORE" --store "$PROJECT/copy" --library "$(library_of standin)"
	capture -0 cache status --store "$PROJECT/copy"
	assert_lines 1 " 2 +2  $options\$"
}

@test "a .kdb is imported for its GPU, and one for an architecture for the GPUs that are known" {
	plain mine standin 0 2
	cp "mine/$(kernel_file)" gfx90a.kdb
	cp "mine/$(kernel_file)" gfx90a6e.kdb
	capture -1 take gfx90a.kdb
	assert_output "with --gpu"
	capture -2 take gfx90a.kdb --gpu gfx90a
	capture -0 take gfx90a.kdb --gpu gfx90a6e --name a
	capture -0 take gfx90a.kdb --name b
	capture -0 take gfx90a6e.kdb --name c
	for name in a b c; do
		capture -0 cache run --mode readonly --name "$name" -- standin 0 2
		assert_warm
	done
}

@test "another store's live entries keep their name, build and origin" {
	local mine=$SHARED/home/alice/store
	capture -0 cache SLURM_JOB_ID=5 run --store "$mine" -- standin 0 3
	capture -0 cache SLURM_JOB_ID=6 run --store "$mine" --name tuned -- standin-new 0 1
	capture -0 cache forget --store "$mine" --key '2-16-*'
	capture -0 cache import "$mine" --build "$(build_id_of standin-new | cut -c-6)"
	assert_holds 1 1 0
	capture -0 cache import "$mine" "$STORE"
	assert_output "it is the store itself"
	capture -0 cache status --json
	assert_json '[.caches[] | [.name, .kernels, .find_records, .last_saved.job]]' '[["default",3,2,5],["tuned",1,1,6]]'
	chmod o+w "$mine"
	capture -1 cache import "$mine"
	assert_output "world-writable"
}

@test "the real library uses an export without us, as its cache or as its system directory" {
	local tree name
	for tree in "$OLD" "$NEW"; do
		name=${tree##*/}
		save MIOPEN_TEST_ROOT="$tree" convs 0 2
		capture -0 cache export "$name" --library "$(library_of "$tree")"
		capture -0 plain "$name" MIOPEN_TEST_ROOT="$tree" convs 0 2
		assert_warm

		capture -0 cache export "$name-system" --sysdb --library "$(library_of "$tree")"
		chmod -R a-w "$name-system"
		capture -0 plain "$name-empty" MIOPEN_TEST_ROOT="$tree" MIOPEN_SYSTEM_DB_PATH="$WORK/$name-system" convs 0 2
		assert_warm
		capture -0 cache MIOPEN_TEST_ROOT="$tree" run --mode readonly --name empty --sysdb "$name-system" \
			--library "$(library_of "$tree")" -- convs 0 2
		assert_warm
		chmod -R u+w "$name-system"
	done
	capture -2 cache export which
	assert_output "$(build_id_of "$OLD")"
}

@test "export includes seeds, and replaces no file unless it is forced" {
	capture -1 cache export out
	assert_output "holds nothing"
	capture -0 cache run --store "$PROJECT/seed" -- standin 0 2
	save standin 2 1
	capture -0 cache export out
	local before
	before=$(fingerprint out)
	capture -1 cache export out --seed "$PROJECT/seed"
	assert_output "--force"
	assert_equal "$(fingerprint out)" "$before"

	capture plain out standin --keep-open --kill 7 1
	capture -0 cache export out --seed "$PROJECT/seed" --force
	capture -0 plain out standin 0 3
	assert_warm
}

@test "a system directory holds the library's own files, beneath the store's records" {
	local db=rocm/share/miopen/db
	mkdir -p rocm/lib "$db"
	cp "$(library_file standin)" rocm/lib/libMIOpen.so.1
	plain amd standin 0 2
	cp "amd/$(kernel_file)" "$db/gfx90a.kdb"
	{ find_line theirs 1 && find_line 3-16-16-3x3-16-16-16-4-1x1-1x1-1x1-0-NCHW-FP32-F 0.001; } >"$db/gfx90a6e.HIP.fdb.txt"
	echo model | tee "$db/gfx90a.tn.model" "$db/gfx90a68.db.txt" >"$db/gfx1030_36.HIP.fdb.txt"
	chmod -R a+rX rocm
	save MIOPEN_FIND_MODE=NORMAL standin --tune A:1 2 1

	capture -0 cache export system --sysdb --library rocm/lib/libMIOpen.so.1 --json
	assert_json '[.exported[], .from_system[]]' '[1,1,1,2,1,0]'
	assert_json '.files | sort' \
		'["gfx90a.tn.model","gfx90a68.db.txt","gfx90a6e.HIP.fdb.txt","gfx90a6e.db.txt","gfx90a6e.kdb"]'
	assert grep -q ^theirs= system/gfx90a6e.HIP.fdb.txt
	refute grep -q 0.001, system/gfx90a6e.HIP.fdb.txt
	capture -0 plain empty MIOPEN_SYSTEM_DB_PATH="$WORK/system" standin 0 3
	assert_warm
	capture -0 cache export bare --sysdb
	assert_output "system directory was not found"
}

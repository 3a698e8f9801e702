# The command line, and status, verify, forget and gc.
load common
load commands

setup_file() {
	start_machine
}

@test "every command has help with examples, and wrong usage exits with 2" {
	for command in run exec status verify import export forget gc doctor; do
		capture -0 "$BUILD/miopen-cache" "$command" --help
		assert_output "Examples:"
		assert_output "miopen-cache $command"
		capture -2 "$BUILD/miopen-cache" "$command" --no-such-flag
	done
	capture -2 cache status --entires
	assert_output "did you mean --entries?"
	capture -2 cache status extra
	capture -0 "$BUILD/miopen-cache" --version
}

@test "status tells which store and why, its use, each build and who last added to it" {
	need_root
	capture -0 cache status
	assert_output "$STORE (set in /etc/miopen-cache.conf; shared with group"
	assert_output "does not exist yet"
	assert [ ! -e "$STORE" ]

	AS_JOB=7 save standin --tune A:1 0 3
	WHO=bob AS_JOB=8 save NOGPU_CUS=104 standin-new 0 2
	capture -0 cache status
	assert_lines 1 '^Size: +[0-9.]+K of 10G \(0%\) in 5 segments$'
	assert_output "$(build_id_of standin | cut -c-8) is MIOpen $(version_of standin), seen at $(library_of standin)"
	assert_lines 1 '^default +[0-9a-f]{8} +gfx90a6e +3 +3 +3 .* by alice, job 7$'
	assert_lines 1 '^default +[0-9a-f]{8} +gfx90a68 +2 +2 +0 .* by bob, job 8$'

	capture -0 cache status --entries --json --library "$(library_of standin-new)"
	assert_json '[.caches[] | .version, .last_saved.user]' "[\"$(version_of standin-new)\",\"bob\"]"
	assert_json '[.entries[] | [.kind, .saved.job]]' '[["find",8],["find",8],["kernel",8],["kernel",8]]'

	capture -0 cache status --store "/absent/c:/absent/%a/c:$STORE"
	assert_output "set by --store; /absent/c is out of reach; /absent/%a/c needs --account"
}

@test "status names the contexts, and kernels of other compiler options count as their library's" {
	local options=HIPRTC_COMPILE_OPTIONS_APPEND=-O1 id
	id=$(build_id_of standin)
	save standin 0 3
	save "$options" MIOPEN_FIND_MODE=NORMAL standin 0 2
	save standin-new 0 1
	capture -0 cache status --build "${id:0:6}"
	assert_lines 1 '^Build: '
	assert_lines 1 "^default +${id:0:8} +gfx90a6e +5 +5 +0 "
	assert_lines 1 "^default +${id:0:8} +gfx90a6e +2 +0  $options\$"
	assert_lines 1 "^default +${id:0:8} +gfx90a6e +0 +2  $options MIOPEN_FIND_MODE=NORMAL\$"
	capture -0 cache status --library "$(library_of standin)" --entries --json
	assert_json '[.caches[].contexts[] | [.kernels, .find_records]]' '[[3,0],[2,0],[0,2],[0,3]]'
	assert_json "[.entries[] | select(.switches == \"$options\") | .build]" "[\"$id\",\"$id\"]"

	capture -0 cache forget --library "$(library_of standin)" --kernel '*'
	assert_output "Forgot 5 kernels"
	capture -0 cache gc --build "${id:0:6}"
	assert_lines 1 '^Removed build'
	capture -0 cache status --json
	assert_json '[.caches[].build]' "[\"$(build_id_of standin-new)\"]"
}

@test "paths and names stay text on a terminal and in JSON" {
	local odd=$'a "b"\\\e[31m\xff é'
	plain "$odd" standin-new 0 1
	capture -1 cache import "$odd" --library "$(library_of standin)"
	assert_output 'Skipped a "b"\?[31m? é/'
	capture -1 cache import "$odd" --library "$(library_of standin)" --json
	python3 -c 'import json, sys
path = json.loads(sys.stdin.buffer.read())["skipped"][0]["path"]
assert path.startswith("a \"b\"\\\x1b[31m\ufffd \xe9/")' <<<"$output"
}

@test "a build is picked by the start of its id, and an ambiguous one lists the choices" {
	local id shelf
	id=$(build_id_of standin)
	save standin 0 1
	capture -0 cache status --json --build "$(tr a-f A-F <<<"${id:0:5}")"
	assert_json '[.caches[].build]' "[\"$id\"]"
	capture -1 cache status --build ffffffff
	assert_output "there are $id"

	shelf=$STORE/v1/default/$(kernel_file)/${id:0:9}00
	as_user alice mkdir "$shelf"
	capture -2 cache gc --build "${id:0:6}"
	assert_output "$id"
	assert_output "${id:0:9}00"
	capture -2 cache gc --build ''
	assert_holds 1 1 0
}

@test "verify names a damaged segment, and --repair keeps all that is sound" {
	local segment before
	save standin 0 5
	capture -0 cache verify
	assert_output "10 entries in 2 segments"
	segment=$(segments '*.ukdb')
	spoil "$segment" 8000
	before=$(fingerprint "$STORE")

	capture -1 cache verify
	assert_output "miopen-cache: $segment"
	assert_output "verify --repair"
	capture -1 cache status
	capture -1 cache verify --repair --dry-run --json
	assert_json '[.damaged, .repaired, .lost_entries, (.faults | length)]' '[1,1,1,1]'
	assert_equal "$(fingerprint "$STORE")" "$before"

	capture -0 cache verify --repair
	capture -0 cache verify
	use standin 0 5
	assert_counts compiled=1 cached=4
}

@test "forget needs a selector, and takes only what fits all that it is given" {
	need_root
	AS_JOB=1 save standin 0 2
	WHO=bob AS_JOB=2 save standin 2 3
	local before
	before=$(fingerprint "$STORE")
	capture -2 cache forget
	capture -2 cache forget --kind find
	capture -2 cache forget --job 1 --job 2
	capture -2 cache forget --job 12_3
	capture -2 cache forget --user nobody-at-all
	capture -0 cache forget --job 1 --user bob
	assert_output "Forgot nothing"
	capture -0 cache forget --kernel Conv
	assert_output "must fit a whole name"
	capture -0 cache forget --kernel MIOpenConvStandIn.cl --dry-run --json
	assert_json '[.forgotten.kernels, .forgotten.find_records, (.entries | length)]' '[5,0,5]'
	assert_equal "$(fingerprint "$STORE")" "$before"

	capture -0 cache forget --key '1-16-16-*'
	assert_holds 5 4 0
	capture -0 cache forget --user bob --kind kernel
	assert_output "Forgot 3 kernels in"
	capture -0 cache forget --job 2
	assert_holds 2 1 0
	save standin 0 5
	assert_counts compiled=3 found=1
	assert_holds 5 5 0
}

@test "a job that is still running cannot bring forgotten entries back" {
	AS_JOB=1 save standin --tune A:1 0 2
	# A job that follows the store may learn of the forgetting, and its next program then makes the records anew.
	background job cache run --share node -- sh -c 'standin 0 2; gate held; standin --tune A:2 0 3'
	wait_at_gate held
	capture -0 cache forget --job 1
	open_gate held
	await job
	assert_holds 1 1 1
}

@test "gc merges segments and removes stale temporaries, and loses nothing" {
	local shelf before
	save standin 0 2
	save standin 2 2
	shelf=$(dirname "$(segments '*.ukdb' | head -1)")
	as_user alice touch -d '2 hours ago' "$shelf/.miopen-cache-old.tmp" "$shelf/notes.txt"
	as_user alice touch "$shelf/.miopen-cache-live.tmp"
	before=$(fingerprint "$STORE")
	capture -0 cache gc --dry-run --json
	assert_json '[.merged_segments, .removed_temporaries, .removed_builds]' '[4,1,[]]'
	assert_equal "$(fingerprint "$STORE")" "$before"

	capture -0 cache gc
	assert_equal "$(segments '*' | wc -l)" 2
	assert_equal "$(cd "$shelf" && echo .m* notes*)" ".miopen-cache-live.tmp notes.txt"
	use standin 0 4
	assert_warm
	capture -0 cache gc
	assert_output "Nothing to do"
}

@test "gc removes a build by its id, under one name or all, and leaves the other warm" {
	save standin 0 2
	save standin-new 0 3
	capture -0 cache run --name tuned -- standin 0 1
	capture -0 cache gc --library "$(library_of standin)" --dry-run
	assert_lines 2 '^Would remove build'
	assert_holds 6 6 0
	capture -0 cache gc --library "$(library_of standin)" --name tuned
	assert_holds 5 5 0
	capture -0 cache gc --build "$(build_id_of standin | cut -c-8)"
	assert_output "(MIOpen $(version_of standin)) from default"
	assert_holds 3 3 0
	use standin-new 0 3
	assert_warm
}

@test "gc removes builds by age, which needs its unit" {
	cp -r "$REPO/tests/fixtures/store-v1" old
	chmod -R go=rX old
	capture -0 cache import old
	save standin 0 2
	capture -2 cache gc --older-than 30
	assert_output "such as 90d"
	capture -0 cache gc --older-than 9000w --json
	assert_json .removed_builds '[]'
	capture -0 cache gc --older-than 1h --json
	assert_json '[.removed_builds[].name]' '["default","tuned"]'
	assert_holds 2 2 0
}

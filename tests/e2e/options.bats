#!/usr/bin/env bats
# The option, the modes and the site's settings, as people write them.
# shellcheck disable=SC2016,SC2153

load common

@test "in a persist job, readonly is warm and changes no byte, isolate is cold, and off has none of our variables" {
	capture -0 as_user alice srun "$P" convs 0 2
	local before
	before=$(fingerprint "$STORE")

	batch alice "$P" --wrap "srun $R convs 0 3 >readonly.txt 2>&1
		srun --miopen-cache=isolate convs 0 1 >isolate 2>&1
		env >batch; srun --miopen-cache=off env >off"
	output=$(<readonly.txt)
	assert_counts compiled="$(kernels_for 1)" cached="$(kernels_for 2)"
	assert_output 'readonly mode saves nothing'
	output=$(<isolate)
	assert_cold
	assert grep -q ^MIOPEN_USER_DB_PATH= batch
	assert_equal "$(grep -E 'MIOPEN_|miopen-cache\.|_MOUNT' off)" ""
	assert_equal "$(fingerprint "$STORE")" "$before"
}

@test "isolate never touches the store" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	faults hang
	capture -0 as_user alice srun --miopen-cache=isolate standin 0 1
	assert_output 'ran cold and saves nothing, as the mode is isolate'
	assert_lines 1 '^miopen-cache:'
	refute_output 'answer'
}

@test "a step overrides only what it names, and KEY= restores the site's value" {
	site_config name=site
	batch alice "$P,name=job,store=$PROJECT/other" --wrap "
		srun standin 0 1
		srun --miopen-cache=name=step standin 0 1
		srun --miopen-cache=name= standin 0 1
		srun --miopen-cache=store= standin 0 1
		srun --miopen-cache=readonly,report=verbose standin 0 2"
	assert_equal "$(cd "$PROJECT" && echo */v1/*)" 'cache/v1/job other/v1/job other/v1/site other/v1/step'
	assert_output "$(loaded 1 1)"'; readonly mode saves nothing'
}

@test "with the site's default and no option, a cold job makes the next one warm" {
	plugin_args default=persist
	batch alice -w n1 --wrap 'convs 0 2'
	assert_output "saved $(kernels_for 2) kernels"
	batch alice -w n2 --wrap 'srun convs 0 2'
	assert_warm
	assert_lines 1 '^miopen-cache:'
}

@test "under the site's default, a step that never uses MIOpen prints nothing and creates no store" {
	site_config default=persist 'store=%h/.cache/miopen-cache'
	batch alice -n2 --wrap 'srun sh -c "test -d \$MIOPEN_USER_DB_PATH"'
	assert_equal "$output" ""
	capture -0 as_user alice srun -N2 true
	assert_equal "$output" ""
	refute test -e "$SHARED/home/alice/.cache"
}

@test "the default applies only on nodes that have the device, and an option anywhere" {
	plugin_args default=persist device=/dev/absent
	capture -1 as_user alice srun printenv MIOPEN_CACHE_RUN
	capture -0 as_user alice srun "$P" printenv MIOPEN_CACHE_RUN
}

@test "the plugin's arguments beat the file, and the first usable local directory wins" {
	site_config name=file 'local=/absent:/proc:/dev/shm'
	plugin_args name=argument
	capture -0 as_user alice srun "$P" sh -c 'echo "run in $MIOPEN_CACHE_RUN"; standin 0 1'
	assert_output 'run in /dev/shm/miopen-cache.'
	assert_equal "$(ls "$STORE/v1")" argument
}

@test "a wrong mode, key or value is refused at submission, with the valid choices" {
	local client
	for client in 'sbatch --wrap=true' 'salloc true' 'srun true'; do
		# shellcheck disable=SC2086
		set -- $client
		capture ! as_user alice "$1" --miopen-cache=presist "$2"
		assert_output 'miopen-cache: unknown mode "presist"; use off, isolate, readonly, strict or persist'
		capture ! as_user alice "$1" "$P,stroe=/x" "$2"
		assert_output 'unknown key "stroe" (did you mean store?); use store, name, seed,'
		capture ! as_user alice "$1" "$P,report=loud" "$2"
		assert_output 'report cannot be "loud"; use quiet, summary or verbose'
		capture ! as_user alice "$1" "$P,max_stage=9T" "$2"
		assert_output 'only the site can set max_stage'
		capture ! as_user alice "$1" "$P,sysdb=/x" "$2"
		assert_output 'sysdb needs library'
		capture ! as_user alice MIOPEN_CACHE_OPTIONS=presist "$1" "$2"
		assert_output 'MIOPEN_CACHE_OPTIONS: unknown mode'
	done
	assert_equal "$(as_user root squeue -h -t pending,running)" ""
}

@test "a configuration and an option work as people type them" {
	local store="$PROJECT/Zoë's caché, v2"
	printf '\xef\xbb\xbf# Our site\r\n\r\n  Store = "%s/" # shared\r\nDEFAULT= ReadOnly\r\nmax_stage =4GiB\r\n%s' \
		"$store" $'Max_Store = 4 GB\r\ncheckpoint=5m  # often enough\r\n' | replace_config miopen-cache.conf
	capture -0 as_user alice srun '--miopen-cache= Persist , NAME = "tuned" , Report=Summary' standin 0 2
	assert_output "saved 2 kernels, 2 find records to $store"
	capture -0 as_user alice srun --miopen-cache=name=tuned standin 0 2
	assert_warm
	assert_output 'readonly mode saves nothing'
}

@test "a store under ~ is in the home, and a relative one is where the job was submitted" {
	capture -0 as_user alice srun "$P,store=~/deep/cache/" standin 0 1
	assert_output "to $SHARED/home/alice/deep/cache"

	as_user alice mkdir here elsewhere
	cd here
	JOB=$(as_user alice env -C "$WORK/here" sbatch --parsable -o "$WORK/job-%j.out" -D "$WORK/elsewhere" \
		"$P,store=./cache" --wrap 'cd /; srun standin 0 1')
	await_job "$JOB"
	assert_output "to $WORK/here/cache"
}

@test "a mistake in the site's configuration stops neither slurmd nor a job: it is logged, and the cache is off" {
	site_config default=persist 'max_stroe=4G'
	restart_slurmd n1
	assert grep -q 'line 3: unknown key "max_stroe" (did you mean max_store?)' "$MC_DIR/log/n1.log"

	capture -0 as_user alice srun -w n1 sh -c 'echo "[$MIOPEN_CACHE_RUN]"'
	assert_equal "$output" '[]'
	capture -0 as_user alice srun -N2 "$P" sh -c 'echo "[$MIOPEN_CACHE_RUN]"'
	assert_lines 2 '^\[\]$'
	assert_lines 1 '^miopen-cache: .*miopen-cache.conf, line 3: .*this step runs without the cache$'

	site_config
	plugin_args deadline=21
	batch alice "$P" --wrap 'echo ran'
	assert_output 'plugstack.conf: deadline cannot be "21"; give 1 to 20 seconds'
}

@test "the example configuration is valid with every line switched on, and shows the defaults" {
	sed -E 's/^#([a-z_]+ =)/\1/' "$REPO/conf/miopen-cache.conf" | replace_config miopen-cache.conf
	capture -0 as_user alice srun "$P" standin 0 1
	assert_output "to $SHARED/home/alice/.cache/miopen-cache"
}

@test "MIOPEN_CACHE_OPTIONS serves a job that cannot pass an option, and the option outranks it" {
	batch alice --export=ALL,MIOPEN_CACHE_OPTIONS=persist --wrap 'srun convs 0 1'
	assert_said "saved $(shapes 1)"
	capture -0 as_user alice MIOPEN_CACHE_OPTIONS=persist,name=other srun "$R" convs 0 1
	assert_cold
	assert_said 'readonly mode'
	capture -0 as_user alice MIOPEN_CACHE_OPTIONS=persist,name=other srun --miopen-cache=name=default convs 0 1
	assert_warm
	capture ! as_user alice MIOPEN_CACHE_OPTIONS=presist srun true
	assert_said MIOPEN_CACHE_OPTIONS presist
}

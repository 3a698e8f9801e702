#!/usr/bin/env bats
# The real Apptainer, unprivileged, with no change to its command line; and rootless Podman.
# shellcheck disable=SC2016,SC2030,SC2031

load ../common
load ../bystanders
load ../python

setup_file() {
	need_root
	start_cluster
	need_apptainer
	need_python
	IMAGE=$(image_dir "$OLD")
	TWIN=$(image_dir "$THIRD")
	SIF=$(image_sif "$NEW")
	SQUASHFS=$(library_squashfs "$THIRD")
	export IMAGE TWIN SIF SQUASHFS
}

setup() {
	begin_test
}

CONTAINED='apptainer exec --containall --cleanenv'

@test "a directory image under --cleanenv is warm and saved under its own build" {
	cold_then_warm "$THIRD" srun "$P" apptainer exec --cleanenv "$TWIN" convs 0 1
	refute_output INFO
}

@test "a directory image under --containall is warm and saved under its own build" {
	cold_then_warm "$THIRD" srun "$P" apptainer exec --containall "$TWIN" convs 0 1
}

@test "a SIF under --cleanenv is warm and saved" {
	cold_then_warm "$NEW" srun "$P" apptainer exec --cleanenv "$SIF" convs 0 1
}

@test "a SIF under --containall is warm and saved, and the site's SINGULARITY_BINDPATH still holds" {
	mkdir data
	echo "from the site" >data/file
	cold_then_warm "$NEW" SINGULARITY_BINDPATH="$WORK/data:/data" \
		srun "$P" apptainer exec --containall --cleanenv "$SIF" sh -c 'cat /data/file && convs 0 1'
	assert_output "from the site"
}

@test "each task's container has its own cache" {
	capture -0 as_user alice srun -N2 -n4 "$P" sh -c "$CONTAINED"' "$0" sh -c "$1" $SLURM_PROCID' "$IMAGE" \
		'echo cache=$MIOPEN_USER_DB_PATH; convs $0 1'
	assert_caches 4
	capture -0 as_user alice srun "$R" convs 0 4
	assert_warm
}

@test "a site's bind and mount lists hold beside ours, whether set before the step or in it" {
	mkdir data
	echo "from the site" >data/file
	as_user alice srun "$P" convs 0 1
	local inside=(apptainer exec --containall "$IMAGE" sh -c 'cat /data/file && convs 0 1') list
	for list in {APPTAINER,SINGULARITY}_{BIND,BINDPATH}="$WORK/data:/data"; do
		capture -0 as_user alice srun "$R" env "$list" "${inside[@]}"
		assert_warm
	done
	for list in {APPTAINER,SINGULARITY}_MOUNT="type=bind,src=$WORK/data,dst=/data"; do
		capture -0 as_user alice "$list" srun "$R" "${inside[@]}"
		assert_warm
		refute_output WARNING
	done
}

@test "a container that binds another directory over /tmp is warm and saved" {
	mkdir -m 777 scratch
	cold_then_warm "$OLD" srun "$P" apptainer exec -B "$WORK/scratch:/tmp" "$IMAGE" convs 0 1
}

@test "an old script's container variables do not keep it cold" {
	cold_then_warm "$OLD" SINGULARITYENV_MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}=/tmp/mine \
		srun "$P" apptainer exec --containall "$IMAGE" convs 0 1
}

@test "a container on n2 is warm and saved under a batch script on n1, which keeps the site's mount" {
	mkdir data
	touch data/file
	cat >job.sh <<-EOF
		#!/bin/sh -e
		hostname
		srun -N1 -n1 -w n2 $CONTAINED $IMAGE sh -c 'ls /data/file && convs 0 1'
		srun -N1 -n1 -w n2 --miopen-cache=off $CONTAINED $IMAGE ls /data/file
	EOF
	with_mount() { as_user alice APPTAINER_MOUNT="type=bind,src=$WORK/data,dst=/data" sbatch --wait "$@"; }
	with_mount -N2 -o first.out "$P" job.sh
	output=$(<first.out)
	assert_lines 1 '^n1$'
	assert_lines 1 '^miopen-cache: n2: '
	assert_saved 1

	with_mount -N2 -o second.out "$P" job.sh
	output=$(<second.out)
	assert_warm
}

@test "jobs submitted by a job that has ended can start containers, and are warm if they ask" {
	cat >first.sh <<-EOF
		#!/bin/sh -e
		$CONTAINED $IMAGE convs 0 1
		after="-d afterok:\$SLURM_JOB_ID"
		sbatch \$after -o warm.out $P --wrap '$CONTAINED $IMAGE convs 0 1; srun $CONTAINED $IMAGE convs 0 1'
		sbatch \$after -o off.out --miopen-cache=off --wrap '$CONTAINED $IMAGE sh -c "env; echo started"'
	EOF
	batch alice "$P" first.sh
	assert_saved 1
	wait_for_jobs

	output=$(<warm.out)
	assert_warm 2
	output=$(<off.out)
	assert_output started
	refute_output MIOPEN_
}

@test "a step that inherits a container's own environment can start containers, and keeps the other binds" {
	as_user alice srun "$P" apptainer exec --containall -B "$WORK" "$IMAGE" env >inside
	mapfile -t inherited < <(grep -E '^(MIOPEN|APPTAINER_BIND|SINGULARITY_BIND)' inside)
	for option in "$P" --miopen-cache=off; do
		capture -0 as_user alice "${inherited[@]}" srun "$option" apptainer exec --containall "$IMAGE" ls "$WORK/inside"
		refute_output WARNING
	done
}

@test "a library in a bound squashfs is warm and saved under its own build, not the image's" {
	cold_then_warm "$THIRD" srun "$P" apptainer exec --containall -B "$SQUASHFS:/sw:image-src=/,ro" \
		--env MIOPEN_TEST_LIBDIR=/sw/lib "$IMAGE" convs 0 1
}

@test "three images, one after the other in one task, each load and save only their own" {
	local each='for image in "$@"; do '$CONTAINED' "$image" convs 0 $0; done'
	capture -0 as_user alice srun "$P" sh -c "$each" 1 "$IMAGE" "$TWIN" "$SIF"
	assert_cold 3
	assert_saved 3
	assert_stored_builds "$OLD" "$THIRD" "$NEW"

	capture -0 as_user alice srun "$P" sh -c "$each" 2 "$SIF" "$TWIN" "$IMAGE"
	assert_lines 3 " compiled=$(kernels_for 1) cached=$(kernels_for 1) "
	assert_saved 3
}

@test "two images at the same time, on the same shape, each compile and save their own" {
	background job as_user alice srun "$P" sh -c 'for image in "$@"; do
		'"$CONTAINED"' -B "$PWD" "$image" convs --wait-before "$PWD/start" --wait-after "$PWD/end" 0 1 & done; wait' \
		sh "$IMAGE" "$TWIN"
	wait_at_gate start 2
	open_gate start
	wait_at_gate end 2
	open_gate end
	await job
	assert_cold 2
	assert_stored_builds "$OLD" "$THIRD"
}

@test "exec in front of Apptainer gives the container the worker's cache" {
	cold_then_warm "$OLD" LOCAL_RANK=2 srun "$P" miopen-cache exec -- \
		apptainer exec --containall "$IMAGE" sh -c 'echo cache=$MIOPEN_CUSTOM_CACHE_DIR; convs 0 1'
	assert_lines 1 '^cache=.*/0\.rank2$'
}

@test "the Python function works inside an image that lacks our command" {
	local stdlib expat
	expat=$(ldd /usr/bin/python3 | awk '/libexpat/ { print $3 }')
	stdlib=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
	cat >worker.py <<-'EOF'
		import miopen_cache, shutil, subprocess
		assert not shutil.which("miopen-cache")
		print("cache=%s" % miopen_cache.use_own_cache(), flush=True)
		subprocess.run(["convs", "0", "1"], check=True)
	EOF
	# The image has no Python, so it borrows the machine's.
	cold_then_warm "$THIRD" srun "$P" apptainer exec --containall -B "$WORK,$stdlib,$PYTHON_SITE" \
		-B "$(realpath /usr/bin/python3):/usr/bin/python3" \
		-B "$expat:/usr/lib/${expat##*/}" \
		"$TWIN" python3 "$WORK/worker.py"
	assert_lines 1 '^cache=.*/new-[0-9a-f]+$'
}

@test "Apptainer is warm and saved under miopen-cache run" {
	cold_then_warm "$THIRD" miopen-cache run -- apptainer exec --containall --cleanenv "$TWIN" convs 0 1
}

FLAGS=('' --cleanenv --containall --writable --no-eval --compat)

# docker_image TREE NAME VALUE: with the variable as Apptainer writes down a Dockerfile's ENV.
docker_image() {
	printf 'export %s="${%s:-"%s"}"\n' "$2" "$2" "$3" | install /dev/stdin "$WORK/env.sh"
	image_with "$1" %files "$WORK/env.sh /.singularity.d/env/10-docker2singularity.sh" "${@:4}"
}

@test "F18: tunings that an image names in its environment are served, and stay out of the store" {
	local images image start loaded
	as_user alice MIOPEN_USER_DB_PATH="$WORK/tuned" MIOPEN_FIND_ENFORCE=SEARCH convs --tunable 1 1 &>/dev/null
	rm tuned/*.ufdb.txt*
	loaded="Perf Db: record loaded"
	images=("$(image_with "$OLD" %files "$WORK/tuned /tuned" %environment 'export MIOPEN_USER_DB_PATH=/tuned')"
		"$(docker_image "$OLD" MIOPEN_USER_DB_PATH /tuned "$WORK/tuned /tuned")")
	site_config default=persist
	for image in "${images[@]}"; do
		for start in {"$P",}' apptainer exec'{,' --containall',' --compat'}; do
			echo "$start $image"
			# shellcheck disable=SC2086 # a list of words
			step $start --env MIOPEN_LOG_LEVEL=6 "$image" convs --tunable 1 1
			output=$(grep -E 'Perf Db|^miopen-cache|^shapes' <<<"$output")
			assert_output "$loaded"
			assert_counts
		done
	done
	capture -0 as_user alice MIOPEN_LOG_LEVEL=6 srun "$R" convs --tunable 1 1
	refute_output "$loaded"
}

@test "tunings that are named by Apptainer's own means are served, before the step or inside it, with no warning" {
	local name=MIOPEN_USER_DB_PATH way
	as_user alice $name="$WORK/tuned" MIOPEN_FIND_ENFORCE=SEARCH convs --tunable 1 1 &>/dev/null
	rm tuned/*.ufdb.txt*
	for way in "APPTAINERENV_$name=/data srun $R apptainer exec" "srun $R env APPTAINERENV_$name=/data apptainer exec" \
		"srun $R env SINGULARITYENV_$name=/data apptainer exec" "srun $R apptainer exec --env $name=/data"; do
		echo "$way"
		# shellcheck disable=SC2086 # a list of words
		capture -0 as_user alice $way --containall -B "$WORK/tuned:/data" --env MIOPEN_LOG_LEVEL=6 "$IMAGE" convs --tunable 1 1
		output=$(grep -E 'Perf Db|^WARNING' <<<"$output")
		assert_output 'Perf Db: record loaded'
		refute_output WARNING
	done
}

@test "a directory that the script exports is served in the container, and gets a tuning's results" {
	step "$P" sh -ec 'export MIOPEN_USER_DB_PATH=$PWD/own AMD_COMGR_CACHE_DIR=/tmp/mine MIOPEN_FIND_ENFORCE=SEARCH
		apptainer exec -B "$PWD" "$0" sh -ec "echo \$AMD_COMGR_CACHE_DIR; convs --tunable 1 1"' "$IMAGE"
	assert_lines 1 '^/tmp/mine$'
	assert grep -q = own/*.udb.txt
	step "$R,name=empty" sh -ec 'MIOPEN_USER_DB_PATH=$PWD/own MIOPEN_LOG_LEVEL=6 \
		apptainer exec -B "$PWD" "$0" convs --tunable 1 1 2>&1 | grep "Perf Db"' "$IMAGE"
	assert_output 'Perf Db: record loaded'
}

@test "a container that a launcher starts with another node's variables is warm, and has the user's mounts" {
	as_user alice srun "$P" convs 0 1
	background head as_user alice APPTAINER_MOUNT=type=bind,src=/var,dst=/data \
		srun -w n1 "$P" sh -c 'env -0 >head.env; gate head'
	wait_at_gate head
	step -w n2 "$P" bash -c 'mapfile -d "" words <head.env
		env "${words[@]}" apptainer exec --containall "$0" sh -ec "test -d /data/tmp; convs 0 1"' "$IMAGE"
	assert_warm
	assert_lines 0 'WARNING|ERROR'
	open_gate head
	await head
}

@test "F20: a run script in the container sets both variables and wipes their directory" {
	install /dev/stdin run.sh <<-'EOF'
		#!/bin/sh -e
		export MIOPEN_USER_DB_PATH=/tmp/node-$SLURM_NODEID MIOPEN_CUSTOM_CACHE_DIR=/tmp/node-$SLURM_NODEID
		if [ "$SLURM_LOCALID" = 0 ]; then
			rm -rf "$MIOPEN_USER_DB_PATH"
			mkdir -p "$MIOPEN_USER_DB_PATH"
			touch "wiped-$SLURM_JOB_ID"
		fi
		gate "wiped-$SLURM_JOB_ID"
		exec "$@"
	EOF
	batch alice "$P" -N1 -n2 --wrap "srun apptainer exec $IMAGE ./run.sh convs 0 2"
	assert_saved 2
	batch alice "$P" -N1 -n2 --wrap "srun apptainer exec $IMAGE ./run.sh convs 0 2"
	assert_warm 2
}

# Prints which of two libraries, which the shell itself does not need, were preloaded into it.
PRELOADED='while read -r line; do case $line in */libm.so*) m=libm ;; */libdl.so*) dl=libdl ;; esac; done </proc/$$/maps
	echo "preloaded: ${m-} ${dl-}."'

# keeps_preloads IMAGE TEXT [NAME=VALUE]...: whatever the flags, those of a step without us, and convs is warm.
keeps_preloads() {
	local flags without
	for flags in "${FLAGS[@]}"; do
		echo "flags: $flags"
		# shellcheck disable=SC2206 # a list of words
		local command=(apptainer --quiet exec $flags "$1" sh -c "$PRELOADED; \$0")
		capture -0 as_user alice "${@:3}" srun --miopen-cache=off "${command[@]}" true
		[[ $flags ]] || assert_output "$2" || return
		without=$output
		capture -0 as_user alice "${@:3}" srun "$R" "${command[@]}" 'convs 0 1'
		assert_warm && assert_equal "$(grep -v '^shapes=\|^miopen-cache:' <<<"$output")" "$without" || return
	done
}

@test "an image keeps its own LD_PRELOAD, and is warm" {
	as_user alice srun "$P" convs 0 1
	keeps_preloads "$(image_with "$OLD" %environment 'export LD_PRELOAD=libm.so.6')" 'libm .'
	keeps_preloads "$(docker_image "$OLD" LD_PRELOAD libm.so.6)" 'libm .'
}

@test "the host's LD_PRELOAD reaches a container just where it would without us, which is warm" {
	as_user alice srun "$P" convs 0 1
	keeps_preloads "$IMAGE" ' libdl.' LD_PRELOAD=libdl.so.2
	FLAGS=('' --no-eval)
	keeps_preloads "$IMAGE" ' libdl.' APPTAINERENV_LD_PRELOAD=libdl.so.2
	keeps_preloads "$(docker_image "$OLD" LD_PRELOAD libm.so.6)" preloaded: LD_PRELOAD=libdl.so.2
}

@test "a script's LD_PRELOAD reaches its container, and one that it has unset does not" {
	as_user alice srun "$P" convs 0 1
	capture -0 as_user alice LD_PRELOAD=libm.so.6 srun "$R" sh -c 'LD_PRELOAD=libdl.so.2 apptainer exec "$0" sh -c "$1"
		unset LD_PRELOAD; apptainer exec "$0" sh -c "$1"' "$IMAGE" "$PRELOADED; convs 0 1"
	assert_equal "$(grep ^preloaded <<<"$output" | xargs)" 'preloaded: libdl. preloaded: .'
	assert_warm 2
}

@test "an LD_PRELOAD that a script gives by Apptainer's own means is kept, with no warning, and the container is warm" {
	local way
	as_user alice srun "$P" convs 0 1
	echo LD_PRELOAD=libm.so.6 >variables
	for way in 'apptainer exec --env LD_PRELOAD=libm.so.6' 'apptainer exec --env=A=b,LD_PRELOAD=libm.so.6' \
		'apptainer exec --env-file variables' 'env APPTAINERENV_LD_PRELOAD=libm.so.6 apptainer exec --compat' \
		'env SINGULARITYENV_LD_PRELOAD=libm.so.6 apptainer exec'; do
		echo "$way"
		# shellcheck disable=SC2086 # a list of words
		capture -0 as_user alice srun "$R" $way "$IMAGE" sh -c "$PRELOADED; convs 0 1" -w
		assert_output 'libm .'
		assert_warm
		refute_output WARNING
	done
}

@test "under --compat the variables name the task's directory, also in a bare tree that has none of Apptainer's files" {
	local tree bare
	bare=$(image_with "$OLD")
	rm -rf "$bare"/{.singularity.d,environment}
	for tree in "$IMAGE" "$bare"; do
		capture -0 as_user alice srun "$P" apptainer exec --compat --env GIVEN=yes "$tree" sh -ec \
			'test "$MIOPEN_USER_DB_PATH" = "$MIOPEN_CACHE_RUN/caches/0"; echo "given: $GIVEN"; convs 0 1'
		assert_output 'given: yes'
	done
	assert_warm
}

@test "a container that never uses MIOpen notices nothing, whatever its flags" {
	local flags
	site_config default=persist
	for flags in "${FLAGS[@]}" '--writable --containall' '-w --no-eval' '--env LD_PRELOAD=libm.so.6' \
		'--fakeroot --ignore-fakeroot-command' '--no-mount tmp' --pid; do
		# shellcheck disable=SC2086 # a list of words
		unnoticed inside apptainer exec $flags "$IMAGE" sh -c '/bin/echo inside'
	done
}

@test "Apptainer notices nothing where our directory cannot be mounted, and is warm if it sees that all the same" {
	as_user alice srun "$P" convs 0 1
	on_node n1 mkdir -m 1777 /run/disk
	site_config default=persist
	unnoticed inside apptainer exec --writable --no-mount tmp "$IMAGE" sh -c '/bin/echo inside'
	site_config default=persist local=/run/disk
	for flags in --writable '-w --no-eval' '--compat -B/var:/data:rw'; do
		# shellcheck disable=SC2086 # a list of words
		unnoticed inside apptainer exec $flags "$IMAGE" sh -c '/bin/echo inside'
	done
	printf '%s\n' 'Bootstrap: scratch' %files "$IMAGE/usr/bin/dash /bin/sh" \
		"$IMAGE/usr/lib/x86_64-linux-gnu/libc.so.6 /lib/x86_64-linux-gnu/" \
		"$IMAGE/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 /lib64/" %post 'echo inside' >image.def
	step -w n1 apptainer --silent build --ignore-fakeroot-command --sandbox /tmp/built image.def
	assert_output inside
	refute_output ERROR
	step -w n1 apptainer exec --writable -B /run/disk:/run/disk "$(image_with "$OLD" %setup 'mkdir -p $APPTAINER_ROOTFS/run/disk')" \
		convs 0 1
	assert_warm
}

@test "a step joins an instance that another step has started, without a word" {
	site_config default=persist
	step -w n1 sh -ec 'apptainer --silent instance start --containall "$0" kept
		srun --overlap apptainer exec --pwd / instance://kept /bin/echo inside || true
		apptainer --silent instance stop kept' "$IMAGE"
	assert_equal "$output" inside
}

@test "a script that assigns or unsets the mount lists has its own mounts, and a warm container" {
	as_user alice srun "$P" convs 0 1
	script_step "$R" 'export APPTAINER_MOUNT=type=bind,src=/var,dst=/data
		apptainer exec --containall "$1" sh -ec "test -d /data/tmp; convs 0 1"
		touch "$MIOPEN_USER_DB_PATH/mine"
		APPTAINER_MOUNT=type=bind,src=$MIOPEN_USER_DB_PATH,dst=/data apptainer exec "$1" test -e /data/mine || exit
		unset APPTAINER_MOUNT SINGULARITY_MOUNT
		apptainer exec --containall "$1" convs 0 1' "$IMAGE"
	assert_warm 2
	assert_lines 0 'WARNING|ERROR'
}

@test "rootless Podman is saved and warm by the recipe, and notices nothing without it" {
	use_up_cluster # Podman leaves a process behind
	need_podman
	tar -C "$TWIN" -c . | on_node_as n1 alice podman import --quiet - localhost/miopen
	install /dev/stdin recipe.sh <<-'EOF'
		#!/bin/sh
		run=$MIOPEN_CACHE_RUN
		podman run --rm --pull=never --env 'MIOPEN_CACHE_*' --env LD_PRELOAD --volume "$run:$run" localhost/miopen "$@"
	EOF
	cold_then_warm "$THIRD" srun -w n1 "$P" ./recipe.sh convs 0 1
	site_config default=persist
	unnoticed inside -w n1 podman run --rm --pull=never localhost/miopen sh -c '/bin/echo inside'
}

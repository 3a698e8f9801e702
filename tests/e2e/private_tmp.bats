#!/usr/bin/env bats
# job_container/tmpfs gives each job a /tmp of its own, which slurmstepd does not see and which goes with the job.
# shellcheck disable=SC2016

load common

setup_file() {
	local plugin conf=$BATS_FILE_TMPDIR/job_container.conf setting=JobContainerType=job_container/tmpfs
	plugin=$(find "${SLURM_ROOT-}"/usr/lib/*/slurm* -name job_container_tmpfs.so -o -name namespace_tmpfs.so)
	[[ $plugin && $UID == 0 ]] || return 0
	[[ $plugin != *namespace_tmpfs* ]] || setting=NamespaceType=namespace/tmpfs
	printf 'NodeName=%s AutoBasePath=true BasePath=/run/mc/nodes/%s/jobs\n' n1 n1 n2 n2 >"$conf"
	start_cluster -c "$setting" -c PrologFlags=Contain -f "$conf"
}

# bats cannot skip in setup_file.
setup() {
	[[ ${MC_DIR-} ]] || skip "needs root, and a Slurm with job_container/tmpfs"
	begin_test
}

teardown() {
	[[ -z ${MC_DIR-} ]] || end_test
}

@test "in a private /tmp the real MIOpen is saved and warmed" {
	submit alice -N2 "$P" --wrap 'convs 0 1; srun sh -c "convs --wait-after end \$((1 + SLURM_PROCID)) 1"'
	wait_at_gate end 2
	assert_equal "$(ls -A "$(node_tmp n1)")" ''
	open_gate end
	await_job
	assert_lines 3 'saved 1 kernel'
	capture -0 as_user alice srun -N2 "$R" convs 0 3
	assert_warm 2
}

@test "the helper that finishes for a dead agent finds the private /tmp" {
	background step as_user alice srun -w n1 "$P" standin --wait-after end 0 2
	wait_at_gate end
	signal KILL "$(agent_pid n1)"
	open_gate end
	await step
	assert_said 'saved 2 kernels.*agent ended early'
}

@test "scancel saves before the private /tmp goes, also for a task that holds out until it is killed" {
	submit alice -w n1 "$P" --wrap 'standin --wait-after end 2 1 & srun sh -c "trap \"\" TERM; standin --wait-after end 0 2"'
	wait_at_gate end 2
	as_user alice scancel "$JOB"
	wait_for_jobs
	assert_stored 0 3
}

@test "unsaved entries outlive the job in a local that is not private" {
	install -d -m 1777 "$SHARED/local"
	site_config "store=$PROJECT/unmounted/cache" "local=$SHARED/local"
	capture -0 as_user alice srun -w n1 "$P" standin 0 2
	wait_for_jobs
	as_user alice mkdir "$PROJECT/unmounted"
	capture -0 as_user alice srun -w n1 "$P" true
	assert_said 'recovered 2 kernels'
	wait_for_jobs
	assert_equal "$(ls -A "$SHARED/local")" ''
}

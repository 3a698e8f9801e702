#!/usr/bin/env bats
# namespace/linux gives each job a /tmp and process ids of its own, and starts the job's slurmstepds in there.
# In the guest of tests/cgroups/boot, the jobs have cgroups too.
# shellcheck disable=SC2016

load common

setup_file() {
	local conf=$BATS_FILE_TMPDIR/namespace.yaml node cgroups=()
	[[ $UID == 0 && $(find "${SLURM_ROOT-}"/usr/lib/*/slurm* -name namespace_linux.so) ]] || return 0
	echo node_confs: >"$conf"
	for node in n1 n2; do
		cat >>"$conf" <<-END
			  - nodes: [$node]
			    options:
			      auto_base_path: true
			      base_path: /run/mc/nodes/$node/jobs
			      clone_ns_flags: [CLONE_NEWNS, CLONE_NEWPID]
		END
	done
	! grep -qw minicluster.guest /proc/cmdline || cgroups=(-g)
	start_cluster "${cgroups[@]}" -c NamespaceType=namespace/linux -c PrologFlags=Contain -f "$conf"
}

# bats cannot skip in setup_file.
setup() {
	[[ ${MC_DIR-} ]] || skip "needs root, and a Slurm with namespace/linux"
	begin_test
}

teardown() {
	[[ -z ${MC_DIR-} ]] || end_test
}

@test "in a job with its own process ids the real MIOpen is saved and warmed" {
	step readlink /proc/self/ns/pid
	refute_output "$(on_node n1 readlink /proc/self/ns/pid)"
	cold_then_warm "$OLD" srun "$P" convs 0 1
}

@test "scancel saves before the job's namespace goes" {
	submit alice -w n1 "$P,checkpoint=0" --wrap 'srun standin --wait-after end 0 2'
	wait_at_gate end
	as_user alice scancel "$JOB"
	wait_for_jobs
	assert_stored 0 2
}

# No process can leave its namespace of process ids, and the namespace's first process outlives all the others. Slurm
# waits for that one only after it has reported the job's end.
@test "a process that hangs on the store holds up neither the job's end nor the next job" {
	use_faulty_store deadline=5
	# With live sharing, the entries could be in the store before it hangs.
	submit alice -w n1 --exclusive "$P,share=node" --wrap 'readlink /proc/self/ns/pid; srun standin --wait-after end 0 2'
	wait_at_gate end
	faults hang
	open_gate end
	await_job
	assert_equal "$JOB_STATE" COMPLETED
	assert_said 'did not answer in time'
	stuck=$(pids_of miopen-store)
	assert_equal "$(on_node n1 readlink "/proc/$stuck/ns/pid")" "$(grep '^pid:' <<<"$output")"

	step -w n1 --exclusive "$P" standin 2 1
	assert_said 'has not answered an earlier request'
	wait_until nodes_are_idle
	assert_equal "$(pids_of miopen-store)" "$stuck"

	# Only the job's private /tmp has had to wait.
	assert test -e "$MC_DIR/nodes/n1/jobs/n1/$JOB"
	faults none
	wait_until test ! -e "$MC_DIR/nodes/n1/jobs/n1/$JOB"
}

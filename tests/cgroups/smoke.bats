#!/usr/bin/env bats
# The guest's cluster really confines its jobs. Without that, the other tests here would prove nothing.

load ../e2e/common

setup_file() {
	start_cluster -g -c SelectTypeParameters=CR_CPU_Memory -c DefMemPerCPU=200
}

@test "a task runs in its step's cgroup" {
	capture -0 as_user alice srun -N2 sh -c 'cat /proc/self/cgroup; standin 0 1'
	assert_lines 2 '^0::/system.slice/n[12]_slurmstepd.scope/[^/]+/step_0/user/task_'
	assert_lines 2 'shapes=1 failed=0'
}

@test "a task that outgrows its memory is killed" {
	capture ! as_user alice srun --mem=50 dd if=/dev/zero of=/dev/null bs=200M count=1
	assert_output 'Out Of Memory'
}

@test "faultfs can be mounted" {
	mount_faulty
	faults full
	capture -1 as_user alice srun mkdir "$FAULTY/new"
	assert_output 'No space left'
}

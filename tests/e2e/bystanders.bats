#!/usr/bin/env bats
# Invariant 7: under default=persist, a program that never uses MIOpen behaves and prints as it would without us.
# shellcheck disable=SC2016,SC2034,SC2030,SC2031

load common
load bystanders

LIBRARIES=/usr/lib/x86_64-linux-gnu

@test "the two sides of these comparisons differ: only one has the shim" {
	capture -1 unnoticed libc.so sh -c 'grep -o "/.*\.so.*" /proc/self/maps | uniq'
	assert_lines 1 '^\+/tmp/miopen-cache\.'
}

@test "errno, the heap, dlerror, descriptors, threads, signals, children and the stack are untouched" {
	compile cc inspect inspect
	unnoticed 'errno 0,' ./inspect
	unnoticed 'errno 0,' sh -c ./inspect
}

@test "every way to start a program works, and fails, as it did" {
	compile cc start start
	echo 'echo "no interpreter line: $*"' >bare
	install -m 644 bare forbidden
	chmod 755 bare
	local each='for way in $(./start); do for program in /bin/echo echo ./bare ./forbidden ./absent; do
		./start $way $program one two; done; done'
	unnoticed 'execlp: Permission denied' sh -c "$each"
	VARIABLES=(START_SET=LD_PRELOAD=libm.so.6)
	unnoticed 'execlp: Permission denied' sh -c "$each"
}

@test "vfork, fork and posix_spawn work from threads with small stacks and a large environment" {
	compile cc threads threads -Wl,-z,now
	unnoticed '96 succeeded, no growth' ./threads 3000
	VARIABLES=(START_SET=LD_PRELOAD=libm.so.6)
	unnoticed '96 succeeded, no growth' ./threads 500
}

@test "an emptied environment stays empty" {
	unnoticed 'A=1' env -i A=1 /usr/bin/env
	unnoticed 'LD_PRELOAD=libm.so.6' env -i LD_PRELOAD=libm.so.6 /usr/bin/env
	unnoticed 'ran' python3 -c 'import ctypes
libc = ctypes.CDLL(None)
libc.clearenv()
libc.execl(b"/bin/sh", b"sh", b"-c", b"env; echo ran", None)'
}

@test "static programs run, and so do those that they start" {
	compile cc static hello -static
	unnoticed hello ./static
	unnoticed hello sh -c './static /bin/echo started'
}

@test "musl programs run, and start others" {
	compile musl-gcc musl hello
	unnoticed hello ./musl
	unnoticed hello sh -c './musl ./musl /bin/echo started'
}

@test "32-bit programs run, however they are started" {
	compile cc narrow hello -m32 -DOWN_START -nostdlib -fno-pie -no-pie -w /lib32/libc.so.6
	compile cc start start
	unnoticed hello ./narrow
	VARIABLES=("PATH=/usr/bin:$WORK")
	unnoticed hello narrow
	unnoticed hello sh -c 'narrow; for way in $(start); do start $way ./narrow 1 2; start $way narrow 1 2; done'
	install /dev/stdin script <<<"#! $WORK/narrow -x"
	unnoticed hello sh -c ./script
}

@test "setuid and setgid programs run" {
	need_root
	install -o 61002 -m 4755 /usr/bin/id setuid
	unnoticed 'euid=61002' ./setuid
	unnoticed projB sg projB -c 'id -gn'
}

@test "ldd lists the same libraries" {
	BLUR=$ADDRESSES
	unnoticed libc.so.6 ldd /bin/ls
	unnoticed libc.so.6 sh -c 'ldd -r /bin/ls; LD_TRACE_LOADED_OBJECTS=1 /bin/ls'
}

@test "gcc's AddressSanitizer reports the same, whatever options the program or the script has" {
	BLUR="$ADDRESSES; /^(  |=>)ADDRESS:/d"
	compile cc checked faulty -fsanitize=address
	compile cc own hello -fsanitize=address -DOWN_SANITIZER_OPTIONS
	unnoticed heap-buffer-overflow ./checked
	unnoticed hello ./own
	unnoticed hello sh -c 'ASAN_OPTIONS=detect_leaks=0 ./own ./own'
	unnoticed hello sh -c 'LD_PRELOAD=$(cc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 /bin/echo hello'
}

@test "a program that was linked with -pg writes its profile" {
	compile cc profiled hello -pg
	unnoticed main sh -c 'rm -f gmon.out; ./profiled; gprof -bzp profiled | grep -ow main'
}

@test "other allocators and fakeroot keep their place in LD_PRELOAD" {
	local library
	for library in libjemalloc.so.2 libtcmalloc_minimal.so.4; do
		VARIABLES=("LD_PRELOAD=$LIBRARIES/$library")
		unnoticed "$library" sh -c 'LD_DEBUG=bindings ls 2>&1 | grep -m1 -o "ls .0. to .*symbol .malloc. "'
	done
	VARIABLES=()
	unnoticed '0 7' fakeroot sh -c 'touch file; chown 0:7 file; stat -c "%u %g" file'
}

@test "gdb and strace see the same program" {
	compile cc hello hello -g
	BLUR="$ADDRESSES; s/process [0-9]+/process/"
	unnoticed 'exited with code 03' gdb -batch -ex 'break main' -ex run -ex backtrace -ex continue ./hello
	unnoticed '+++ exited with 3 +++' strace -e trace=write,exit_group,%network,%signal,clone,clone3 ./hello
}

@test "containers and chroots that lack our directory start without a word" {
	compile cc start start
	unnoticed inside bwrap --dev-bind / / --tmpfs /tmp sh -c '/bin/echo inside'
	unnoticed inside unshare -rm sh -c 'mount -t tmpfs none /tmp; for way in $(./start); do
		./start $way /bin/echo inside $way; done'
}

@test "a node-local directory that is mounted noexec troubles no program" {
	need_root
	use_up_cluster
	on_node n1 mount -o remount,bind,noexec /tmp
	unnoticed ran sh -c '/bin/echo ran'
}

@test "a job that a job has submitted starts without a word, after the first has gone" {
	batch alice --wrap 'for option in --miopen-cache=off --quiet; do
		sbatch -d "afterok:$SLURM_JOB_ID" $option -o inner$option.out --wrap "/bin/echo one; srun echo two"
	done'
	wait_for_jobs
	assert_equal "$(cat inner*.out | without_notices | xargs)" 'one two one two'
}

@test "a program that outlives its step starts others without a word" {
	background run as_user alice miopen-cache run -- setsid -f bash -c 'exec >late.out 2>&1
		gate late; /bin/echo ran; touch done'
	wait_at_gate late
	await run
	wait_until is_clean
	open_gate late
	wait_until test -e 'done'
	assert_equal "$(<late.out)" ran
}

# stays_warm COMMAND...: it assigns libm to LD_PRELOAD, and then runs ./both.
stays_warm() {
	capture -0 as_user alice srun "$@"
	assert_lines 1 '^libm is preloaded$' && assert_warm
}

@test "a script that assigns LD_PRELOAD keeps its libraries, and stays warm" {
	local shell way
	compile cc start start
	install /dev/stdin both <<-'EOF'
		#!/bin/sh
		grep -q '/libm\.so' /proc/$$/maps && echo libm is preloaded
		exec standin 0 1
	EOF
	as_user alice srun standin 0 1
	for shell in dash bash zsh; do
		stays_warm "$shell" -c 'export LD_PRELOAD=libm.so.6; ./both; :'
	done
	stays_warm tcsh -fc 'setenv LD_PRELOAD libm.so.6; ./both'
	stays_warm env LD_PRELOAD='libdl.so.2 libm.so.6' ./both
	stays_warm perl -e '$ENV{LD_PRELOAD} = "libm.so.6"; system "./both"'
	stays_warm python3 -c 'import os, subprocess; subprocess.run("./both", env={**os.environ, "LD_PRELOAD": "libm.so.6"})'
	for way in $(./start); do
		stays_warm env START_SET=LD_PRELOAD=libm.so.6 ./start "$way" ./both 1 2
	done
	capture -0 as_user alice srun sh -c 'unset LD_PRELOAD; standin 0 1'
	assert_warm
}

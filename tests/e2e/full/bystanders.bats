#!/usr/bin/env bats
# More programs that must not notice us: those that are slow, or need large downloads.
# shellcheck disable=SC2016,SC2034,SC2030,SC2031

load ../common
load ../bystanders

@test "each sanitizer of gcc and clang finds the same fault" {
	local compiler check
	BLUR='/^(SUMMARY|--|ERROR|FATAL|==.*(ERROR|ASan))|runtime error/!d; s/==[0-9]+==//; s/0x[0-9a-f]+//g; s/data race.*/data race/'
	for compiler in gcc clang; do
		for check in address:heap-buffer-overflow 'thread:data race' 'undefined:signed integer overflow'; do
			compile "$compiler" checked faulty -fsanitize="${check%:*}"
			# Old runtimes cannot cope with all the layouts that new kernels choose.
			unnoticed "${check#*:}" setarch -R ./checked
		done
	done
}

@test "sanitized programs start others, with a static or a shared runtime and with options of their own" {
	local flags runtimes
	runtimes=$(clang -print-runtime-dir)
	for flags in 'gcc -fsanitize='{address,thread,leak,'address -static-libasan'} \
		'clang -fsanitize='{address,thread,memory,leak,"address -shared-libsan -Wl,-rpath,$runtimes"}; do
		for own in -U -D; do
			# shellcheck disable=SC2086 # a list of words
			compile "${flags%% *}" checked hello ${flags#* } "${own}OWN_SANITIZER_OPTIONS"
			unnoticed started setarch -R ./checked ./checked /bin/echo started
		done
	done
}

@test "valgrind finds the same faults, and none in a sound program or its children" {
	compile cc checked faulty -g
	BLUR=$ADDRESSES
	unnoticed 'Invalid write of size 1' valgrind -q --leak-check=full --show-leak-kinds=all ./checked
	unnoticed started valgrind -q --trace-children=yes --track-fds=yes --error-exitcode=9 env echo started
}

@test "perf, heaptrack and ltrace count the same" {
	compile cc hello hello -Wl,-z,lazy
	compile cc checked faulty
	BLUR='s/^[0-9.]+,msec,(task-clock).*/\1/'
	unnoticed task-clock perf stat -x, -e task-clock ./hello
	BLUR='/^[[:space:]]+(leaked )?allocations:|^-- /!d'
	unnoticed allocations: heaptrack -o /tmp/heap ./checked
	BLUR=$ADDRESSES
	unnoticed 'puts("hello")' ltrace ./hello
}

@test "programs of glibc 2.28 run, and start others in every way" {
	local prefix root
	prefix=$("$REPO/tests/testbed/fetch" conda-gcc)
	root=$prefix/x86_64-conda-linux-gnu/sysroot
	local old=("-Wl,--dynamic-linker,$root/lib64/ld-linux-x86-64.so.2,-rpath,$root/lib64" -std=gnu11)
	compile "$prefix/bin/x86_64-conda-linux-gnu-gcc" inspect inspect "${old[@]}" -ldl
	compile "$prefix/bin/x86_64-conda-linux-gnu-gcc" start start "${old[@]}"
	unnoticed 'errno 0,' ./inspect
	VARIABLES=(START_SET=LD_PRELOAD=libm.so.6)
	unnoticed 'posix_spawn: status 0' sh -c 'for way in $(./start); do ./start $way /bin/echo one two; done'
}

@test "Go programs, which make their own system calls, run" {
	need_podman
	unnoticed 'podman version' podman --version
}
